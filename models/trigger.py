"""A particle fires a muon trigger. Is it a muon? A textbook case, with invented rates.

The beam is 10% muons and 90% pions. The trigger passes 95% of muons and 5% of pions, so 67.9% of
what it passes are muons. The Bayes factor of 19 belongs to the trigger, and the purity to the beam.
"""

import bayescomp as bc

hypotheses = [
    bc.Hypothesis("muon", {}, model=lambda: bc.Bernoulli(0.95), observed=1),
    bc.Hypothesis("pion", {}, model=lambda: bc.Bernoulli(0.05), observed=1),
]
prior_probabilities = {"muon": 0.1, "pion": 0.9}


def further_analyses(result):
    result.odds_curve("muon", "pion")
