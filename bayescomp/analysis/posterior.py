"""Weighted posterior draws, and what is read from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayescomp.analysis.intervals import Interval, check_interval, credible_interval
from bayescomp.declare.batching import Batched, Caller, Values, rows_of, until_consistent
from bayescomp.declare.signatures import parameters_taken
from bayescomp.distributions.base import as_numbers
from bayescomp.errors import DeclarationError, UnknownNameError, suggestion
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
        fixed: The value of each parameter that is not free.
    """

    values: Values
    shapes: Mapping[str, tuple[int, ...]]
    weights: Array
    log_likelihood: Array
    periods: Mapping[str, tuple[Array, Array]]
    fixed: Mapping[str, Any] = field(default_factory=dict)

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

    def columns(self) -> dict[str, Array]:
        """Return the draws of each scalar; the components of a vector are named like `theta[0]`."""
        return {
            f"{name}[{', '.join(map(str, index))}]" if shape else name: x
            for name, shape in self.shapes.items()
            for index, x in zip(
                np.ndindex(shape),
                self._unwrapped(name).reshape(len(self.weights), -1).T,
                strict=True,
            )
        }

    def marginals(self) -> dict[str, Marginal]:
        """Summarise each scalar."""
        found = {}
        for label, x in self.columns().items():
            mean = float(x @ self.weights)
            sd = float(np.sqrt((x - mean) ** 2 @ self.weights))
            quantiles = weighted_quantiles(x, self.weights, np.array([0.025, 0.5, 0.975]))
            quantiles = np.round(quantiles) if x.dtype.kind == "i" else quantiles
            found[label] = Marginal(mean, sd, *quantiles.tolist())
        return found

    def derived(self, function: Any, rows: Array, what: str) -> Array:
        """Return a user's function of the parameters that it names, at each of some rows."""
        names = parameters_taken(function, [*self.shapes, *self.fixed], what)
        given = {name: self.fixed[name] for name in names if name not in self.shapes}
        shapes = {name: self.shapes[name] for name in names if name in self.shapes}
        caller = Caller(lambda point: function(**point, **given), what, shapes)
        values, remedy = rows_of(self.values, rows), "It must give numbers at every posterior draw."
        try:
            with np.errstate(all="ignore"):
                first = caller.function(caller.point(values, 0))
        except Exception as error:
            raise Batched(caller).failure(values, 0, remedy) from error
        batched = Batched(replace(caller, shape=as_numbers(first, f"the result of {what}").shape))
        found = until_consistent(lambda: batched(values, len(rows)))
        failed = np.isnan(found).reshape(len(rows), -1).any(axis=1)
        if failed.any():
            raise batched.failure(values, int(failed.argmax()), remedy)
        return found

    def interval(self, quantity: Any, level: float, kind: str) -> Interval:
        """Return a credible interval for a scalar, by its name, or for a function of some."""
        check_interval(level, kind)
        if callable(quantity):
            rows = np.flatnonzero(self.weights > 1e-9 * self.weights.max())
            x = self.derived(quantity, rows, "the quantity")
            if x.size != len(rows):
                raise DeclarationError(f"the quantity has shape {x.shape[1:]}. Return one number.")
            return credible_interval(x.ravel(), self.weights[rows], level, kind)
        columns = self.columns()
        if not isinstance(quantity, str) or quantity not in columns:
            raise UnknownNameError(
                f"there is no free scalar parameter {quantity!r}. {suggestion(quantity, columns)}"
            )
        return credible_interval(columns[quantity], self.weights, level, kind)
