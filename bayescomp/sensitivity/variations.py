"""Ways to widen, move or replace one distribution without leaving its physical domain."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bayescomp import distributions as d
from bayescomp.declare.blocks import physical_limits
from bayescomp.distributions.base import Bounds, Distribution
from bayescomp.distributions.composite import Spike
from bayescomp.distributions.reshaped import Stretched, StretchedShares
from bayescomp.numerics import Array

WIDEST = 10.0
# The argument that holds each family's scale, and the power of the scale that it is.
_SCALES: dict[type, tuple[str, int]] = {
    d.Normal: ("sd", 1),
    d.HalfNormal: ("sd", 1),
    d.LogNormal: ("sigma", 1),
    d.Cauchy: ("scale", 1),
    d.HalfCauchy: ("scale", 1),
    d.StudentT: ("scale", 1),
    d.Exponential: ("rate", -1),
    d.MultivariateNormal: ("cov", 2),
}
_LOCATIONS = {d.Normal: "mean", d.LogNormal: "mu", d.Cauchy: "location", d.StudentT: "location"}
Range = d.Uniform | d.LogUniform


def domain(prior: Distribution) -> Bounds:
    """Return the bounds that no sweep may cross."""
    low, high = prior.support
    if prior.periodic:
        return low, high
    if not isinstance(prior, Range):
        least, most = physical_limits(prior)
        return np.maximum(low, least), np.minimum(high, most)
    if prior.limits is not None:
        return physical_limits(prior)
    top = np.where(high <= 0, 0.0, np.where((low >= 0) & (high <= 1), 1.0, np.inf))
    return np.where(low >= 0, 0.0, -np.inf), top


def restraint(prior: Distribution) -> str:
    """Say why a range cannot go further."""
    if prior.periodic:
        return "periodic"
    if prior.limits is not None:
        return f"its limits are {prior.limits}"
    guess = "inside [0, 1]" if np.all(domain(prior)[1] == 1) else "on one side of zero"
    return f"kept {guess}"


def _metric(prior: Range, x: Any) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0)) if isinstance(prior, d.LogUniform) else np.asarray(x)


def _ends(prior: Range) -> tuple[Array, Array]:
    return _metric(prior, prior.low), _metric(prior, prior.high)


def _moved(prior: Range, down: Any, up: Any) -> Range:
    """Return a range whose ends have moved outwards by amounts in its own metric."""
    if isinstance(prior, d.LogUniform):
        low, high = prior.low * np.exp(-down), prior.high * np.exp(up)
    else:
        low, high = prior.low - down, prior.high + up
    least, most = domain(prior)
    return type(prior)(np.maximum(low, least), np.minimum(high, most))


def _growth(prior: Range, factor: float, ends: int) -> Array:
    """Return the change of width; each end of a log range moves at most tenfold."""
    low, high = _ends(prior)
    if isinstance(prior, d.LogUniform):
        room = ends * math.log(WIDEST) / (high - low)
        extreme = np.minimum(1 + room, WIDEST) if factor > 1 else np.maximum(1 - room, 1 / WIDEST)
        return (extreme ** abs(math.log(factor, WIDEST)) - 1) * (high - low)
    return (factor - 1) * (high - low)


def width_ratio(new: Range, old: Range) -> float:
    """Return how many times wider a range has become."""
    return float(np.exp(np.mean(np.log(np.subtract(*_ends(new)) / np.subtract(*_ends(old))))))


def widened_range(prior: Range, factor: float) -> Range:
    """Stretch about the centre, or about an end that sits at zero or on a limit."""
    least, most = physical_limits(prior)
    low_held = (prior.low == 0) | (prior.low == least)
    high_held = (prior.high == 0) | (prior.high == most)
    downward = 0.5 + 0.5 * (1.0 * high_held - low_held)
    growth = _growth(prior, factor, ends=2)
    return _moved(prior, downward * growth, (1 - downward) * growth)


def bound_moved(prior: Range, factor: float, end: str) -> Range:
    """Move the "lower" or the "upper" end alone."""
    growth = _growth(prior, factor, ends=1)
    return _moved(prior, growth, 0.0) if end == "lower" else _moved(prior, 0.0, growth)


def shifted_range(prior: Range, widths: float) -> tuple[Range, float]:
    """Slide a range by a number of its widths; return it and how far it really went."""
    low, high = _ends(prior)
    least, most = (_metric(prior, end) for end in domain(prior))
    unit = (
        np.minimum(high - low, math.log(WIDEST)) if isinstance(prior, d.LogUniform) else high - low
    )
    shift = np.clip(widths * unit, least - low, most - high)
    return _moved(prior, -shift, shift), float(np.mean(shift / (high - low)))


def _limited(new: Distribution, old: Distribution) -> Distribution:
    """Return a derived prior, cut to the limits of the declared one."""
    new = replace(new, limits=None, periodic=False)
    low, high = new.support
    least, most = physical_limits(old)
    if np.all(low >= least) and np.all(high <= most):
        return new
    return d.Truncated(new, least, most)


def _widened_part(part: Distribution, factor: float) -> Distribution:
    return widened_range(part, factor) if isinstance(part, Range) else widened(part, factor)


def widened(prior: Distribution, factor: float) -> Distribution:
    """Multiply the scale of a family that has one, and stretch any other about its median."""
    new: Distribution
    if isinstance(prior, Spike):
        return prior
    if hasattr(prior, "rescaled"):  # a vector prior that knows its own scale
        return prior.rescaled(factor, _widened_part)
    if type(prior) in _SCALES:
        name, power = _SCALES[type(prior)]
        new = replace(prior, **{name: getattr(prior, name) * factor**power})
    elif isinstance(prior, d.Truncated) and type(prior.distribution) in _SCALES:
        new = replace(prior, distribution=widened(prior.distribution, factor))
    elif isinstance(prior, d.Mixture) and not prior.continuous:
        new = replace(prior, parts=[_widened_part(part, factor) for part in prior.parts])
    else:
        new = (StretchedShares if prior.event_dims else Stretched)(prior, factor)
    return _limited(new, prior)


def can_shift(prior: Distribution) -> bool:
    """Say whether a prior has a location apart from its scale."""
    scale_only = isinstance(prior, d.HalfNormal | d.HalfCauchy | d.Exponential | d.Dirichlet)
    return prior.continuous and not scale_only and not hasattr(prior, "rescaled")


def shifted(prior: Distribution, scales: float) -> Distribution:
    """Move a prior by a number of its scales."""
    new: Distribution
    if type(prior) in _LOCATIONS:
        name, scale = _LOCATIONS[type(prior)], getattr(prior, _SCALES[type(prior)][0])
        new = replace(prior, **{name: getattr(prior, name) + scales * scale})
    elif isinstance(prior, d.MultivariateNormal):
        sd = np.sqrt(np.diagonal(prior.cov, axis1=-2, axis2=-1))
        new = replace(prior, mean=prior.mean + scales * sd)
    elif isinstance(prior, d.Truncated) and type(prior.distribution) in _LOCATIONS:
        new = replace(prior, distribution=shifted(prior.distribution, scales))
    else:
        with np.errstate(all="ignore"):
            below, above = (Stretched(prior, 1.0).free(prior.from_normal(z)) for z in (-1.0, 1.0))
        new = Stretched(prior, 1.0, scales * (above - below) / 2)
    return _limited(new, prior)


def families(prior: Distribution, conditional: bool) -> list[str]:
    """Return the other families that can stand in for a prior."""
    if prior.event_dims or not prior.continuous or prior.periodic:
        return []
    names = ["normal", "heavy-tailed"]
    if not conditional:
        names.append("uniform")
        if np.all(in_family(prior, "uniform", prior).support[0] > 0):
            names.append("log-uniform")
    inner = prior.distribution if isinstance(prior, d.Truncated) else prior
    own = {
        "normal": d.Normal | d.HalfNormal,
        "heavy-tailed": d.StudentT,
        "uniform": d.Uniform,
        "log-uniform": d.LogUniform,
    }
    return [name for name in names if not isinstance(inner, own[name])]  # type: ignore[arg-type]


def in_family(prior: Distribution, family: str, outer: Distribution) -> Distribution:
    """Return a prior of another family and like spread, inside the support of `outer`."""
    below, centre, above = (prior.from_normal(z) for z in (-1.0, 0.0, 1.0))
    low, high = prior.support
    if family in ("uniform", "log-uniform"):
        if not np.all(np.isfinite(high - low)):
            # Covers the same central 95% or so, and starts at a bound if that is near.
            near, far = prior.from_normal(-1.96), prior.from_normal(1.96)
            low, high = (
                np.where(near - low < 0.05 * (far - near), low, near),
                np.where(high - far < 0.05 * (far - near), high, far),
            )
        return (d.Uniform if family == "uniform" else d.LogUniform)(low, high)
    spread = (above - below) / 2
    if isinstance(prior, d.Uniform):
        spread = (high - low) / math.sqrt(12)
    elif isinstance(prior, d.HalfNormal | d.HalfCauchy | d.Exponential):
        centre, spread = np.zeros_like(centre), centre / ndtri(0.75)
    bell = d.Normal(centre, spread) if family == "normal" else d.StudentT(3, centre, spread)
    low, high = outer.support
    return bell if np.all(np.isinf(low) & np.isinf(high)) else d.Truncated(bell, low, high)


def spanning(prior: Range, others: Sequence[Distribution]) -> Range:
    """Return the range of the same kind that holds all the others."""
    lows, highs = zip(*(each.support for each in (prior, *others)), strict=True)
    return type(prior)(
        np.min(np.broadcast_arrays(*lows), 0), np.max(np.broadcast_arrays(*highs), 0)
    )


def blend_knots(parts: Sequence[Distribution], shares: Sequence[float]) -> tuple[Array, Array]:
    """Return the `Remapped` knots that turn the last and widest part into a blend of them all."""
    outer, marks = parts[-1], np.array([-3.5, -1.5, -0.6, 0, 0.6, 1.5, 3.5])
    inner = np.concatenate([outer.to_normal(part.from_normal(marks)) for part in parts])
    images = np.unique(np.clip(np.r_[inner, -6, 6], -6, 6).round(9))
    x = outer.from_normal(images)
    knots = ndtri(np.array(shares) @ [ndtr(part.to_normal(x)) for part in parts])
    kept = np.isfinite(knots) & (np.diff(knots, prepend=-np.inf) > 1e-6)
    return knots[kept], images[kept]
