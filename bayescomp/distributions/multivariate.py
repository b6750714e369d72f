"""Distributions of a vector, which lies along the last axis."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, special

from bayescomp.distributions.base import Bounds, Distribution, Rule
from bayescomp.distributions.continuous import Beta
from bayescomp.errors import DeclarationError
from bayescomp.numerics import LOG_2PI, Array


def _factor(cov: Array) -> Array:
    """Return lower Cholesky factors, NaN for each matrix that is not a covariance."""
    try:
        scale = np.abs(cov).max(axis=(-1, -2), keepdims=True)
        if not (np.abs(cov - cov.swapaxes(-1, -2)) <= 1e-6 * scale).all():
            raise np.linalg.LinAlgError("not symmetric")
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        return np.full(cov.shape, np.nan) if cov.ndim == 2 else np.array(list(map(_factor, cov)))


@lru_cache(maxsize=2)
def _fixed_factor(content: bytes, size: int) -> Array:
    """A model rebuilds its distribution at every call, usually with the same covariance."""
    return _factor(np.frombuffer(content).reshape(size, size))


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormal(Distribution):
    """Gaussian vector with the given mean and covariance matrix."""

    mean: Any
    cov: Any
    event_dims: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cov.ndim < 2 or self.cov.shape[-1] != self.cov.shape[-2]:
            raise DeclarationError(
                f"cov of MultivariateNormal must be square, not of shape {self.cov.shape}. "
                "For independent values use Normal(mean, sd)."
            )

    @cached_property
    def factor(self) -> Array:
        if self.cov.ndim == 2:
            return _fixed_factor(self.cov.tobytes(), len(self.cov))
        return _factor(self.cov)

    def _natural_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.mean.shape, self.cov.shape[:-1])

    @property
    def reach(self) -> float:
        return math.inf

    def rules(self) -> list[Rule]:
        return [
            (np.isfinite(self.factor[..., -1, -1]), "cov must be symmetric and positive definite"),
            (np.isfinite(np.atleast_1d(self.mean)).all(axis=-1), "mean must be finite"),
        ]

    def undefined(self) -> Array:
        in_mean = np.isnan(np.atleast_1d(self.mean)).any(axis=-1)
        return in_mean | np.isnan(self.cov).any(axis=(-1, -2))

    def _inside(self, x: Array) -> Any:
        return True

    def _log_density(self, x: Array) -> Array:
        z = self._to_normal(x)
        log_det = np.log(np.diagonal(self.factor, axis1=-2, axis2=-1)).sum(axis=-1)
        return -0.5 * ((z * z).sum(axis=-1) + z.shape[-1] * LOG_2PI) - log_det

    def _from_normal(self, z: Array) -> Array:
        if self.factor.ndim == 2:
            return self.mean + z @ self.factor.T
        return self.mean + (self.factor @ z[..., None])[..., 0]

    def _to_normal(self, x: Array) -> Array:
        gaps = x - self.mean
        if self.factor.ndim == 2:
            columns = gaps.reshape(-1, gaps.shape[-1]).T
            solved = linalg.solve_triangular(self.factor, columns, lower=True, check_finite=False)
            return solved.T.reshape(gaps.shape)
        # Forward substitution, since SciPy would loop over a stack of matrices in Python.
        z = np.zeros(np.broadcast_shapes(gaps.shape, self.factor.shape[:-1]))
        for i in range(self.cov.shape[-1]):
            known = np.einsum("...j,...j->...", self.factor[..., i, :i], z[..., :i])
            z[..., i] = (gaps[..., i] - known) / self.factor[..., i, i]
        return z


def _sums_from(x: Array) -> Array:
    return np.cumsum(x[..., ::-1], axis=-1)[..., ::-1]


@dataclass(frozen=True, eq=False, repr=False)
class Dirichlet(Distribution):
    """Shares that sum to one, with concentrations `alpha`."""

    alpha: Any
    event_dims: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha.shape[-1:] in ((), (1,)) and self.shape is not None:
            self._set("alpha", self.alpha * np.ones(np.atleast_1d(self.shape)[-1]))
        if self.alpha.shape[-1:] in ((), (0,), (1,)):
            raise DeclarationError(
                f"Dirichlet needs two or more concentrations, not {self.alpha}. "
                "For three equal ones write Dirichlet([1, 1, 1])."
            )

    def normal_shape(self, value_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*value_shape[:-1], value_shape[-1] - 1)

    @property
    def support(self) -> Bounds:
        return 0.0, 1.0

    @property
    def reach(self) -> float:
        return self._sticks().reach

    def rules(self) -> list[Rule]:
        holds = ((self.alpha > 0) & (self.alpha < np.inf)).all(axis=-1)
        return [(holds, "alpha must be positive and finite")]

    def undefined(self) -> Array:
        return np.isnan(self.alpha).any(axis=-1)

    def _sticks(self) -> Beta:
        return Beta(self.alpha[..., :-1], _sums_from(self.alpha)[..., 1:])

    def _inside(self, x: Array) -> Any:
        return (x >= 0).all(axis=-1) & (np.abs(x.sum(axis=-1) - 1) < 1e-6)

    def _log_density(self, x: Array) -> Array:
        logs = special.xlogy(self.alpha - 1, x) - special.gammaln(self.alpha)
        return logs.sum(axis=-1) + special.gammaln(self.alpha.sum(axis=-1))

    def _from_normal(self, z: Array) -> Array:
        broken = self._sticks().from_normal(z)
        whole = np.ones_like(broken[..., :1])
        left = np.concatenate([whole, np.cumprod(1 - broken, axis=-1)], axis=-1)
        return left * np.concatenate([broken, whole], axis=-1)

    def _to_normal(self, x: Array) -> Array:
        return self._sticks().to_normal((x / _sums_from(x))[..., :-1])
