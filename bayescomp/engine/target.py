"""What the engine integrates, and the count of what that has cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.numerics import Array


@dataclass(frozen=True)
class Target:
    """A likelihood in coordinates where the prior is standard normal.

    Both functions take rows of shape (n, dims). `log_likelihood` is -inf wherever `allowed` is
    false; `allowed` exists apart from it because it is cheap to ask.
    """

    dims: int
    log_likelihood: Callable[[Array], Array]
    allowed: Callable[[Array], Array] | None = None
    periodic: tuple[int, ...] = ()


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
        return self.target.log_likelihood(z) if len(z) else np.empty(0)
