"""Small comparisons for the tests of reports, each run once."""

from functools import cache

import numpy as np

import bayescomp as bc
from tests.known import one_datum

AWKWARD = ("<b>μ</b> = 0 | $5 & $6", "_free_ 100% [α] #1 \\ ~^{}")


def point(name="null", y=1.0, mean=0.0):
    return bc.Hypothesis(name, {}, model=lambda: bc.Normal(mean, 1), observed=y)


def line_hypotheses(size=30):
    dose = np.random.default_rng(0).uniform(-1, 1, size)
    y = 1 + 2 * dose + np.random.default_rng(1).normal(0, 0.5, size)
    level, slope = {"a": bc.Normal(0, 3)}, {"b": bc.Uniform(-5, 5)}
    return [
        bc.Hypothesis("flat", level, model=lambda a: bc.Normal(a, 0.5), observed=y),
        bc.Hypothesis(
            "line", level | slope, model=lambda a, b: bc.Normal(a + b * dose, 0.5), observed=y
        ),
    ]


@cache
def robust():
    return bc.compare(line_hypotheses(), prior_probabilities={"flat": 9, "line": 1}, seed=1)


@cache
def fragile():
    """Exactly: ln B = 1 - ln(2) / 2 for the second hypothesis. Its names are awkward."""
    free = bc.Hypothesis(
        AWKWARD[1], {"$_μ$": bc.Normal(0, 1)}, model=lambda **p: bc.Normal(p["$_μ$"], 1), observed=2
    )
    return bc.compare([point(AWKWARD[0], 2), free], seed=1)


@cache
def unreliable():
    return bc.compare(line_hypotheses(), seed=1, max_calls=400)


@cache
def six():
    free = [one_datum(f"width {sd}", 3, bc.Normal(0, sd)) for sd in (0.3, 1, 3, 10)]
    return bc.compare([*free, point("zero", 3), point("far", 3, 60)], seed=1, sensitivity=False)


@cache
def impossible():
    """Five successes of five, under p = 1, a uniform p, and p = 0."""
    priors = {"one": 1, "any": bc.Uniform(0, 1), "zero": 0}
    hypotheses = [
        bc.Hypothesis(name, {"p": p}, model=lambda p: bc.Binomial(5, p), observed=5)
        for name, p in priors.items()
    ]
    return bc.compare(hypotheses, seed=1)
