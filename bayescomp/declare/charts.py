"""Other coordinates in which a posterior may be simpler than in the prior's normal scores.

A sum that the data fix is a plane in the parameters' own values, a product is a plane in their
logarithms, and well-measured groups of a hierarchy are independent in theirs. In normal scores
each is a thin curved sheet.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescomp.declare.batching import Values, rows_of
from bayescomp.declare.blocks import Block
from bayescomp.declare.prior import JointPrior
from bayescomp.distributions import LogUniform, Normal
from bayescomp.engine.target import OUTSIDE
from bayescomp.numerics import Array, log_standard_normal


@dataclass(frozen=True, eq=False)
class Chart:
    """A warp from normal scores to the values, or the logs, of the parameters in `logged`."""

    prior: JointPrior
    logged: Mapping[str, bool]

    @cached_property
    def _needed(self) -> JointPrior:
        return self.prior.ancestry(self.logged)

    def forward(self, x: Array) -> tuple[Array, Array]:
        y, log_jacobian, values = x.copy(), np.zeros(len(x)), {}  # type: ignore[var-annotated]
        for name, block in self._needed.blocks.items():
            # The clip leaves points outside the prior a density, so their weight is plain zero.
            z = np.clip(x[:, self.prior.columns[name]], -1e3, 1e3)
            values[name] = block.values(z, values)
            if name in self.logged:
                own = values[name].reshape(z.shape)
                log_jacobian += log_standard_normal(z) - np.maximum(block.log_density(values), -1e8)
                if self.logged[name]:
                    own = np.log(own)
                    log_jacobian -= own.sum(axis=1)
                y[:, self.prior.columns[name]] = own
        failed = np.isnan(log_jacobian + y.sum(axis=1))
        y[failed], log_jacobian[failed] = 0, -1e8
        return np.clip(y, -1e100, 1e100), log_jacobian

    def backward(self, y: Array) -> Array:
        x, rows = y.copy(), np.arange(len(y))
        values: Values = {}
        for name, block in self._needed.blocks.items():
            own = y[rows, self.prior.columns[name]]
            if name not in self.logged:
                values[name] = block.values(own, values)
                continue
            own = np.exp(np.minimum(own, 300)) if self.logged[name] else own
            values[name] = own.reshape(len(rows), *(block.shape or (1,)))
            x[rows, self.prior.columns[name]] = z = block.to_normal(values)
            inside = np.isfinite(z).all(axis=1)
            rows, values = rows[inside], rows_of(values, inside)
        x[np.isin(np.arange(len(y)), rows, invert=True)] = OUTSIDE
        return x


def _choices(block: Block) -> tuple[bool | None, bool | None, bool | None]:
    """Say how three charts take a parameter: by its log, by its value, or (None) by its score."""
    prior = block.example
    linear = isinstance(prior, Normal) and not block.parents
    if linear or prior.periodic or prior.event_dims or not prior.continuous:
        return None, None, None
    low, high = prior.support
    # A range that depends on other parameters may not keep its sign.
    positive = bool(np.all(low == 0) or (np.all(low >= 0) and not block.parents))
    if isinstance(getattr(prior, "distribution", prior), LogUniform) or np.all(high == np.inf):
        natural = True if positive else False if block.parents else None
        return natural, natural, False
    return False, positive, False


def charts(prior: JointPrior) -> tuple[Chart, ...]:
    """Return the distinct charts of a prior: its natural one, all logs, and all values."""
    if prior.dims < 2:
        return ()
    table = {name: _choices(block) for name, block in prior.blocks.items()}
    found = [{n: row[i] for n, row in table.items() if row[i] is not None} for i in range(3)]
    return tuple(Chart(prior, c) for i, c in enumerate(found) if c and c not in found[:i])  # type: ignore[arg-type]
