"""Weighted posterior draws, and what is read from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayescomp.declare.batching import Values, rows_of
from bayescomp.numerics import Array, effective_size, resample, weighted_quantiles


@dataclass(frozen=True)
class Marginal:
    """Summary of one scalar: mean, sd, median and the central 95% interval."""

    mean: float
    sd: float
    low: float
    median: float
    high: float


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws in batch form (a scalar has shape (n, 1)), with weights that sum to one.

    Attributes:
        shapes: Shape of each parameter on one point.
        periods: The range of each periodic parameter.
    """

    values: Values
    shapes: Mapping[str, tuple[int, ...]]
    weights: Array
    log_likelihood: Array
    periods: Mapping[str, tuple[Array, Array]]

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    def rows(self, count: int, rng: np.random.Generator) -> Array:
        """Return the rows of equally weighted draws, in random order."""
        return rng.permutation(resample(self.weights, count, rng))

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        drawn = rows_of(self.values, self.rows(count, rng))
        return {name: drawn[name].reshape(count, *shape) for name, shape in self.shapes.items()}

    def _unwrapped(self, name: str) -> Array:
        """Return values shifted by whole periods to lie around their circular mean."""
        if name not in self.periods:
            return self.values[name]
        x, (low, high) = self.values[name], self.periods[name]
        period = high - low
        resultant = np.tensordot(self.weights, np.exp(2j * np.pi * (x - low) / period), 1)
        centre = low + np.angle(resultant) / (2 * np.pi) * period
        # A mean just below the seam reads better as slightly negative than as nearly a period.
        centre = np.where(centre < low - 0.05 * period, centre + period, centre)
        return centre + (x - centre + period / 2) % period - period / 2

    def marginals(self) -> dict[str, Marginal]:
        """Summarise each scalar; the components of a vector are named like `theta[0]`."""
        found = {}
        for name, shape in self.shapes.items():
            columns = self._unwrapped(name).reshape(len(self.weights), -1).T
            for index, x in zip(np.ndindex(shape), columns, strict=True):
                mean = float(x @ self.weights)
                sd = float(np.sqrt((x - mean) ** 2 @ self.weights))
                quantiles = weighted_quantiles(x, self.weights, np.array([0.025, 0.5, 0.975]))
                quantiles = np.round(quantiles) if x.dtype.kind == "i" else quantiles
                label = f"{name}[{', '.join(map(str, index))}]" if shape else name
                found[label] = Marginal(mean, sd, *quantiles.tolist())
        return found
