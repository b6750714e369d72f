"""Calls a user's function on whole batches when that provably gives the same numbers.

On one point a scalar parameter is a number and a vector has shape (k,). On a batch they have
shapes (n, 1) and (n, k).
"""

import math
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from bayescomp.errors import BayescompError, LikelihoodError
from bayescomp.numerics import Array

Values = dict[str, Array]
Point = dict[str, Any]
T = TypeVar("T")

_TRIAL_ROWS = 7
_MOST_ROWS = 4096
_CACHE_BYTES = 1 << 20


class RowsMixedError(Exception):
    """A function that passed its trial gave a batch different numbers from single points."""


def until_consistent(work: Callable[[], T]) -> T:
    """Do the work again from the start whenever a function is found to mix rows."""
    while True:
        try:
            return work()
        except RowsMixedError:
            continue  # that function now goes point by point, so this cannot recur for ever


def rows_of(values: Mapping[str, Array], rows: Any) -> Values:
    return {name: array[rows] for name, array in values.items()}


def describe_point(point: Point) -> str:
    def text(value: Any) -> str:
        if np.ndim(value) == 0:
            return f"{value:.9g}"
        return np.array2string(value, precision=9, threshold=20, separator=", ")

    return ", ".join(f"{name}={text(value)}" for name, value in point.items()) or "its only point"


@dataclass(frozen=True)
class Caller:
    """A function of named values, and the way to call it. Its results do not depend on history.

    Attributes:
        shapes: Shape of each input on one point.
        shape: Shape of the output on one point.
        rows: Rows in a batch, or 0 to go point by point.
    """

    function: Callable[[Point], Any]
    what: str
    shapes: Mapping[str, tuple[int, ...]]
    shape: tuple[int, ...] = ()
    rows: int = 0

    def point(self, values: Values, row: int) -> Point:
        return {
            name: values[name][row].copy() if shape else values[name][row, 0]
            for name, shape in self.shapes.items()
        }

    def one(self, point: Point) -> Any:
        """Return the value at one point; NaN if the function raises."""
        try:
            result = self.function(point)
        except Exception:
            return math.nan
        if isinstance(result, float) and not self.shape:
            return result
        array = np.asarray(result)
        if array.size != math.prod(self.shape) or array.dtype.kind not in "fiub":
            found = f"shape {array.shape}" if array.dtype.kind in "fiub" else f"{result!r:.60}"
            raise LikelihoodError(
                f"{self.what} returned {found} at {describe_point(point)}, where one value is "
                "needed. Reduce over the data with .sum(axis=-1), or .all(axis=-1) for a condition."
            )
        return array.reshape(self.shape)

    def singly(self, values: Values, count: int) -> Array:
        out = np.empty((count, *self.shape))
        columns = [
            values[n].copy() if shape else values[n][:, 0] for n, shape in self.shapes.items()
        ]
        for row, *point in zip(range(count), *columns, strict=True):
            out[row] = self.one(dict(zip(self.shapes, point, strict=True)))
        return out

    def together(self, values: Values, count: int) -> Array | str:
        """Return the values for a batch, or else what went wrong."""
        try:
            # Copies, since the function may write to its arguments.
            array = np.asarray(self.function({name: values[name].copy() for name in self.shapes}))
        except Exception as error:
            return f"a batch raised {type(error).__name__}: {str(error):.100}"
        fits = array.shape[:1] == (count,) and array.size == count * math.prod(self.shape)
        if not fits or array.dtype.kind not in "fiub":
            return f"a batch of {count} returned shape {array.shape}"
        return array.reshape(count, *self.shape)

    def chunk(self, values: Values, count: int) -> tuple[Array, int, str | None]:
        """Return the values, the calls made, and the sign of row mixing if there was one."""
        with np.errstate(all="ignore"):
            if not self.rows or count == 1:
                return self.singly(values, count), count, None
            batch = self.together(values, count)
            if isinstance(batch, str):
                singles = self.singly(values, count)  # one bad point rightly sinks its batch
                return singles, count, None if np.isnan(singles).any() else batch
            # Check a row that varies with the content, and a failure, which mixing may have caused.
            checked = {hash(float(np.nansum(next(iter(values.values()))[0]))) % count}
            if np.isnan(batch).any():
                checked.add(int(np.isnan(batch).reshape(count, -1).any(axis=1).argmax()))
            for row in checked:
                if not _same(batch[row], self.one(self.point(values, row)), batch):
                    return batch, count, "a batch gave different values from single points"
            return batch, count + len(checked), None


