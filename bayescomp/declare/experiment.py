"""What a hypothesis must offer to be asked about data other than its own."""

from typing import Protocol

import numpy as np

from bayescomp.declare.batching import Values
from bayescomp.numerics import Array


class Experiment(Protocol):
    """A likelihood for any data, and a way to simulate them.

    `values` holds `count` rows of every free parameter, in batch form. One data set is one float64
    array with the shape of `observed`.
    """

    @property
    def observed(self) -> Array: ...

    def simulate(self, values: Values, count: int, rng: np.random.Generator) -> Array:
        """Return one data set for each row, filled with NaN where the row allows no data."""

    def log_likelihoods(self, values: Values, count: int, data: Array) -> Array:
        """Return ln L of each data set at each row, with shape (len(data), count)."""

    def running_log_likelihoods(self, values: Values, count: int, steps: Array) -> Array:
        """Return ln L of the first `steps[i]` observations, with shape (len(steps), count).

        Observations lie along the first axis of `observed`, and every step is at least 1.
        """
