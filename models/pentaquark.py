"""Is there a pentaquark peak on a cubic background? The counts are SIMULATED, with a true peak.

The question is that of Ireland et al. (arXiv:0709.3154), who compared these hypotheses on CLAS
spectra; no number here is theirs. Each of the peak's three parameters is uniform within ±f of its
best-fit value. Such priors leave the fit alone, use the data twice, and let f set the Bayes factor.
"""

from _pentaquark import around, declare, simulate

import bayescomp as bc

counts, best = simulate(exposure=1)


def fraction(f):
    return around(best, f)


def mass_window(width):
    """A search over this many GeV: about the peak, or upwards from the spectrum's low end."""
    low = max(best["mass"] - width / 2, 1.45)
    return {"mass": bc.Uniform(low, low + width)}


hypotheses = declare(counts, fraction(0.5))

heights = [bc.Uniform(0, 50), bc.HalfNormal(20), bc.Exponential(1 / 20), bc.LogUniform(0.1, 1000)]


def further_analyses(result):
    result.sweep(fraction, [0.25, 0.35, 0.5, 0.6, 0.75])
    result.sweep(mass_window, [0.02, 0.05, 0.1, 0.2, 0.5])  # the look-elsewhere cost
    result.sweep("height", heights)
    result.calibrate(n=200, values={"peak": best})  # were the peak just as fitted
