"""Weighs many cases against one sample from a proposal, and fits the proposal for the next."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescomp.calibration.cases import Cases, Fitted
from bayescomp.engine.cloud import Cloud
from bayescomp.engine.mixture import Mixture
from bayescomp.engine.proposal import Proposal, Shape, fit_shapes
from bayescomp.engine.target import Meter
from bayescomp.numerics import Array, log_standard_normal

NOTHING = -1e100  # a log weight below this is a stand-in for zero
_LEADERS = 32
_CHUNK = 2048
_BLOCK = 64  # cases at a time, so that a table stays in cache
_FITTED_POINTS = 4000


def offsets(proposal: Proposal, z: Array) -> Array:
    """Return the log of prior over proposal."""
    return log_standard_normal(z) - proposal.log_density(z)


def chunk_rows(cases: Cases, most: int = _CHUNK) -> int:
    """Return how many points a table should hold."""
    return int(np.clip(1 << int(math.log2((1 << 22) / cases.width + 1)), 16, min(most, _CHUNK)))


def blocks(size: int) -> list[slice]:
    return [slice(i, i + _BLOCK) for i in range(0, size, _BLOCK)]


@dataclass(frozen=True, eq=False)
class Round:
    """What one sample showed of some cases.

    Attributes:
        log_sums: Log of the sum of each case's weights.
        errors: Of those logs; infinite where no draw had any weight.
        leaders: For each case, the rows of `z` that were heaviest in each part of the sample.
        wanted: Where more draws would help most.
    """

    z: Array
    log_sums: Array
    errors: Array
    leaders: Array
    heaviest: Array
    wanted: Cloud


class _Sums:
    """Running sums of weights for some cases, each in units of its heaviest draw."""

    def __init__(self, size: int) -> None:
        self.leaders = np.zeros((size, _LEADERS), np.int32)
        self.leads = np.full((size, _LEADERS), NOTHING)
        self.top, self.total, self.squares = np.full(size, NOTHING), np.zeros(size), np.zeros(size)

    def add(self, part: slice, logs: Array, number: int, aim: float) -> Array:
        """Add one chunk's log weights; return how much these cases want more draws near each."""
        best, slot = logs.argmax(axis=1), number % _LEADERS
        found, old = logs[np.arange(len(best)), best], self.top[part].copy()
        better = found > self.leads[part, slot]
        self.leads[part, slot][better] = found[better]
        self.leaders[part, slot][better] = best[better] + number * logs.shape[1]
        self.top[part] = top = np.maximum(old, found)
        logs -= top[:, None]
        weights = np.maximum(logs, -40, out=logs).astype(np.float32)  # several times faster
        np.exp(weights, out=weights)
        fade = np.exp(old - top)
        self.total[part] = total = self.total[part] * fade + weights.sum(axis=1)
        self.squares[part] = self.squares[part] * fade**2 + np.vecdot(weights, weights)
        need = np.minimum(self.squares[part] / total**2, aim**2) * (top > NOTHING)
        return (need / total).astype(np.float32) @ weights


def weigh_all(
    cases: Cases,
    rows: Array,
    proposal: Proposal,
    count: int,
    aim: float,
    rng: np.random.Generator,
    tick: Callable[[int], object],
) -> Round:
    """Weigh some cases against `count` new draws, a power of two."""
    sums, size = _Sums(len(rows)), chunk_rows(cases, count // _LEADERS)
    z, wanted = proposal.draw(count, rng), np.full(count, 1e-300)
    for number, start in enumerate(range(0, count, size)):
        here = slice(start, start + size)
        table, shifts = cases.table(z[here]), offsets(proposal, z[here])
        for part in blocks(len(rows)):
            # Sums grow with the chunks, and the early chunks knew least of where the mass lies.
            wanted[here] += (number + 1) ** 2 * sums.add(
                part, table(rows[part]) + shifts, number, aim
            )
        tick(size * len(rows))
    heaviest = z[sums.leaders[np.arange(len(rows)), sums.leads.argmax(axis=1)]]
    exact = cases.paired(rows, heaviest, exact=True) + offsets(proposal, heaviest)
    sound = np.abs(exact - sums.top) < 1e-3  # false where a matrix product lost its precision
    # The last term is single precision's rounding.
    errors = np.sqrt(np.maximum(sums.squares / sums.total**2 - 1 / count, 0) + 1e-12)
    cloud = Cloud.weighted(z, np.zeros(count), np.log(wanted))
    log_sums = sums.top + np.log(sums.total)
    return Round(z, log_sums, np.where(sound, errors, np.inf), sums.leaders, heaviest, cloud)


def shapes_of(cloud: Cloud, fitted: Fitted, rng: np.random.Generator) -> list[Shape]:
    """Return a shape for a cloud, unless it has too few points to show one."""
    cloud = cloud.capped().thinned(_FITTED_POINTS, rng)
    if cloud.size < 8 * (fitted.prior.dims + 2) or not np.ptp(cloud.z, axis=0).all():
        return []
    shape = fit_shapes(cloud, Meter(fitted.target, 0), rng, warp=False, overlap=True)[0]
    return [replace(shape, tails=0.3)]


def first_shapes(fitted: Fitted, truths: Array, rng: np.random.Generator) -> list[Shape]:
    """Return shapes for the real data's posterior and for the points that data were made at."""
    # Other data move the posterior by about its own width.
    shapes = [
        replace(shape, mixture=replace(shape.mixture, factors=1.4 * shape.mixture.factors))
        for shape in shapes_of(fitted.posterior.thinned(_FITTED_POINTS // 2, rng), fitted, rng)
    ]
    if len(truths):
        shapes += shapes_of(Cloud.even(truths, np.zeros(len(truths))), fitted, rng)
    return shapes or [Shape(Mixture.standard(fitted.prior.dims), tails=0.3)]


def proposal_of(shapes: list[Shape], dims: int) -> Proposal:
    """Favour the latest shapes, but keep the prior in reach."""
    shapes = shapes[-3:]
    shares = 0.4 ** np.arange(len(shapes))[::-1]
    prior = Shape(Mixture.standard(dims))
    return Proposal((*shapes, prior), np.r_[0.85 * shares / shares.sum(), 0.15])
