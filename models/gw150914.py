"""GW150914, the first gravitational wave: noise, a signal in one detector, or one in both?

These are not the LIGO collaboration's numbers. It fits masses, spins, distance, direction and
orientation, coherently in both detectors. Here one template is fixed, and it was fitted to this
very event; each detector has its own amplitude and phase; and the noise is Gaussian, with a
spectrum estimated from these 32 seconds. `_ligo.py` has the likelihood and the data's source.
"""

from _ligo import SCEPTIC, against_noise, declare

hypotheses = declare("GW150914")
prior_probabilities = SCEPTIC
further_analyses = against_noise
