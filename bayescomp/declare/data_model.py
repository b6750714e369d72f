"""The likelihood of a `model=` hypothesis: the density of its distribution at the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayescomp.declare.batching import Point
from bayescomp.distributions import Distribution, Poisson, as_distribution
from bayescomp.distributions.data import Data
from bayescomp.distributions.discrete import Bernoulli, Binomial, Categorical
from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array


@dataclass(frozen=True, eq=False)
class DataModel:
    """A function from parameters to the distribution of the data, and the data."""

    model: Callable[[Point], Any]
    observed: Array

    def distribution(self, point: Point) -> Distribution:
        result = self.model(point)
        distribution = as_distribution(result)
        if distribution is None:
            raise DeclarationError(
                f"it returned {result!r:.60}, not a distribution. Return one such as "
                "bc.Normal(prediction, sd), or pass the function as log_likelihood=."
            )
        return distribution

    def _data_axes(self, distribution: Distribution) -> tuple[int, ...]:
        return tuple(range(distribution.event_dims - self.observed.ndim, 0))

    @cached_property
    def _own(self) -> Data:
        return Data(self.observed)

    def log_likelihood(self, point: Point, data: Array | None = None) -> Array:
        distribution = self.distribution(point)
        axes = self._data_axes(distribution)
        if data is None:
            return distribution._log_likelihood(self._own, axes)
        return distribution.log_density(data).sum(axis=axes)

    def impossible(self, point: Point) -> Array:
        """Return whether the model gives no valid distribution, as with a negative mean count."""
        distribution = self.distribution(point)
        everywhere = distribution.possible() | np.isnan(distribution.log_density(self.observed))
        return ~everywhere.all(axis=self._data_axes(distribution))

    def check(self, point: Point) -> None:
        """Refuse data that the distribution at one point does not describe."""
        distribution, data = self.distribution(point), self.observed
        shape = distribution.value_shape
        try:
            joint = np.broadcast_shapes(shape, data.shape)
        except ValueError:
            joint = None
        if joint is None or np.prod(joint) != data.size or len(joint) > max(data.ndim, 1):
            effect = "" if joint is None else f", so the data would be counted as {joint}"
            raise DeclarationError(
                f"its distribution has shape {shape} but observed has shape {data.shape}{effect}. "
                "Give them the same shape; .ravel() flattens a column."
            )
        counts = isinstance(distribution, Poisson | Binomial | Bernoulli | Categorical)
        wrong = (data != np.floor(data)) | (counts & (data < 0))
        if isinstance(distribution, Bernoulli):
            wrong |= data > 1
        if distribution.discrete and wrong.any():
            raise DeclarationError(
                f"observed holds {data[wrong][0]:g}, which {type(distribution).__name__} can never "
                "give. Pass the raw counts, or use a continuous distribution."
            )

    def fit_p_value(self, points: list[Point], rng: np.random.Generator) -> float:
        """Return how often data simulated at posterior points fit worse than the real data."""
        worse = 0
        for tried, point in enumerate(points, start=1):
            distribution = self.distribution(point)
            simulated = distribution.sample(rng, self.observed.shape)
            # Both by one formula, so that equal fits tie to the last bit.
            logs = [distribution.log_density(data).sum() for data in (simulated, self.observed)]
            worse += bool(logs[0] <= logs[1])
            if worse == 5:  # already an ordinary fit
                return worse / tried
        return (worse + 1) / (len(points) + 1)
