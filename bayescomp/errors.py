"""Errors that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class BayescompError(Exception):
    """Base of every error whose remedy lies in the user's hands."""


class DeclarationError(BayescompError, ValueError):
    """A prior, a hypothesis, the data or an option cannot be used as given."""


class UnknownNameError(BayescompError, KeyError):
    """A hypothesis or parameter was asked for by a name that does not exist."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the whole message


class LikelihoodError(BayescompError):
    """A user's function raised, or gave NaN, +inf or the wrong shape."""


class NoSupportError(BayescompError):
    """No point with a likelihood above zero, or allowed by the constraint, was found."""


class StorageError(BayescompError):
    """A saved result, a checkpoint or a report cannot be read or written."""


class NeedsLikelihoodError(BayescompError):
    """A loaded result was asked for something that takes its likelihood."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them all."""
    names = list(known)
    near = get_close_matches(str(name), names, n=1)
    if near:
        return f"Did you mean {near[0]!r}?"
    return f"Known names: {', '.join(map(repr, names)) or 'none'}."


def refuse_unknown(options: Iterable[str], known: list[str], owner: str = "there is") -> None:
    for name in options:
        if name not in known:
            raise DeclarationError(
                f"{owner} no option {name!r}. {suggestion(name, known)} The options are: "
                f"{', '.join(known)}."
            )
