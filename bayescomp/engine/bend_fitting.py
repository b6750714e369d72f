"""Fits the shifts and scales with which a `Bend` straightens a ridge or opens a funnel."""

import math

import numpy as np

from bayescomp.engine.mixture import cholesky, moments, symmetric_whitening
from bayescomp.engine.warps import SCALE_TERMS, Bend, spline_basis
from bayescomp.numerics import Array, effective_size, weighted_quantiles

# A change that gains less than this share of a bend's main one waits until all ridges are straight.
_MINOR = 0.07


def likely_drivers(x: Array, weights: Array, least: float) -> Array:
    """Return the coordinates along which the others bend or swell most, if by `least` nats."""
    mean, covariance = moments(x, weights)
    t = (x - mean) / (np.sqrt(np.diag(covariance)) + 1e-150)
    white = (x - mean) @ symmetric_whitening(covariance)[0]
    curve = t * t
    curve -= weights @ curve + t * (weights @ (curve * t))
    curve /= np.sqrt(weights @ curve**2) + 1e-150
    explained = (((curve.T * weights) @ white) ** 2).sum(axis=1)
    swelling = ((t.T * weights) @ np.minimum(white**2, 16)) ** 2 / 4
    np.fill_diagonal(swelling, 0)
    gains = swelling.sum(axis=1) - 0.5 * np.log1p(-np.minimum(explained, 1 - 1e-9))
    best = np.argsort(-gains)[:2]
    chance = 1.5 * len(gains) / effective_size(weights) + least
    return best[gains[best] > max(chance, gains[best[0]] / 3)]


def _to_orthonormal(basis: Array, weights: Array) -> Array:
    gram = (basis.T * weights) @ basis
    return np.linalg.inv(cholesky(gram + 1e-10 * np.eye(len(gram)))).T


def _sparse(terms: Array, scatter: Array, size: float) -> tuple[Array, Array]:
    """Leave alone the columns that do not follow the driver; return new terms, and those that do.

    Chance terms are small beside a column's spread, but not beside another ridge that it lies on.
    """
    count, explained = len(terms), (terms**2).sum(axis=0) / np.diag(scatter)
    minor = math.expm1(_MINOR * math.log1p(explained.max()))
    follows = explained > max((2 * count + 12) / size, minor)
    rest = np.flatnonzero(~follows)
    solved = np.linalg.solve(scatter[np.ix_(rest, rest)], terms[:, rest].T)
    chance = (1.5 * count * len(rest) + 12) / size
    if (terms[:, rest].T * solved).sum() > chance + minor:  # they follow it together
        return terms, np.ones(len(follows), bool)
    return (terms - solved.T @ scatter[rest]) * follows, follows


def _fit_shifts(basis: Array, values: Array, weights: Array, noise: Array) -> tuple[Array, int]:
    """Regress on a spline, dropping the terms that chance explains; return the number kept too.

    `noise` is each row's relative scatter. Noisy terms are worst at the ends, where they would
    wall off the rest of a ridge.
    """
    basis, values, size = basis / noise[:, None], values / noise[:, None], effective_size(weights)
    change = _to_orthonormal(basis, weights)
    basis = basis @ change
    terms = (basis.T * weights) @ values
    factor = cholesky(moments(values - basis @ terms, weights)[1])
    terms[1:], follows = _sparse(terms[1:], factor @ factor.T, size)
    strength, dims = size * (np.linalg.solve(factor, terms.T) ** 2).sum(axis=0), int(follows.sum())
    kept = (strength > 2.5 * dims + 10) | (np.arange(len(terms)) < 2)
    return change @ (terms * kept[:, None]), (int(kept.sum()) - 2) * dims


