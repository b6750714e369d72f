"""Rewrites that give the same numbers from fewer passes over the data."""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, Variable

from bayescomp.declare.from_pymc import graphs


def _operation(node: Apply | None) -> str:
    """Return the name of an elementwise operation."""
    return type(getattr(node and node.op, "scalar_op", None)).__name__


def _switch(condition: Variable, yes: Variable, no: Variable) -> Variable:
    """Choose first and apply a function once, where both branches apply it to as many values."""
    name = _operation(yes.owner)
    if name in ("Neg", "Softplus", "Log") and name == _operation(no.owner):
        (first,), (second,) = yes.owner.inputs, no.owner.inputs
        if first.type == second.type == pt.switch(condition, first, second).type:
            return yes.owner.op(_switch(condition, first, second))
    return pt.switch(condition, yes, no)


def _shortened(node: Apply, inputs: list[Variable]) -> Sequence[Variable]:
    name = _operation(node)
    if name == "Switch":
        return [_switch(*inputs)]
    if name in ("GE", "LE") and _operation(inputs[0].owner) == "Sigmoid":
        (logit,), bound = inputs[0].owner.inputs, inputs[1]
        single = isinstance(bound, Constant) and bound.data.size == 1
        if single and bound.data.item() == (0 if name == "GE" else 1):
            return [~pt.isnan(logit)]  # only NaN fails to be a probability
    return graphs.remade(node, inputs)


def shortened(outputs: Sequence[Variable]) -> list[Variable]:
    return graphs.copied(outputs, _shortened)
