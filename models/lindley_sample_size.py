"""The Jeffreys-Lindley paradox: at a fixed p-value, more data favour the null without limit.

The mean of n observations of unit scatter lies just far enough from zero for a two-sided p of
0.01. That distance shrinks as 1/√n, and so does the share of the prior that lies near it.
The data are constructed.
"""

from scipy import stats

import bayescomp as bc

SIGMAS = stats.norm.isf(0.01 / 2)


def declare(n):
    def sample_mean(effect=0):
        return bc.Normal(effect, n**-0.5)

    return [
        bc.Hypothesis(name, priors, model=sample_mean, observed=SIGMAS * n**-0.5)
        for name, priors in {"no effect": {}, "effect": {"effect": bc.Normal(0, 1)}}.items()
    ]


def log_bayes_factor(n, seed):
    result = bc.compare(declare(n), sensitivity=False, seed=seed)
    return result.log_bayes_factor("effect", "no effect")


hypotheses = declare(100_000)


def further_analyses(result):
    rows = [f"  {10**k:>13,}   {log_bayes_factor(10**k, result.seed)}" for k in range(1, 9)]
    return "\n".join(["At p = 0.01:  n   ln B for an effect", *rows])
