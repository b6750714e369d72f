"""Credible intervals from weighted draws: central, shortest and one-sided."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bayescomp.errors import DeclarationError, suggestion
from bayescomp.numerics import Array, effective_size

KINDS = ("central", "shortest", "lower", "upper")
_PARTS = 10
_STARTS = 400


@dataclass(frozen=True)
class Interval:
    """A credible interval, with the Monte Carlo error of each end. It unpacks as (low, high)."""

    low: float
    high: float
    low_error: float = 0.0
    high_error: float = 0.0

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))


def check_interval(level: Any, kind: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise DeclarationError(f"level is {level!r}. Give a probability below 1, such as 0.9.")
    if kind not in KINDS:
        raise DeclarationError(f"there is no interval of kind {kind!r}. {suggestion(kind, KINDS)}")


def _shortest_start(x: Array, below: Array, level: float, size: float) -> float:
    """Return the probability below the shortest interval."""
    starts = np.linspace(0, 1 - level, _STARTS + 1)
    widths = _quantiles(x, below, starts + level) - _quantiles(x, below, starts)
    start = float(starts[widths.argmin()])
    # The width is flat at its minimum, so noise moves that far; a local cubic steadies it.
    reach = min(0.7 * min(start, 1 - level - start), 0.8 * math.sqrt(1 - level) * size**-0.2)
    near = np.abs(starts - start) <= reach
    if near.sum() < 10 or np.ptp(widths[near]) > 0.25 * widths.min():
        return start
    curve = np.polynomial.Polynomial.fit(starts[near], widths[near], 3)
    return float(starts[near][curve(starts[near]).argmin()])


def _quantiles(x: Array, below: Array, levels: Array) -> Array:
    """Return the smallest values that reach the levels, so that spikes and counts stay exact."""
    return x[np.minimum(np.searchsorted(below, levels), len(x) - 1)]


def interval_ends(x: Array, weights: Array, level: float, kind: str) -> Array:
    """Return the two ends; "lower" and "upper" give limits, whose other end is infinite."""
    x, which = np.unique(x, return_inverse=True)
    masses = np.bincount(which, weights) / weights.sum()
    below, outside = np.cumsum(masses), 1 - level
    if kind != "shortest":
        start = {"central": outside / 2, "lower": outside, "upper": 0}[kind]
    elif len(x) < 0.9 * len(weights):  # whole numbers or a spike: try every value as the low end
        starts = (below - masses)[below - masses <= outside] + 1e-12
        widths = _quantiles(x, below, starts + level) - x[: len(starts)]
        start = starts[widths.argmin()]
    else:
        start = _shortest_start(x, below, level, effective_size(weights))
    low, high = _quantiles(x, below, np.array([start, start + level]))
    return np.array([-np.inf if kind == "upper" else low, np.inf if kind == "lower" else high])


def credible_interval(x: Array, weights: Array, level: float, kind: str) -> Interval:
    """Return an interval for one column of independent weighted draws."""
    kept = weights > 1e-9 * weights.max()
    x, weights = x[kept].astype(np.float64), weights[kept]
    ends, errors = interval_ends(x, weights, level, kind), np.zeros(2)
    if len(x) >= 2 * _PARTS:
        parts = [
            interval_ends(x[i::_PARTS], weights[i::_PARTS], level, kind) for i in range(_PARTS)
        ]
        # The ends of a shortest interval settle more slowly than quantiles do.
        shrink, finite = _PARTS ** (0.4 if kind == "shortest" else 0.5), np.isfinite(ends)
        gaps = np.array(parts)[:, finite] - ends[finite]
        errors[finite] = np.sqrt(np.mean(gaps**2, axis=0)) / shrink
    return Interval(*ends.tolist(), *errors.tolist())
