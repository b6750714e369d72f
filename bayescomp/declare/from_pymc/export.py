"""What a PyMC model adds to posterior draws: Deterministics, pointwise densities and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pytensor.graph import Variable

from bayescomp.declare.batching import Point
from bayescomp.declare.from_pymc import graphs
from bayescomp.declare.from_pymc.observations import Simulator
from bayescomp.declare.from_pymc.program import as_input
from bayescomp.declare.from_pymc.snapshot import Random, Snapshot
from bayescomp.numerics import Array

_ROWS = 500


def _labels(values: Sequence[Any]) -> Array:
    """Return numbers and dates as they are, and anything else as text."""
    array = pd.Index(values, tupleize_cols=False).to_numpy()
    return array if array.dtype != object else np.array([str(value) for value in values])


def _at_rows(
    source: Snapshot, outputs: dict[str, Variable], values: Point, count: int
) -> dict[str, Array]:
    if not outputs:
        return {}
    function, parts = source.function(list(outputs.values())), []
    for start in range(0, count, _ROWS):
        rows = {name: x[start : start + _ROWS] for name, x in values.items()}
        parts.append(function(rows, min(_ROWS, count - start)))
    return dict(zip(outputs, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def exported(
    source: Snapshot,
    integrated: Sequence[Random],
    drawn: Point,
    fixed: Point,
    count: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Return the fields of an ArviZ export, for `count` posterior draws."""
    known = {**drawn, **fixed}
    values = {
        v.name: np.array(as_input(known[v.name], v.value, count))
        for v in source.free
        if v.name in known
    }
    if integrated:
        simulate = Simulator(integrated, source)
        rows = [simulate({n: x[i] for n, x in values.items()}, rng) for i in range(count)]
        for variable, column in zip(integrated, zip(*rows, strict=True), strict=True):
            values[variable.name] = np.array(column)
    derived = {name: x for name, x in values.items() if name not in drawn}
    settled = {n: g for n, g in source.deterministics.items() if not graphs.is_random([g])}
    densities = {variable.name: variable.log_density for variable in source.observed}
    return {
        "derived": derived | _at_rows(source, settled, values, count),
        "log_likelihood": _at_rows(source, densities, values, count),
        "observed": {value.name: data for value, data in source.data.items()},
        "constants": source.constants,
        "dims": source.dims,
        "coords": {name: _labels(labels) for name, labels in source.coords.items()},
    }
