"""A test comes back positive. Is the patient ill? A textbook case, with invented rates.

One person in a hundred is ill. The test misses nobody, and flags 5% of the healthy. A positive
result multiplies the odds by 20, and still leaves only a 16.8% chance of illness.
"""

import bayescomp as bc

hypotheses = [
    bc.Hypothesis("ill", {}, model=lambda: bc.Bernoulli(1.0), observed=1),
    bc.Hypothesis("healthy", {}, model=lambda: bc.Bernoulli(0.05), observed=1),
]
prior_probabilities = {"ill": 0.01, "healthy": 0.99}


def further_analyses(result):
    result.odds_curve("ill", "healthy")
