"""A private copy of a PyMC model, with a placeholder for each variable's untransformed value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.transforms import _default_transform
from pymc.pytensorf import constant_fold
from pytensor.graph import Apply, Constant, Variable
from pytensor.tensor.shape import Shape, Shape_i

from bayescomp.declare.from_pymc import graphs
from bayescomp.declare.from_pymc.kernels import wide
from bayescomp.declare.from_pymc.missing import split_normal
from bayescomp.declare.from_pymc.program import Function, evaluated
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array


@dataclass(frozen=True, eq=False)
class Random:
    """A free or observed variable.

    Attributes:
        value: The placeholder that stands for it in every other graph.
        draw: Its distribution, as a random graph of its parents' placeholders.
        log_density: Pointwise, for an observed variable.
        transform: The user's own transform, if a free variable has one.
    """

    value: Variable
    draw: Variable
    log_density: Variable | None = None
    transform: Any = None

    @property
    def name(self) -> str:
        return self.value.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.type.shape


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that is needed of a model, which can then change freely."""

    free: list[Random]
    observed: list[Random]
    data: dict[Variable, Array]
    potentials: dict[str, Variable]
    deterministics: dict[str, Variable]
    constants: dict[str, Array]
    dims: dict[str, tuple[str | None, ...]]
    coords: dict[str, tuple[Any, ...]]

    def function(self, outputs: Sequence[Variable]) -> Function:
        return Function(outputs, [variable.value for variable in self.free], self.data)

    def among_free(self, outputs: Sequence[Variable]) -> list[Random]:
        """Return the free variables that some graphs take directly."""
        above = graphs.used(outputs, [variable.value for variable in self.free])
        return [variable for variable in self.free if variable.value in above]


def with_shapes(node: Apply, inputs: list[Variable]) -> Sequence[Variable]:
    """Copy a node, and work out any shape that it asks for."""
    outputs = graphs.remade(node, inputs)
    if isinstance(node.op, Shape | Shape_i) and not isinstance(outputs[0], Constant):
        (shape,) = constant_fold(outputs, raise_not_constant=False)
        return [shape if isinstance(shape, Variable) else graphs.constant(shape)]
    return outputs


def shape_of(graph: Variable) -> tuple[int, ...]:
    shape = graph.type.shape
    if None in shape:
        with graphs.building():
            (shape,) = constant_fold([graph.shape], raise_not_constant=False)
    if isinstance(shape, Variable):
        raise DeclarationError(
            f"the shape of {graph} depends on other variables. Give it a fixed shape."
        )
    return tuple(map(int, shape))


def _placeholder(name: str, draw: Variable) -> Variable:
    draw.name = name
    return pt.TensorType(wide(draw.dtype), shape_of(draw))(name)


def _labelled_like(rv: Variable, value: Variable) -> Variable:
    if not hasattr(rv.type, "dims"):
        return value
    from pytensor.xtensor import as_xtensor  # which warns that it is experimental

    return as_xtensor(value, dims=rv.type.dims)


def _own_transform(model: pm.Model, rv: Variable, draw: Variable) -> Any:
    transform = model.rvs_to_transforms.get(rv)
    if transform is None:
        return None
    default = _default_transform(draw.owner.op, draw)
    if hasattr(rv.type, "dims"):
        if transform.name.replace("_", "") != getattr(default, "name", "").replace("_", ""):
            raise DeclarationError(
                f"{rv.name!r} has a transform of its own, which cannot be read from pymc.dims. "
                "Declare it with the ordinary distribution of the same name."
            )
        return None
    # Intervals differ only in the function that gives their bounds.
    bounds = [getattr(getattr(t, "args_fn", None), "__code__", None) for t in (transform, default)]
    same = type(transform) is type(default) and bounds[0] is bounds[1]
    return None if same else transform


