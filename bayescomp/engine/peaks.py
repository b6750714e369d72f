"""Climbs from isolated high points, to find peaks too narrow to hold any live points."""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from bayescomp.engine.mixture import Mixture, cholesky, half_log_det
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.numerics import LOG_2PI, Array, log_standard_normal

_CLIMBERS = 48
_ALONG = np.array([0.1, 0.3, 0.6])
Known = Callable[[Array, Array], Array]


def _log_posterior(meter: Meter, z: Array) -> Array:
    flat = z.reshape(-1, z.shape[-1])
    return (meter(flat) + log_standard_normal(flat)).reshape(z.shape[:-1])


def _nearest_better(z: Array, rows: Array) -> Array:
    """Return the nearest earlier row for each listed row of points sorted best first."""
    pool = z[: rows.max()].astype(np.float32)
    squares = np.einsum("ij,ij->i", pool, pool)
    nearest = []
    for block in np.array_split(rows, len(rows) // 128 + 1):
        distances = squares - 2 * z[block].astype(np.float32) @ pool.T
        distances[np.arange(len(pool)) >= block[:, None]] = np.inf
        nearest.append(distances.argmin(axis=1))
    return np.concatenate(nearest)


def hilltops(meter: Meter, survey: Survey, known: Known, search: float) -> tuple[Array, Array]:
    """Return survey points that a valley parts from all better ones, and their log posterior."""
    heights = survey.log_likelihood + log_standard_normal(survey.z)
    order = np.argsort(-heights)
    z, heights = survey.z[order], heights[order]
    (count, dims), most = z.shape, int(_CLIMBERS * max(search, 1))
    if count < 100 or meter.left < 100 * most or np.ptp(survey.log_likelihood) == 0:
        return z[:0], heights[:0]
    rows = np.arange(1, count)
    if dims <= 3:
        neighbours = cKDTree(z, balanced_tree=False).query(z[1:], k=2 * dims + 1)[1]
        rows = rows[neighbours.min(axis=1) >= rows]
    rows = rows[: 16 * most]
    rows = rows[~known(z[rows], heights[rows])]
    tops = np.zeros(1, int)
    if len(rows):
        gaps = z[_nearest_better(z, rows)] - z[rows]
        # The log of how many survey points would fit between a point and its better.
        isolation = dims / 2 * np.log((gaps**2).sum(axis=1) + 1e-300) + log_standard_normal(z[rows])
        chosen = np.sort(np.argsort(-isolation)[: 3 * most])
        rows, gaps = rows[chosen], gaps[chosen]
        between = _log_posterior(meter, z[rows, None] + _ALONG[:, None] * gaps[:, None])
        tops = np.r_[0, rows[between.min(axis=1) < heights[rows] - 0.5]]
    tops = tops[: max(most * 6 // max(dims, 6), 4)] if len(tops) > 1 or dims <= 6 else tops[:0]
    return z[tops], heights[tops]


def climb(
    meter: Meter,
    starts: Array,
    heights: Array,
    factor: Array,
    known: Known,
    rng: np.random.Generator,
) -> tuple[Mixture, Array]:
    """Climb from every start at once; return a Gaussian and a rough log mass for each summit.

    This is an evolution strategy that adapts each climber's covariance. Climbers that reach
    known ground stop, and the least promising are dropped as the rounds go by.
    """
    dims = starts.shape[1]
    brood = 8 + 4 * dims
    elite = brood // 3
    ranks = np.log(elite + 0.5) - np.log(np.arange(1, elite + 1))
    ranks /= ranks.sum()
    rate = min(0.6, 3 / (ranks @ ranks) / (dims + 2) ** 1.5)
    best, heights, means = starts.copy(), heights.copy(), starts.copy()
    factors, drops = np.tile(factor, (len(starts), 1, 1)), np.full(len(starts), np.inf)
    active = np.flatnonzero(~known(best, heights))
    allowance = meter.left // 4
    for number in range(1, 41 + 6 * dims):
        allowance -= brood * len(active)
        if not len(active) or allowance < 0:
            break
        noise = rng.standard_normal((len(active), brood, dims))
        steps = noise @ factors[active].transpose(0, 2, 1)
        found = _log_posterior(meter, means[active, None] + steps)
        order = np.argsort(-found, axis=1)
        found = np.take_along_axis(found, order, axis=1)
        steps = np.take_along_axis(steps, order[:, :elite, None], axis=1)
        lead = heights[active] - found[:, 0]
        better = lead < 0
        best[active[better]] = (means[active] + steps[:, 0])[better]
        heights[active[better]] = found[better, 0]
        drops[active] = heights[active] - found[:, brood // 2]
        # A brood far below its climber's best has stepped off the peak: go back, and step smaller.
        lost = (lead > 0.3 * drops[active]) | (found[:, elite] == -np.inf)
        covariances = factors[active] @ factors[active].transpose(0, 2, 1)
        learnt = (steps.transpose(0, 2, 1) * ranks) @ steps
        adapted = (1 - rate) * covariances + rate * learnt
        factors[active] = cholesky(np.where(lost[:, None, None], 0.3 * covariances, adapted))
        means[active] = np.where(lost[:, None], best[active], means[active] + ranks @ steps)
        arrived = known(best[active], heights[active]) if number % 3 == 0 else False
        active = active[~(arrived | (drops[active] < 0.3 * dims))]
        if number % (5 + dims // 2) == 0 and len(active) > 3:
            promise = heights[active] + 2 * np.minimum(drops[active], 1e3)
            active = active[np.argsort(-promise)[: max(len(active) // 2, 3)]]
    new = ~known(best, heights) & np.isfinite(drops)
    # On a Gaussian peak, draws with its covariance fall by about d/2.
    widths = np.sqrt(dims / 2 / np.maximum(drops[new], 0.01 * dims))
    factors = factors[new] * widths[:, None, None]
    log_masses = heights[new] + half_log_det(factors) + dims / 2 * LOG_2PI
    return Mixture(np.ones(len(factors)), best[new], factors), log_masses


def survey_spacing(survey: Survey) -> Array:
    """Return a first step for climbers: a third of the gap between survey points."""
    dims = survey.z.shape[1]
    return np.eye(dims) * math.exp((survey.log_volume.value - math.log(len(survey.z))) / dims) / 2
