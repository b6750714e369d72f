"""Continuous distributions of one variable."""

import math
from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np
from scipy import special

from bayescomp.distributions.base import Bounds, Distribution, Rule, finite, positive
from bayescomp.distributions.data import Data
from bayescomp.numerics import LOG_2PI, Array

IMPROPER = (
    "both bounds must be finite: a flat prior on an endless range is improper, and has no "
    "evidence. Give the range that the hypothesis really allows"
)


@dataclass(frozen=True, eq=False, repr=False)
class Uniform(Distribution):
    """Flat between `low` and `high`."""

    low: Any
    high: Any

    @property
    def support(self) -> Bounds:
        return self.low, self.high

    def rules(self) -> list[Rule]:
        return [
            (np.isfinite(self.low) & np.isfinite(self.high), IMPROPER),
            (self.low < self.high, "low must be below high (to fix a value, give a plain number)"),
        ]

    def _log_density(self, x: Array) -> Array:
        return 0 * x - np.log(self.high - self.low)

    def _from_normal(self, z: Array) -> Array:
        # Measured from the nearer end, so that both ends keep their precision.
        inset = np.copysign(special.ndtr(-np.abs(z)), z) * (self.high - self.low)
        return np.where(np.signbit(z), self.low, self.high) - inset

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return (x - self.low) / (self.high - self.low), (self.high - x) / (self.high - self.low)


@dataclass(frozen=True, eq=False, repr=False)
class LogUniform(Distribution):
    """Flat in the logarithm between `low` and `high`, which are given as values, not logs."""

    low: Any
    high: Any

    @property
    def support(self) -> Bounds:
        return self.low, self.high

    def rules(self) -> list[Rule]:
        above_zero = (self.low > 0, "low must be above 0, or the prior is improper")
        return [above_zero, *Uniform(self.low, self.high).rules()]

    def _logs(self) -> Uniform:
        return Uniform(np.log(self.low), np.log(self.high))

    def _log_density(self, x: Array) -> Array:
        return self._logs()._log_density(x) - np.log(x)

    def _from_normal(self, z: Array) -> Array:
        return np.exp(self._logs()._from_normal(z))

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return self._logs()._tails(np.log(x))


