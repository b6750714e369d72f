"""Nine events, on a background of 3.0 ± 0.6, at an efficiency of 0.80 ± 0.06. Is there a signal?

The numbers are invented. Cousins, Linnemann & Tucker (arXiv:physics/0702156) compare the
significances that allow for an uncertain background.
"""

import numpy as np
from scipy import stats
from scipy.special import xlogy

import bayescomp as bc

EVENTS, BACKGROUND, BACKGROUND_SD = 9, 3.0, 0.6
# That uncertainty is what a control region gives: 25 events, in 25/3 times the exposure.
control, exposure = (BACKGROUND / BACKGROUND_SD) ** 2, BACKGROUND / BACKGROUND_SD**2


def events(background, signal=0, efficiency=1):
    return bc.Poisson(background + efficiency * signal)


def declare(observed):
    shared = {"background": bc.Gamma(control, exposure)}
    extra = {"signal": bc.Uniform(0, 30), "efficiency": bc.Beta(36, 9)}
    return [
        bc.Hypothesis("background only", shared, model=events, observed=observed),
        bc.Hypothesis("with signal", shared | extra, model=events, observed=observed),
    ]


hypotheses = declare(EVENTS)


def significances(n=EVENTS, b=BACKGROUND):
    """Return the usual one-sided significances of an excess, in sigmas."""
    on, total = 1 / (1 + exposure), n + control  # the signal region's share of the exposure
    profile = xlogy(n, n / (on * total)) + xlogy(control, control / ((1 - on) * total))
    return {
        "(n - b) / √b": (n - b) / np.sqrt(b),
        "(n - b) / √(b + σ²)": (n - b) / np.hypot(np.sqrt(b), BACKGROUND_SD),
        "likelihood ratio, b known": np.sqrt(2 * (xlogy(n, n / b) - (n - b))),
        "Poisson tail, b known": stats.norm.isf(stats.poisson.sf(n - 1, b)),
        "profile likelihood ratio": np.sqrt(2 * profile),
        "Poisson tail, averaged over b": stats.norm.isf(stats.nbinom.sf(n - 1, control, 1 - on)),
        "binomial, against the control": stats.norm.isf(stats.binom.sf(n - 1, round(total), on)),
    }


def further_analyses(result):
    result.ratio_curve("signal")
    result.intervals(0.95, "upper", absent={"signal": 0})
    rows = [f"  {name:<32}{sigmas:.2f}" for name, sigmas in significances().items()]
    return "\n".join(["The usual significances, in sigmas:", *rows])
