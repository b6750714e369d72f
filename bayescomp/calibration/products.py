"""Likelihoods of many data sets at many points as one matrix product.

In an exponential family, ln L = Σ slope(point) × statistic(data) + level(point) + rest(data).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayescomp import distributions as d
from bayescomp.calibration.experiment import Experiment
from bayescomp.declare.batching import Point, Values
from bayescomp.numerics import LOG_2PI, Array

_FLOOR = -1e200  # stands for ln 0, which a count of zero must cancel
Terms = tuple[list[Any], Any]
_TRIAL_SETS = 12
_AT_ONCE = 1 << 20  # statistics, so that large data need no large temporaries


def _log(x: Any) -> Array:
    return np.maximum(np.log(x), _FLOOR)


def _normal(mean: Array, sd: Array, centre: float) -> Terms:
    precision, mean = sd**-2.0, mean - centre
    slope = mean * precision
    return [slope, -0.5 * precision], -0.5 * (slope * mean) - (0.5 * LOG_2PI + np.log(sd))


def _squares(y: Array, centre: float) -> list[Array]:
    return [y - centre, (y - centre) ** 2]


def _gamma(shape: Any, rate: Array) -> Terms:
    return [shape - 1, -rate], shape * np.log(rate) - special.gammaln(shape)


def _correlated(normal: d.MultivariateNormal, centre: float) -> Terms:
    z = normal.to_normal(np.full(normal.cov.shape[-1], centre))
    return [-z], -0.5 * z * z


def _whitened(normal: d.MultivariateNormal, y: Array, centre: float) -> Terms:
    z = d.MultivariateNormal(centre, normal.cov).to_normal(y)
    return [z], -0.5 * (z * z + LOG_2PI) - np.log(np.diagonal(normal.factor))


# For each family: slopes and level from the distribution; statistics and the rest from the data.
# Values are measured from a centre `c`, so that large offsets do not cost precision.
_FAMILIES: dict[type, tuple[Callable[..., Terms], Callable[..., Terms]]] = {
    d.Normal: (lambda f, c: _normal(f.mean, f.sd, c), lambda f, y, c: (_squares(y, c), 0)),
    d.LogNormal: (
        lambda f, c: _normal(f.mu, f.sigma, np.log(c)),
        lambda f, y, c: (_squares(np.log(y), np.log(c)), -np.log(y)),
    ),
    d.Poisson: (
        lambda f, c: ([_log(f.rate)], -f.rate),
        lambda f, y, c: ([y], d.Poisson(1.0).log_density(y) + 1),
    ),
    d.Bernoulli: (
        lambda f, c: ([_log(f.p), _log(1 - f.p)], 0),
        lambda f, y, c: ([y, 1 - y], np.log(y * (1 - y) == 0)),
    ),
    d.Binomial: (
        lambda f, c: ([_log(f.p), _log(1 - f.p)], 0),
        lambda f, y, c: ([y, f.n - y], d.Binomial(f.n, 0.5).log_density(y) + f.n * np.log(2)),
    ),
    d.Exponential: (
        lambda f, c: ([-f.rate], np.log(f.rate)),
        lambda f, y, c: ([y], np.log(y >= 0)),
    ),
    d.Gamma: (
        lambda f, c: _gamma(f.shape_parameter, f.rate),
        lambda f, y, c: ([np.log(y), y], 0),
    ),
    d.MultivariateNormal: (_correlated, _whitened),
}


@dataclass(frozen=True, eq=False)
class Products:
    """ln L of some data sets as `statistics @ slopes(values).T`.

    Attributes:
        scalar: For each slope, whether it is the same for every observation.
    """

    experiment: Experiment
    family: Any
    centre: float
    scalar: tuple[bool, ...]
    statistics: Array

    def _at(self, point: Point) -> Array:
        found, observed = _native(self.experiment, point), self.experiment.observed
        if type(found) is not self.family:
            return np.full(self.statistics.shape[1], np.nan)
        slopes, level = _FAMILIES[self.family][0](found, self.centre)
        shape = np.broadcast_shapes(found.value_shape, observed.shape)

        def rows(term: Any) -> Array:
            return np.broadcast_to(term, shape).reshape(-1, observed.size)

        parts = [
            rows(s)[:, :1] if one else rows(s) for s, one in zip(slopes, self.scalar, strict=True)
        ]
        level = rows(level).sum(axis=1, keepdims=True)
        out = np.hstack([*parts, np.ones_like(level), level])
        if found._breaches():
            possible = found.possible() | found.undefined()
            bad = ~rows(possible[(..., *[None] * found.event_dims)]).all(axis=1)
            out[bad], out[bad, -1] = 0, _FLOOR
        return out

    def slopes(self, values: Values, count: int) -> Array:
        return self.experiment.over(self._at, self.statistics.shape[1], values, count)


def _native(experiment: Experiment, point: Point) -> Any:
    assert experiment.model is not None
    found = experiment.model.distribution(point)
    return found.native() if hasattr(found, "native") else found


def floored(logs: Array) -> Array:
    """Turn the stand-in for ln 0 back into -inf, in place."""
    logs[logs < 1e-50 * _FLOOR] = -np.inf
    return logs


def _statistics(terms: Terms, data: Array, scalar: tuple[bool, ...]) -> Array:
    """Return a row for each data set, to match the slopes and the level."""
    flat = [np.broadcast_to(s, data.shape).reshape(len(data), -1) for s in (*terms[0], terms[1])]
    parts = [
        s.sum(axis=1, keepdims=True) if one else s
        for s, one in zip(flat, (*scalar, True), strict=True)
    ]
    matrix = np.hstack([*parts, np.ones((len(data), 1))])
    outside = ~np.isfinite(matrix).all(axis=1)
    matrix[outside], matrix[outside, -2:] = 0, (_FLOOR, 1)
    return matrix


def as_products(experiment: Experiment, data: Array, trial: Values, count: int) -> Products | None:
    """Return the product form, if there is one and it gives the true ln L at the trial points."""
    if experiment.model is None:
        return None
    with np.errstate(all="ignore"):
        example = _native(experiment, experiment.caller.point(trial, 0))
        if type(example) not in _FAMILIES:
            return None
        centre, (of_point, of_data) = (
            float(np.median(experiment.observed)),
            _FAMILIES[type(example)],
        )
        scalar = tuple(np.size(slope) == 1 for slope in of_point(example, centre)[0])
        width = sum(1 if one else data[0].size for one in scalar) + 2
        matrix, step = np.empty((len(data), width)), max(_AT_ONCE // width, 1)
        for start in range(0, len(data), step):
            some = data[start : start + step]
            matrix[start : start + step] = _statistics(of_data(example, some, centre), some, scalar)
        products = Products(experiment, type(example), centre, scalar, matrix)
        rows = np.unique(np.linspace(0, len(data) - 1, _TRIAL_SETS).astype(int))
        found = floored(matrix[rows] @ products.slopes(trial, count).T)
        exact = experiment.table(trial, count, data[rows])
    return products if np.allclose(found, exact, rtol=1e-7, atol=1e-5) else None
