"""A simulated mass spectrum with a peak in it, and priors set around the best fit."""

import numpy as np
from scipy import optimize, stats

import bayescomp as bc

masses = np.linspace(1.455, 1.945, 50)  # the centres of the bins, in GeV
_, linear, square, cube = np.polynomial.legendre.legvander(np.linspace(-1, 1, 50), 3).T
# Within these ranges the cubic is never negative.
background = {"level": bc.LogUniform(1, 1e4)} | dict.fromkeys(
    ["c1", "c2", "c3"], bc.Uniform(-0.33, 0.33)
)


def cubic(level, c1, c2, c3):
    return level * (1 + c1 * linear + c2 * square + c3 * cube)


def gaussian(height, mass, width):
    return height * np.exp(-0.5 * ((masses - mass) / width) ** 2)


def smooth(level, c1, c2, c3):
    return bc.Poisson(cubic(level, c1, c2, c3))


def with_peak(level, c1, c2, c3, height, mass, width):
    return bc.Poisson(cubic(level, c1, c2, c3) + gaussian(height, mass, width))


def simulate(exposure):
    """Return counts, and the peak that fits them best."""

    def mean(x):
        return exposure * (cubic(*x[:4]) + gaussian(*x[4:]))

    truth = np.array([25, -0.1, -0.12, 0.05, 24, 1.54, 0.012])
    counts = np.random.RandomState(1).poisson(mean(truth))  # a stream that NumPy never changes
    fit = optimize.minimize(
        lambda ratios: -stats.poisson.logpmf(counts, mean(ratios * truth)).sum(),
        np.ones(len(truth)),
        method="Nelder-Mead",
        options={"maxfev": 5000, "adaptive": True},
    )
    height, mass, width = (fit.x * truth)[4:]
    best = {"height": exposure * height, "mass": mass, "width": width}
    return counts, {name: float(f"{value:.3g}") for name, value in best.items()}


def around(best, f):
    """Return priors that are uniform within a fraction f of each best value."""
    return {name: bc.Uniform(value * (1 - f), value * (1 + f)) for name, value in best.items()}


def declare(counts, peak):
    return [
        bc.Hypothesis("background", background, model=smooth, observed=counts),
        bc.Hypothesis("peak", background | peak, model=with_peak, observed=counts),
    ]
