"""Lets a batch of parameters meet pandas columns, which refuse to broadcast against it."""

from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return np.asarray(value) if hasattr(value, "__pandas_priority__") else value


class BesideColumns(np.ndarray):
    """An array whose arithmetic takes a column as its plain values, as does that of its results.

    Single points still follow pandas's own rules, such as aligning by index and skipping NaN, so
    the checks of a batch show where those matter.
    """

    __pandas_priority__ = 5000  # above a DataFrame's, so pandas leaves the operation to this class

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options = {name: _plain(value) for name, value in options.items()}
        result = getattr(ufunc, method)(*_plain(inputs), **options)
        return result.view(BesideColumns) if type(result) is np.ndarray else result
