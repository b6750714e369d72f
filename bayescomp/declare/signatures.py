"""Matches the arguments of a user's function to declared parameters."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from bayescomp.errors import DeclarationError, suggestion


def parameters_taken(function: Callable[..., Any], known: Collection[str], what: str) -> list[str]:
    """Return the declared parameters that a function names; `**kwargs` takes them all."""
    if not callable(function):
        raise DeclarationError(f"{what} must be a function, not {function!r:.80}.")
    taken = []
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind is argument.VAR_KEYWORD:
            return list(known)
        if argument.kind is argument.VAR_POSITIONAL:
            continue
        if name in known and argument.kind is argument.POSITIONAL_ONLY:
            raise DeclarationError(f"{what} takes {name!r} by position only. Let it take a name.")
        if name in known:
            taken.append(name)
        elif argument.default is argument.empty:
            raise DeclarationError(
                f"{what} takes {name!r}, which has no prior. {suggestion(name, known)} "
                "Give it a prior, a fixed number or a default."
            )
    return taken
