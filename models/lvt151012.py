"""LVT151012, a weak gravitational-wave candidate: is a large Bayes factor enough for a sceptic?

The model is that of `gw150914.py`, with this event's template, so these are not the LIGO
collaboration's numbers either. A template fitted to the event flatters a weak one most, and real
noise has glitches that Gaussian noise lacks.
"""

from _ligo import SCEPTIC, against_noise, declare

hypotheses = declare("LVT151012")
prior_probabilities = SCEPTIC
further_analyses = against_noise
