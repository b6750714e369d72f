"""Chooses warps for weighted points, keeping each only if it beats the cost of its parameters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp.engine.bend_fitting import fit_bends, likely_drivers
from bayescomp.engine.mixture import cholesky, half_log_det, moments, symmetric_whitening
from bayescomp.engine.warps import Marginals, Turn, Warp, Whiten
from bayescomp.numerics import Array, effective_size, piecewise_linear, weighted_quantiles

_WORTHWHILE = 0.03  # nats a point
_MAX_BENDS = 20
Warped = tuple[tuple[Warp, ...], Array, float]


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


def log_spread(x: Array, weights: Array) -> float:
    return float(half_log_det(cholesky(moments(x, weights)[1])))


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


def fit_warps(x: Array, weights: Array, margin: float) -> Warped:
    """Return warps, the warped points, and what the warps add to the expected log density.

    Bends that promise well under `margin`, in nats a point, are not tried.
    """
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
    # Heavy tails can pass for a funnel, so in the first round normal scores compete with bends.
    rivals: list[tuple[tuple[Warp, ...], int]] = []
    squares = (x - weights @ x) ** 2
    if np.median(weights @ squares**2 / (weights @ squares + 1e-150) ** 2) > 12:
        raw, raw_count = _fit_marginals(x, weights)
        rivals.append(((raw,), raw_count))
    for _ in range(min(2 * dims - 2, _MAX_BENDS if dims <= 40 else 2)):
        bends = [
            b
            for driver in likely_drivers(x, weights, 0.01 + margin / 2)
            for b in fit_bends(x, weights, int(driver))
        ]
        if not bends or not adopt([*rivals, *(((bend,), count) for bend, count in bends)]):
            break
        rivals.clear()
    mean, covariance = moments(x, weights)
    whiten = Whiten(mean, *symmetric_whitening(covariance))
    raw, raw_count = _fit_marginals(x, weights)
    white, white_count = _fit_marginals(whiten.forward(x)[0], weights)
    adopt([((raw,), raw_count), ((whiten, white), white_count)])
    return tuple(warps), x, credit


def fit_charted(x: Array, weights: Array, charts: Sequence[Warp], margin: float) -> Warped:
    """Do as `fit_warps` does, from the best chart, from the points as they are, or from both."""

    def score(option: Warped) -> float:
        return option[2] - log_spread(option[1], weights)

    starts: list[Warped] = []
    some = slice(None, None, max(len(x) // 100, 1))
    for chart in charts:
        y, log_jacobian = chart.forward(x)
        # Far out in a tail, values round together and a chart cannot be undone.
        if np.abs(y).max() < 1e50 and np.allclose(chart.backward(y[some]), x[some], 0, 1e-5):
            starts.append(((chart,), y, float(weights @ log_jacobian)))
    plain: Warped = ((), x, 0.0)
    starts = sorted(starts, key=score)[-1:]
    lead = score(starts[0]) - score(plain) if starts else -math.inf
    options: list[Warped] = []
    for start in starts * (lead > -2) + [plain] * (lead < -0.15):
        warps, y, credit = fit_warps(start[1], weights, margin)
        options.append((start[0] + warps, y, start[2] + credit))
    return max(options, key=score)
