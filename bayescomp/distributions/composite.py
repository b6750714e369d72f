"""Distributions built from others."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from bayescomp.distributions.base import Bounds, Distribution, Rule, finite, smallest_integer
from bayescomp.distributions.discrete import shares_rule
from bayescomp.distributions.from_scipy import as_distribution
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array


def _of_one_variable(value: Any, owner: str) -> Distribution:
    distribution = as_distribution(value)
    if distribution is None or distribution.event_dims:
        raise DeclarationError(
            f"{owner} needs a distribution of one variable, not {value!r:.80}. "
            "To restrict a vector, use constraint=."
        )
    return distribution


def _log_between(a: Array, b: Array) -> Array:
    """Return ln(Φ(b) - Φ(a)), from whichever tail keeps its precision."""
    flip = a > 0
    near, far = log_ndtr(np.where(flip, -a, b)), log_ndtr(np.where(flip, -b, a))
    return np.where(a < b, near + np.log(-np.expm1(far - near)), -np.inf)


def _score(log_below: Array, log_above: Array) -> Array:
    size = ndtri_exp(np.minimum(np.minimum(log_below, log_above), 0))
    return np.where(log_below <= log_above, size, -size)


class Wrapped(Distribution):
    """A distribution that takes its shape, kind and rules from the one inside it."""

    distribution: Any
    nested: ClassVar[tuple[str, ...]] = ("distribution",)

    def _natural_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.distribution.value_shape, super()._natural_shape())

    def normal_shape(self, value_shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.distribution.normal_shape(value_shape)

    @property
    def discrete(self) -> bool:
        return self.distribution.discrete

    @property
    def continuous(self) -> bool:
        return self.distribution.continuous

    @property
    def support(self) -> Bounds:
        return self.distribution.support

    @property
    def reach(self) -> float:
        return self.distribution.reach

    def rules(self) -> list[Rule]:
        return self.distribution.rules()

    def undefined(self) -> Array:
        return self.distribution.undefined() | super().undefined()


@dataclass(frozen=True, eq=False, repr=False)
class Truncated(Wrapped):
    """`distribution` cut to [`low`, `high`] and renormalised. An omitted or None end is open."""

    distribution: Any
    low: Any = None
    high: Any = None

    def __post_init__(self) -> None:
        self._set("distribution", _of_one_variable(self.distribution, "Truncated"))
        self._set("low", -np.inf if self.low is None else self.low)
        self._set("high", np.inf if self.high is None else self.high)
        super().__post_init__()

    @cached_property
    def _ends(self) -> tuple[Array, Array, Array]:
        """The normal scores of both ends, and the log of the mass between them."""
        a = self.distribution.to_normal(np.nextafter(self.low, -np.inf))
        b = self.distribution.to_normal(self.high)
        with np.errstate(all="ignore"):
            return a, b, _log_between(a, b)

    @property
    def support(self) -> Bounds:
        low, high = self.distribution.support
        return np.maximum(low, self.low), np.minimum(high, self.high)

    def rules(self) -> list[Rule]:
        return [
            *self.distribution.rules(),
            (self.low <= self.high, "low must be below high"),
            ((self._ends[2] > -np.inf) & (self.discrete | (self.low < self.high)),
             "the range from low to high must hold some of the distribution"),
        ]  # fmt: skip

    def _log_density(self, x: Array) -> Array:
        return self.distribution.log_density(x) - self._ends[2]

    def _from_normal(self, z: Array) -> Array:
        a, b, log_mass = self._ends
        below = np.logaddexp(log_ndtr(a), log_ndtr(z) + log_mass)
        above = np.logaddexp(log_ndtr(-b), log_ndtr(-z) + log_mass)
        x = self.distribution.from_normal(_score(below, above))
        low, high = self.support
        return np.clip(x, np.ceil(low), np.floor(high)) if self.discrete else np.clip(x, low, high)

    def _to_normal(self, x: Array) -> Array:
        a, b, log_mass = self._ends
        inner = np.clip(self.distribution.to_normal(x), a, b)
        return _score(_log_between(a, inner) - log_mass, _log_between(inner, b) - log_mass)


@dataclass(frozen=True, eq=False, repr=False)
class Spike(Distribution):
    """All the mass at one value: a number among the parts of a mixture."""

    value: Any

    @property
    def discrete(self) -> bool:
        return bool(np.all(self.value == np.floor(self.value)))

    @property
    def continuous(self) -> bool:
        return False

    @property
    def support(self) -> Bounds:
        return self.value, self.value

    def rules(self) -> list[Rule]:
        return [finite("a fixed value", self.value)]

    def _log_density(self, x: Array) -> Array:
        return 0 * (x + self.value)

    def _from_normal(self, z: Array) -> Array:
        return self.value + np.zeros_like(z)

    def _to_normal(self, x: Array) -> Array:
        return np.where(x >= self.value, np.inf, -np.inf)

    def __repr__(self) -> str:
        return super().__repr__().removeprefix("Spike(").removesuffix(")")


def _float_order(bits: Array) -> Array:
    """Turn the bits of floats into integers of the same order, or back again."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Distribution):
    """One of `parts`, chosen with probabilities `weights`. A part may be a number: a spike.

    `weights` is a list with one entry for each part, or an array with them on its last axis.
    """

    parts: Any
    weights: Any
    nested: ClassVar[tuple[str, ...]] = ("parts",)

    def __post_init__(self) -> None:
        parts = tuple(
            _of_one_variable(part, "Mixture") if as_distribution(part) else Spike(part)
            for part in self.parts
        )
        self._set("parts", parts)
        if isinstance(self.weights, list | tuple) and self.weights:
            self._set("weights", np.stack(np.broadcast_arrays(*self.weights), axis=-1))
        elif np.ndim(self.weights) == 2 and self._per_row(len(self.weights)):
            self._set("weights", np.asarray(self.weights)[:, None])
        super().__post_init__()
        if not parts or self.weights.shape[-1:] != (len(parts),):
            raise DeclarationError(
                f"Mixture has {len(parts)} parts but weights of shape {self.weights.shape}. "
                "Give one weight for each part."
            )

    def _per_row(self, rows: int) -> bool:
        """Whether (rows, parts) weights are a batch of a vector parameter, not one set a datum."""
        return any(len(p.value_shape) == 2 and p.value_shape[0] == rows for p in self.parts)

    def _natural_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.weights.shape[:-1], *(p.value_shape for p in self.parts))

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts)

    @property
    def continuous(self) -> bool:
        return all(part.continuous for part in self.parts)

    @property
    def support(self) -> Bounds:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    @property
    def reach(self) -> float:
        return min(super().reach, *(part.reach for part in self.parts))

    def rules(self) -> list[Rule]:
        own = shares_rule("weights", self.weights)
        return [own, *(rule for part in self.parts for rule in part.rules())]

    def undefined(self) -> Array:
        own = np.isnan(self.weights).any(axis=-1)
        return reduce(np.logical_or, (part.undefined() for part in self.parts), own)

    def _weighted(self) -> list[tuple[Array, Distribution]]:
        weights = self.weights / self.weights.sum(axis=-1, keepdims=True)
        return list(zip(np.moveaxis(weights, -1, 0), self.parts, strict=True))

    def _inside(self, x: Array) -> Any:
        return True

    def _log_density(self, x: Array) -> Array:
        terms = [(np.log(w) + part.log_density(x), part.continuous) for w, part in self._weighted()]
        density = _log_add([logs for logs, continuous in terms if continuous])
        mass = _log_add([logs for logs, continuous in terms if not continuous])
        if self.continuous:
            return density
        # On a spike the mass counts; a density there has measure zero beside it.
        on_spike = reduce(
            np.logical_or, (p.log_density(x) > -np.inf for p in self.parts if not p.continuous)
        )
        return np.where(on_spike, mass, density)

    def _tails(self, x: Array) -> tuple[Array, Array]:
        scores = [(w, part.to_normal(x)) for w, part in self._weighted()]
        below, above = (sum(w * ndtr(sign * z) for w, z in scores) for sign in (1, -1))
        return np.asarray(below), np.asarray(above)

    def _to_normal(self, x: Array) -> Array:
        return np.where(x < self.support[0], -np.inf, super()._to_normal(x))

    def _from_normal(self, z: Array) -> Array:
        z = z + np.zeros(self._natural_shape())
        sign, tail = np.where(z > 0, -1.0, 1.0), ndtr(-np.abs(z))
        if [part.continuous for part in self.parts if not isinstance(part, Spike)] == [True]:
            return self._spikes_and_slab(sign, tail)
        return self._bisected(z, sign, tail)

    def _spikes_and_slab(self, sign: Array, tail: Array) -> Array:
        """Invert in closed form, counting in from the nearer tail."""
        spikes = [(w, p.value) for w, p in self._weighted() if isinstance(p, Spike)]
        weight, slab = next((w, p) for w, p in self._weighted() if p.continuous)
        left, landed = tail, np.full(tail.shape, np.nan)
        for share, value in spikes:
            start = weight * ndtr(sign * slab.to_normal(value))
            start = start + sum(w * (sign * other < sign * value) for w, other in spikes)
            same = sum(w * (other == value) for w, other in spikes)
            landed = np.where((tail > start) & (tail <= start + same), value, landed)
            left = left - share * (tail > start + same)
        x = slab.from_normal(sign * ndtri(np.clip(left / weight, 0, 1)))
        return np.where(np.isnan(landed), x, landed)

    def _bisected(self, z: Array, sign: Array, tail: Array) -> Array:
        # Bisecting the floats in order lands exactly on spikes, at any scale, in 64 steps.
        weighted = self._weighted()

        def reached(order: Array) -> Array:
            x = _float_order(order).view(np.float64)
            return sign * (sum(w * ndtr(sign * p.to_normal(x)) for w, p in weighted) - tail) >= 0

        ends = np.nan_to_num(np.broadcast_arrays(*(part.from_normal(z) for part in self.parts)))
        low, high = (_float_order(np.asarray(e).view(np.int64)) for e in (ends.min(0), ends.max(0)))
        return np.asarray(_float_order(smallest_integer(reached, low, high))).view(np.float64) + 0.0


def _log_add(terms: list[Array]) -> Array:
    """Sum in logs; several times faster than np.logaddexp."""
    if not terms:
        return np.asarray(-np.inf)
    top = np.clip(reduce(np.maximum, terms), -1e300, 1e300)
    return top + np.log(sum(np.exp(term - top) for term in terms))
