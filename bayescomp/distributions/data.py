"""Data whose density is asked for at every call of a likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayescomp.numerics import Array

Once = Callable[..., Any]
"""Calls a function of arrays, as `operator.call` does, but may give an answer that it has kept."""


class Data:
    """Values that never change, and the terms of their density that seldom do."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._kept: dict[Callable[..., Any], tuple[list[Array], Any]] = {}

    def once(self, function: Callable[..., Any], *arrays: Array) -> Any:
        """Call a pure function, unless its last call had equal arguments."""
        kept = self._kept.get(function)
        if kept is None or not all(map(_equal, kept[0], arrays)):
            # Copies, since a model may write new numbers into an array that it returned before.
            private = [array if array is self.values else array.copy() for array in arrays]
            kept = self._kept[function] = private, function(*private)
        return kept[1]


def _equal(first: Array, second: Array) -> bool:
    return first is second or np.array_equal(first, second)
