"""LKJ priors, built from partial correlations, which are independent Beta variables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescomp import distributions as d
from bayescomp.declare.from_pymc.stacks import or_nan
from bayescomp.declare.from_pymc.vectors import Assembled, Shape, Widen
from bayescomp.distributions.base import Distribution
from bayescomp.numerics import Array


def _partials(n: int, eta: Array, batch: Shape) -> tuple[Distribution, Shape]:
    """The distribution of (1 + r) / 2 for each partial correlation r."""
    columns = np.tril_indices(n, -1)[1]
    concentration = eta[..., None] + (n - 2 - columns) / 2
    return d.Beta(concentration, concentration), (*batch, len(columns))


def _filled(entries: Array, n: int, places: tuple[Array, ...]) -> Array:
    matrix = np.zeros((*entries.shape[:-1], n, n))
    matrix[..., places[0], places[1]] = entries
    return matrix


def _factor(halves: Array, n: int) -> Array:
    """Return the Cholesky factor of the correlation matrix."""
    below = np.tril_indices(n, -1)
    kept = 1 + _filled(4 * halves * (1 - halves) - 1, n, below)
    left = np.concatenate([np.ones_like(kept[..., :1]), kept[..., :-1].cumprod(axis=-1)], axis=-1)
    return (_filled(2 * halves - 1, n, below) + np.eye(n)) * np.sqrt(left)


def _halves(factor: Array) -> tuple[Array, Array]:
    """Undo `_factor`, and return ln |d halves / d entries below the diagonal| too."""
    rows, columns = np.tril_indices(factor.shape[-1], -1)
    left = np.sqrt((factor[..., ::-1] ** 2).cumsum(axis=-1)[..., ::-1])[..., rows, columns]
    return (1 + factor[..., rows, columns] / left) / 2, -np.log(2 * left).sum(axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class LKJFactor(Assembled):
    """The Cholesky factor of an `n` by `n` correlation matrix: `LKJCorr` in PyMC 6."""

    n: int
    eta: Any
    nested = ("n",)

    @property
    def _batch(self) -> Shape:
        return self.shape[:-2]

    def _over_batch(self, logs: Array) -> Array:
        return logs.sum(axis=tuple(range(-len(self._batch), 0)))

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        return [_partials(self.n, self.eta, self._batch)]

    def _assemble(self, *pieces: Array) -> Array:
        return _factor(pieces[0], self.n)

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        halves, logs = _halves(x)
        return [halves], self._over_batch(logs)

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, eta=self.eta / factor)


class LKJCorrelations(LKJFactor):
    """The entries above the diagonal of a correlation matrix: `LKJCorr` in PyMC 5."""

    @property
    def _batch(self) -> Shape:
        return self.shape[:-1]

    def _assemble(self, *pieces: Array) -> Array:
        factor = _factor(pieces[0], self.n)
        return (factor @ factor.mT)[(..., *np.triu_indices(self.n, 1))]

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        upper = _filled(x, self.n, np.triu_indices(self.n, 1))
        factor = or_nan(np.linalg.cholesky, upper + upper.mT + np.eye(self.n))
        halves, logs = _halves(factor)
        logs = logs - np.log(factor.diagonal(0, -2, -1)) @ np.arange(self.n)[::-1]
        return [halves], self._over_batch(logs)


@dataclass(frozen=True, eq=False, repr=False)
class LKJCholeskyCov(Assembled):
    """The packed Cholesky factor of a covariance matrix whose standard deviations follow `sd`."""

    n: int
    eta: Any
    sd: Distribution
    nested = ("n", "sd")

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        batch = self.shape[:-1]
        return [(self.sd, (*batch, self.n)), _partials(self.n, self.eta, batch)]

    def _assemble(self, *pieces: Array) -> Array:
        sd, halves = pieces
        return (sd[..., None] * _factor(halves, self.n))[(..., *np.tril_indices(self.n))]

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        scaled = _filled(x, self.n, np.tril_indices(self.n))
        sd = np.sqrt((scaled**2).sum(axis=-1))
        factor = scaled / sd[..., None]
        halves, logs = _halves(factor)
        logs = logs + (np.log(factor.diagonal(0, -2, -1)) - np.arange(self.n) * np.log(sd)).sum(-1)
        return [sd, halves], logs.sum(axis=tuple(range(1 - len(self.shape), 0)))

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, sd=widened(self.sd, factor))