def _normal_terms(sd: Array) -> tuple[Array, Array]:
    return math.sqrt(0.5) / sd, -0.5 * LOG_2PI - np.log(sd)


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Distribution):
    """Gaussian with the given mean and standard deviation."""

    mean: Any
    sd: Any

    @property
    def reach(self) -> float:
        return math.inf

    def rules(self) -> list[Rule]:
        return [positive("sd", self.sd), finite("mean", self.mean)]

    def _log_density(self, x: Array) -> Array:
        factor, constant = _normal_terms(self.sd)
        return constant - np.square((x - self.mean) * factor)

    def _log_likelihood(self, data: Data, axes: tuple[int, ...]) -> Array:
        x, sd = data.values, np.atleast_1d(self.sd)
        if x.ndim != 1 or x.size == 1:
            return super()._log_likelihood(data, axes)
        with np.errstate(all="ignore"):
            factor, constant = (data.once if sd.shape == x.shape else call)(_normal_terms, sd)
            gaps = (x - self.mean) * factor
            squares = np.einsum("...i,...i->...", gaps, gaps)
            total = constant.sum(axis=-1) * (x.size // sd.shape[-1]) - squares
        # Every impossible argument spoils the sum, so only then need they be looked at.
        return total if np.isfinite(total).all() else super()._log_likelihood(data, axes)

    def _from_normal(self, z: Array) -> Array:
        return self.mean + self.sd * z

    def _to_normal(self, x: Array) -> Array:
        return (x - self.mean) / self.sd


class _Positive(Distribution):
    @property
    def support(self) -> Bounds:
        return 0.0, np.inf


@dataclass(frozen=True, eq=False, repr=False)
class HalfNormal(_Positive):
    """The size of a zero-mean Gaussian with standard deviation `sd`."""

    sd: Any

    @property
    def reach(self) -> float:
        return math.inf

    def rules(self) -> list[Rule]:
        return [positive("sd", self.sd)]

    def _log_density(self, x: Array) -> Array:
        return Normal(0.0, self.sd)._log_density(x) + math.log(2)

    def _from_normal(self, z: Array) -> Array:
        far = -special.ndtri_exp(special.log_ndtr(-z) - math.log(2))
        return self.sd * np.where(z > -3, far, math.sqrt(2) * special.erfinv(special.ndtr(z)))

    def _to_normal(self, x: Array) -> Array:
        u = np.maximum(x, 0) / self.sd
        far = -special.ndtri_exp(np.minimum(special.log_ndtr(-u) + math.log(2), 0))
        return np.where(u > 0.01, far, special.ndtri(special.erf(u / math.sqrt(2))))


@dataclass(frozen=True, eq=False, repr=False)
class LogNormal(_Positive):
    """Its logarithm is Gaussian with mean `mu` and standard deviation `sigma`."""

    mu: Any
    sigma: Any

    @property
    def reach(self) -> float:
        return math.inf

    def rules(self) -> list[Rule]:
        return [positive("sigma", self.sigma), finite("mu", self.mu)]

    def _inside(self, x: Array) -> Any:
        return x > 0

    def _log_density(self, x: Array) -> Array:
        return Normal(self.mu, self.sigma)._log_density(np.log(x)) - np.log(x)

    def _from_normal(self, z: Array) -> Array:
        return np.exp(self.mu + self.sigma * z)

    def _to_normal(self, x: Array) -> Array:
        return (np.log(np.maximum(x, 0)) - self.mu) / self.sigma


@dataclass(frozen=True, eq=False, repr=False)
class Cauchy(Distribution):
    """Lorentzian with the given centre and half-width."""

    location: Any
    scale: Any

    def rules(self) -> list[Rule]:
        return [positive("scale", self.scale), finite("location", self.location)]

    def _log_density(self, x: Array) -> Array:
        return -np.log(np.pi * self.scale) - np.log1p(((x - self.location) / self.scale) ** 2)

    def _from_normal(self, z: Array) -> Array:
        return self.location + np.sign(z) * self.scale / np.tan(np.pi * special.ndtr(-np.abs(z)))

    def _tails(self, x: Array) -> tuple[Array, Array]:
        u = (x - self.location) / self.scale
        return np.arctan2(1, -u) / np.pi, np.arctan2(1, u) / np.pi


@dataclass(frozen=True, eq=False, repr=False)
class HalfCauchy(_Positive):
    """The size of a zero-centred Cauchy variable."""

    scale: Any

    def rules(self) -> list[Rule]:
        return [positive("scale", self.scale)]

    def _log_density(self, x: Array) -> Array:
        return Cauchy(0.0, self.scale)._log_density(x) + math.log(2)

    def _from_normal(self, z: Array) -> Array:
        ratio = np.tan(np.pi / 2 * special.ndtr(-np.abs(z)))
        return self.scale * np.where(z > 0, 1 / ratio, ratio)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return np.arctan2(x, self.scale) * 2 / np.pi, np.arctan2(self.scale, x) * 2 / np.pi


@dataclass(frozen=True, eq=False, repr=False)
class StudentT(Distribution):
    """Student's t with `nu` degrees of freedom, shifted and scaled."""

    nu: Any
    location: Any
    scale: Any

    @property
    def reach(self) -> float:
        return 20.0  # SciPy's quantile overflows further out

    def rules(self) -> list[Rule]:
        return [positive("nu", self.nu), *Cauchy(self.location, self.scale).rules()]

    def _log_density(self, x: Array) -> Array:
        nu = self.nu
        constant = special.betaln(nu / 2, 0.5) + np.log(np.sqrt(nu) * self.scale)
        return -constant - (nu + 1) / 2 * np.log1p(((x - self.location) / self.scale) ** 2 / nu)

    def _from_normal(self, z: Array) -> Array:
        size = np.abs(special.stdtrit(self.nu, special.ndtr(-np.abs(z))))
        return self.location + self.scale * np.copysign(size, z)

    def _to_normal(self, x: Array) -> Array:
        u = (x - self.location) / self.scale
        return np.copysign(special.ndtri(special.stdtr(self.nu, -np.abs(u))), u)


@dataclass(frozen=True, eq=False, repr=False)
class Exponential(_Positive):
    """Density `rate` exp(-`rate` x)."""

    rate: Any

    @property
    def reach(self) -> float:
        return math.inf

    def rules(self) -> list[Rule]:
        return [positive("rate", self.rate)]

    def _log_density(self, x: Array) -> Array:
        return np.log(self.rate) - self.rate * x

    def _from_normal(self, z: Array) -> Array:
        return -special.log_ndtr(-z) / self.rate

    def _to_normal(self, x: Array) -> Array:
        return -special.ndtri_exp(-self.rate * np.maximum(x, 0))


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(_Positive):
    """Gamma with a shape and a rate (not a scale): its mean is `shape_parameter / rate`."""

    shape_parameter: Any
    rate: Any

    def rules(self) -> list[Rule]:
        return [positive("shape_parameter", self.shape_parameter), positive("rate", self.rate)]

    def _log_density(self, x: Array) -> Array:
        a, u = self.shape_parameter, self.rate * x
        return special.xlogy(a - 1, u) - u + (np.log(self.rate) - special.gammaln(a))

    @staticmethod
    def _quantile(tail: Array, upper: bool, *arguments: Array) -> Array:
        a, rate = arguments
        return (special.gammainccinv if upper else special.gammaincinv)(a, tail) / rate

    def _tails(self, x: Array) -> tuple[Array, Array]:
        a, u = self.shape_parameter, self.rate * x
        return special.gammainc(a, u), special.gammaincc(a, u)


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(_Positive):
    """The reciprocal of a Gamma variable whose rate is `scale`."""

    shape_parameter: Any
    scale: Any

    def rules(self) -> list[Rule]:
        return [positive("shape_parameter", self.shape_parameter), positive("scale", self.scale)]

    def _inside(self, x: Array) -> Any:
        return x > 0

    def _log_density(self, x: Array) -> Array:
        return Gamma(self.shape_parameter, self.scale)._log_density(1 / x) - 2 * np.log(x)

    def _from_normal(self, z: Array) -> Array:
        return 1 / Gamma(self.shape_parameter, self.scale)._from_normal(-z)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return Gamma(self.shape_parameter, self.scale)._tails(1 / x)[::-1]


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Distribution):
    """Density proportional to x^(a-1) (1-x)^(b-1) on (0, 1)."""

    a: Any
    b: Any

    @property
    def support(self) -> Bounds:
        return 0.0, 1.0

    @property
    def reach(self) -> float:
        return 20.0  # SciPy's quantile gives NaN further out

    def rules(self) -> list[Rule]:
        return [positive("a", self.a), positive("b", self.b)]

    def _log_density(self, x: Array) -> Array:
        logs = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return logs - special.betaln(self.a, self.b)

    @staticmethod
    def _quantile(tail: Array, upper: bool, *arguments: Array) -> Array:
        return (special.betainccinv if upper else special.betaincinv)(*arguments, tail)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return special.betainc(self.a, self.b, x), special.betainc(self.b, self.a, 1 - x)
