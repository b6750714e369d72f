"""Runs a graph as a list of NumPy calls, on one point or on a batch."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, Variable, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise

from bayescomp.declare.batching import Point
from bayescomp.declare.from_pymc import graphs
from bayescomp.declare.from_pymc.kernels import Kernel, kernel, loops, wide
from bayescomp.declare.from_pymc.scans import is_recurrence, recurrence
from bayescomp.declare.from_pymc.shortcuts import shortened
from bayescomp.numerics import Array


@dataclass(frozen=True)
class _Call:
    """A kernel, with the slots that it reads, writes and is the last to need."""

    kernel: Kernel
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[int, ...]

    def run(self, slots: list[Any]) -> None:
        found = self.kernel(*[slots[i] for i in self.reads])
        if len(self.writes) == 1:
            slots[self.writes[0]] = found
        else:
            for i, value in zip(self.writes, found, strict=True):
                slots[i] = value


@dataclass(frozen=True, eq=False)
class Program:
    """A compiled graph. Its first slots are the inputs; `known` fills some slots in advance."""

    calls: tuple[_Call, ...]
    slots: list[Any]
    known: frozenset[int]
    outputs: tuple[int, ...]

    def given(self, values: Mapping[int, Any]) -> "Program":
        """Fix some inputs, and do once all the work that needs no others."""
        slots, known, calls = list(self.slots), {*self.known, *values}, []
        for i, value in values.items():
            slots[i] = value
        with np.errstate(all="ignore"):
            for call in self.calls:
                if known.issuperset(call.reads):
                    call.run(slots)
                    known.update(call.writes)
                else:
                    calls.append(call)
        return replace(self, calls=tuple(calls), slots=slots, known=frozenset(known))

    def __call__(self, *inputs: Any) -> list[Any]:
        slots = [*inputs, *self.slots[len(inputs) :]]
        with np.errstate(all="ignore"):
            for call in self.calls:
                call.run(slots)
                for i in call.frees:
                    slots[i] = None
        return [slots[i] for i in self.outputs]


def _kernel(node: Apply) -> Kernel:
    axes = node.op.batch_ndim(node) if isinstance(node.op, Blockwise) else 0
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    if not (isinstance(op, Scan) and axes <= 1 and is_recurrence(op)):
        return kernel(node)
    inputs = [x.type.clone(dtype=wide(x.dtype))() for x in op.inner_inputs]
    body = graphs.plain(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
    step = batch_program(inputs, graphs.stabilised(body), inputs)
    return partial(recurrence, op.info, step, bool(axes))


def program(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Program:
    nodes = list(toposort(outputs, blockers=inputs))
    every = [*inputs, *(x for node in nodes for x in (*node.inputs, *node.outputs)), *outputs]
    slot = {variable: i for i, variable in enumerate(dict.fromkeys(every))}
    last = {x: node for node in nodes for x in node.inputs if x not in outputs}
    calls = [
        _Call(
            _kernel(node),
            tuple(slot[x] for x in node.inputs),
            tuple(slot[x] for x in node.outputs),
            tuple(slot[x] for x in node.inputs if last.get(x) is node),
        )
        for node in nodes
    ]
    empty = Program(
        tuple(calls), [None] * len(slot), frozenset(), tuple(map(slot.__getitem__, outputs))
    )
    return empty.given({i: x.data for x, i in slot.items() if isinstance(x, Constant)})


def evaluated(graph: Variable, data: Mapping[Variable, Array] | None = None) -> Array:
    """Return the value of a graph that has no parameters."""
    known = {x: graphs.constant(data[x]) for x in graphs.used([graph], data)} if data else {}
    return np.asarray(program([], graphs.plain([graph], known))()[0])


def batch_program(
    inputs: Sequence[Variable], outputs: Sequence[Variable], batched: Collection[Variable]
) -> Program:
    """Compile with a leading axis on some inputs, and one on every output (of length 1 or more)."""
    rows = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in batched}
    found = vectorize_graph(list(outputs), rows)
    found = [
        new if new.ndim > old.ndim else new[None] for new, old in zip(found, outputs, strict=True)
    ]
    found = graphs.plain(found, {})
    if any(map(loops, toposort(found))):
        found = graphs.stabilised(found)  # which turns most indexing into whole-array steps
    return program([rows.get(x, x) for x in inputs], found)


class _Argument(inspect.Parameter):
    """An argument whose name need not be an identifier, as Bambi's `1|group` is not."""

    def __init__(self, name: str) -> None:
        super().__init__("_", self.KEYWORD_ONLY)
        self.label = name

    @property
    def name(self) -> str:
        return self.label


class TakesNames:
    """A callable whose signature lists `names`, as that of a user's function would."""

    names: Sequence[str]

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.Signature([_Argument(name) for name in self.names])


def rows_in(point: Point, shapes: Mapping[str, tuple[int, ...]]) -> int | None:
    """Return the size of a batch, or None for one point."""
    for name, shape in shapes.items():
        if np.ndim(point[name]) > len(shape):
            return len(point[name])
    return None


class Function:
    """Graphs of parameters and data, called with the library's convention for batches.

    A single point goes through the graph as PyMC wrote it, so the library's spot checks also
    guard the batched form.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        parameters: Sequence[Variable],
        data: Mapping[Variable, Array],
    ) -> None:
        self._graphs = list(outputs)
        self._parameters, self._data = graphs.used(outputs, parameters), dict(data)
        self.shapes = {x.name: x.type.shape for x in self._parameters}
        self._programs: dict[tuple[bool, bool], Program] = {}

    @cached_property
    def _stable(self) -> list[Variable]:
        return shortened(graphs.stabilised(graphs.plain(self._graphs, {})))

    def _program(self, batch: bool, own_data: bool) -> Program:
        if (batch, own_data) not in self._programs:
            inputs = [*self._parameters, *self._data]
            with graphs.building():
                if batch:
                    batched = self._parameters if own_data else inputs
                    made = batch_program(inputs, self._stable, batched)
                else:
                    made = program(inputs, self._stable)
            data = dict(enumerate(self._data.values(), start=len(self._parameters)))
            self._programs[batch, own_data] = made.given(data) if own_data else made
        return self._programs[batch, own_data]

    def __call__(
        self, point: Point, rows: int | None, data: Sequence[Array] | None = None
    ) -> list[Array]:
        """Return each output. With `rows`, they and any other `data` have that leading axis."""
        inputs = [as_input(point[x.name], x, rows) for x in self._parameters]
        if data is not None:
            inputs += [as_input(value, x, rows) for value, x in zip(data, self._data, strict=True)]
        found = self._program(rows is not None, data is None)(*inputs)
        if rows is None:
            return found
        return [x if len(x) == rows else np.broadcast_to(x, (rows, *x.shape[1:])) for x in found]


class Output(TakesNames):
    """The one output of a function, for a point or a batch given by name."""

    def __init__(self, function: Function) -> None:
        self._function, self.names = function, list(function.shapes)

    def __call__(self, /, **point: Any) -> Array:
        return self._function(point, rows_in(point, self._function.shapes))[0]


def as_input(value: Any, variable: Variable, rows: int | None) -> Array:
    """Give a value the type and shape of a variable, or of a batch of it."""
    array, shape = np.asarray(value, dtype=variable.dtype), variable.type.shape
    if rows is not None:
        array = array.reshape(rows) if array.ndim and not shape else array
        shape = (rows, *shape)
    return array if array.shape == shape else np.broadcast_to(array, shape)
