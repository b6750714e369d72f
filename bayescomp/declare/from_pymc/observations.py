"""The distribution of a PyMC model's data at given parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.graph import Variable

from bayescomp.declare.batching import Point
from bayescomp.declare.from_pymc import graphs
from bayescomp.declare.from_pymc.priors import Prior
from bayescomp.declare.from_pymc.program import Function, Program, as_input, program, rows_in
from bayescomp.declare.from_pymc.snapshot import Random, Snapshot, shape_of
from bayescomp.distributions import Distribution
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array

# Families whose likelihood for many data sets at once is a matrix product.
_SIMPLE = {
    f"{name}RV"
    for name in ("Normal", "LogNormal", "Poisson", "Binomial", "Bernoulli", "Exponential", "Gamma")
}


def total(terms: Sequence[Variable]) -> Variable:
    return pt.add(graphs.constant(0.0), *(term.sum() for term in terms))


class Simulator:
    """Draws some variables in turn, given the values of all others."""

    def __init__(self, variables: Sequence[Random], source: Snapshot) -> None:
        self._variables, self._source = variables, source

    @cached_property
    def _program(self) -> tuple[list[Variable], int, Program]:
        drawn: dict[Variable, Variable] = {}
        with graphs.building():
            draws = {variable.value: variable.draw for variable in self._variables}
            parents = {value: graphs.used([draw], draws) for value, draw in draws.items()}
            for value in TopologicalSorter(parents).static_order():
                (drawn[value],) = graphs.plain([draws[value]], drawn)
            outputs = [drawn[value] for value in draws]
            given = graphs.used(
                outputs, [*(v.value for v in self._source.free), *self._source.data]
            )
            streams = graphs.generators(outputs)
            return given, len(streams), program([*given, *streams], outputs)

    def __call__(self, point: Point, rng: np.random.Generator) -> list[Array]:
        given, streams, run = self._program
        data = self._source.data
        inputs = [data[x] if x in data else as_input(point[x.name], x, None) for x in given]
        # A stream each, since PyTensor's own operations draw from a copy of theirs.
        seeds = rng.integers(2**63, size=streams)
        return run(*inputs, *map(np.random.default_rng, seeds))


class Likelihood:
    """The sum of a model's observed terms and of some Potentials."""

    def __init__(self, source: Snapshot, potentials: Sequence[Variable] = ()) -> None:
        self.source = source
        terms = [*(variable.log_density for variable in source.observed), *potentials]
        self.function = source.function([total(terms)])
        self.possible = source.function(
            [pt.all(pt.stack([graphs.constant(True), *graphs.checks(terms)]))]
        )
        arrays = list(source.data.values())
        joined = arrays[0] if len(arrays) == 1 else np.concatenate([[], *map(np.ravel, arrays)])
        self.observed = np.asarray(joined, dtype=np.float64)

    def __call__(self, /, **point: Any) -> Array:
        return self.function(point, self.rows(point))[0]

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {variable.name: variable.shape for variable in self.source.free}

    def rows(self, point: Point) -> int | None:
        return rows_in(point, {name: self.shapes[name] for name in point})

    def split(self, data: Array) -> list[Array]:
        """Cut a stack of joined data sets into a stack for each observed variable."""
        shapes = [variable.shape for variable in self.source.observed]
        parts = np.split(data, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
        return [x.reshape(len(data), *shape) for x, shape in zip(parts, shapes, strict=True)]


class DataFunction:
    """The `model=` of a PyMC hypothesis.

    Attributes:
        obstacle: Why data cannot be simulated, if they cannot.
    """

    def __init__(self, likelihood: Likelihood, obstacle: str | None) -> None:
        self.likelihood, self.obstacle = likelihood, obstacle
        self.simulator = Simulator(likelihood.source.observed, likelihood.source)

    @cached_property
    def pointwise(self) -> Function:
        source = self.likelihood.source
        return source.function([variable.log_density for variable in source.observed])

    @cached_property
    def translation(self) -> Prior | None:
        source = self.likelihood.source
        variable, *others = source.observed
        if others or self.obstacle or type(variable.draw.owner.op).__name__ not in _SIMPLE:
            return None
        with graphs.building():
            return Prior(variable, source)

    def __call__(self, /, **point: Any) -> "Observations":
        return Observations(self, point)


@dataclass(frozen=True, eq=False, repr=False)
class Observations(Distribution):
    """All the observed variables as one draw, at one point or at each of a batch."""

    model: DataFunction
    point: Point
    nested = ("model", "point")

    @property
    def _likelihood(self) -> Likelihood:
        return self.model.likelihood

    @property
    def _batch(self) -> tuple[int, ...]:
        rows = self._likelihood.rows(self.point)
        return () if rows is None else (rows,)

    @property
    def event_dims(self) -> int:  # type: ignore[override]
        return self._likelihood.observed.ndim

    def _natural_shape(self) -> tuple[int, ...]:
        return self._batch + self._likelihood.observed.shape

    def possible(self) -> Array:
        return self._likelihood.possible(self.point, self._likelihood.rows(self.point))[0]

    def _spread(self, shape: tuple[int, ...]) -> Point:
        """Return the parameters as one flat batch, repeated to fill leading axes."""
        if not self._batch:
            return self.point
        rows = np.broadcast_to(np.arange(self._batch[0]), shape).ravel()
        shapes = self._likelihood.shapes
        return {n: x[rows] if np.ndim(x) > len(shapes[n]) else x for n, x in self.point.items()}

    def _at(self, function: Function, x: ArrayLike) -> list[Array]:
        """Evaluate a function of the data, whose leading axes broadcast against the batch."""
        likelihood, x = self._likelihood, np.asarray(x, dtype=np.float64)
        own = likelihood.observed
        if x.shape == own.shape and (x == own).all():
            return function(self.point, likelihood.rows(self.point))
        shape = np.broadcast_shapes(x.shape[: x.ndim - own.ndim], self._batch)
        data = np.broadcast_to(x, shape + own.shape).reshape(-1, own.size)
        found = function(self._spread(shape), len(data), likelihood.split(data))
        return [each.reshape(shape + each.shape[1:]) for each in found]

    def log_density(self, x: ArrayLike) -> Array:
        return self._at(self._likelihood.function, x)[0]

    def pointwise(self, x: ArrayLike) -> Array:
        """Return the log density of each observation, for a model with one observed variable."""
        variable, *others = self._likelihood.source.observed
        if others or shape_of(variable.log_density) != variable.shape:
            raise DeclarationError(
                f"{self!r} has no density for each value in turn. That needs one observed variable "
                "with a distribution of one value."
            )
        return self._at(self.model.pointwise, x)[0]

    def native(self) -> Distribution | None:
        """Return the same distribution as one of this library's, if the model is that simple."""
        prior = self.model.translation
        return None if prior is None else prior(**{name: self.point[name] for name in prior.names})

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...] | None = None) -> Array:
        if self.model.obstacle:
            raise DeclarationError(f"its data cannot be simulated: {self.model.obstacle}.")
        shape = np.broadcast_shapes(shape or (), self.value_shape)
        leading, shapes = shape[: len(shape) - self.event_dims], self._likelihood.shapes
        values = self._spread(leading)
        drawn = np.full((math.prod(leading), self._likelihood.observed.size), np.nan)
        for row in np.flatnonzero(np.broadcast_to(self.possible(), leading)):
            point = {
                n: x[row].reshape(shapes[n]) if np.ndim(x) > len(shapes[n]) else x
                for n, x in values.items()
            }
            try:
                drawn[row] = np.concatenate([*map(np.ravel, self.model.simulator(point, rng))])
            except Exception as error:
                raise DeclarationError(f"PyMC could not simulate its data: {error}") from error
        return drawn.reshape(shape)

    def __repr__(self) -> str:
        return f"the PyMC model of {', '.join(v.name for v in self._likelihood.source.observed)}"
