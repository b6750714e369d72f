"""Label switching: when components can trade places, one labelling stands for them all.

A symmetry only shapes proposals, so a wrong one would cost draws but never accuracy.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.numerics import Array


@dataclass(frozen=True)
class Relabelling:
    """A way for K components to trade places that leaves the standard normal prior unchanged.

    Attributes:
        slots: Shape (K, m): the coordinates that belong to each component.
        others: Each reorders, in place, coordinates that belong to no one component.
    """

    slots: Array
    others: tuple[Callable[[Array, Array], None], ...] = ()

    def reordered(self, z: Array, orders: Array) -> Array:
        """Give row i's component k the values of its component `orders[i, k]`."""
        out = z.copy()
        out[:, self.slots] = np.take_along_axis(z[:, self.slots], orders[:, :, None], axis=1)
        for reorder in self.others:
            reorder(out, orders)
        return out

    def shuffled(self, z: Array, rng: np.random.Generator) -> Array:
        return self.reordered(z, rng.random((len(z), len(self.slots))).argsort(axis=1))


@dataclass(frozen=True)
class Fold:
    """Sorts components by one of their coordinates, which maps K! modes onto one."""

    relabelling: Relabelling
    key: int

    def _keys(self, z: Array) -> Array:
        return z[:, self.relabelling.slots[:, self.key]]

    def forward(self, z: Array) -> tuple[Array, Array]:
        log_share = -math.lgamma(len(self.relabelling.slots) + 1)
        orders = self._keys(z).argsort(axis=1)
        return self.relabelling.reordered(z, orders), np.full(len(z), log_share)

    def is_sorted(self, z: Array) -> Array:
        return np.diff(self._keys(z), axis=1).min(axis=1) >= 0
