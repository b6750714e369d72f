"""Priors of one variable that PyMC has, and that SciPy lacks or is slow to invert."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.optimize.elementwise import bracket_root, find_root

from bayescomp import distributions as d
from bayescomp.distributions.base import Bounds, Distribution, Rule, finite, positive
from bayescomp.numerics import Array


@dataclass(frozen=True, eq=False, repr=False)
class Laplace(Distribution):
    """Two exponential tails, the left one `kappa` squared times as heavy as the right."""

    location: Any
    scale: Any
    kappa: Any = 1.0

    def rules(self) -> list[Rule]:
        return [positive("kappa", self.kappa), *d.Cauchy(self.location, self.scale).rules()]

    def _decay(self, x: Array) -> Array:
        u = (x - self.location) / self.scale
        return np.where(u < 0, u / self.kappa, -u * self.kappa)

    def _log_density(self, x: Array) -> Array:
        return self._decay(x) - np.log(self.scale * (self.kappa + 1 / self.kappa))

    def _from_normal(self, z: Array) -> Array:
        left = self.kappa * (special.log_ndtr(z) + np.log1p(self.kappa**-2))
        right = -(special.log_ndtr(-z) + np.log1p(self.kappa**2)) / self.kappa
        return self.location + self.scale * np.where(left < 0, left, right)

    def _to_normal(self, x: Array) -> Array:
        side = np.where(x < self.location, -1, 1)
        return -side * special.ndtri_exp(self._decay(x) - np.log1p(self.kappa ** (2 * side)))


@dataclass(frozen=True, eq=False, repr=False)
class Kumaraswamy(d.Beta):
    """P(X > x) is (1 - x^a)^b."""

    def _log_density(self, x: Array) -> Array:
        logs = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -(x**self.a))
        return logs + np.log(self.a * self.b)

    def _from_normal(self, z: Array) -> Array:
        return (-np.expm1(special.log_ndtr(-z) / self.b)) ** (1 / self.a)

    def _to_normal(self, x: Array) -> Array:
        return -special.ndtri_exp(self.b * np.log1p(-(np.clip(x, 0, 1) ** self.a)))


@dataclass(frozen=True, eq=False, repr=False)
class Interpolated(Distribution):
    """A density that is a broken line through `points` and `heights`, with `areas` below them."""

    points: Array
    heights: Array
    areas: Array
    nested = ("points", "heights", "areas")

    @property
    def support(self) -> Bounds:
        return self.points[0], self.points[-1]

    @property
    def reach(self) -> float:
        return 7.5  # where the area above rounds to zero

    def _log_density(self, x: Array) -> Array:
        return np.log(np.interp(x, self.points, self.heights))

    def _from_normal(self, z: Array) -> Array:
        area = special.ndtr(z)
        i = np.searchsorted(self.areas[1:-1], area)
        slope = (np.diff(self.heights) / np.diff(self.points))[i]
        rest, height = area - self.areas[i], self.heights[i]
        top = np.sqrt(np.maximum(height**2 + 2 * slope * rest, 0))
        return self.points[i] + 2 * rest / (height + top)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        i = np.searchsorted(self.points[1:-1], x)
        mean = (self.heights[i] + np.interp(x, self.points, self.heights)) / 2
        below = np.minimum(self.areas[i] + mean * (x - self.points[i]), 1)
        return below, 1 - below


class Solved(Distribution):
    """A distribution whose quantiles are found as roots of its cumulative distribution."""

    @property
    def reach(self) -> float:
        return 7.0  # the far tail is known only as a difference from 1

    def _from_normal(self, z: Array) -> Array:
        names = [name for name in self.arguments if name not in self.nested]

        def gap(x: Array, z: Array, *arrays: Any) -> Array:
            scores = replace(self, **dict(zip(names, arrays, strict=True))).to_normal(x)
            return np.clip(scores, -9, 9) - z

        given, ends = (z, *self._arrays()), self.support
        if not np.isfinite(ends).all():
            ends = bracket_root(gap, -1.0, 1.0, factor=8, args=given).bracket
        return find_root(gap, ends, args=given, tolerances={"xrtol": 1e-13, "fatol": 1e-11}).x


@dataclass(frozen=True, eq=False, repr=False)
class VonMises(Solved):
    """An angle between -π and π, wherever its peak `mu` lies."""

    mu: Any
    kappa: Any

    @property
    def support(self) -> Bounds:
        return -math.pi, math.pi

    @property
    def reach(self) -> float:
        return 6.0

    def rules(self) -> list[Rule]:
        return [positive("kappa", self.kappa), finite("mu", self.mu)]

    def _log_density(self, x: Array) -> Array:
        return stats.vonmises.logpdf(x - self.mu, self.kappa)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        start, here, end = (stats.vonmises.cdf(t - self.mu, self.kappa) for t in (-np.pi, x, np.pi))
        return np.maximum(here - start, 0), np.maximum(end - here, 0)


@dataclass(frozen=True, eq=False, repr=False)
class ExGaussian(Solved):
    """A Gaussian plus an exponential variable whose mean is `nu`."""

    mu: Any
    sigma: Any
    nu: Any

    def rules(self) -> list[Rule]:
        return [positive("sigma", self.sigma), positive("nu", self.nu), finite("mu", self.mu)]

    def _log_density(self, x: Array) -> Array:
        return stats.exponnorm.logpdf(x, self.nu / self.sigma, self.mu, self.sigma)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        given = (x, self.nu / self.sigma, self.mu, self.sigma)
        return np.maximum(stats.exponnorm.cdf(*given), 0), stats.exponnorm.sf(*given)


def censored(inner: Distribution, low: Array, high: Array) -> Distribution:
    """Return a distribution whose mass beyond each end is piled on that end."""
    below, above = (special.ndtr(z) for z in (inner.to_normal(low), -inner.to_normal(high)))
    if inner.discrete:  # the truncated part already holds the lower end's own mass
        below = special.ndtr(inner.to_normal(low - 1))
    parts = [d.Truncated(inner, low, high), *(np.where(np.isinf(x), 0, x) for x in (low, high))]
    kept = [0, *(i for i, end in ((1, low), (2, high)) if np.isfinite(end).any())]
    weights = [1 - below - above, below, above]
    return d.Mixture([parts[i] for i in kept], [weights[i] for i in kept])


def tabulated(family: Any, largest: Array, *arguments: Array) -> Distribution:
    """Return a SciPy distribution over 0, 1, ... `largest` as a table, which is quick to invert."""
    counts = np.arange(np.max(largest) + 1)
    return d.Categorical(family.pmf(counts, *(x[..., None] for x in arguments)))
