"""SciPy distributions, frozen or new style, as distributions of this library."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtr

from bayescomp.distributions import continuous as c
from bayescomp.distributions.base import TAIL_REACH, Bounds, Distribution, Rule, show
from bayescomp.distributions.multivariate import Dirichlet, MultivariateNormal
from bayescomp.numerics import Array

# Native families are faster, and sweep by their own rules. Each takes (shapes..., loc, scale).
_NATIVE: dict[str, Callable[..., Distribution]] = {
    "uniform": lambda loc, scale: c.Uniform(loc, loc + scale),
    "norm": c.Normal,
    "cauchy": c.Cauchy,
    "t": c.StudentT,
}
_NATIVE_AT_ZERO: dict[str, Callable[..., Distribution]] = {
    "loguniform": lambda a, b, scale: c.LogUniform(a * scale, b * scale),
    "reciprocal": lambda a, b, scale: c.LogUniform(a * scale, b * scale),
    "halfnorm": c.HalfNormal,
    "halfcauchy": c.HalfCauchy,
    "expon": lambda scale: c.Exponential(1 / scale),
}


@dataclass(frozen=True, eq=False, repr=False)
class SciPy(Distribution):
    """Any SciPy distribution of one variable."""

    source: Any
    nested: ClassVar[tuple[str, ...]] = ("source",)

    def _method(self, frozen: str, new_style: str) -> Any:
        return getattr(self.source, frozen if hasattr(self.source, "ppf") else new_style)

    def _natural_shape(self) -> tuple[int, ...]:
        return np.shape(self._method("ppf", "icdf")(0.5))

    @cached_property
    def continuous(self) -> bool:  # type: ignore[override]
        if hasattr(self.source, "ppf"):
            return not hasattr(getattr(self.source, "dist", self.source), "logpmf")
        return not any(k.__name__ == "DiscreteDistribution" for k in type(self.source).__mro__)

    @property
    def discrete(self) -> bool:
        values: Any = getattr(getattr(self.source, "dist", self.source), "xk", self.support[0])
        return not self.continuous and bool(np.all(values == np.floor(values)))

    @cached_property
    def support(self) -> Bounds:  # type: ignore[override]
        if self.periodic:  # SciPy repeats a von Mises density along the whole line
            centre = self.source.median()
            return centre - np.pi, centre + np.pi
        return self.source.support()

    @cached_property
    def reach(self) -> float:  # type: ignore[override]
        for reach in (TAIL_REACH, 20.0, 12.0, 8.0):
            try:
                with np.errstate(all="ignore"), warnings.catch_warnings(record=True) as seen:
                    warnings.simplefilter("always")
                    ends = [self._quantiles(np.asarray(z)) for z in (-reach, reach)]
                if np.isfinite(ends).all() and not seen:
                    return reach
            except (ArithmeticError, RuntimeError, ValueError):
                continue
        return 7.0

    def rules(self) -> list[Rule]:
        return [(~np.isnan(self.support[0]), "SciPy rejects these arguments")]

    def undefined(self) -> Array:
        given = [*getattr(self.source, "args", ()), *getattr(self.source, "kwds", {}).values()]
        # New-style objects turn impossible arguments into NaN, so the two cannot be told apart.
        return np.isnan(sum(map(np.asarray, given), 0.0) if given else self.support[0])

    def _log_density(self, x: Array) -> Array:
        return np.asarray((self.source.logpdf if self.continuous else self.source.logpmf)(x))

    def _quantiles(self, z: Array) -> Array:
        tail = ndtr(-np.abs(z))
        above = self._method("isf", "iccdf")(np.where(z > 0, tail, 0.5))
        return np.where(z > 0, above, self._method("ppf", "icdf")(np.where(z > 0, 0.5, tail)))

    def _from_normal(self, z: Array) -> Array:
        return np.clip(self._quantiles(z), *self.support)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        x = x if self.continuous or not self.discrete else np.floor(x)
        return self.source.cdf(x), self._method("sf", "ccdf")(x)

    def _to_normal(self, x: Array) -> Array:
        return np.where(x < self.support[0], -np.inf, super()._to_normal(x))

    def __repr__(self) -> str:
        source = self.source
        if not hasattr(source, "dist"):
            return type(source).__name__ if hasattr(source, "ppf") else str(source)
        words = [show(np.asarray(value)) for value in source.args]
        words += [f"{name}={show(np.asarray(value))}" for name, value in source.kwds.items()]
        return f"scipy.stats.{source.dist.name}({', '.join(words)})"


def _from_frozen(frozen: Any) -> Distribution:
    name = frozen.dist.name
    if name in _NATIVE or name in _NATIVE_AT_ZERO:
        keys = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = (
            {"loc": 0.0, "scale": 1.0} | dict(zip(keys, frozen.args, strict=False)) | frozen.kwds
        )
        *shapes, loc, scale = (np.asarray(given[key], dtype=np.float64) for key in keys)
        if name in _NATIVE:
            return _NATIVE[name](*shapes, loc, scale)
        if not loc.any():
            return _NATIVE_AT_ZERO[name](*shapes, scale + loc)
    return SciPy(frozen, periodic=name == "vonmises")


def as_distribution(value: Any) -> Distribution | None:
    """Return a distribution for anything that is one, and otherwise None."""
    if isinstance(value, Distribution):
        return value
    kind = type(value).__name__
    if hasattr(value, "dist") and hasattr(value, "ppf"):
        return _from_frozen(value)
    if kind in ("rv_histogram", "rv_sample"):
        return SciPy(value)
    if kind == "multivariate_normal_frozen":
        return MultivariateNormal(value.mean, value.cov)
    if kind == "dirichlet_frozen":
        return Dirichlet(value.alpha)
    if hasattr(value, "iccdf") and not isinstance(value, type):
        if kind in ("Normal", "StandardNormal"):
            return c.Normal(value.mu, value.sigma)
        return c.Uniform(*value.support()) if kind == "Uniform" else SciPy(value)
    return None
