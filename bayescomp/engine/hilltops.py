"""Picks out survey points that stand on hills of their own."""

import math

import numpy as np
from scipy.spatial import cKDTree

from bayescomp.engine.cloud import Cloud
from bayescomp.engine.peaks import Known, log_posterior
from bayescomp.engine.strays import oddly_high
from bayescomp.engine.survey import Survey
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, log_standard_normal

_CLIMBERS = 48
_ALONG = np.array([0.1, 0.3, 0.6])


def _nearest_better(z: Array, rows: Array, tree: cKDTree | None) -> Array:
    """Return the nearest earlier row for each listed row of points sorted best first."""
    nearest = rows.copy()
    if tree is not None:
        neighbours = tree.query(z[rows], k=32)[1]
        nearest = neighbours[np.arange(len(rows)), (neighbours < rows[:, None]).argmax(axis=1)]
    lonely = np.flatnonzero(nearest >= rows)
    for start in range(0, len(lonely), 64):
        block = rows[lonely[start : start + 64]]
        pool = z[: block.max()]
        distances = np.einsum("ij,ij->i", pool, pool) - 2 * z[block] @ pool.T
        distances[np.arange(len(pool)) >= block[:, None]] = np.inf
        nearest[lonely[start : start + 64]] = distances.argmin(axis=1)
    return nearest


def hilltops(
    meter: Meter, survey: Survey, cloud: Cloud, known: Known, search: float
) -> tuple[Array, Array]:
    """Return survey points that a valley parts from all better ones, and their log posterior."""
    heights = survey.log_likelihood + log_standard_normal(survey.z)
    order = np.argsort(-heights)
    z, heights = survey.z[order], heights[order]
    (count, dims), most = z.shape, min(int(_CLIMBERS * search), meter.left // 100)
    if count < 100 or most < _CLIMBERS or np.ptp(survey.log_likelihood) == 0:
        return z[:0], heights[:0]
    rows, odd = np.arange(1, count), np.zeros(0, int)
    tree = cKDTree(z, balanced_tree=False) if dims <= 3 else None
    if tree is not None:
        rows = rows[tree.query(z[1:], k=2 * dims + 1)[1].min(axis=1) >= rows]
    else:  # neighbours are too costly to find for every point
        odd = oddly_high(z, survey.log_likelihood[order], cloud, meter.target.charts, 2)
    rows = np.union1d(rows[: 16 * most], odd[odd > 0])
    rows = rows[~known(z[rows], heights[rows])]
    tops = np.zeros(1, int)
    if len(rows):
        gaps = z[_nearest_better(z, rows, tree)] - z[rows]
        # The log of how many survey points would fit between a point and its better.
        isolation = dims / 2 * np.log((gaps**2).sum(axis=1) + 1e-300) + log_standard_normal(z[rows])
        chosen = np.sort(np.argsort(-np.where(np.isin(rows, odd), np.inf, isolation))[: 3 * most])
        rows, gaps = rows[chosen], gaps[chosen]
        between = log_posterior(meter, z[rows, None] + _ALONG[:, None] * gaps[:, None])
        tops = np.r_[0, rows[between.min(axis=1) < heights[rows] - 0.5]]
    if len(tops) == 1 and dims > 6:
        return z[:0], heights[:0]
    # A climb costs about d² calls a step, so fewer are made in many dimensions.
    tops = tops[: max(most * 16 // max(dims, 4) ** 2, 3)]
    return z[tops], heights[tops]


def survey_spacing(survey: Survey) -> Array:
    """Return a first step for climbers: half the gap between survey points."""
    dims = survey.z.shape[1]
    return np.eye(dims) * math.exp((survey.log_volume.value - math.log(len(survey.z))) / dims) / 2