def _fit_log_scales(basis: Array, residuals: Array, weights: Array, least: float) -> Array:
    """Fit each column's log sd by Fisher scoring, allowing for their correlations.

    A column keeps its scale, and a term stays out, unless the change is more than chance explains.
    A column must also gain `least`, in nats a point.
    """
    dims, size = residuals.shape[1], effective_size(weights)
    change = _to_orthonormal(basis, weights)
    basis, terms, free = basis @ change, np.arange(SCALE_TERMS) > 0, np.ones(dims, bool)
    # Scoring is slow to cross orders of magnitude, so a strong trend in ln |residual| starts it.
    coefficients = terms[:, None] * ((basis.T * weights) @ np.log(np.abs(residuals) + 1e-100))
    coefficients *= np.abs(coefficients) > max(0.3, 6 / math.sqrt(size))
    for number in range(4):
        y = residuals * np.exp(-np.clip(basis @ coefficients, -7, 7))
        y /= np.sqrt(weights @ y**2) + 1e-150
        correlation = (y.T * weights) @ y + 1e-12 * np.eye(dims)
        precision = np.linalg.inv(correlation)
        information = np.eye(dims) + correlation * precision
        most = 12 * np.sqrt(np.diag(precision))  # so that one outlier cannot throw a step
        slopes = (basis.T * weights) @ (np.clip(y * (y @ precision), -most, most) - 1)
        step = np.linalg.solve(information[np.ix_(free, free)], slopes[:, free].T).T
        coefficients[:, free] += terms[:, None] * step / max(np.abs(step).max(), 1)
        if number == 1:
            strength = size * coefficients**2 * np.diag(information)
            free = strength.sum(axis=0) > max(15, 2 * size * least)
            terms[2:] = strength[2:, free].sum(axis=1) > 3 * free.sum() + 10
            coefficients *= terms[:, None] * free
            if not free.any():
                break
    return change @ coefficients


def fit_bends(x: Array, weights: Array, driver: int) -> list[tuple[Bend, int]]:
    """Return bends that scale the other coordinates or their whitened axes, and their sizes."""
    dims, size = x.shape[1], effective_size(weights)
    centre = float(weights @ x[:, driver])
    spread = math.sqrt(weights @ (x[:, driver] - centre) ** 2) + 1e-150
    t = (x[:, driver] - centre) / spread
    edge, inner = min(dims / size, 0.02), [0.15, 0.5, 0.85] if size > 60 * dims else []
    knots = weighted_quantiles(t, weights, np.array([edge, *inner, 1 - edge]))
    basis, others = spline_basis(t, knots), np.arange(dims) != driver
    values, scale_basis, noise = x[:, others], basis[:, :SCALE_TERMS], np.ones(len(x))
    for _ in range(3):  # in a funnel the mouth would otherwise drown the position of the neck
        shifts, terms = _fit_shifts(basis, values, weights, noise)
        residuals = values - basis @ shifts
        shrunk = (weights @ residuals**2 + 1e-300) / (
            weights @ (values - weights @ values) ** 2 + 1e-300
        )
        least = -0.5 * _MINOR * math.log(shrunk.min())
        scales = _fit_log_scales(scale_basis, residuals, weights, least)
        typical = np.clip(scale_basis @ scales.mean(axis=1), -7, 7)
        if weights @ (typical - np.log(noise)) ** 2 < 0.05:
            break
        noise = np.exp(typical)
    frames = [(np.eye(dims - 1), np.eye(dims - 1), scales)]
    if dims > 2:
        whiten, colour = symmetric_whitening(moments(residuals, weights)[1])
        frames.append(
            (whiten, colour, _fit_log_scales(scale_basis, residuals @ whiten, weights, least))
        )
    pad = np.eye(dims)[others]  # puts back the driver's column, which nothing changes
    return [
        (
            Bend(
                driver,
                centre,
                spread,
                knots,
                shifts @ pad,
                s @ pad,
                pad.T @ w @ pad,
                pad.T @ c @ pad,
            ),
            terms + int(np.count_nonzero(s)),
        )
        for w, c, s in frames
    ]
