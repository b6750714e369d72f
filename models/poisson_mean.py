"""Five events are seen where two were predicted. Is the mean off, and what is it?

The numbers are invented. This is `efficiency.py` for a Poisson count. The score interval plays
the part of Wilson's, and Garwood's that of Clopper and Pearson's.
"""

import numpy as np
from _intervals import LEVEL, TAIL, Z, credible, feldman_cousins, table
from scipy import stats

import bayescomp as bc

SEEN = 5


def events(mean):
    return bc.Poisson(mean)


hypotheses = [
    bc.Hypothesis("predicted", {"mean": 2}, model=events, observed=SEEN),
    bc.Hypothesis("unknown", {"mean": bc.Uniform(0, 30)}, model=events, observed=SEEN),
]


def recipes():
    n = np.arange(61)  # more is all but impossible at the true means tried below
    # These posteriors are for a flat prior with no upper end.
    return credible([stats.gamma(k + 1) for k in n]) | {
        "Wald": n[:, None] + np.outer(np.sqrt(n), [-Z, Z]),
        "score": n[:, None] + Z**2 / 2 + np.outer(np.sqrt(n + Z**2 / 4), [-Z, Z]),
        "Garwood": np.c_[np.r_[0, stats.gamma.ppf(TAIL, n[1:])], stats.gamma.isf(TAIL, n + 1)],
        "parametric bootstrap": np.transpose(stats.poisson.interval(LEVEL, n)),
        "Feldman-Cousins": feldman_cousins(stats.poisson.pmf, n, n, np.linspace(0, 60, 30001)),
    }


def further_analyses(result):
    truths = np.linspace(0.1, 20, 2000)
    return table(result["unknown"], "mean", recipes(), stats.poisson.pmf, SEEN, truths)
