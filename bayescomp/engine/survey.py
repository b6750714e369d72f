"""The first look: a scrambled Sobol draw from the prior, extended until it finds support."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from bayescomp.engine.region import fill_region
from bayescomp.engine.target import Meter, Target
from bayescomp.errors import NoSupportError
from bayescomp.numerics import Array, Estimate

SURVEY_SIZE = 8192
_ENOUGH = 24  # points that must stand above a floor or plateau before the survey trusts it
_NO_SUPPORT = -1e25


@dataclass(frozen=True)
class Survey:
    """Prior draws with a likelihood above zero, and the share of the prior that they stand for."""

    z: Array
    log_likelihood: Array
    log_volume: Estimate
    draws: int


def _blocks(dims: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    sobol = qmc.Sobol(dims, seed=int(rng.integers(1 << 62)))
    while True:
        yield ndtri(sobol.random(size) + 2.0**-31)  # mid-cell, so never 0


def _allowed_draws(meter: Meter, size: int, rng: np.random.Generator) -> Survey:
    """Survey a constrained prior, whose test costs no likelihood call."""
    target, found, draws = meter.target, [], 0
    assert target.allowed is not None
    for z in _blocks(target.dims, SURVEY_SIZE, rng):
        found.append(z[target.allowed(z)])
        draws += len(z)
        count = sum(map(len, found))
        if count >= size or draws >= 32 * max(size, SURVEY_SIZE):
            break
    z = np.concatenate(found)
    if count >= min(size, SURVEY_SIZE) / 8:
        volume = Estimate(math.log(count / draws), math.sqrt(1 / count - 1 / draws))
    else:
        z, volume = fill_region(target, z, draws, size // 4, rng)
    z = z[:size]
    return Survey(z, meter(z), volume, len(z))


def _patience(target: Target, supported: Array, draws: int) -> int:
    """Return how many surveys to spend while no points stand out."""
    if len(supported) < _ENOUGH:
        return 8 if target.allowed else 256
    if target.allowed:  # a level of exactly zero is the constraint's own mass
        return 8 if supported.any() else 0
    # One level everywhere may be a floor that hides a step. These points are kept, hence the cap.
    return max(min(64, 640 // target.dims), 4) if len(supported) == draws else 4


def survey_prior(meter: Meter, search: float, rng: np.random.Generator) -> Survey:
    """Draw from the prior until enough points stand out, or the allowance ends."""
    allowance = max(meter.left // 3, 1)
    # In a plane, twice the draws still make a useful difference to the gaps between them.
    wanted = SURVEY_SIZE * search * (2 if meter.target.dims == 2 else 1)
    size = 1 << int(math.log2(max(min(wanted, allowance), 2)))
    blocks = _blocks(meter.target.dims, min(size, SURVEY_SIZE), rng)
    parts: list[Survey] = []
    supported, draws = np.empty(0), 0
    while True:
        if meter.target.allowed is None:
            z = next(blocks)
            part = Survey(z, meter(z), Estimate(0, 0), len(z))
        else:
            part = _allowed_draws(meter, size, rng)
        kept = part.log_likelihood > _NO_SUPPORT
        # Values that low are real only if they slope; a tied floor is a stand-in for -inf.
        sloping = len(np.unique(part.log_likelihood)) > part.draws / 2
        if sloping:
            kept = part.log_likelihood > -np.inf
        parts.append(Survey(part.z[kept], part.log_likelihood[kept], part.log_volume, part.draws))
        supported = np.concatenate([supported, part.log_likelihood[kept]])
        draws += part.draws
        found = (supported > supported.min(initial=np.inf)).sum() >= _ENOUGH
        limit = min(size * _patience(meter.target, supported, draws), allowance)
        if (draws >= size or meter.target.allowed) and (found or draws + part.draws > limit):
            break
    if not len(supported):
        raise NoSupportError(
            f"no support found in {draws:,} draws from the prior: the likelihood was zero at every "
            "one. That does not show that the evidence is zero. Check the likelihood, narrow the "
            "priors to where it is positive, or look harder with search=10."
        )
    share = len(supported) / draws
    error = math.hypot(part.log_volume.error, math.sqrt((1 - share) / len(supported)))
    volume = Estimate(part.log_volume.value + math.log(share), error)
    return Survey(np.concatenate([part.z for part in parts]), supported, volume, draws)
