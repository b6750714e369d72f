"""Each PyTensor operation as a whole-array NumPy function, in 64 bits.

PyTensor's own Python backend loops over elements or rows for many operations, and its compiled
backends take longer to build a graph than most evidences take to compute.
"""

import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from bayescomp.declare.from_pymc.stacks import stacked_kernel
from bayescomp.numerics import Array

# Takes a node's inputs, and returns its output, or a list if it has several.
Kernel = Callable[..., Any]


@cache
def wide(dtype: Any) -> str:
    """Return the 64-bit type of the same kind."""
    return {"f": "float64", "i": "int64", "u": "int64"}.get(np.dtype(dtype).kind, str(dtype))


def _switch(condition: Array, yes: Array, no: Array) -> Array:
    # Most switches guard against bad parameters, and so choose one side throughout.
    if condition.dtype == bool or condition.size < max(yes.size, no.size):
        chosen = yes if condition.all() else None if condition.any() else no
        if chosen is not None and chosen.shape == np.broadcast(condition, yes, no).shape:
            return chosen
    return np.where(condition, yes, no)


def _log1p(x: Array) -> Array:
    """For finite x above -1: a logarithm less its rounding takes half the time of NumPy's log1p."""
    rounded = 1 + x
    return np.log(rounded) + (x - (rounded - 1)) / rounded


def _softplus(x: Array) -> Array:
    if x.max(initial=0) < 700:
        return _log1p(np.exp(x))
    return np.maximum(x, 0) + _log1p(np.exp(-np.abs(x)))


def _log1mexp(x: Array) -> Array:
    return np.where(x < -math.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _chained(function: np.ufunc, *arrays: Array) -> Array:
    return reduce(function, sorted(arrays, key=np.size))


def _second(first: Array, second: Array) -> Array:
    return np.broadcast_arrays(first, second)[1]


_ELEMENTWISE: dict[str, Kernel] = {
    "Add": partial(_chained, np.add),
    "Mul": partial(_chained, np.multiply),
    "Cast": np.asarray,
    "Identity": np.asarray,
    "Clip": np.clip,
    "Second": _second,
    "Switch": _switch,
    "Softplus": _softplus,
    "Log1mexp": _log1mexp,
    "Erfcx": special.erfcx,
    "GammaLn": special.gammaln,
}


def _elementwise(function: Kernel, to_float: bool, dtype: str, *arrays: Array) -> Array:
    if to_float:  # NumPy would take the reciprocal of an integer as an integer
        arrays = tuple(np.asarray(array, dtype=np.float64) for array in arrays)
    return np.asarray(function(*arrays), dtype=dtype)


def _elementwise_kernel(node: Apply) -> Kernel | None:
    scalar, dtype = node.op.scalar_op, wide(node.outputs[0].dtype)
    function = _ELEMENTWISE.get(type(scalar).__name__)
    path, inputs, outputs = getattr(scalar, "nfunc_spec", None) or ("", 0, 0)
    if function is None and (inputs, outputs) == (len(node.inputs), 1):
        function = getattr(special if "scipy" in path else np, path.rpartition(".")[2], None)
    if function is None:
        return None
    numbers = node.inputs[1:] if function is _switch else node.inputs
    to_float = dtype == "float64" and any(wide(x.dtype) != dtype for x in numbers)
    return partial(_elementwise, function, to_float, dtype)


_REDUCTIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Mul": np.multiply,
    "AND": np.logical_and,
    "OR": np.logical_or,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "ScalarMaximum": np.maximum,
    "ScalarMinimum": np.minimum,
}


def _reduced(function: np.ufunc, axis: Any, dtype: str, x: Array) -> Array:
    if x.size > 256 and axis == (x.ndim - 1,) and x.shape[-1] <= 8:
        # NumPy is slow along a short last axis, such as that of a mixture's components.
        return reduce(function, np.moveaxis(x.astype(dtype, copy=False), -1, 0))
    return np.asarray(function.reduce(x, axis=axis, dtype=dtype))


def _shuffled(order: list[int], index: tuple[Any, ...], x: Array) -> Array:
    return np.asarray(x).transpose(order)[index]


def _shuffle_kernel(node: Apply) -> Kernel:
    kept = [axis for axis in node.op.new_order if axis != "x"]
    dropped = [axis for axis in range(node.inputs[0].ndim) if axis not in kept]
    index = [None if axis == "x" else slice(None) for axis in node.op.new_order]
    return partial(_shuffled, kept + dropped, (*index, *[0] * len(dropped), ...))


def _performed(node: Apply, *inputs: Any) -> Any:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), storage)
    found = [
        x.astype(wide(x.dtype), copy=False) if isinstance(x, np.ndarray) else x for (x,) in storage
    ]
    return found if len(found) > 1 else found[0]


def _detached(node: Apply) -> Apply:
    """Return a node without the graph above it, which would otherwise be pickled with it."""
    return Apply(node.op, [x.type() for x in node.inputs], [x.type() for x in node.outputs])


def _row_by_row(core: Kernel, axes: int, several: bool, *inputs: Array) -> Any:
    shape = np.broadcast_shapes(*(x.shape[:axes] for x in inputs))
    arrays = [np.broadcast_to(x, shape + x.shape[axes:]) for x in inputs]
    # Copies, since a wrapped function may write to its arguments.
    rows = [core(*(x[(*i, ...)].copy() for x in arrays)) for i in np.ndindex(shape)]
    stacks = [np.array(x) for x in (zip(*rows, strict=True) if several else [rows])]
    found = [x.reshape(shape + x.shape[1:]) for x in stacks]
    return found if several else found[0]


def _drawn(op: RandomVariable, rng: np.random.Generator, size: Any, *arguments: Array) -> list[Any]:
    shape = None if size is None else tuple(size)
    return [rng, np.asarray(op.rng_fn(rng, *arguments, shape), dtype=wide(op.dtype))]


def core_node(node: Apply) -> Apply:
    """Return what a Blockwise node does to one row."""
    axes = node.op.batch_ndim(node)
    return node.op.core_op.make_node(
        *(x.type.clone(shape=x.type.shape[axes:])() for x in node.inputs)
    )


def loops(node: Apply) -> bool:
    """Say whether a node can only be computed row by row."""
    return isinstance(node.op, Blockwise) and stacked_kernel(node.op.core_op, node) is None


def kernel(node: Apply) -> Kernel:
    """Return the function that computes a node."""
    op, found = node.op, None
    if isinstance(op, Elemwise):
        found = _elementwise_kernel(node)
    elif isinstance(op, DimShuffle):
        found = _shuffle_kernel(node)
    elif isinstance(op, CAReduce) and type(op.scalar_op).__name__ in _REDUCTIONS:
        function = _REDUCTIONS[type(op.scalar_op).__name__]
        found = partial(_reduced, function, op.axis, wide(node.outputs[0].dtype))
    elif isinstance(op, RandomVariable):
        found = partial(_drawn, op)
    elif loops(node):
        core = kernel(core_node(node))
        found = partial(_row_by_row, core, op.batch_ndim(node), len(node.outputs) > 1)
    else:
        found = stacked_kernel(op.core_op if isinstance(op, Blockwise) else op, node)
    return found or partial(_performed, _detached(node))
