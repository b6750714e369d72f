"""Chooses warps for weighted points, keeping each only if it beats the cost of its parameters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp.engine.mixture import cholesky, half_log_det, moments
from bayescomp.engine.warps import Bend, Marginals, Squash, Turn, Warp, Whiten, spline_basis
from bayescomp.numerics import Array, effective_size, piecewise_linear, weighted_quantiles

_WORTHWHILE = 0.03  # nats a point
_MAX_BENDS = 20


def fit_turn(x: Array, weights: Array, periodic: tuple[int, ...]) -> tuple[Warp, ...]:
    """Move the seam of each periodic coordinate whose posterior lies across it."""
    places = np.arange(32) / 32
    columns, seams = [], []
    for column in periodic:
        angle = 2 * np.pi * ndtr(x[:, column])
        near = np.exp(4 * np.cos(angle - 2 * np.pi * places[:, None])) @ weights
        if near[0] > 2 * near.min():
            columns.append(column)
            seams.append(places[np.argmin(near)])
    return (Turn(np.array(columns), np.array(seams)),) if columns else ()


def fit_squash(x: Array, weights: Array, flat: Sequence[int]) -> tuple[Warp, ...]:
    """Squash the flat coordinates that spread far enough for it to matter, and not too far."""
    columns = np.array(flat, int)
    low, high = x[:, columns].min(axis=0), x[:, columns].max(axis=0)
    columns = columns[(high - low > 0.3) & (weights @ (np.abs(x[:, columns]) > 5) < 1e-4)]
    return (Squash(columns),) if len(columns) > 1 else ()


def _symmetric_whitening(covariance: Array) -> tuple[Array, Array]:
    """Return the whitening that keeps each coordinate most like itself, and its inverse."""
    sd = np.sqrt(np.diag(covariance)) + 1e-150
    variances, axes = np.linalg.eigh(covariance / np.outer(sd, sd))
    roots = np.sqrt(np.maximum(variances, 1e-14))
    return (axes / roots) @ axes.T / sd[:, None], (axes * roots) @ axes.T * sd


def log_spread(x: Array, weights: Array) -> float:
    return float(half_log_det(cholesky(moments(x, weights)[1])))


def _drivers(x: Array, weights: Array) -> Array:
    """Return the coordinates along which the others bend or swell most, if beyond chance."""
    mean, covariance = moments(x, weights)
    t = (x - mean) / (np.sqrt(np.diag(covariance)) + 1e-150)
    white = (x - mean) @ _symmetric_whitening(covariance)[0]
    curve = t * t
    curve -= weights @ curve + t * (weights @ (curve * t))
    curve /= np.sqrt(weights @ curve**2) + 1e-150
    explained = (((curve.T * weights) @ white) ** 2).sum(axis=1)
    swelling = ((t.T * weights) @ np.minimum(white**2, 16)) ** 2 / 4
    np.fill_diagonal(swelling, 0)
    gains = swelling.sum(axis=1) - 0.5 * np.log1p(-np.minimum(explained, 1 - 1e-9))
    best = np.argsort(-gains)[:2]
    chance = 1.5 * len(gains) / effective_size(weights) + _WORTHWHILE / 3
    return best[gains[best] > max(chance, gains[best[0]] / 3)]


def _fit_shifts(basis: Array, values: Array, weights: Array) -> tuple[Array, int]:
    """Regress on a spline, dropping the terms that noise explains; return the number kept too.

    Noisy terms are worst at the ends, where they would wall off the rest of a ridge.
    """
    size, dims = effective_size(weights), values.shape[1]
    gram = (basis.T * weights) @ basis
    to_orthogonal = np.linalg.inv(cholesky(gram + 1e-10 * np.eye(len(gram)))).T
    terms = ((basis @ to_orthogonal).T * weights) @ values
    noise = cholesky(moments(values - basis @ to_orthogonal @ terms, weights)[1])
    strength = size * (np.linalg.solve(noise, terms.T) ** 2).sum(axis=0)
    kept = (strength > 2.5 * dims + 10) | (np.arange(len(terms)) < 2)
    return to_orthogonal @ (terms * kept[:, None]), (int(kept.sum()) - 2) * dims


def _fit_log_scales(basis: Array, residuals: Array, weights: Array) -> Array:
    """Fit each column's log sd by Fisher scoring, allowing for their correlations.

    A column keeps its scale unless the change is more than noise would explain.
    """
    dims, size = residuals.shape[1], effective_size(weights)
    to_orthogonal = np.linalg.inv(cholesky((basis.T * weights) @ basis)).T
    basis, active = basis @ to_orthogonal, np.array([0, 1, 1])[:, None]
    coefficients, free = np.zeros((basis.shape[1], dims)), np.ones(dims, bool)
    for number in range(6):
        y = residuals * np.exp(-np.clip(basis @ coefficients, -7, 7))
        y /= np.sqrt(weights @ y**2) + 1e-150
        correlation = (y.T * weights) @ y + 1e-12 * np.eye(dims)
        precision = np.linalg.inv(correlation)
        information = np.eye(dims) + correlation * precision
        most = 12 * np.sqrt(np.diag(precision))  # so that one outlier cannot throw a step
        slopes = active * ((basis.T * weights) @ (np.clip(y * (y @ precision), -most, most) - 1))
        step = np.linalg.solve(information[np.ix_(free, free)], slopes[:, free].T).T
        coefficients[:, free] += step / max(np.abs(step).max(), 1)
        if number == 1:
            strength = size * coefficients**2 * np.diag(information)
            free = strength.sum(axis=0) > 12
            active[2] = strength[2, free].sum() > 3 * free.sum() + 10
            coefficients *= active * free
            if not free.any():
                break
    return to_orthogonal @ coefficients


def _fit_bends(x: Array, weights: Array, driver: int) -> list[tuple[Bend, int]]:
    """Return bends along one coordinate, that scale the others or else their principal axes."""
    dims, size = x.shape[1], effective_size(weights)
    centre = float(weights @ x[:, driver])
    spread = math.sqrt(weights @ (x[:, driver] - centre) ** 2) + 1e-150
    t = (x[:, driver] - centre) / spread
    inner = [0.15, 0.5, 0.85] if size > 60 * dims else []
    edge = min(dims / size, 0.02)
    knots = weighted_quantiles(t, weights, np.array([edge, *inner, 1 - edge]))
    basis = spline_basis(t, knots)
    others = np.arange(dims) != driver
    shifts, block = np.zeros((basis.shape[1], dims)), np.ix_(others, others)
    shifts[:, others], terms = _fit_shifts(basis, x[:, others], weights)
    residuals = (x - basis @ shifts)[:, others]
    frames = [(np.eye(dims - 1), np.eye(dims - 1))]
    frames += [_symmetric_whitening(moments(residuals, weights)[1])] * (dims > 2)
    bends = []
    for frame in frames:
        whiten, colour, log_scales = np.zeros((dims, dims)), np.zeros((dims, dims)), 0 * shifts[:3]
        whiten[block], colour[block] = frame
        log_scales[:, others] = _fit_log_scales(basis[:, :3], residuals @ frame[0], weights)
        parameters = terms + int(np.count_nonzero(log_scales))
        bend = Bend(driver, centre, spread, knots, shifts, log_scales, whiten, colour)
        bends.append((bend, parameters))
    return bends


def _fit_marginals(x: Array, weights: Array) -> tuple[Marginals, int]:
    size = effective_size(weights)
    count = int(np.clip(math.sqrt(size) / 3, 5, 31))
    inner = np.linspace(-1, 1, count) * -ndtri(min(8 / size, 0.1))
    scores = np.concatenate([inner[:1] - 1, inner, inner[-1:] + 1])
    columns, all_knots = [], []
    for column, values in enumerate(x.T):
        knots = weighted_quantiles(values, weights, ndtr(inner))
        sd = math.sqrt(weights @ (values - weights @ values) ** 2)
        if np.diff(knots).min() <= 1e-9 * sd:
            continue
        # Tails are continued more gently than they were seen, since too wide is the safe side.
        reach = 1.5 / (inner[2] - inner[0])
        ends = knots[[0, -1]] + reach * (knots[[0, -1]] - knots[[2, -3]])
        knots = np.concatenate([ends[:1], knots, ends[1:]])
        y, log_slope = piecewise_linear(values, knots, scores)
        if weights @ (log_slope - 0.5 * y * y) + math.log(sd) + 0.5 > 1.5 * count / size:
            columns.append(column)
            all_knots.append(knots)
    return Marginals(np.array(columns, int), np.array(all_knots), scores), count * len(columns)


def fit_warps(x: Array, weights: Array) -> tuple[tuple[Warp, ...], Array, float]:
    """Return warps, the warped points, and what the warps add to the expected log density."""
    weights = weights / weights.sum()
    dims, size = x.shape[1], effective_size(weights)
    warps: list[Warp] = []
    credit = 0.0

    def adopt(options: list[tuple[tuple[Warp, ...], int]]) -> bool:
        nonlocal x, credit
        outcomes = []
        for chain, parameters in options:
            y, net = x, -1.5 * parameters / size
            for warp in chain:
                y, log_jacobian = warp.forward(y)
                net += float(weights @ log_jacobian)
            outcomes.append((net - log_spread(y, weights), net, y, chain))
        score, net, y, chain = max(outcomes, key=lambda outcome: outcome[0])
        if score + log_spread(x, weights) < _WORTHWHILE:
            return False
        x, credit = y, credit + net
        warps.extend(chain)
        return True

    if size < 4 * dims + 40:
        return (), x, 0.0
    for _ in range(min(2 * dims - 2, _MAX_BENDS)):
        bends = [b for driver in _drivers(x, weights) for b in _fit_bends(x, weights, int(driver))]
        if not bends or not adopt([((bend,), parameters) for bend, parameters in bends]):
            break
    mean, covariance = moments(x, weights)
    whiten = Whiten(mean, *_symmetric_whitening(covariance))
    raw, raw_count = _fit_marginals(x, weights)
    white, white_count = _fit_marginals(whiten.forward(x)[0], weights)
    adopt([((raw,), raw_count), ((whiten, white), white_count)])
    return tuple(warps), x, credit
