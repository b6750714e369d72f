"""What a PyMC model adds to posterior draws: Deterministics, pointwise densities and labels."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pytensor.graph import Variable

from bayescomp.declare.batching import Batched, Caller, Point, until_consistent
from bayescomp.declare.from_pymc import graphs
from bayescomp.declare.from_pymc.observations import Simulator
from bayescomp.declare.from_pymc.program import Output, as_input
from bayescomp.declare.from_pymc.snapshot import Random, Snapshot
from bayescomp.numerics import Array


def _labels(values: Sequence[Any]) -> Array:
    """Return numbers and dates as they are, and anything else as text."""
    array = pd.Index(values, tupleize_cols=False).to_numpy()
    return array if array.dtype != object else np.array([str(value) for value in values])


def _at_rows(source: Snapshot, graph: Variable, values: Point, count: int) -> Array:
    function = Output(source.function([graph]))
    shapes = {v.name: v.shape for v in source.free if v.name in function.names}
    shape = np.shape(function(**{name: values[name][0] for name in shapes}))
    each = Batched(Caller(lambda point: function(**point), "an export", shapes, shape))
    rows = {name: values[name].reshape(count, *(s or (1,))) for name, s in shapes.items()}
    return until_consistent(partial(each, rows, count)).astype(graph.dtype, copy=False)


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
        "derived": derived | {n: _at_rows(source, g, values, count) for n, g in settled.items()},
        "log_likelihood": {n: _at_rows(source, g, values, count) for n, g in densities.items()},
        "observed": {value.name: data for value, data in source.data.items()},
        "constants": source.constants,
        "dims": source.dims,
        "coords": {name: _labels(labels) for name, labels in source.coords.items()},
    }
