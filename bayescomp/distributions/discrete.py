"""Distributions over whole numbers."""

from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np
from scipy import special

from bayescomp.distributions.base import Bounds, Distribution, Rule, smallest_integer
from bayescomp.distributions.data import Data, Once
from bayescomp.numerics import Array


def _whole(name: str, value: Array) -> Rule:
    return np.isfinite(value) & (value == np.floor(value)), f"{name} must be a whole number"


def _probability(value: Array) -> Rule:
    return (value >= 0) & (value <= 1), "p must lie between 0 and 1"


def shares_rule(name: str, shares: Array) -> Rule:
    holds = (shares >= 0).all(axis=-1) & (np.abs(shares.sum(axis=-1) - 1) < 1e-6)
    return holds, f"{name} must not be negative and must sum to 1"


class _Discrete(Distribution):
    @property
    def discrete(self) -> bool:
        return True

    def _largest(self) -> Any:
        return self.support[1]

    def _from_normal(self, z: Array) -> Array:
        z, *ends = np.broadcast_arrays(z, self.support[0], self._largest())
        low, high = (np.nan_to_num(end, posinf=0, neginf=0).astype(np.int64) for end in ends)
        found = smallest_integer(lambda k: self._to_normal(k) >= z, low, np.maximum(low, high))
        return found.astype(np.float64)

    def _to_normal(self, x: Array) -> Array:
        low, high = self.support
        scores = super()._to_normal(np.floor(x))
        return np.where(x < low, -np.inf, np.where(x >= high, np.inf, scores))


class _Counts(_Discrete):
    """A family in which much of the work depends on the counts alone."""

    def _log_density(self, x: Array, once: Once = call) -> Array:
        raise NotImplementedError

    def _inside(self, x: Array, once: Once = call) -> Any:
        return once(_within, x, np.asarray(self.support[1]))

    def _log_likelihood(self, data: Data, axes: tuple[int, ...]) -> Array:
        with np.errstate(all="ignore"):
            logs = self._log_density(data.values, data.once)
            return self._where_possible(logs, self._inside(data.values, data.once)).sum(axis=axes)


def _within(x: Array, most: Array) -> Array:
    return (x >= 0) & (x <= most) & (x == np.floor(x))


def _failures_and_signs(x: Array) -> tuple[Array, Array]:
    return 1 - x, 2 * x - 1


def _log_ways(x: Array, n: Array) -> Array:
    return np.where((x == 0) | (x == n), 0.0, -np.log1p(n) - special.betaln(x + 1, n - x + 1))


def _log_factorial(x: Array) -> Array:
    return special.gammaln(x + 1)


def _times_log(x: Array, y: Array) -> Array:
    # The plain logarithm is several times faster than xlogy, which only a zero needs.
    return x * np.log(y) if (y != 0).all() else special.xlogy(x, y)


@dataclass(frozen=True, eq=False, repr=False)
class DiscreteUniform(_Discrete):
    """Every whole number from `low` to `high`, both included."""

    low: Any
    high: Any

    @property
    def support(self) -> Bounds:
        return self.low, self.high

    def rules(self) -> list[Rule]:
        ordered = (self.low <= self.high, "low must not exceed high")
        return [_whole("low", self.low), _whole("high", self.high), ordered]

    def _log_density(self, x: Array) -> Array:
        return 0 * x - np.log(self.high - self.low + 1)

    def _from_normal(self, z: Array) -> Array:
        steps = np.floor(special.ndtr(z) * (self.high - self.low + 1))
        return np.minimum(self.low + steps, self.high)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        count = self.high - self.low + 1
        return (x - self.low + 1) / count, (self.high - x) / count


@dataclass(frozen=True, eq=False, repr=False)
class Categorical(_Discrete):
    """The index 0, 1, ... of a category; the last axis of `p` holds their probabilities."""

    p: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("p", np.atleast_1d(self.p))

    def _natural_shape(self) -> tuple[int, ...]:
        return self.p.shape[:-1]

    @property
    def support(self) -> Bounds:
        return 0.0, self.p.shape[-1] - 1.0

    def rules(self) -> list[Rule]:
        return [shares_rule("p", self.p)]

    def undefined(self) -> Array:
        return np.isnan(self.p).any(axis=-1)

    def _share(self, chosen: Array) -> Array:
        return (self.p * chosen).sum(axis=-1) / self.p.sum(axis=-1)

    def _log_density(self, x: Array) -> Array:
        return np.log(self._share(x[..., None] == np.arange(self.p.shape[-1])))

    def _from_normal(self, z: Array) -> Array:
        return super()._from_normal(z + np.zeros(self._natural_shape()))

    def _tails(self, x: Array) -> tuple[Array, Array]:
        below = x[..., None] >= np.arange(self.p.shape[-1])
        return self._share(below), self._share(~below)


@dataclass(frozen=True, eq=False, repr=False)
class Bernoulli(_Counts):
    """1 with probability `p`, otherwise 0."""

    p: Any

    @property
    def support(self) -> Bounds:
        return 0.0, 1.0

    def rules(self) -> list[Rule]:
        return [_probability(self.p)]

    def _log_density(self, x: Array, once: Once = call) -> Array:
        failures, signs = once(_failures_and_signs, x)
        return np.log(failures + signs * self.p)

    def _from_normal(self, z: Array) -> Array:
        return (z > -special.ndtri(self.p)).astype(np.float64)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return 1 - self.p, self.p


@dataclass(frozen=True, eq=False, repr=False)
class Binomial(_Counts):
    """Successes in `n` trials, each with probability `p`."""

    n: Any
    p: Any

    @property
    def support(self) -> Bounds:
        return 0.0, self.n

    def rules(self) -> list[Rule]:
        return [_whole("n", self.n), (self.n >= 0, "n must not be negative"), _probability(self.p)]

    def _log_density(self, x: Array, once: Once = call) -> Array:
        misses, p = self.n - x, self.p
        missed = misses * np.log1p(-p) if (p != 1).all() else special.xlog1py(misses, -p)
        return once(_log_ways, x, self.n) + _times_log(x, p) + missed

    def _from_normal(self, z: Array) -> Array:
        return super()._from_normal(z + 0 * self.p)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        a, b = x + 1, self.n - x
        return special.betainc(b, a, 1 - self.p), special.betainc(a, b, self.p)


@dataclass(frozen=True, eq=False, repr=False)
class Poisson(_Counts):
    """A count with mean `rate`."""

    rate: Any

    @property
    def support(self) -> Bounds:
        return 0.0, np.inf

    def rules(self) -> list[Rule]:
        return [((self.rate >= 0) & (self.rate < np.inf), "rate must be finite and not negative")]

    def _largest(self) -> Any:
        return self.rate + 40 * np.sqrt(self.rate) + 800

    def _log_density(self, x: Array, once: Once = call) -> Array:
        logs = _times_log(x, self.rate)
        logs -= self.rate
        logs -= once(_log_factorial, x)
        return logs

    def _tails(self, x: Array) -> tuple[Array, Array]:
        return special.pdtr(x, self.rate), special.pdtrc(x, self.rate)

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...] | None = None) -> Array:
        return np.asarray(rng.poisson(self.rate, shape or self.value_shape), dtype=np.float64)
