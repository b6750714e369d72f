"""Densities that can be drawn from and evaluated exactly, fitted to a cloud of points."""

from dataclasses import dataclass

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_mixture
from bayescomp.engine.mixture import Mixture, pick
from bayescomp.engine.warp_fitting import fit_turn, fit_warps
from bayescomp.engine.warps import Warp
from bayescomp.numerics import Array, log_sum_rows

_ROWS = 8192


@dataclass(frozen=True)
class Shape:
    """A mixture seen through a chain of warps. `tails` is its share of Student-t draws."""

    mixture: Mixture
    warps: tuple[Warp, ...] = ()
    tails: float = 0.0

    def forward(self, z: Array) -> tuple[Array, Array]:
        log_jacobian = np.zeros(len(z))
        for warp in self.warps:
            z, change = warp.forward(z)
            log_jacobian += change
        return z, log_jacobian

    def backward(self, y: Array) -> Array:
        for warp in reversed(self.warps):
            y = warp.backward(y)
        return y

    def log_density(self, z: Array) -> Array:
        y, log_jacobian = self.forward(z)
        return self.mixture.log_density(y, self.tails) + log_jacobian

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.backward(self.mixture.draw(count, rng, self.tails))


@dataclass(frozen=True)
class Proposal:
    """Several shapes, each with its share of the draws."""

    shapes: tuple[Shape, ...]
    shares: Array

    def log_density(self, z: Array) -> Array:
        log_shares = np.log(self.shares / self.shares.sum())[:, None]
        out = np.empty(len(z))
        for i in range(0, len(z), _ROWS):
            logs = np.array([shape.log_density(z[i : i + _ROWS]) for shape in self.shapes])
            out[i : i + _ROWS] = log_sum_rows(logs + log_shares)
        return out

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        which = pick(self.shares, count, rng)
        z = np.empty((count, self.shapes[0].mixture.means.shape[1]))
        for k, shape in enumerate(self.shapes):
            z[which == k] = shape.draw(int((which == k).sum()), rng)
        return z


def fit_shapes(
    cloud: Cloud, periodic: tuple[int, ...], warp: bool, overlap: bool = False
) -> tuple[Shape, Shape]:
    """Return the best shape for a cloud, and the best without bends (often the same one)."""
    turn = fit_turn(cloud.z, cloud.weights, periodic)
    x = turn[0].forward(cloud.z)[0] if turn else cloud.z
    mixture, score = fit_mixture(x, cloud.weights, overlap)
    plain = Shape(mixture, turn)
    if warp:
        warps, y, credit = fit_warps(x, cloud.weights)
        if warps:
            warped, warped_score = fit_mixture(y, cloud.weights, overlap)
            if warped_score + credit > score:
                return Shape(warped, turn + warps), plain
    return plain, plain