def _value_of(name: str, graph: Variable) -> Array:
    if graphs.generators([graph]):
        raise DeclarationError(
            f"the data of {name!r} are a random minibatch, and an evidence needs them all. Pass "
            "the whole array, without total_size=."
        )
    graph = graphs.without_labels(graph)
    value = evaluated(graph)
    if type(getattr(getattr(graph.owner, "op", None), "scalar_op", None)).__name__ == "Cast":
        given = evaluated(graph.owner.inputs[0])
        if value.dtype.kind == "i" and (given != value).any():
            raise DeclarationError(
                f"the data of {name!r} hold {given[given != value][0]:g}, which PyMC would round. "
                "Pass the raw counts, or use a continuous distribution."
            )
    return value


def _with_density(variable: Random, data: Array) -> Random:
    name, op = variable.name, type(variable.draw.owner.op).__name__
    if op.startswith("Minibatch"):
        raise DeclarationError(
            f"{name!r} has total_size=, which scales its likelihood. Pass all the data without it."
        )
    if data.shape != variable.shape:
        raise DeclarationError(
            f"{name!r} has shape {variable.shape} but its data have shape {data.shape}. Give them "
            "the same shape; .ravel() flattens a column."
        )
    if variable.log_density is not None:
        return variable
    try:
        return replace(variable, log_density=pm.logp(variable.draw, variable.value, warn_rvs=False))
    except (NotImplementedError, RuntimeError) as error:
        raise DeclarationError(
            f"PyMC has no density for the observed variable {name!r} ({error}). Give it a logp."
        ) from None


def _imputed_pair(node: Apply, inputs: list[Variable]) -> list[Random]:
    """Return the seen and the missing part of vectors that have gaps."""
    (seen_name, missing_name), (whole, mask) = (x.name for x in node.outputs), inputs
    gaps = _value_of(seen_name, mask)
    seen = pt.TensorType(wide(whole.dtype), (int((~gaps).sum()),))(seen_name)
    log_density, missing = split_normal(whole, gaps, seen)
    return [
        Random(seen, whole[~gaps], log_density),
        Random(_placeholder(missing_name, missing), missing),
    ]


def snapshot(model: pm.Model) -> Snapshot:
    randoms: dict[Variable, Random] = {}
    declared = set(model.basic_RVs)

    def step(node: Apply, inputs: list[Variable]) -> Sequence[Variable]:
        if isinstance(node.op, PartialObservedRV):
            randoms.update(zip(node.outputs, _imputed_pair(node, inputs), strict=True))
            return [randoms[old].value for old in node.outputs]
        outputs = list(with_shapes(node, inputs))
        for i, old in enumerate(node.outputs):
            if old in declared:
                draw = graphs.without_labels(outputs[i])
                value = _placeholder(old.name, draw)
                randoms[old] = Random(value, draw, None, _own_transform(model, old, draw))
                outputs[i] = _labelled_like(old, value)
        return outputs

    derived = [*model.potentials, *model.deterministics]
    copies = dict(zip(derived, graphs.copied([*derived, *model.basic_RVs], step), strict=False))
    observed = sorted(model.observed_RVs, key=lambda rv: rv.name)  # so that rivals agree
    seen = {rv: _value_of(rv.name, model.rvs_to_values[rv]) for rv in observed}
    return Snapshot(
        free=[randoms[rv] for rv in model.free_RVs],
        observed=[_with_density(randoms[rv], data) for rv, data in seen.items()],
        data={randoms[rv].value: data.astype(randoms[rv].value.dtype) for rv, data in seen.items()},
        potentials={x.name: graphs.without_labels(copies[x]) for x in model.potentials},
        deterministics={x.name: graphs.without_labels(copies[x]) for x in model.deterministics},
        constants={x.name: _own_data(x) for x in model.data_vars if graphs.is_dense(x)},
        dims={name: tuple(dims) for name, dims in model.named_vars_to_dims.items()},
        coords={name: values for name, values in model.coords.items() if values is not None},
    )


def _own_data(variable: Variable) -> Array:
    """Return data in their own type, in which PyMC needs them back from an export."""
    return evaluated(variable).astype(variable.dtype)
