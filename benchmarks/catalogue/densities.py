"""Log densities that work on NumPy, JAX and PyTensor arrays alike."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, log_ndtr, logsumexp

from .record import Array

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_normal(x: Array, mean: Array, sd: Array, xp: Any = np) -> Array:
    log_sd = math.log(sd) if isinstance(sd, float) else xp.log(sd)
    return -0.5 * ((x - mean) / sd) ** 2 - (log_sd + LOG_ROOT_TWO_PI)


def log_normal_mass(low: Array, high: Array) -> Array:
    """ln of the standard normal's mass between two bounds, accurate in both tails."""
    near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
    return near + np.log(-np.expm1(far - near))


def log_sum(terms: Array, xp: Any = np) -> Array:
    """ln of the sum of exp(terms) over the last axis."""
    top = terms.max(axis=-1)
    return top + xp.log(xp.exp(terms - top[..., None]).sum(axis=-1))


def poisson_likelihood(counts: Array) -> Callable[[Array, Any], Array]:
    """ln L of the counts as a function of their means; -inf unless every mean is positive."""
    counts = np.asarray(counts, dtype=float)
    constant = gammaln(counts + 1).sum()

    def log_likelihood(mean: Array, xp: Any) -> Array:
        total = (counts * xp.log(xp.maximum(mean, 1e-300)) - mean).sum(axis=-1) - constant
        return xp.where(mean.min(axis=-1) > 0, total, -np.inf)

    return log_likelihood


def gauss_legendre(edges: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights, with one row for each interval between the edges."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return np.asarray(edges)[:-1, None] + half * (nodes + 1), half * weights


def log_integral(
    log_f: Callable[[Array], Array], low: float, high: float, panels: int = 200
) -> float:
    """ln of the integral of exp(log_f), by composite Gauss-Legendre quadrature."""
    nodes, weights = gauss_legendre(np.linspace(low, high, panels + 1), 10)
    pieces = np.array_split(nodes.ravel(), 1 + panels // 200)  # log_f may hold a grid of its own
    return float(logsumexp(np.concatenate([log_f(x) for x in pieces]), b=weights.ravel()))
