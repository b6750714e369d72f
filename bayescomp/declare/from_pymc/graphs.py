"""Copies of PyTensor graphs: in 64 bits, with their data fixed, and safe to run on batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Constant, Variable, rewrite_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i
from scipy.sparse import issparse

from bayescomp.declare.from_pymc.kernels import kernel, wide

Step = Callable[[Apply, list[Variable]], Sequence[Variable]]


@contextmanager
def building() -> Iterator[None]:
    """Build graphs in 64 bits, and keep PyTensor from calling a compiler to fold constants."""
    with pytensor.config.change_flags(cxx="", floatX="float64"), np.errstate(all="ignore"):
        yield


def constant(value: Any) -> Variable:
    array = np.asarray(value)
    dtype = wide(array.dtype.name)
    return pt.constant(array.astype(dtype), dtype=dtype)


def is_dense(variable: Variable) -> bool:
    return type(variable.type) is pt.TensorType


def _fixed(variable: Variable) -> Variable:
    """Return a private copy of a constant, or of a shared variable's present value."""
    shared = isinstance(variable, SharedVariable)
    if isinstance(variable.type, RandomType) or not (shared or isinstance(variable, Constant)):
        return variable
    value = variable.get_value() if shared else variable.data
    if is_dense(variable):
        return constant(value)
    return variable.type.make_constant(deepcopy(value)) if shared else variable


def _conformed(new: Variable, old: Variable) -> Variable:
    """Give an input its old type. The kernels ignore narrowing casts, so nothing is lost."""
    if not is_dense(old):
        return new
    return old.type.filter_variable(pt.cast(new, old.dtype))


def remade(node: Apply, inputs: list[Variable]) -> Sequence[Variable]:
    """Apply a node's operation to new inputs, and compute the result now if they are known."""
    op, tensors = node.op, all(map(is_dense, node.outputs))
    if isinstance(op, Shape | Shape_i) and None not in (shape := inputs[0].type.shape):
        return [constant(np.array(shape if isinstance(op, Shape) else shape[op.i], dtype=int))]
    if isinstance(op, MakeVector) and inputs:
        op = MakeVector(wide(op.dtype))
        inputs = [pt.cast(x, op.dtype) for x in inputs]
    elif isinstance(op, HasInnerGraph | ScalarFromTensor):
        inputs = list(map(_conformed, inputs, node.inputs))
    try:
        new = op.make_node(*inputs)
    except (TypeError, AssertionError, NotImplementedError):  # it insists on its old types
        new = node.clone_with_new_inputs(list(map(_conformed, inputs, node.inputs)))
    known = all(isinstance(x, Constant) for x in new.inputs)
    if not (known and tensors) or isinstance(op, MeasurableOp | HasInnerGraph):
        return new.outputs
    found = kernel(new)(*(x.data for x in new.inputs))
    return [constant(x) for x in (found if len(new.outputs) > 1 else [found])]


def copied(
    outputs: Sequence[Variable], step: Step, replace: Mapping[Variable, Variable] | None = None
) -> list[Variable]:
    """Copy a graph from its inputs down, with `step` giving the new outputs of each node."""
    done = dict(replace or {})

    def new(variable: Variable) -> Variable:
        if variable not in done:
            done[variable] = _fixed(variable)
        return done[variable]

    for node in toposort(outputs, blockers=list(done)):
        done.update(zip(node.outputs, step(node, list(map(new, node.inputs))), strict=True))
    return list(map(new, outputs))


def _plain(node: Apply, inputs: list[Variable]) -> Sequence[Variable]:
    op = node.op
    if isinstance(op, OpFromGraph):
        return copied(op.inner_outputs, _plain, dict(zip(op.inner_inputs, inputs, strict=True)))
    if type(op).__name__ in ("StructuredDot", "Dot") and not all(map(is_dense, inputs)):
        # PyTensor cannot batch a sparse product, and a design with so few columns is small.
        dense = [
            constant(x.data.toarray()) if issparse(getattr(x, "data", 0)) else x for x in inputs
        ]
        if all(map(is_dense, [*dense, *node.outputs])):
            return [pt.dot(*dense)]
    if type(op).__name__ == "IfElse":  # each row of a batch takes its own branch
        branches = zip(inputs[1 : 1 + op.n_outs], inputs[1 + op.n_outs :], strict=True)
        return [pt.switch(inputs[0], yes, no) for yes, no in branches]
    # Left as a check, one bad row would raise for its whole batch.
    if isinstance(op, CheckParameterValue) and op.can_be_replaced_by_ninf:
        return [pt.switch(pt.all(pt.stack(inputs[1:])), inputs[0], -np.inf)]
    return remade(node, inputs)


def plain(outputs: Sequence[Variable], replace: Mapping[Variable, Variable]) -> list[Variable]:
    """Return graphs with nested ones written out, and -inf in place of failed checks."""
    return copied(outputs, _plain, replace)


def stabilised(outputs: Sequence[Variable]) -> list[Variable]:
    """Apply the rewrites that PyMC's densities rely on, such as that of log(sum(exp(x)))."""
    stages = ("canonicalize", "stabilize", "specialize")
    return plain(rewrite_graph(list(outputs), include=stages, exclude=("inplace", "scan")), {})


def without_labels(graph: Variable) -> Variable:
    """Return a graph of `pymc.dims` as one of ordinary tensors."""
    if not any(hasattr(x.type, "dims") for x in ancestors([graph])):
        return graph
    bare = graph.values if hasattr(graph.type, "dims") else graph
    return rewrite_graph(copied([bare], remade)[0], include=("lower_xtensor", "canonicalize"))


def checks(outputs: Sequence[Variable]) -> list[Variable]:
    """Return the conditions that densities put on their parameters."""
    return [
        condition
        for node in toposort(outputs)
        if isinstance(node.op, CheckParameterValue)
        for condition in node.inputs[1:]
    ]


def generators(outputs: Sequence[Variable]) -> list[Variable]:
    return [x for x in ancestors(outputs) if x.owner is None and isinstance(x.type, RandomType)]


def is_random(outputs: Sequence[Variable]) -> bool:
    """Say whether graphs draw random numbers, and do not just ask for the shape of a draw."""
    return bool(generators(outputs) and generators(stabilised(plain(outputs, {}))))


def used(outputs: Sequence[Variable], among: Iterable[Variable]) -> list[Variable]:
    """Return those of some variables that the outputs depend on."""
    above = set(ancestors(outputs))
    return [variable for variable in among if variable in above]
