"""Values that are alike and independent but for their order, drawn in order at once."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayescomp import distributions as d
from bayescomp.declare.from_pymc.vectors import Assembled, Shape, Widen
from bayescomp.distributions.base import Distribution, Rule
from bayescomp.numerics import Array

# Fewer are left to the constraint, whose mass is then large, and keep every kind of sweep.
LEAST_SORTED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Sorted(Assembled):
    """Draws of one continuous distribution, in rising order along the last axis.

    On the scale -ln P(X > x) the gaps between them are independent exponential variables.
    """

    distribution: Any
    nested = ("distribution",)

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        return [(d.Exponential(np.arange(self.shape[-1], 0, -1)), self.shape)]

    @property
    def reach(self) -> float:
        return self.distribution.reach

    def rules(self) -> list[Rule]:
        return self.distribution.rules()

    def _assemble(self, *pieces: Array) -> Array:
        return self.distribution.from_normal(-ndtri_exp(-pieces[0].cumsum(axis=-1)))

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        depth = -log_ndtr(-self.distribution.to_normal(x))
        logs = self.distribution.log_density(x) + depth
        return [np.diff(depth, prepend=0)], logs.sum(axis=tuple(range(-len(self.shape), 0)))

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, distribution=widened(self.distribution, factor))


def in_order(prior: Distribution, shape: Shape) -> Distribution:
    """Return the ordered form of a prior whose components are alike, where that is quicker."""
    if prior.event_dims or not prior.continuous or math.prod(shape[-1:]) < LEAST_SORTED:
        return prior
    return Sorted(replace(prior, shape=None), shape=shape)
