"""The reverse check: walks over the posterior that owe nothing to the proposal's density.

Importance sampling cannot see mass where it never draws. These walks can reach it.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayescomp.engine.cloud import Cloud, blend
from bayescomp.engine.moves import POSTERIOR, Walkers, blind_step, ridge_step
from bayescomp.engine.proposal import Shape
from bayescomp.engine.target import Meter
from bayescomp.engine.trial import Trial
from bayescomp.numerics import Array

_EDGE_SHARE = 0.08
_EDGE_WALKERS = 64
_AMPLY_PROPOSED = 5.0  # the most posterior over proposal


@dataclass(frozen=True)
class Walk:
    """Markov chains from a cloud. The shape and its covariance only suggest directions."""

    meter: Meter
    shape: Shape
    covariance: Array
    cloud: Cloud
    rng: np.random.Generator

    def _walkers(self, starts: Cloud, count: int) -> Walkers:
        return Walkers(*starts.sample(count, self.rng), POSTERIOR, self.meter)

    def _visit(self, walkers: Walkers, steps: int, kept_every: int) -> Cloud:
        others, visited = self.cloud.sample(1000, self.rng)[0], []
        for step in range(1, steps + 1):
            if step % 2 and self.shape.warps:
                trial = ridge_step(self.shape, walkers.z, self.covariance, self.rng)
            else:
                trial = blind_step(walkers.z, others, self.meter.target.periodic, self.rng)
            walkers.consider(*trial, self.rng)
            if step % kept_every == 0:
                visited.append((walkers.z.copy(), walkers.log_likelihood.copy()))
        return Cloud.even(*(np.concatenate(part) for part in zip(*visited, strict=True)))

    def everywhere(self, count: int) -> Cloud:
        """Return where short walks from all over the cloud went."""
        return self._visit(self._walkers(self.cloud, count), steps=6, kept_every=2)

    def from_the_edge(
        self, visited: Cloud, trial: Trial, care: float
    ) -> tuple[Cloud, Cloud | None]:
        """Walk on, much further, from where the proposal is thinnest.

        Return the visits with that part brought up to date, and the long walks alone.
        """
        count = int(care * _EDGE_WALKERS)
        steps = min(
            int(care * min(24 + 4 * visited.z.shape[1], 200)), self.meter.left // (16 * count)
        )
        order = np.argsort(-trial.log_ratios(visited.z, visited.log_posterior))
        cut = int(np.searchsorted(np.cumsum(visited.weights[order]), _EDGE_SHARE)) + 1
        if steps < 8 or cut >= len(order):
            return visited, None
        edge, rest = visited.part(order[:cut]), visited.part(order[cut:])
        walkers, stride = self._walkers(edge, count), steps // 8
        walked = self._visit(walkers, 2 * stride, stride)
        # Mass that the proposal lacks would by now have drawn some walker to heavier weights.
        if trial.log_ratios(walked.z, walked.log_posterior).max() > math.log(_AMPLY_PROPOSED):
            walked = blend([walked, self._visit(walkers, 6 * stride, stride)], [1, 3])
        share = float(visited.weights[order[:cut]].sum())
        return blend([rest, walked], [1 - share, share]), walked
