"""Weighted points that sketch a posterior. They guide proposals and are never summed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescomp.numerics import Array, effective_size, log_standard_normal, normalised, resample


@dataclass(frozen=True)
class Cloud:
    """Points, their ln L, and weights that are positive and sum to one."""

    z: Array
    log_likelihood: Array
    weights: Array

    @classmethod
    def weighted(cls, z: Array, log_likelihood: Array, log_weights: Array) -> "Cloud":
        weights = normalised(log_weights)
        kept = weights > 1e-12
        return cls(z[kept], log_likelihood[kept], weights[kept] / weights[kept].sum())

    @classmethod
    def even(cls, z: Array, log_likelihood: Array) -> "Cloud":
        """Weigh rows equally, merging the repeats that a Markov chain leaves."""
        return cls(z, log_likelihood, np.full(len(z), 1 / len(z))).merged()

    def merged(self) -> "Cloud":
        """Join identical rows, so that the effective size counts each once."""
        key = (self.z * np.sqrt(np.arange(2, self.z.shape[1] + 2))).sum(axis=1)
        _, first, group = np.unique(key, return_index=True, return_inverse=True)
        return Cloud(self.z[first], self.log_likelihood[first], np.bincount(group, self.weights))

    @property
    def size(self) -> float:
        return effective_size(self.weights)

    @property
    def log_posterior(self) -> Array:
        return self.log_likelihood + log_standard_normal(self.z)

    def part(self, rows: Array) -> "Cloud":
        weights = self.weights[rows]
        return Cloud(self.z[rows], self.log_likelihood[rows], weights / weights.sum())

    def capped(self) -> "Cloud":
        """Cap the weights, so that one heavy point cannot hide the shape of the rest."""
        weights = self.weights
        rank = int(np.sqrt(len(weights)) / 2)
        cap = np.partition(weights, -rank - 1)[-rank - 1]
        weights = np.minimum(weights, max(3 * cap, 1 / len(weights)))
        return Cloud(self.z, self.log_likelihood, weights / weights.sum())

    def flattened(self, power: float) -> "Cloud":
        """Reweight to the likelihood raised to a power below one, which fills out the tails."""
        typical = self.log_likelihood[np.argmax(self.weights)]
        boost = np.clip((power - 1) * (self.log_likelihood - typical), -30, 30)
        return Cloud.weighted(self.z, self.log_likelihood, np.log(self.weights) + boost)

    def thinned(self, count: int, rng: np.random.Generator) -> "Cloud":
        """Keep about `count` points: all heavy ones, and light ones by lot."""
        if len(self.z) <= count:
            return self
        chance = np.minimum(self.weights * count, 1)
        kept = rng.random(len(chance)) < chance
        log_weights = np.log(self.weights[kept] / chance[kept])
        return Cloud.weighted(self.z[kept], self.log_likelihood[kept], log_weights)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        rows = resample(self.weights, count, rng)
        return self.z[rows], self.log_likelihood[rows]


def blend(clouds: Sequence[Cloud], shares: Sequence[float] | None = None) -> Cloud:
    """Join clouds, by default each in proportion to its effective size."""
    shares = [cloud.size for cloud in clouds] if shares is None else shares
    weights = np.concatenate([c.weights * s for c, s in zip(clouds, shares, strict=True)])
    return Cloud(
        np.concatenate([c.z for c in clouds]),
        np.concatenate([c.log_likelihood for c in clouds]),
        weights / weights.sum(),
    )
