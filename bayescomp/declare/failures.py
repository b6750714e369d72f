"""Points where a function failed outside the declared prior, kept so that a sweep can end there."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bayescomp.declare.batching import Values, rows_of
from bayescomp.errors import BayescompError
from bayescomp.numerics import Array

Explain = Callable[[Values, int], BayescompError]
_MOST_KEPT = 2000


class Failures:
    """A sample of failed points, each with the way to explain it."""

    def __init__(self) -> None:
        self.count = 0
        # The constraint's own runs hold only some parameters, so records are kept by their names.
        self._records: dict[tuple[str, ...], tuple[Values, list[Explain]]] = {}

    def add(self, values: Values, rows: Array, explain: Explain) -> None:
        """Record some rows; the newest displace the oldest, since they lie nearer the posterior."""
        self.count += len(rows)
        rows = rows[: _MOST_KEPT // 8]
        old, explains = self._records.get(tuple(values), (rows_of(values, rows[:0]), []))
        joined = {name: np.concatenate([values[name][rows], old[name]]) for name in values}
        kept = rows_of(joined, slice(_MOST_KEPT))
        self._records[tuple(values)] = kept, ([explain] * len(rows) + explains)[:_MOST_KEPT]

    def merged(self) -> Iterator[tuple[Values, Callable[[int], BayescompError]]]:
        """Yield batches of failed points, each with a function from a row to its error."""
        for values, explains in self._records.values():
            yield values, partial(lambda v, e, row: e[row](v, row), values, explains)

    def first(self) -> BayescompError:
        return next(self.merged())[1](0)
