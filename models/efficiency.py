"""Five of twenty events pass a cut that should pass half. Is the efficiency off, and what is it?

The numbers are invented. The Bayes factor answers the first question. For the second, credible
intervals stand beside the usual confidence intervals, with the exact coverage of each.
"""

import numpy as np
from _intervals import LEVEL, Z, credible, feldman_cousins, table
from scipy import stats

import bayescomp as bc

PASSED, TRIALS = 5, 20


def passes(efficiency):
    return bc.Binomial(TRIALS, efficiency)


hypotheses = [
    bc.Hypothesis("nominal", {"efficiency": 0.5}, model=passes, observed=PASSED),
    bc.Hypothesis("unknown", {"efficiency": bc.Uniform(0, 1)}, model=passes, observed=PASSED),
]


def pmf(k, efficiency):
    return stats.binom.pmf(k, TRIALS, efficiency)


def from_scipy(k, method):
    return stats.binomtest(k, TRIALS).proportion_ci(LEVEL, method)


def bootstrap(k):
    events = np.arange(TRIALS) < k
    found = stats.bootstrap([events], np.mean, confidence_level=LEVEL, method="percentile", rng=1)
    return found.confidence_interval


def recipes():
    counts = np.arange(TRIALS + 1)
    share = counts / TRIALS
    return credible([stats.beta(k + 1, TRIALS - k + 1) for k in counts]) | {
        "Wald": share[:, None] + np.outer(np.sqrt(share * (1 - share) / TRIALS), [-Z, Z]),
        "Wilson": np.array([from_scipy(k, "wilson") for k in counts]),
        "Clopper-Pearson": np.array([from_scipy(k, "exact") for k in counts]),
        "bootstrap": np.array([bootstrap(k) for k in counts]),
        "Feldman-Cousins": feldman_cousins(pmf, counts, share, np.linspace(0, 1, 20001)),
    }


def further_analyses(result):
    truths = np.linspace(0.01, 0.99, 2000)
    return table(result["unknown"], "efficiency", recipes(), pmf, PASSED / TRIALS, truths)
