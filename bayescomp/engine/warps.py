"""Invertible maps that make a posterior more nearly Gaussian before a mixture is fitted.

Each has `forward(x)`, giving the image and ln |Jacobian|, and `backward(y)`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp.numerics import Array, log_standard_normal, piecewise_linear

SCALE_TERMS = 4  # of the spline, that a log scale may use


class Warp(Protocol):
    def forward(self, x: Array) -> tuple[Array, Array]: ...
    def backward(self, y: Array) -> Array: ...


@dataclass(frozen=True)
class Turn:
    """Turns periodic coordinates, so that the seam falls where the posterior is thinnest."""

    columns: Array
    seams: Array

    def _turned(self, x: Array, amounts: Array) -> Array:
        y = x.copy()
        y[:, self.columns] = ndtri(
            np.clip((ndtr(x[:, self.columns]) + amounts) % 1, 1e-17, 1 - 2e-16)
        )
        return y

    def forward(self, x: Array) -> tuple[Array, Array]:
        y = self._turned(x, -self.seams)
        return y, log_standard_normal(x) - log_standard_normal(y)

    def backward(self, y: Array) -> Array:
        return self._turned(y, self.seams)


def spline_basis(t: Array, knots: Array) -> Array:
    """Cubic spline terms 1, t, t², t³, ..., continued as a parabola a way past the outer knots."""
    t = np.clip(t, knots[0] - 6, knots[-1] + 6)  # or a chain of bends would overflow
    inside = np.clip(t, knots[0], knots[-1])
    past, bases = t - inside, np.vstack([inside, np.maximum(inside - knots[1:-1, None], 0)])
    cubes = bases * (bases * bases + 3 * past * (bases + past))
    return np.vstack([np.ones_like(t), t, t * t, cubes]).T


@dataclass(frozen=True)
class Bend:
    """Shifts and scales the other coordinates by functions of one: undoes ridges and funnels."""

    driver: int
    centre: float
    spread: float
    knots: Array
    shifts: Array
    log_scales: Array
    whiten: Array
    colour: Array

    def _terms(self, x: Array) -> tuple[Array, Array, Array]:
        basis = spline_basis((x[:, self.driver] - self.centre) / self.spread, self.knots)
        scaled = np.flatnonzero(self.log_scales.any(axis=0))
        log_scales = np.clip(basis[:, :SCALE_TERMS] @ self.log_scales[:, scaled], -7, 7)
        return basis @ self.shifts, scaled, log_scales

    def _rescaled(self, x: Array, scaled: Array, log_scales: Array) -> Array:
        if not len(scaled):
            return x
        return x + (x @ self.whiten[:, scaled] * np.expm1(log_scales)) @ self.colour[scaled]

    def forward(self, x: Array) -> tuple[Array, Array]:
        shift, scaled, log_scales = self._terms(x)
        return self._rescaled(x - shift, scaled, -log_scales), -log_scales.sum(axis=1)

    def backward(self, y: Array) -> Array:
        shift, scaled, log_scales = self._terms(y)
        return self._rescaled(y, scaled, log_scales) + shift


@dataclass(frozen=True)
class Whiten:
    """A linear map to unit covariance."""

    mean: Array
    whiten: Array
    colour: Array

    def forward(self, x: Array) -> tuple[Array, Array]:
        return (x - self.mean) @ self.whiten, np.full(len(x), np.linalg.slogdet(self.whiten)[1])

    def backward(self, y: Array) -> Array:
        return y @ self.colour + self.mean


@dataclass(frozen=True)
class Marginals:
    """Maps single coordinates to normal scores, linearly between knots and beyond them."""

    columns: Array
    knots: Array
    scores: Array

    def forward(self, x: Array) -> tuple[Array, Array]:
        y, log_jacobian = x.copy(), np.zeros(len(x))
        for column, knots in zip(self.columns, self.knots, strict=True):
            y[:, column], log_slope = piecewise_linear(x[:, column], knots, self.scores)
            log_jacobian += log_slope
        return y, log_jacobian

    def backward(self, y: Array) -> Array:
        x = y.copy()
        for column, knots in zip(self.columns, self.knots, strict=True):
            x[:, column] = piecewise_linear(y[:, column], self.scores, knots)[0]
        return x