def _same(batched: Array, single: Any, batch: Array) -> bool:
    """Compare to within rounding: relative to the value, and to its distance from the largest."""
    if (batched == single).all():
        return True
    found, top = batched.astype(np.float64), np.nanmax(batch.astype(np.float64), initial=-np.inf)
    rounding = 1e-5 if batch.dtype == np.float32 else 1e-12
    allowed = rounding * np.abs(found) + 1e-7 * np.minimum(np.abs(found), 1 + np.abs(found - top))
    close = np.isfinite(found) & (np.abs(found - single) <= allowed + 1e-7 * min(abs(top), 1))
    return bool((close | (found == single) | (np.isnan(found) & np.isnan(single))).all())


def _rows_in_cache(caller: Caller, point: Point) -> int:
    """Size batches from the memory that one point takes, since the data are hidden from us."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    before = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    caller.one(point)
    used = tracemalloc.get_traced_memory()[1] - before
    if not was_tracing:
        tracemalloc.stop()
    return 1 << int(math.log2(max(_CACHE_BYTES / max(used, 1), 1)))


class Batched:
    """Decides on first use how to call a function, and never stops checking that decision.

    Attributes:
        slow_reason: Why it goes point by point, if a batch failed.
        run_chunks: Maps `Caller.chunk` over a list of (values, count).
    """

    def __init__(
        self, caller: Caller, vectorized: bool | None = None, row_bytes: int | None = None
    ) -> None:
        self.caller, self.vectorized, self.row_bytes = caller, vectorized, row_bytes
        self.decided = vectorized is False or not caller.shapes
        self.slow_reason: str | None = None
        self.calls = 0

    def _give_up(self, reason: str) -> None:
        if self.vectorized:
            raise LikelihoodError(
                f"{self.caller.what} has vectorized=True, but {reason}. On a batch, scalars have "
                "shape (n, 1) and vectors (n, k): reduce with axis=-1, or leave vectorized unset."
            )
        self.caller, self.slow_reason = replace(self.caller, rows=0), reason

    def _decide(self, values: Values, count: int) -> None:
        self.decided = True
        trial, caller = rows_of(values, np.arange(_TRIAL_ROWS) % count), self.caller
        with np.errstate(all="ignore"):
            caller.one(caller.point(trial, 0))  # so that the next call shows no warming up
            if self.row_bytes is None:
                rows = _rows_in_cache(caller, caller.point(trial, 0))
            else:
                rows = _CACHE_BYTES // self.row_bytes
            self.calls += 2
            if rows < 4 and not self.vectorized:
                return  # one point already fills the cache
            singles, batch = caller.singly(trial, _TRIAL_ROWS), caller.together(trial, _TRIAL_ROWS)
            self.calls += 2 * _TRIAL_ROWS
            self.caller = replace(caller, rows=min(max(rows, 2), _MOST_ROWS))
            if isinstance(batch, str):
                if not np.isnan(singles).any():
                    self._give_up(batch)
            elif not all(_same(b, s, batch) for b, s in zip(batch, singles, strict=True)):
                self._give_up("a batch gave different values from single points")

    def run_chunks(self, chunks: list[tuple[Values, int]]) -> Any:
        return (self.caller.chunk(*chunk) for chunk in chunks)

    def __call__(self, values: Values, count: int) -> Array:
        """Return the function at every row; NaN where it fails."""
        out = np.empty((count, *self.caller.shape))
        if not count:
            return out
        values = {name: values[name] for name in self.caller.shapes}
        if not self.decided:
            self._decide(values, count)
        size = self.caller.rows or 64
        size = math.ceil(count / math.ceil(count / size))
        starts = range(0, count, size)
        chunks = [(rows_of(values, slice(i, i + size)), min(size, count - i)) for i in starts]
        for start, (found, calls, mixing) in zip(starts, self.run_chunks(chunks), strict=True):
            self.calls += calls
            if mixing:
                self._give_up(mixing)
                raise RowsMixedError
            out[start : start + size] = found
        return out

    def failure(self, values: Values, row: int, remedy: str) -> BayescompError:
        """Call the function again at a row where it failed, and return the error to raise."""
        point = self.caller.point(values, row)
        place = describe_point(point)
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.caller.function(point), dtype=np.float64)
        except Exception as error:
            cause = f"raised {type(error).__name__} at {place}: {error}."
            if isinstance(error, BayescompError):
                cause, remedy = f"failed at {place}: {error}", ""
            failure = LikelihoodError(f"{self.caller.what} {cause} {remedy}".strip())
            failure.__cause__ = error
            return failure
        found = "+inf" if (result == np.inf).any() else "NaN"
        return LikelihoodError(f"{self.caller.what} gave {found} at {place}. {remedy}")
