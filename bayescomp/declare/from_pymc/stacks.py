"""Matrix and array operations on a whole stack of rows, where PyTensor would loop over them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from scipy import linalg

from bayescomp.numerics import Array


def _product(a: Array, b: Array) -> Array:
    """Multiply stacks of matrices, in one BLAS call when one side is the same throughout."""
    if b.ndim > 2 and math.prod(b.shape[:-2]) == 1 and a.ndim == b.ndim:
        rows = a.reshape(-1, a.shape[-1]) @ b.reshape(b.shape[-2:])
        return rows.reshape(*a.shape[:-1], b.shape[-1])
    if a.ndim > 2 and math.prod(a.shape[:-2]) == 1 and a.ndim == b.ndim:
        return _product(b.mT, a.mT).mT
    return a @ b


def or_nan(function: Callable[[Array], Array], matrices: Array) -> Array:
    """Apply a function to a stack of matrices, with NaN for each one that it rejects."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full(matrices.shape, np.nan)
        parts = np.array_split(matrices, 2) if len(matrices) > 1 else None
        if parts is None:
            return or_nan(function, matrices[0])[None]
        return np.concatenate([or_nan(function, part) for part in parts])


def _solve_triangular(lower: bool, b_ndim: int, a: Array, b: Array) -> Array:
    if b_ndim == 1:
        return _solve_triangular(lower, 2, a, b[..., None])[..., 0]
    if not lower:
        return _solve_triangular(True, 2, a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]
    size = a.shape[-1]
    if a.size == size * size and a.diagonal(0, -2, -1).all():
        columns = np.moveaxis(b, -2, 0)
        found = linalg.solve_triangular(
            a.reshape(size, size), columns.reshape(size, -1), lower=True, check_finite=False
        )
        return np.moveaxis(found.reshape(columns.shape), 0, -2)
    x = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]))
    for i in range(size):
        known = np.einsum("...j,...jk->...k", a[..., i, :i], x[..., :i, :])
        x[..., i, :] = (b[..., i, :] - known) / a[..., i, i, None]
    return x


def _solve(b_ndim: int, a: Array, b: Array) -> Array:
    singular = (np.linalg.slogdet(a).sign == 0)[..., None, None]  # NumPy would raise for them all
    x = np.linalg.solve(np.where(singular, np.nan, a), b[..., None] if b_ndim == 1 else b)
    return x[..., 0] if b_ndim == 1 else x


def joined(arrays: Sequence[Array], axis: int) -> Array:
    """Concatenate along an axis counted from the end, broadcasting those before it."""
    leading = np.broadcast_shapes(*(x.shape[:axis] for x in arrays))
    return np.concatenate([np.broadcast_to(x, leading + x.shape[axis:]) for x in arrays], axis)


def _join(axis: int, *arrays: Array) -> Array:
    return joined(arrays, axis)


def _join_after_axis(axis: int, _: Array, *arrays: Array) -> Array:
    return joined(arrays, axis)


def _search_sorted(side: Any, edges: Array, x: Array) -> Array:
    return np.searchsorted(edges.ravel(), x, side)


def _gather(axes: int, x: Array, *indices: Array) -> Array:
    """Index each row of a stack by its own whole numbers."""
    ndim = max(index.ndim for index in indices)
    rows = np.indices(x.shape[:axes] + (1,) * (ndim - axes), sparse=True)[:axes]
    lined_up = (np.expand_dims(i, tuple(range(axes, axes + ndim - i.ndim))) for i in indices)
    return x[(*rows, *lined_up)]


def _is_gather(op: Any, node: Apply) -> bool:
    sliced = any(isinstance(entry, slice) for entry in getattr(op, "idx_list", ()))
    whole = all("int" in getattr(index, "dtype", "") for index in node.inputs[1:])
    return op is not node.op and whole and not sliced


def stacked_kernel(op: Any, node: Apply) -> Callable[..., Array] | None:
    """Return a function that does an operation to every row at once, if there is one."""
    name, first, core = type(op).__name__, node.inputs[0], 0
    if op is not node.op:
        core = len(node.op.outputs_sig[0])
    if name == "Cholesky":
        return partial(or_nan, partial(np.linalg.cholesky, upper=not op.lower))
    if name == "SolveTriangular" and not op.unit_diagonal:
        return partial(_solve_triangular, op.lower, op.b_ndim)
    if name == "Solve" and op.assume_a == "gen":
        return partial(_solve, op.b_ndim)
    if name == "MatrixInverse":
        return partial(or_nan, np.linalg.inv)
    if name == "Join" and core and hasattr(op, "axis"):
        return partial(_join, op.axis % core - core)
    if name == "Join" and core and isinstance(first, Constant):  # PyTensor 2 passes the axis
        return partial(_join_after_axis, first.data.item() % core - core)
    if name in ("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1") and _is_gather(op, node):
        return partial(_gather, node.op.batch_ndim(node))
    if name == "SearchsortedOp" and len(node.inputs) == 2 and all(first.broadcastable[:-1]):
        return partial(_search_sorted, op.side)
    if name == "Det":
        return np.linalg.det
    return _product if name == "Dot" else None
