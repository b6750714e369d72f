"""From evidences to odds, probabilities and labels, all in logarithms."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bayescomp.errors import DeclarationError, suggestion
from bayescomp.numerics import normalised

_DECADE = math.log(10)
# The ln B at which each label after the first begins.
SCALES: dict[str, tuple[tuple[float, ...], tuple[str, ...]]] = {
    "jeffreys": (
        (0.5 * _DECADE, _DECADE, 1.5 * _DECADE, 2 * _DECADE),
        ("barely worth mentioning", "substantial", "strong", "very strong", "decisive"),
    ),
    "kass-raftery": ((1, 3, 5), ("barely worth mentioning", "positive", "strong", "very strong")),
}


def check_scale(scale: str) -> str:
    if scale not in SCALES:
        raise DeclarationError(f"there is no scale {scale!r}. {suggestion(scale, SCALES)}")
    return scale


def category(log_factor: float, scale: str) -> int:
    """Return the rank of a Bayes factor's label: 0 near 1, negative when it favours the rival."""
    rank = bisect_right(SCALES[check_scale(scale)][0], abs(log_factor))
    return -rank if log_factor < 0 else rank


def label(log_factor: float, scale: str) -> str:
    """Return the strength of a Bayes factor in words, whichever side it favours."""
    rank = abs(category(log_factor, scale))
    return SCALES[scale][1][rank]


def decibans(log_factor: float) -> float:
    return 10 * log_factor / _DECADE


def exponential(log_value: float) -> float:
    """Return e to a power, or inf where that overflows."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_value))


def log_of(probability: float) -> float:
    return math.log(probability) if probability > 0 else -math.inf


def prior_shares(given: Any, names: Sequence[str]) -> dict[str, float]:
    """Return prior probabilities that sum to one; given values may be odds."""
    if given is None:
        return dict.fromkeys(names, 1 / len(names))
    if not hasattr(given, "items"):
        raise DeclarationError(
            f"prior_probabilities must be a dict of hypothesis names to numbers, not {given!r:.60}."
        )
    given = dict(given.items())
    for name, value in given.items():
        if name not in names:
            raise DeclarationError(
                f"prior_probabilities names {name!r}, which is not a hypothesis. "
                f"{suggestion(name, names)}"
            )
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise DeclarationError(
                f"the prior probability of {name!r} is {value!r}. It must be a finite number, "
                "and not negative."
            )
    for name in names:
        if name not in given:
            raise DeclarationError(f"prior_probabilities lacks {name!r}. Give one for each.")
    total = sum(map(float, given.values()))
    if total == 0:
        raise DeclarationError("every prior probability is 0. At least one must be positive.")
    return {name: float(given[name]) / total for name in names}


def posterior_shares(
    log_evidences: Mapping[str, float], priors: Mapping[str, float]
) -> dict[str, float]:
    logs = np.array([value + log_of(priors[name]) for name, value in log_evidences.items()])
    if logs.max() == -np.inf:
        raise DeclarationError(
            "the data are impossible under every hypothesis that has any prior probability. "
            "Check the data, or add a hypothesis that allows them."
        )
    return dict(zip(log_evidences, normalised(logs).tolist(), strict=True))
