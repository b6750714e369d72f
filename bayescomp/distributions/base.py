"""What every distribution offers: a density, and a map to and from standard normal coordinates."""

import math
from dataclasses import KW_ONLY, dataclass, fields
from functools import cache, cached_property, reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayescomp.distributions.data import Data
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array

Rule = tuple[Any, str]
Bounds = tuple[Any, Any]
TAIL_REACH = 37.0  # the normal tail underflows just beyond


def as_numbers(value: ArrayLike, what: str) -> Array:
    """Convert lists, pandas columns, integers and float32 to float64."""
    if isinstance(value, float | int):  # what a model mostly gives, at every call
        return np.array(value, dtype=np.float64)
    try:
        if np.iscomplexobj(value) or np.ma.is_masked(value) or value is None:
            raise TypeError("complex, masked and missing values cannot be used")
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DeclarationError(
            f"{what} must be real numbers, not {value!r:.80} ({error})."
        ) from None


def show(value: Any, digits: int = 6) -> str:
    """Write an argument briefly."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(show, value))}]"
    if not isinstance(value, np.ndarray | float):
        return repr(value)
    if np.ndim(value) == 0:
        return f"{float(value):.{digits}g}"
    rows = np.asarray(value)
    return show(tuple(rows)) if rows.size <= 6 else f"<array {'x'.join(map(str, rows.shape))}>"


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """A prior or a data model. Arguments may be arrays, which broadcast.

    Attributes:
        shape: Shape of the parameter, when the arguments alone do not give it.
        periodic: Whether the two ends of the range are the same point.
        limits: The physical domain, which no sweep may leave.
    """

    _: KW_ONLY
    shape: Any = None
    periodic: bool = False
    limits: tuple[float, float] | None = None

    event_dims: ClassVar[int] = 0  # trailing axes that one density value covers
    nested: ClassVar[tuple[str, ...]] = ()  # arguments that are not arrays

    def __post_init__(self) -> None:
        for name in self._argument_names():
            value = getattr(self, name)
            if name not in self.nested and (type(value) is not np.ndarray or value.dtype != float):
                self._set(name, as_numbers(value, f"{name} of {type(self).__name__}"))

    @classmethod
    @cache
    def _argument_names(cls) -> tuple[str, ...]:
        return tuple(f.name for f in fields(cls) if not f.kw_only)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._argument_names()}

    def _arrays(self) -> list[Array]:
        return [value for name, value in self.arguments.items() if name not in self.nested]

    def _natural_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(array.shape for array in self._arrays()))

    @property
    def value_shape(self) -> tuple[int, ...]:
        """Shape of one draw."""
        natural = self._natural_shape()
        return natural if self.shape is None else np.broadcast_shapes(natural, self.shape)

    def normal_shape(self, value_shape: tuple[int, ...]) -> tuple[int, ...]:
        """Shape of the normal coordinates behind a value of the given shape."""
        return value_shape

    @property
    def discrete(self) -> bool:
        """Whether every value is a whole number."""
        return False

    @property
    def continuous(self) -> bool:
        """Whether no single value has mass, so that `to_normal` undoes `from_normal`."""
        return not self.discrete

    @property
    def support(self) -> Bounds:
        return -np.inf, np.inf

    @property
    def reach(self) -> float:
        """How many normal standard deviations out `from_normal` stays exact."""
        return TAIL_REACH

    def rules(self) -> list[Rule]:
        """Return each condition on the arguments: where it holds, and what it asks in words."""
        return []

    def possible(self) -> Array:
        """Return where the arguments define a distribution."""
        conditions = [holds for holds, _ in self.rules()]
        return np.asarray(reduce(np.logical_and, conditions) if conditions else True)

    def _breaches(self) -> list[Array]:
        """Return the conditions that fail somewhere. This is much faster than joining them all."""
        return [holds for holds, _ in self.rules() if not np.asarray(holds).all()]

    def undefined(self) -> Array:
        """Return where an argument is NaN."""
        return reduce(np.logical_or, map(np.isnan, self._arrays()), np.asarray(False))

    def log_density(self, x: ArrayLike) -> Array:
        """Return the log density or mass: -inf where impossible, NaN where an argument is NaN."""
        x = np.asarray(x, dtype=np.float64)
        with np.errstate(all="ignore"):
            return self._where_possible(self._log_density(x), self._inside(x))

    def _log_likelihood(self, data: Data, axes: tuple[int, ...]) -> Array:
        """Return the log density of data, summed over their axes, which are the last."""
        return self.log_density(data.values).sum(axis=axes)

    def _where_possible(self, logs: Array, inside: Any) -> Array:
        failing = self._breaches() + ([] if np.asarray(inside).all() else [inside])
        if not failing:
            return logs
        logs = np.where(reduce(np.logical_and, failing), logs, -np.inf)
        undefined = self.undefined()
        return np.where(undefined, np.nan, logs) if undefined.any() else logs

    def from_normal(self, z: ArrayLike) -> Array:
        """Return the values at the quantiles of standard normal scores `z`."""
        with np.errstate(all="ignore"):
            x = self._from_normal(_clipped(z, self.reach))
            if self.continuous:  # rounding must not land on an end, where likelihoods fail
                x = np.minimum(np.maximum(x, self._inner_ends[0]), self._inner_ends[1])
            if self._always_possible:
                return x
            return np.where(self.possible()[(..., *[None] * self.event_dims)], x, np.nan)

    @cached_property
    def _inner_ends(self) -> Bounds:
        low, high = self.support
        return _inward(low, 1), _inward(high, -1)

    @cached_property
    def _always_possible(self) -> bool:
        return bool(self.possible().all())

    def to_normal(self, x: ArrayLike) -> Array:
        """Return the standard normal scores with the same cumulative probability as `x`."""
        with np.errstate(all="ignore"):
            return self._to_normal(np.asarray(x, dtype=np.float64))

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...] | None = None) -> Array:
        """Draw one value, of the given shape if the arguments broadcast to it."""
        shape = self.value_shape if shape is None else shape
        return self.from_normal(rng.standard_normal(self.normal_shape(shape)))

    def _inside(self, x: Array) -> Any:
        low, high = self.support
        inside = (x >= low) & (x <= high)
        return inside & (x == np.floor(x)) if self.discrete else inside

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def _from_normal(self, z: Array) -> Array:
        # Each half goes through its own tail probability, so neither rounds to 0 or 1.
        z, *arrays = np.broadcast_arrays(z, *self._arrays())
        x, tail = np.empty(z.shape), ndtr(-np.abs(z))
        for upper, rows in ((True, z > 0), (False, ~(z > 0))):
            x[rows] = self._quantile(tail[rows], upper, *(array[rows] for array in arrays))
        return x

    def _to_normal(self, x: Array) -> Array:
        below, above = self._tails(np.clip(x, *self.support))
        return np.copysign(ndtri(np.minimum(below, above)), below - above)

    @staticmethod
    def _quantile(tail: Array, upper: bool, *arguments: Array) -> Array:
        raise NotImplementedError

    def _tails(self, x: Array) -> tuple[Array, Array]:
        """Return P(X <= x) and P(X > x)."""
        raise NotImplementedError

    def __repr__(self) -> str:
        words = [show(value) for value in self.arguments.values()]
        finer = [show(value, 15) for value in self.arguments.values()]
        if len(set(words)) < len(set(finer)):  # a narrow range far from zero, as of GPS times
            words = finer
        keywords = {"shape": self.shape, "periodic": self.periodic or None, "limits": self.limits}
        words += [f"{name}={value}" for name, value in keywords.items() if value is not None]
        return f"{type(self).__name__}({', '.join(words)})"


def _clipped(z: ArrayLike, reach: float) -> Array:
    return np.minimum(np.maximum(z, -reach), reach) if reach < np.inf else np.asarray(z, float)


def _inward(bound: Any, direction: int) -> Array:
    """Return a number just inside a bound, whose square is neither zero nor infinite."""
    if isinstance(bound, float) and math.isinf(bound):
        return np.asarray(math.copysign(1e150, bound))
    inner = np.nextafter(bound, direction * np.inf) + direction * 1e-150 * (bound == 0)
    return np.where(np.isinf(bound), np.sign(bound) * 1e150, inner)


def positive(name: str, value: Array) -> Rule:
    return (value > 0) & (value < np.inf), f"{name} must be positive and finite"


def finite(name: str, value: Array) -> Rule:
    return np.isfinite(value), f"{name} must be finite"


def smallest_integer(reached: Any, low: Array, high: Array) -> Array:
    """Bisect for the smallest integer in [low, high] at which `reached` is true."""
    while (low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # the sum could overflow
        there = reached(middle) | (low == high)
        low, high = np.where(there, low, middle + 1), np.where(there, middle, high)
    return low
