"""What the engine integrates, and the count of what that has cost."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.engine.symmetry import Relabelling
from bayescomp.engine.warps import Warp
from bayescomp.numerics import Array

_RECENT_ROWS = 32_000
OUTSIDE = 1e9  # the coordinate of a proposed point that lies beyond the bounds of the prior


@dataclass(frozen=True)
class Target:
    """A likelihood in coordinates where the prior is standard normal.

    Attributes:
        log_likelihood: Takes rows of shape (n, dims). It is -inf wherever `allowed` is false.
        allowed: The constraint on its own, which is cheap to ask.
        charts: Other coordinates, in which the posterior may be simpler.
        relabellings: Ways for coordinates to trade places that may leave ln L unchanged.
    """

    dims: int
    log_likelihood: Callable[[Array], Array]
    allowed: Callable[[Array], Array] | None = None
    periodic: tuple[int, ...] = ()
    charts: tuple[Warp, ...] = ()
    relabellings: tuple[Relabelling, ...] = ()


class Meter:
    """Calls a target and keeps count against a budget.

    Attributes:
        recent: The latest batches, with their ln L.
    """

    def __init__(self, target: Target, budget: int) -> None:
        self.target = target
        self.budget = budget
        self.calls = 0
        self.symmetry: Relabelling | None = None
        self.recent: deque[tuple[Array, Array]] = deque()
        self._recent_rows = 0

    @property
    def left(self) -> int:
        return self.budget - self.calls

    def find_symmetry(self, z: Array, log_likelihood: Array) -> None:
        """Adopt the first relabelling that leaves ln L unchanged at the best of some points."""
        rows = np.argsort(-log_likelihood)[:4]
        for relabelling in self.target.relabellings if np.ptp(log_likelihood) else ():
            cycle = np.roll(np.arange(len(relabelling.slots)), 1)
            swap = np.r_[1, 0, 2 : len(cycle)]
            orders = np.array([cycle, swap] * 2)[: len(rows)]
            found = self(relabelling.reordered(z[rows], orders))
            if np.allclose(found, log_likelihood[rows], rtol=1e-12, atol=1e-4):
                self.symmetry = relabelling
                return

    def __call__(self, z: Array) -> Array:
        self.calls, self._recent_rows = self.calls + len(z), self._recent_rows + len(z)
        found = self._log_likelihood(z)
        self.recent.append((z, found.copy()))
        while self._recent_rows > _RECENT_ROWS:
            self._recent_rows -= len(self.recent.popleft()[0])
        return found

    def _log_likelihood(self, z: Array) -> Array:
        if len(z) and not np.abs(z).max() < OUTSIDE:
            inside, out = np.abs(z).max(axis=1) < OUTSIDE, np.full(len(z), -np.inf)
            out[inside] = self.target.log_likelihood(z[inside]) if inside.any() else 0
            return out
        return self.target.log_likelihood(z) if len(z) else np.empty(0)
