"""Distributions that sweeps derive from a declared one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from bayescomp.distributions.base import show
from bayescomp.distributions.composite import Wrapped
from bayescomp.numerics import Array, piecewise_linear


@dataclass(frozen=True, eq=False, repr=False)
class Stretched(Wrapped):
    """Stretched by `factor` about its median, then moved by `shift`, in a coordinate with no ends.

    That coordinate is the value itself, a logarithm or a logit, as the support requires.
    """

    distribution: Any
    factor: Any
    shift: Any = 0.0

    @cached_property
    def _half_line(self) -> bool:
        """Whether the coordinate is a plain logarithm, which needs a fifth of the work."""
        low, high = self.support
        return bool(np.isfinite(low).all() and np.isinf(high).all())

    def free(self, x: Array) -> Array:
        low, high = self.support
        if self._half_line:
            return np.log(np.maximum(x - low, 0))
        above = np.where(np.isfinite(low), np.log(np.maximum(x - low, 0)), 0)
        below = np.where(np.isfinite(high), np.log(np.maximum(high - x, 0)), 0)
        return np.where(np.isinf(low) & np.isinf(high), x, above - below)

    def _bound(self, y: Array) -> Array:
        low, high = self.support
        if self._half_line:
            return low + np.exp(y)
        between = np.where(y > 0, high - (high - low) * expit(-y), low + (high - low) * expit(y))
        from_low = np.where(np.isfinite(high), between, low + np.exp(y))
        return np.where(np.isfinite(low), from_low, np.where(np.isinf(high), y, high - np.exp(-y)))

    def _log_slope(self, y: Array) -> Array:
        """Return ln |dx/dy|, less a constant."""
        if self._half_line:
            return y
        low, high = (np.isfinite(end) for end in self.support)
        logit = -np.abs(y) - 2 * np.log1p(np.exp(-np.abs(y)))
        return np.where(low & high, logit, y * (1.0 * low - high))

    @cached_property
    def _centre(self) -> Array:
        zeros = np.zeros(self.normal_shape(self.distribution._natural_shape()))
        return self.free(self.distribution.from_normal(zeros))

    def _original(self, y: Array) -> Array:
        return self._centre + (y - self.shift - self._centre) / self.factor

    def _inside(self, x: Array) -> Any:
        return (x > self.support[0]) & (x < self.support[1])

    def _log_density(self, x: Array) -> Array:
        y = self.free(x)
        original = self._original(y)
        jacobian = self._log_slope(original) - self._log_slope(y) - np.log(self.factor)
        logs = self.distribution.log_density(self._bound(original)) + jacobian
        # Where the original value rounds onto an end, its density is negligible or meaningless.
        return np.where(np.isnan(logs) | (logs == np.inf), -np.inf, logs)

    def _from_normal(self, z: Array) -> Array:
        y = self.free(self.distribution.from_normal(z))
        return self._bound(self._centre + self.shift + self.factor * (y - self._centre))

    def _to_normal(self, x: Array) -> Array:
        return self.distribution.to_normal(self._bound(self._original(self.free(x))))

    def __repr__(self) -> str:
        if np.any(self.shift):
            return f"{self.distribution!r} moved by {show(self.shift)} in its unbounded coordinate"
        return f"{self.distribution!r} stretched {show(self.factor)}-fold"


class StretchedShares(Stretched):
    """The same for shares that sum to one, whose free coordinates are log ratios."""

    event_dims: ClassVar[int] = 1

    def free(self, x: Array) -> Array:
        logs = np.log(x)
        return logs - logs.mean(axis=-1, keepdims=True)

    def _bound(self, y: Array) -> Array:
        return softmax(y, axis=-1)

    def _inside(self, x: Array) -> Any:
        return (x > 0).all(axis=-1)

    def _log_density(self, x: Array) -> Array:
        original = self._bound(self._original(self.free(x)))
        jacobian = np.log(original / x).sum(axis=-1) - (x.shape[-1] - 1) * np.log(self.factor)
        logs = self.distribution.log_density(original) + jacobian
        return np.where(np.isfinite(logs), logs, -np.inf)


@dataclass(frozen=True, eq=False, repr=False)
class Remapped(Wrapped):
    """A distribution whose normal scores are passed through an increasing broken line."""

    distribution: Any
    knots: Any
    images: Any
    nested: ClassVar[tuple[str, ...]] = ("distribution", "knots", "images")

    def _log_density(self, x: Array) -> Array:
        inner = np.clip(self.distribution.to_normal(x), -1e6, 1e6)
        z, log_slope = piecewise_linear(inner, self.images, self.knots)
        return self.distribution.log_density(x) + 0.5 * (inner**2 - z**2) + log_slope

    @cached_property
    def _line(self) -> tuple[Array, Array]:
        """The broken line, continued past any score that can be asked for."""
        knots = np.r_[-1e4, self.knots, 1e4]
        return knots, piecewise_linear(knots, self.knots, self.images)[0]

    def from_normal(self, z: ArrayLike) -> Array:
        return self.distribution.from_normal(np.interp(np.asarray(z), *self._line))

    def _to_normal(self, x: Array) -> Array:
        return piecewise_linear(self.distribution.to_normal(x), self.images, self.knots)[0]

    def __repr__(self) -> str:
        return f"a blend of the declared prior and {self.distribution!r}"
