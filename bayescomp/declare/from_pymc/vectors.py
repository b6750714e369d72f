"""Vector and matrix priors of PyMC, each built exactly from independent pieces."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import helmert

from bayescomp import distributions as d
from bayescomp.declare.from_pymc.stacks import joined
from bayescomp.distributions.base import Distribution, Rule
from bayescomp.numerics import Array

Shape = tuple[int, ...]
Widen = Callable[[Distribution, float], Distribution]


def _sum_last(x: Array, axes: int) -> Array:
    return x.sum(axis=tuple(range(-axes, 0)))


class Assembled(Distribution):
    """A one-to-one function of independent pieces. One density covers the whole of `shape`."""

    @property
    def event_dims(self) -> int:  # type: ignore[override]
        return len(self.shape)

    def _natural_shape(self) -> Shape:
        return self.shape

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        raise NotImplementedError

    def _assemble(self, *pieces: Array) -> Array:
        raise NotImplementedError

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        """Return the pieces, and ln |d pieces / d x|."""
        raise NotImplementedError

    def rescaled(self, factor: float, widened: Widen) -> "Assembled":
        """Return this prior `factor` times as wide; `widened` does so for any other."""
        raise NotImplementedError

    @cached_property
    def _parts(self) -> list[tuple[Distribution, Shape, Shape]]:
        return [(piece, shape, piece.normal_shape(shape)) for piece, shape in self._pieces()]

    def normal_shape(self, value_shape: Shape) -> Shape:
        size = sum(math.prod(scores) for *_, scores in self._parts)
        return (*value_shape[: -self.event_dims], size)

    @property
    def reach(self) -> float:
        return min(piece.reach for piece, *_ in self._parts)

    def rules(self) -> list[Rule]:
        return [rule for piece, *_ in self._parts for rule in piece.rules()]

    def undefined(self) -> Array:
        return np.asarray(any(piece.undefined().any() for piece, *_ in self._parts))

    def from_normal(self, z: ArrayLike) -> Array:
        z = np.asarray(z, dtype=np.float64) + np.zeros(self.normal_shape(self.shape))
        ends = np.cumsum([math.prod(scores) for *_, scores in self._parts])[:-1]
        pieces = [
            piece.from_normal(part.reshape(z.shape[:-1] + scores))
            for (piece, _, scores), part in zip(self._parts, np.split(z, ends, -1), strict=True)
        ]
        with np.errstate(all="ignore"):
            return self._assemble(*pieces)

    def _to_normal(self, x: Array) -> Array:
        found = []
        for (piece, _, scores), value in zip(self._parts, self._take_apart(x)[0], strict=True):
            z = piece.to_normal(value)
            found.append(z.reshape(*z.shape[: z.ndim - len(scores)], math.prod(scores)))
        return joined(found, -1)

    def log_density(self, x: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            values, logs = self._take_apart(np.asarray(x, dtype=np.float64))
            for (piece, shape, _), value in zip(self._parts, values, strict=True):
                logs = logs + _sum_last(piece.log_density(value), len(shape) - piece.event_dims)
        return np.where(np.isnan(logs), -np.inf, logs)


@dataclass(frozen=True, eq=False, repr=False)
class ZeroSumNormal(Assembled):
    """Gaussian values that sum to zero along each of the last `axes` axes."""

    sd: Any
    axes: int
    nested = ("axes",)

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        free = (*self.shape[: -self.axes], *(size - 1 for size in self.shape[-self.axes :]))
        return [(d.Normal(0.0, self.sd), free)]

    def _rotated(self, x: Array, back: bool) -> Array:
        for axis in range(-self.axes, 0):
            basis = helmert(self.shape[axis])
            x = (x.swapaxes(axis, -1) @ (basis.T if back else basis)).swapaxes(axis, -1)
        return x

    def _assemble(self, *pieces: Array) -> Array:
        return self._rotated(pieces[0], back=False)

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        return [self._rotated(x, back=True)], 0.0

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, sd=self.sd * factor)


@dataclass(frozen=True, eq=False, repr=False)
class RandomWalk(Assembled):
    """The running sum of a start and of steps. Both have time as their first axis, as in PyMC."""

    start: Distribution
    step: Distribution
    nested = ("start", "step")

    @property
    def _time(self) -> int:
        return -1 - self.step.event_dims

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        others = list(self.shape)
        length = others.pop(self._time)
        return [(self.start, (1, *others)), (self.step, (length - 1, *others))]

    def _assemble(self, *pieces: Array) -> Array:
        first = -len(self.shape)
        return np.moveaxis(joined(pieces, first).cumsum(axis=first), first, self._time)

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        first = -len(self.shape)
        steps = np.diff(np.moveaxis(x, self._time, first), axis=first, prepend=0)
        return np.split(steps, [1], axis=first), 0.0

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, start=widened(self.start, factor), step=widened(self.step, factor))


@dataclass(frozen=True, eq=False, repr=False)
class Autoregressive(Assembled):
    """After `start`, each value is `noise` plus `rho` times the latest values, newest first."""

    rho: Any
    noise: Distribution
    start: Distribution
    nested = ("noise", "start")

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        *others, length = self.shape
        order = self.rho.shape[-1]
        return [(self.start, (*others, order)), (self.noise, (*others, length - order))]

    def _assemble(self, *pieces: Array) -> Array:
        x, order = joined(pieces, -1), self.rho.shape[-1]
        x = x + np.zeros_like(self.rho[..., :1])
        for t in range(order, x.shape[-1]):
            x[..., t] += (self.rho[..., ::-1] * x[..., t - order : t]).sum(axis=-1)
        return x

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        order = self.rho.shape[-1]
        lagged = (self.rho[..., i, None] * x[..., order - i - 1 : -i - 1] for i in range(order))
        return [x[..., :order], x[..., order:] - sum(lagged)], 0.0

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, start=widened(self.start, factor), noise=widened(self.noise, factor))


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateStudentT(Assembled):
    """Whitened, each component is a Student's t given those before it."""

    nu: Any
    gaussian: d.MultivariateNormal
    nested = ("gaussian",)

    @property
    def _freedom(self) -> Array:
        return self.nu[..., None] + np.arange(self.shape[-1])

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        return [(d.StudentT(self._freedom, 0.0, self._freedom**-0.5), self.shape)]

    def rules(self) -> list[Rule]:
        return super().rules() + self.gaussian.rules()

    def _assemble(self, *pieces: Array) -> Array:
        growth = 1 + pieces[0] ** 2
        squares = self.nu[..., None] * growth.cumprod(axis=-1) / growth
        return self.gaussian.from_normal(pieces[0] * np.sqrt(squares))

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        white = self.gaussian.to_normal(x)
        before = joined([np.zeros(1), white[..., :-1] ** 2], -1).cumsum(axis=-1)
        scales = np.sqrt(self.nu[..., None] + before)
        stretch = scales * self.gaussian.factor.diagonal(0, -2, -1)
        return [white / scales], -_sum_last(np.log(stretch), len(self.shape))

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, gaussian=replace(self.gaussian, cov=self.gaussian.cov * factor**2))


