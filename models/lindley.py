"""A "significant" p-value that favours the null.

A one-sided t test on two groups of 30 reports only that p lies between 0.03 and 0.04. With no
effect, that happens once in a hundred times. With an effect that the test has 99% power to find,
p is nearly always smaller, and it happens 1.80 times less often still. Every number is exact.
"""

import numpy as np
from scipy import stats

import bayescomp as bc

GROUP = 30
dof = 2 * GROUP - 2
t_range = stats.t.isf([0.04, 0.03], dof)


def p_in_range(effect):
    below = stats.nct.cdf(t_range, dof, effect * np.sqrt(GROUP / 2))
    return bc.Bernoulli(below[1] - below[0])


effects = {"no effect": 0, "large effect": 1.0376218}  # in standard deviations
hypotheses = [
    bc.Hypothesis(name, {"effect": effect}, model=p_in_range, observed=1)
    for name, effect in effects.items()
]


def further_analyses(result):
    # The same p-value does favour a smaller effect.
    result.sweep("effect", [0.2, 0.4, 0.65, 0.8, 1.0376218, 1.2], only="large effect")
