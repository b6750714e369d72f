"""Normal mixtures of simulated data, with one copy of each mode for every labelling."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp

from .densities import LOG_ROOT_TWO_PI, log_normal, log_sum
from .record import Array, Prior, Problem

# precision ~ Gamma(SHAPE, RATE) and mean ~ N(0, 1 / sqrt(SHRINK precision)), which is conjugate.
SHAPE, RATE, SHRINK = 2.0, 0.5, 0.01


def _clusters(components: int, each: int, gap: float, sd: float) -> Array:
    centres = gap * (np.arange(components) - (components - 1) / 2)
    return np.random.RandomState(components).normal(np.repeat(centres, each), sd)


def _subset_weights(data: Array) -> Array:
    """For each subset, indexed by bit mask: its evidence as one component, times its size!."""
    n, total, squares = np.zeros((3, 1))
    for y in data:
        n, total, squares = np.r_[n, n + 1], np.r_[total, total + y], np.r_[squares, squares + y**2]
    shape, rate = SHAPE + n / 2, RATE + (squares - total**2 / (SHRINK + n)) / 2
    gamma = gammaln(shape) - shape * np.log(rate) - gammaln(SHAPE) + SHAPE * math.log(RATE)
    return np.exp(
        gamma + 0.5 * np.log(SHRINK / (SHRINK + n)) - n * LOG_ROOT_TWO_PI + gammaln(n + 1)
    )


def _split_in_two(weights: Array) -> Array:
    """For each set, the sum over its subsets A of weights[A] × weights[the rest].

    The 3^n terms are grouped by half of their bits, so that the work is matrix products.
    """
    side = math.isqrt(weights.size)
    table, masks = weights.reshape(side, side), np.arange(side)
    rest, is_subset = masks[:, None] ^ masks, (masks[:, None] & masks) == masks[:, None]
    part, whole = np.nonzero(is_subset)
    result, kernel = np.zeros_like(table), np.zeros_like(table)
    for high in masks:
        kernel[part, whole] = table[high, rest[part, whole]]
        disjoint = masks[(masks & high) == 0]
        result[disjoint | high] += table[disjoint] @ kernel
    return result.ravel()


def full(components: int, each: int) -> Problem:
    """Three or four components with free weights, means and widths.

    The evidence is summed over every allocation of the data, of which there is an even number.
    """
    data = _clusters(components, each, gap=4, sd=0.5)[:, None]
    priors = {
        "weight": Prior("Dirichlet", (np.ones(components),)),
        "precision": Prior("Gamma", (SHAPE, RATE), components),
        "mean": Prior("Normal", (0, lambda precision: (SHRINK * precision) ** -0.5), components),
    }

    def log_likelihood(weight: Array, precision: Array, mean: Array, xp: Any = np) -> Array:
        terms = log_normal(data, mean[..., None, :], precision[..., None, :] ** -0.5, xp)
        return log_sum(terms + xp.log(weight)[..., None, :], xp).sum(axis=-1)

    def reference() -> float:
        one = _subset_weights(data.ravel())
        two = _split_in_two(one)
        # Reversing the index takes each set to its complement.
        total = two @ {3: one, 4: two}[components][::-1]
        return math.log(total) + gammaln(components) - gammaln(components + len(data))

    return Problem(f"mixture-{components}", priors, log_likelihood, reference)


def means_only() -> Problem:
    """Four means from 200 points, with known weights and widths: 24 sharp, distant modes."""
    data = _clusters(4, 50, gap=4, sd=1)

    def log_likelihood(mean: Array, xp: Any = np) -> Array:
        terms = log_normal(data[:, None], mean[..., None, :], 1.0) - math.log(4)
        return log_sum(terms, xp).sum(axis=-1)

    def reference() -> float:
        # A grid over one mode, six deviations each way; between modes ln L falls by over 100.
        step = 0.16
        offsets = step * (np.indices((15,) * 4).reshape(4, -1).T - 7)
        slices = np.array_split(data.reshape(4, -1).mean(axis=1) + offsets, 15**2)
        values = [log_likelihood(m) + log_normal(m, 0, 10.0).sum(axis=-1) for m in slices]
        return logsumexp(values) + math.log(24 * step**4)

    priors = {"mean": Prior("Normal", (0, 10), 4)}
    return Problem("mixture-4-means", priors, log_likelihood, reference)
