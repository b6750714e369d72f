"""What the engine integrates, and the count of what that has cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.numerics import Array

OUTSIDE = 1e9  # the coordinate of a proposed point that lies beyond the bounds of the prior


@dataclass(frozen=True)
class Target:
    """A likelihood in coordinates where the prior is standard normal.

    Both functions take rows of shape (n, dims). `log_likelihood` is -inf wherever `allowed` is
    false; `allowed` exists apart from it because it is cheap to ask. `flat` lists coordinates whose
    parameter has a flat prior between two bounds.
    """

    dims: int
    log_likelihood: Callable[[Array], Array]
    allowed: Callable[[Array], Array] | None = None
    periodic: tuple[int, ...] = ()
    flat: tuple[int, ...] = ()


class Meter:
    """Calls a target and keeps count against a budget."""

    def __init__(self, target: Target, budget: int) -> None:
        self.target = target
        self.budget = budget
        self.calls = 0

    @property
    def left(self) -> int:
        return self.budget - self.calls

    def __call__(self, z: Array) -> Array:
        self.calls += len(z)
        if len(z) and not np.abs(z).max() < OUTSIDE:
            inside, out = np.abs(z).max(axis=1) < OUTSIDE, np.full(len(z), -np.inf)
            out[inside] = self.target.log_likelihood(z[inside]) if inside.any() else 0
            return out
        return self.target.log_likelihood(z) if len(z) else np.empty(0)
