"""Chooses warps for weighted points, keeping each only if it beats the cost of its parameters."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp.engine.mixture import cholesky, half_log_det, moments
from bayescomp.engine.warps import Bend, Marginals, Turn, Warp, Whiten, spline_basis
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


def _symmetric_whitening(covariance: Array) -> tuple[Array, Array]:
    """Return the whitening that keeps each coordinate most like itself, and its inverse."""
    sd = np.sqrt(np.diag(covariance)) + 1e-150
    variances, axes = np.linalg.eigh(covariance / np.outer(sd, sd))
    roots = np.sqrt(np.maximum(variances, 1e-14))
    return (axes / roots) @ axes.T / sd[:, None], (axes * roots) @ axes.T * sd


def _log_spread(x: Array, weights: Array) -> float:
    return float(half_log_det(cholesky(moments(x, weights)[1])))


def _drivers(x: Array, weights: Array) -> Array:
    """Rank coordinates by how much the others bend or swell along them."""
    mean, covariance = moments(x, weights)
    t = (x - mean) / (np.sqrt(np.diag(covariance)) + 1e-150)
    white = (x - mean) @ _symmetric_whitening(covariance)[0]
    curve = t * t
    curve -= weights @ curve + t * (weights @ (curve * t))
    curve /= np.sqrt(weights @ curve**2) + 1e-150
    explained = (((curve.T * weights) @ white) ** 2).sum(axis=1)
    swelling = ((t.T * weights) @ np.minimum(white**2, 16)) ** 2 / 4
    np.fill_diagonal(swelling, 0)
    return np.argsort(0.5 * np.log1p(-np.minimum(explained, 1 - 1e-9)) - swelling.sum(axis=1))


def _regress(basis: Array, values: Array, weights: Array) -> Array:
    weighted = basis.T * weights
    gram = weighted @ basis
    return np.linalg.solve(gram + 1e-10 * np.eye(len(gram)), weighted @ values)


def _fit_log_scales(basis: Array, white: Array, weights: Array) -> Array:
    """Fit each column's log sd by Fisher scoring; zero where noise would explain the result."""
    squares = white**2
    coefficients = np.zeros((basis.shape[1], white.shape[1]))
    for _ in range(5):
        ratio = squares * np.exp(-2 * np.clip(basis @ coefficients, -7, 7))
        coefficients += 0.5 * _regress(basis, np.minimum(ratio, 12) - 1, weights)
    log_scales = np.clip(basis @ coefficients, -7, 7)
    gain = weights @ (0.5 * squares * (1 - np.exp(-2 * log_scales)) - log_scales)
    return coefficients * (gain * effective_size(weights) > 7)


def _fit_bend(x: Array, weights: Array, driver: int) -> tuple[Bend, int]:
    dims, size = x.shape[1], effective_size(weights)
    centre = float(weights @ x[:, driver])
    spread = math.sqrt(weights @ (x[:, driver] - centre) ** 2) + 1e-150
    t = (x[:, driver] - centre) / spread
    inner = [0.15, 0.5, 0.85] if size > 60 * dims else []
    knots = weighted_quantiles(t, weights, np.array([1 / size, *inner, 1 - 1 / size]))
    knots[[0, -1]] += [-0.5, 0.5]
    basis = spline_basis(t, knots)
    others = np.arange(dims) != driver
    shifts, log_scales = np.zeros((basis.shape[1], dims)), np.zeros((3, dims))
    whiten, colour = np.zeros((dims, dims)), np.zeros((dims, dims))
    shifts[:, others] = _regress(basis, x[:, others], weights)
    residuals = (x - basis @ shifts)[:, others]
    block = np.ix_(others, others)
    whiten[block], colour[block] = _symmetric_whitening(moments(residuals, weights)[1])
    log_scales[:, others] = _fit_log_scales(basis[:, :3], residuals @ whiten[block], weights)
    parameters = (basis.shape[1] - 2) * (dims - 1) + int(np.count_nonzero(log_scales))
    return Bend(driver, centre, spread, knots, shifts, log_scales, whiten, colour), parameters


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
            outcomes.append((net - _log_spread(y, weights), net, y, chain))
        score, net, y, chain = max(outcomes, key=lambda outcome: outcome[0])
        if score + _log_spread(x, weights) < _WORTHWHILE:
            return False
        x, credit = y, credit + net
        warps.extend(chain)
        return True

    if size < 4 * dims + 40:
        return (), x, 0.0
    for _ in range(min(2 * dims - 2, _MAX_BENDS)):
        bends = [_fit_bend(x, weights, int(driver)) for driver in _drivers(x, weights)[:2]]
        if not adopt([((bend,), parameters) for bend, parameters in bends]):
            break
    mean, covariance = moments(x, weights)
    whiten = Whiten(mean, *_symmetric_whitening(covariance))
    raw, raw_count = _fit_marginals(x, weights)
    white, white_count = _fit_marginals(whiten.forward(x)[0], weights)
    adopt([((raw,), raw_count), ((whiten, white), white_count)])
    return tuple(warps), x, credit
