"""Picks out points that fit too well to lie on the slopes of the known posterior.

A narrow mode beside a broad one has foothills too small for the survey, and holds too few live
points to last. But the search passes close by, and tries points there.
"""

import math
from collections.abc import Sequence

import numpy as np

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_gaussian
from bayescomp.engine.mixture import half_log_det
from bayescomp.engine.peaks import Known
from bayescomp.engine.target import Meter
from bayescomp.engine.warps import Warp
from bayescomp.numerics import Array, log_standard_normal

_HALO, _HALO_RADII = 2500, (0.5, 3.5)  # draws; standard deviations beyond the typical distance
_CLIMBED, _SCORE = 3, 4.5
_MOST_DIMENSIONS = 25  # beyond this no foothill is large enough to be hit


def oddly_high(
    z: Array, log_likelihood: Array, cloud: Cloud, charts: Sequence[Warp], least: float
) -> Array:
    """Return the rows that fit far better than others at the same distance from the posterior.

    The oddest come first. `least` is in units of about a standard deviation of those others.
    """
    points, known = (charts[0].forward(x)[0] if charts else x for x in (z, cloud.z))
    order = np.argsort(-fit_gaussian(known, cloud.weights).log_density(points))
    rings = order[: len(z) // 64 * 64].reshape(-1, 64)
    middle, upper = np.sort(log_likelihood[rings], axis=1)[:, [32, 54]].T[:, :, None]
    with np.errstate(over="ignore"):  # above a floor such as -1e308
        scores = ((log_likelihood[rings] - middle) / (upper - middle + 0.1)).ravel()
    odd = np.flatnonzero(scores > least)
    return rings.ravel()[odd[np.argsort(-scores[odd])[: len(z) // 256]]]


def _look_around(meter: Meter, cloud: Cloud, search: float, rng: np.random.Generator) -> None:
    """Try points just outside the posterior, where neither it nor the prior puts many."""
    dims, fit = meter.target.dims, fit_gaussian(cloud.z, cloud.weights)
    count = min(int(_HALO * min(search, 8)), meter.left // 10)
    if half_log_det(fit.factors[0]) < -2:
        ways = rng.standard_normal((count, dims))
        radii = math.sqrt(dims) + rng.uniform(*_HALO_RADII, (count, 1))
        ways *= radii / np.linalg.norm(ways, axis=1, keepdims=True)
        meter(fit.means + ways @ fit.factors[0].T)


def strays(
    meter: Meter, cloud: Cloud, known: Known, search: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the oddest of the points lately tried, and their log posterior."""
    dims = meter.target.dims
    if dims > _MOST_DIMENSIONS:
        return np.empty((0, dims)), np.empty(0)
    _look_around(meter, cloud, search, rng)
    z, values = (np.concatenate(part) for part in zip(*meter.recent, strict=True))
    z, values = z[values > -np.inf], values[values > -np.inf]
    heights = values + log_standard_normal(z)
    rows = oddly_high(z, values, cloud, meter.target.charts, _SCORE) if len(z) else np.zeros(0, int)
    if len(rows):
        rows = rows[~known(z[rows], heights[rows])][:_CLIMBED]
    return z[rows], heights[rows]
