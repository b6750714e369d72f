"""A hint of whether a function has been edited. Only evaluating it can prove anything."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

_DEEPEST = 8


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _used_by(value: Any) -> list[Any]:
    """Return what a value depends on, but not whole numbers or lists: they often count calls."""
    if isinstance(value, FunctionType):
        used = [value.__code__, *(value.__defaults__ or ())]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                used.append(cell.cell_contents)
        return used + [value.__globals__.get(name) for name in _names(value.__code__)]
    if isinstance(value, CodeType):
        numbers = [c for c in value.co_consts if isinstance(c, int)]
        return [value.co_code, repr((numbers, value.co_names)).encode(), *value.co_consts]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__func__, *getattr(value.__self__, "__dict__", {}).values()]
    if callable(value) and isinstance(call := type(value).__call__, FunctionType):
        return [MethodType(call, value)]
    return []


def fingerprint(function: Any) -> bytes:
    """Digest a function's code, with the functions, arrays and real numbers that it names."""
    digest, level = hashlib.sha256(), [function]
    seen: dict[int, Any] = {}
    for _ in range(_DEEPEST):
        for value in level:
            if isinstance(value, bytes):
                digest.update(value)
            elif isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind in "fiubc":
                digest.update(np.asarray(value).tobytes())
        fresh = {id(value): value for value in level if id(value) not in seen}
        seen |= fresh
        level = [used for value in fresh.values() for used in _used_by(value)]
    return digest.digest()[:8]
