"""Importance sampling with a frozen proposal, and the checks on its weights."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.target import Meter
from bayescomp.numerics import (
    Array,
    Estimate,
    log_mean,
    log_standard_normal,
    normalised,
    weighted_mean,
)

_KEPT_ELEMENTS = 5_000_000  # bounds the memory that a result holds
KEPT_ROWS = 250_000
_BLOCK = 8192


class Density(Protocol):
    """What can be drawn from, and evaluated exactly."""

    def draw(self, count: int, rng: np.random.Generator) -> Array: ...
    def log_density(self, z: Array) -> Array: ...


@dataclass(frozen=True)
class Sample:
    """Independent draws from a proposal. A very long sample keeps only its first rows."""

    proposal: Density
    z: Array
    log_likelihood: Array
    log_weights: Array
    log_evidence: Estimate
    count: int
    pareto_k: float
    heaviest: float
    outliers: Cloud | None = None

    @property
    def variance(self) -> float:
        """Relative variance of one weight."""
        return self.log_evidence.error**2 * self.count

    @property
    def estimate(self) -> Estimate:
        """ln Z, with an error that allows for the tail beyond the heaviest weight seen."""
        k = min(max(self.pareto_k, 0), 0.7)
        unseen = self.heaviest * k / (1 - k)
        return Estimate(self.log_evidence.value, math.hypot(self.log_evidence.error, unseen))

    @property
    def fit(self) -> float:
        """Posterior mean of ln L."""
        if self.outliers is None:
            return -math.inf
        return weighted_mean(self.log_likelihood, normalised(self.log_weights))

    def cloud(self) -> Cloud:
        return Cloud.weighted(self.z, self.log_likelihood, self.log_weights)


def pareto_k(weights: Array) -> float:
    """Fit the shape of the weights' upper tail, after Zhang and Stephens (2009).

    Above 0.7 the sample's error cannot be trusted, unless no single weight matters.
    """
    size = int(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    if size < 5:
        return math.inf
    tail = np.sort(np.partition(weights, -size - 1)[-size - 1 :])
    excess = tail[1:] - tail[0]
    quartile = excess[size // 4]
    if quartile <= 1e-12 * tail[-1]:
        return -1.0 if excess[-1] <= 1e-9 * tail[-1] else math.inf
    grid = np.arange(1, 41)
    rates = 1 / excess[-1] + (1 - np.sqrt(40 / (grid - 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = normalised(size * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float(np.log1p(-rate * excess).mean())


def weigh(meter: Meter, proposal: Density, count: int, rng: np.random.Generator) -> Sample:
    """Draw `count` points and weigh them."""
    rows = min(count, KEPT_ROWS, _KEPT_ELEMENTS // meter.target.dims)
    z = np.empty((rows, meter.target.dims))
    log_likelihood, log_weights = np.empty(count), np.empty(count)
    heavy = []
    for start in range(0, count, _BLOCK):
        block = proposal.draw(min(_BLOCK, count - start), rng)
        here = slice(start, start + len(block))
        log_likelihood[here] = found = meter(block)
        log_weights[here] = found + log_standard_normal(block) - proposal.log_density(block)
        z[here] = block[: len(z[here])]
        top = np.argsort(log_weights[here])[-4:]
        heavy.append((block[top], found[top], log_weights[here][top]))
    estimate = log_mean(log_weights)
    kept = (z, log_likelihood[:rows].copy(), log_weights[:rows].copy())
    if kept[2].max() == -np.inf:
        return Sample(proposal, *kept, Estimate(-np.inf, np.inf), count, math.inf, 1.0)
    weights = normalised(log_weights)
    outliers = Cloud.weighted(*(np.concatenate(part) for part in zip(*heavy, strict=True)))
    return Sample(proposal, *kept, estimate, count, pareto_k(weights), weights.max(), outliers)