@dataclass(frozen=True, eq=False, repr=False)
class StickBreaking(Assembled):
    """Shares broken off in turn, each a Beta(1, `alpha`) part of what is left."""

    alpha: Any

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        return [(d.Beta(self.alpha[..., None], 1.0), (*self.shape[:-1], self.shape[-1] - 1))]

    def _assemble(self, *pieces: Array) -> Array:
        left = joined([np.ones(1), pieces[0].cumprod(axis=-1)], -1)
        return left * joined([1 - pieces[0], np.ones(1)], -1)

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        left = x[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return [left[..., 1:] / left[..., :-1]], -_sum_last(np.log(left[..., :-1]), len(self.shape))

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, alpha=self.alpha / factor)


@dataclass(frozen=True, eq=False, repr=False)
class MatrixNormal(Assembled):
    """A Gaussian matrix, given the Cholesky factors of the covariances of `rows` and `columns`."""

    mean: Any
    rows: Any
    columns: Any

    def _pieces(self) -> list[tuple[Distribution, Shape]]:
        return [(d.Normal(0.0, 1.0), self.shape)]

    def _assemble(self, *pieces: Array) -> Array:
        return self.mean + self.rows @ pieces[0] @ self.columns.mT

    def _take_apart(self, x: Array) -> tuple[list[Array], Any]:
        white = np.linalg.solve(self.columns, np.linalg.solve(self.rows, x - self.mean).mT).mT
        down, across = (np.log(np.abs(f.diagonal(0, -2, -1))) for f in (self.rows, self.columns))
        logs = down[..., :, None] + across[..., None, :] + np.zeros(self.shape)
        return [white], -_sum_last(logs, len(self.shape))

    def rescaled(self, factor: float, widened: Widen) -> Assembled:
        return replace(self, rows=self.rows * factor)
