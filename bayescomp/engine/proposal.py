"""Densities that can be drawn from and evaluated exactly, fitted to a cloud of points."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_mixture, subdivided
from bayescomp.engine.mixture import Mixture, pick
from bayescomp.engine.symmetry import Fold, Relabelling
from bayescomp.engine.target import OUTSIDE, Meter
from bayescomp.engine.warp_fitting import fit_charted, fit_turn, log_spread
from bayescomp.engine.warps import Bend, Warp
from bayescomp.numerics import Array, log_sum_rows, resample

_ROWS = 8192


@dataclass(frozen=True)
class Shape:
    """A mixture seen through a chain of warps. `tails` is its share of Student-t draws."""

    mixture: Mixture
    warps: tuple[Warp, ...] = ()
    tails: float = 0.0
    fold: Fold | None = None

    @property
    def drivers(self) -> list[int]:
        """The coordinates that run along the posterior's ridges."""
        return sorted({warp.driver for warp in self.warps if isinstance(warp, Bend)})

    def forward(self, z: Array) -> tuple[Array, Array]:
        z, log_jacobian = self.fold.forward(z) if self.fold else (z, np.zeros(len(z)))
        for warp in self.warps:
            z, change = warp.forward(z)
            log_jacobian += change
        return z, log_jacobian

    def backward(self, y: Array, rng: np.random.Generator) -> Array:
        for warp in reversed(self.warps):
            y = warp.backward(y)
        if self.fold is None:
            return y
        z = self.fold.relabelling.shuffled(y, rng)
        return np.where(self.fold.is_sorted(y)[:, None], z, OUTSIDE)

    def log_density(self, z: Array) -> Array:
        y, log_jacobian = self.forward(z)
        return self.mixture.log_density(y, self.tails) + log_jacobian

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.backward(self.mixture.draw(count, rng, self.tails), rng)

    def refitted(self, cloud: Cloud) -> "Shape":
        """Keep the warps, and fit a new mixture behind them."""
        return replace(self, mixture=fit_mixture(self.forward(cloud.z)[0], cloud.weights)[0])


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


def _packing(fold: Fold, z: Array, weights: Array) -> float:
    """Return what folding adds to the log density of one Gaussian."""
    folded, log_share = fold.forward(z)
    return log_spread(z, weights) - log_spread(folded, weights) + log_share[0]


def _best_fold(
    z: Array, weights: Array, symmetry: Relabelling, rng: np.random.Generator
) -> Fold | None:
    """Return the fold that packs evenly labelled points tightest, if it really parts labellings."""
    folds = [Fold(symmetry, key) for key in range(min(symmetry.slots.shape[1], 6))]
    gain, key = max((_packing(fold, z, weights), fold.key) for fold in folds)
    if gain < 0.1:
        return None
    # Sorting also packs independent components that are far from normal, but it tangles them.
    apart = z[resample(weights, len(z), rng)]
    for slot in symmetry.slots:
        apart[:, slot] = rng.permutation(apart[:, slot])
    chance = _packing(folds[key], apart, np.ones(len(z)))
    return folds[key] if gain > 1.3 * chance + 0.1 else None


class Fits(NamedTuple):
    """The best shape for a cloud, the best without warps, and the best of the other kind."""

    best: Shape
    plain: Shape
    runner_up: Shape | None


def fit_shapes(
    cloud: Cloud,
    meter: Meter,
    rng: np.random.Generator,
    warp: bool,
    overlap: bool = False,
    margin: float = 0.0,
) -> Fits:
    """Fit a cloud plainly and, if asked, through warps, which must be worth `margin` nats."""
    weights = cloud.weights / cloud.weights.sum()
    target, fold, x = meter.target, None, cloud.z
    if meter.symmetry is not None:  # shuffling restores any labelling that the search has lost
        x = meter.symmetry.shuffled(x, rng)
        fold = _best_fold(x, weights, meter.symmetry, rng)
        x = fold.forward(x)[0] if fold else x
    turn = fit_turn(x, weights, target.periodic)
    x = turn[0].forward(x)[0] if turn else x
    mixture, score = fit_mixture(x, weights)
    plain, warped = Shape(mixture, turn, fold=fold), None
    warps, y, credit = fit_charted(x, weights, target.charts, margin) if warp else ((), x, 0.0)
    if warps:
        behind, warped_score = fit_mixture(y, weights)
        warped = Shape(behind, turn + warps, fold=fold)
        if warped_score + credit > score + margin / 2:
            behind = subdivided(behind, warped_score, y, weights) if overlap else behind
            return Fits(replace(warped, mixture=behind), plain, plain)
    if overlap:
        plain = replace(plain, mixture=subdivided(mixture, score, x, weights))
    return Fits(plain, plain, warped)
