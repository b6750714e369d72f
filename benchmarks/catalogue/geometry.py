"""Posteriors of awkward shape: a funnel, wrapped peaks, a hidden core and a corner."""

import math
from typing import Any

import numpy as np
from scipy.special import i0e

from .densities import LOG_ROOT_TWO_PI, log_integral, log_normal, log_normal_mass
from .record import Array, Prior, Problem, uniform


def funnel() -> Problem:
    """Neal's funnel, put in the likelihood, where no transform of the prior can undo it."""

    def log_likelihood(v: Array, x: Array, xp: Any = np) -> Array:
        return (log_normal(x, 0, xp.exp(v / 2), xp) + log_normal(v, 0, 3.0) / 9).sum(axis=-1)

    def over_x(v: Array) -> Array:
        edge = 30 * np.exp(-v / 2)
        return log_normal(v, 0, 3.0) + 9 * (log_normal_mass(-edge, edge) - math.log(60))

    priors = {"v": uniform(-10, 10), "x": uniform(-30, 30, 9)}
    return Problem(
        "funnel-10", priors, log_likelihood, lambda: log_integral(over_x, -10, 10) - math.log(20)
    )


def angles() -> Problem:
    """A chain of six coupled angles. The one peak sits on the wrap, in all 64 corners."""
    concentration = 50.0
    differences = np.eye(6) - np.eye(6, k=1)

    def log_likelihood(angle: Array, xp: Any = np) -> Array:
        return concentration * (xp.cos(angle @ differences) - 1).sum(axis=-1)

    # The differences are themselves independent and uniform on the circle.
    priors = {"angle": Prior("Uniform", (0, 2 * np.pi), 6, periodic=True)}
    return Problem("angles-6", priors, log_likelihood, lambda: 6 * math.log(i0e(concentration)))


def concentric() -> Problem:
    """A spike with 99% of the evidence, at the centre of a slab ten times as wide.

    After Skilling (2006). The slab looks finished long before the spike shows.
    """
    d = 10

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        slab = log_normal(x, 0, 0.1).sum(axis=-1)
        return xp.logaddexp(slab, math.log(99) + log_normal(x, 0, 0.01).sum(axis=-1))

    def reference() -> float:
        return np.logaddexp(d * log_normal_mass(-5, 5), math.log(99))

    return Problem(f"concentric-{d}", {"x": uniform(-0.5, 0.5, d)}, log_likelihood, reference)


def against_bounds() -> Problem:
    """A correlated normal whose mean lies up to three deviations outside each of 20 bounds."""
    d, own, common = 20, 0.02, 0.02
    outside = np.linspace(0, 3, d) * math.hypot(own, common)
    mean = np.where(np.arange(d) % 3 == 0, 1 + outside, -outside)
    factor = np.linalg.cholesky(own**2 * np.eye(d) + common**2)
    whiten = np.linalg.inv(factor).T
    constant = np.log(np.diag(factor)).sum() + d * LOG_ROOT_TWO_PI

    def log_likelihood(x: Array, xp: Any = np) -> Array:
        return -0.5 * (((x - mean) @ whiten) ** 2).sum(axis=-1) - constant

    def given_common_shift(g: Array) -> Array:
        centre = mean + common * g[:, None]
        inside = log_normal_mass(-centre / own, (1 - centre) / own).sum(axis=-1)
        return log_normal(g, 0, 1.0) + inside

    priors = {"x": uniform(0, 1, d)}
    return Problem(
        f"bounds-{d}", priors, log_likelihood, lambda: log_integral(given_common_shift, -10, 10)
    )
