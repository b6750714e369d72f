"""Checks that hypotheses can be compared with each other, and that the winner fits at all."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayescomp.analysis.measurement import Measurement, Outcome
from bayescomp.analysis.settings import Settings
from bayescomp.declare.hypothesis import Hypothesis
from bayescomp.errors import DeclarationError

_SIMULATIONS = 400
_SAME_DATA = (
    "A Bayes factor compares accounts of the same data. Give both the same values; to model "
    "their logarithms, use a distribution such as LogNormal."
)


def check_comparable(hypotheses: Sequence[Hypothesis]) -> None:
    if len(hypotheses) < 2:
        raise DeclarationError(
            f"compare needs at least two hypotheses, and got {len(hypotheses)}. "
            "For one, use bc.evidence."
        )
    name, count = Counter(hypothesis.name for hypothesis in hypotheses).most_common(1)[0]
    if count > 1:
        raise DeclarationError(f"{count} hypotheses are named {name!r}. Give each its own name.")
    with_data = [hypothesis for hypothesis in hypotheses if hypothesis.observed is not None]
    for other in with_data[1:]:
        _check_same_data(with_data[0], other)


def _check_same_data(a: Hypothesis, b: Hypothesis) -> None:
    first, second = np.ravel(a.observed), np.ravel(b.observed)
    start = f"Hypotheses {a.name!r} and {b.name!r} have different observed data"
    if first.size != second.size:
        raise DeclarationError(f"{start}: {first.size} values and {second.size}. {_SAME_DATA}")
    # A reordering is the same data, and so is a copy that has been through float32.
    x, y = np.sort(first), np.sort(second)
    with np.errstate(over="ignore"):
        same = (x == y) | (x.astype(np.float32) == y) | (x == y.astype(np.float32))
    if not (same | np.isclose(x, y, rtol=1e-12, atol=0)).all():
        i = int(np.argmax(np.abs(first - second)))
        raise DeclarationError(
            f"{start}: value {i} is {first[i]:.9g} and {second[i]:.9g}. {_SAME_DATA}"
        )


def unchecked_constants(hypotheses: Sequence[Hypothesis]) -> tuple[str, ...]:
    """Name the hand-written likelihoods, if any rival's constants come from the library."""
    written = tuple(hypothesis.name for hypothesis in hypotheses if hypothesis.observed is None)
    return written if len(written) < len(hypotheses) else ()


def fit_p_value(measurement: Measurement, outcome: Outcome, settings: Settings) -> float | None:
    """Return the posterior-predictive p-value of ln L, for a hypothesis with a model."""
    evaluator, posterior = measurement.evaluator, outcome.posterior
    if evaluator.data_model is None or outcome.fit == -np.inf:
        return None
    rng = settings.stream(outcome.name, "fit")
    rows = posterior.rows(_SIMULATIONS, rng)
    points = [evaluator.likelihood.caller.point(posterior.values, row) for row in rows]
    with np.errstate(all="ignore"):
        return evaluator.data_model.fit_p_value(points, rng)
