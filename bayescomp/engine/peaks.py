"""Climbs to the tops of peaks too narrow to hold any live points, and fits a Gaussian to each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.mixture import Mixture, cholesky, half_log_det
from bayescomp.engine.target import Meter
from bayescomp.numerics import LOG_2PI, Array, log_standard_normal, log_sum, normalised

Known = Callable[[Array, Array], Array]
_STRIDES = np.array([2.0, 1.0, 0.5, 0.2, 0.05])
_ROUNDS = 30
_CLIFF = 30.0  # a larger fall says only that the step was too long


@dataclass(frozen=True)
class Peaks:
    """Summits, their log posterior, and the Cholesky factor of a Gaussian that fits each."""

    z: Array
    heights: Array
    factors: Array

    @classmethod
    def none(cls, dims: int) -> "Peaks":
        return cls(np.empty((0, dims)), np.empty(0), np.empty((0, dims, dims)))

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Array) -> "Peaks":
        return Peaks(self.z[rows], self.heights[rows], self.factors[rows])

    def __add__(self, other: "Peaks") -> "Peaks":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Peaks(*map(np.concatenate, pairs))

    @property
    def log_masses(self) -> Array:
        return self.heights + half_log_det(self.factors) + self.z.shape[1] / 2 * LOG_2PI

    def mixture(self) -> Mixture:
        """The masses are rough, so the weights follow them only loosely."""
        weights = 0.7 * normalised(0.7 * self.log_masses) + 0.3 / len(self)
        return Mixture(weights, self.z, self.factors)

    def explained_share(self, cloud: Cloud) -> float:
        """Return the share of a posterior that these Gaussians explain at their own heights."""
        own = Mixture(normalised(self.log_masses) + 1e-300, self.z, self.factors)
        modelled = own.log_density(cloud.z, tails=0.15) + log_sum(self.log_masses)
        return float(cloud.weights @ (cloud.log_posterior < modelled + 1.5))


def log_posterior(meter: Meter, z: Array) -> Array:
    flat = z.reshape(-1, z.shape[-1])
    return (meter(flat) + log_standard_normal(flat)).reshape(z.shape[:-1])


def _slopes(meter: Meter, z: Array, heights: Array, axes: Array) -> tuple[Array, Array]:
    """Return the gradient and curvature in each climber's own axes, by unit steps along them."""
    count, dims = z.shape
    ends = log_posterior(meter, z[:, None, None] + np.stack([axes, -axes], axis=1))
    lowest = np.maximum(ends.max(axis=1, keepdims=True), heights[:, None, None])
    rises = np.where(ends > -np.inf, ends, lowest - _CLIFF) - heights[:, None, None]
    bends = np.minimum(-rises.sum(axis=1), 1e4)
    curvature = bends[:, :, None] * np.eye(dims)
    # Cross terms mean something only once every axis is near its proper length.
    first, second = np.triu_indices(dims, 1)
    scaled = np.flatnonzero((np.abs(bends) < 8).all(axis=1) & (dims > 1))
    for rows in np.array_split(scaled, max(len(scaled) * dims**3 // 200_000, 1)):
        if len(rows):
            a, b = axes[rows][:, first] / 2, axes[rows][:, second] / 2
            steps = np.stack([a + b, -a - b, a - b, b - a], axis=1)
            corners = log_posterior(meter, z[rows, None, None] + steps) - heights[rows, None, None]
            with np.errstate(invalid="ignore"):
                cross = np.nan_to_num(np.array([-1, -1, 1, 1]) @ corners, posinf=0, neginf=0)
            curvature[rows[:, None], first, second] = curvature[rows[:, None], second, first] = (
                cross
            )
    return (rises[:, 0] - rises[:, 1]) / 2, curvature


def climb(meter: Meter, starts: Array, heights: Array, factor: Array, known: Known) -> Peaks:
    """Climb from every start at once, and return the summits that were not known.

    This is Newton's method with finite steps one standard deviation long, so that it sees the
    shape of the mass rather than of the very top. Climbers that reach known ground stop.
    """
    count, dims = starts.shape
    if not count:
        return Peaks.none(dims)
    z, heights, axes = starts.copy(), heights.copy(), np.tile(factor.T, (count, 1, 1))
    active, allowance = np.flatnonzero(~known(z, heights)), meter.calls + meter.left // 4
    for number in range(_ROUNDS):
        if not len(active) or meter.calls + len(active) * (2 * dims**2 + 5) > allowance:
            break
        gradient, curvature = _slopes(meter, z[active], heights[active], axes[active])
        values, vectors = np.linalg.eigh(np.clip(curvature, -1e4, 1e4))
        values = np.clip(np.abs(values), 0.1, 1e4)
        turn = (vectors / np.sqrt(values)[:, None]) @ vectors.transpose(0, 2, 1)
        # No posterior is wider than the prior by much, whatever a flat stretch suggests.
        new = turn @ axes[active]
        axes[active] = new / np.maximum(np.linalg.norm(new, axis=2, keepdims=True), 1)
        step = (np.clip(gradient, -1e6, 1e6)[:, None] @ turn @ axes[active])[:, 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        trials = z[active, None] + _STRIDES[:, None] * step[:, None]
        found = log_posterior(meter, trials)
        gains = np.maximum(found.max(axis=1) - heights[active], 0)
        z[active[gains > 0]] = trials[np.arange(len(active)), found.argmax(axis=1)][gains > 0]
        heights[active] += gains
        arrived = (gains < 0.1) & (np.abs(np.log(values)).max(axis=1) < 1.2)
        promise = heights[active] + 5 * gains
        promising = promise >= np.sort(promise)[-max(len(active) * 3 // 4, 3) :][0]
        stays = ~arrived & ~known(z[active], heights[active]) & (promising | (number < 5))
        active = active[stays]
    peaks = Peaks(z, heights, cholesky(axes.transpose(0, 2, 1) @ axes))
    return distinct(peaks[~known(z, heights)])


def distinct(peaks: Peaks) -> Peaks:
    """Keep one climber of those that met on the same summit."""
    peaks = peaks[np.argsort(-peaks.heights)]
    repeated = np.zeros(len(peaks), bool)
    for row, whiten in enumerate(np.linalg.inv(peaks.factors)):
        gaps = (peaks.z[row + 1 :] - peaks.z[row]) @ whiten.T
        repeated[row + 1 :] |= np.einsum("ij,ij->i", gaps, gaps) < 1
    return peaks[~repeated]
