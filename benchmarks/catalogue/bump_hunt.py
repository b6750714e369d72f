"""A simulated mass spectrum: a cubic background, with and without a Gaussian peak."""

from typing import Any

import numpy as np

from .densities import poisson_likelihood
from .record import Array, Problem, uniform
from .sampled import sampled_reference

BINS = np.linspace(-1, 1, 60)
POWERS = BINS ** np.arange(4)[:, None]
BACKGROUND = {
    "c0": uniform(0, 100),
    "c1": uniform(-50, 50),
    "c2": uniform(-50, 50),
    "c3": uniform(-50, 50),
}
PEAK = {"height": uniform(0, 50), "mass": uniform(-1, 1), "width": uniform(0.02, 0.2)}


def _cubic(c0: Array, c1: Array, c2: Array, c3: Array) -> Array:
    return c0 + c1 * POWERS[1] + c2 * POWERS[2] + c3 * POWERS[3]


def _peak(height: Array, mass: Array, width: Array, xp: Any = np) -> Array:
    return height * xp.exp(-0.5 * ((BINS - mass) / width) ** 2)


COUNTS = np.random.RandomState(2).poisson(_cubic(40, -15, 5, 3) + _peak(13, 0.2, 0.06))
_poisson = poisson_likelihood(COUNTS)


def background() -> Problem:
    def log_likelihood(c0: Array, c1: Array, c2: Array, c3: Array, xp: Any = np) -> Array:
        return _poisson(_cubic(c0, c1, c2, c3), xp)

    name = "bump-hunt-background"
    return Problem(name, BACKGROUND, log_likelihood, *sampled_reference(name))


def signal() -> Problem:
    def log_likelihood(
        c0: Array,
        c1: Array,
        c2: Array,
        c3: Array,
        height: Array,
        mass: Array,
        width: Array,
        xp: Any = np,
    ) -> Array:
        return _poisson(_cubic(c0, c1, c2, c3) + _peak(height, mass, width, xp), xp)

    name = "bump-hunt"
    return Problem(name, BACKGROUND | PEAK, log_likelihood, *sampled_reference(name))
