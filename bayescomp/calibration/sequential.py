"""Evidences of the first few observations, for a growing number of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescomp.calibration.cases import Fitted, Prefixes
from bayescomp.calibration.evidences import Work, evidences
from bayescomp.calibration.records import Sequential
from bayescomp.calibration.simulation import observed_by_all
from bayescomp.distributions.base import as_numbers
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array

_MOST_STEPS = 60


def _steps(given: Any, total: int) -> Array:
    """Return increasing numbers of observations, which end with all of them."""
    if given is None:
        given = np.linspace(1, total, min(total, _MOST_STEPS)).round()
    steps = as_numbers(given, "steps")
    if steps.ndim != 1 or not np.isin(steps, np.arange(total + 1)).all():
        raise DeclarationError(
            f"steps is {given!r:.60}. Give a list of numbers of observations, from 0 to {total}."
        )
    return np.union1d(steps, [total]).astype(int)


def sequential(fits: Sequence[Fitted], given: Any, work: Work) -> Sequential:
    """Return the evidences at some numbers of observations, which lie along the first axis."""
    observed_by_all(fits)
    lengths = {len(np.atleast_1d(fitted.experiment.observed)) for fitted in fits}
    if len(lengths) > 1:
        raise DeclarationError(
            f"the hypotheses count {min(lengths)} and {max(lengths)} observations along the first "
            "axis of observed. Give the data the same shape in each."
        )
    steps = _steps(given, lengths.pop())
    shape, inner = (len(steps), len(fits)), (steps > 0) & (steps < steps[-1])
    values, errors, reliable = np.zeros(shape), np.zeros(shape), np.ones(len(steps), bool)
    for column, fitted in enumerate(fits):
        whole = fitted.outcome.log_evidence
        values[-1, column], errors[-1, column] = whole.value, whole.error
        reliable[-1] &= not fitted.outcome.diagnostics.problems
        if inner.any():
            found = evidences(Prefixes(fitted, steps[inner]), work)
            values[inner, column], errors[inner, column] = found.values, found.errors
            reliable[inner] &= found.reliable
    return Sequential(
        tuple(fitted.outcome.name for fitted in fits), steps, values, errors, reliable
    )
