"""Evidences of many cases from shared draws, with a run of its own for any that they miss.

Each round draws afresh from a proposal with a known density and weighs every unfinished case
against those draws. A case is finished when its error meets the tolerance; the next round is
larger, and fitted to the cases that are left.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayescomp.analysis.settings import Settings
from bayescomp.calibration.cases import Cases, Fitted
from bayescomp.engine.cloud import Cloud
from bayescomp.engine.mixture import Mixture
from bayescomp.engine.proposal import Proposal, Shape, fit_shapes
from bayescomp.engine.run import integrate
from bayescomp.errors import NoSupportError
from bayescomp.numerics import Array, Estimate, log_standard_normal

FIRST_DRAWS = 1 << 14
_MOST_DRAWS = 1 << 21
_CHUNK = 2048
_BLOCK = 64  # cases at a time, so that a table stays in cache
_WITNESSES = 256
_FITTED_POINTS = 6000
_NOTHING = -1e100  # a log weight below this is a stand-in for zero
_LOOSEST = 0.1  # errors from fewer than 100 effective draws cannot themselves be trusted


@dataclass(frozen=True, eq=False)
class Evidences:
    """ln Z of each case.

    Attributes:
        first: ln Z from the first round alone. All cases had the same draws there, so those
            whose likelihoods differ by a constant differ here by that constant.
        separate: How many cases had a run of their own.
    """

    values: Array
    errors: Array
    reliable: Array
    first: Array
    separate: int = 0


class _Sums:
    """Running sums of weights for some cases, each in units of its heaviest draw."""

    def __init__(self, size: int, dims: int) -> None:
        self.top, self.heaviest = np.full(size, _NOTHING), np.zeros((size, dims))
        self.total, self.squares = np.zeros(size), np.zeros(size)

    def add(self, part: slice, logs: Array, z: Array) -> Array:
        """Add a table of log weights; return how much its cases want more draws near each."""
        best = logs.argmax(axis=1)
        found, old = logs[np.arange(len(best)), best], self.top[part].copy()
        self.heaviest[part][found > old] = z[best[found > old]]
        self.top[part] = top = np.maximum(old, found)
        logs -= top[:, None]
        weights = np.maximum(logs, -40, out=logs).astype(np.float32)  # several times faster
        np.exp(weights, out=weights)
        fade = np.exp(old - top)
        self.total[part] = total = self.total[part] * fade + weights.sum(axis=1)
        self.squares[part] = self.squares[part] * fade**2 + np.vecdot(weights, weights)
        need = np.minimum(self.squares[part] / total**2, 0.05) * (top > _NOTHING)
        return (need / total).astype(np.float32) @ weights


def _offsets(proposal: Proposal, z: Array) -> Array:
    return log_standard_normal(z) - proposal.log_density(z)


def chunk_rows(cases: Cases) -> int:
    return int(np.clip(1 << int(math.log2((1 << 22) / cases.width + 1)), 16, _CHUNK))


def blocks(size: int) -> list[slice]:
    return [slice(i, i + _BLOCK) for i in range(0, size, _BLOCK)]


def _weigh(
    cases: Cases, rows: Array, proposal: Proposal, count: int, rng: np.random.Generator
) -> tuple[_Sums, Cloud]:
    """Weigh cases against new draws; return the sums, and where the worst-served cases lie."""
    sums, size, clouds = _Sums(len(rows), cases.fitted.prior.dims), chunk_rows(cases), []
    for number in range(1, count // size + 1):
        z = proposal.draw(size, rng)
        table, offsets, wanted = cases.table(z), _offsets(proposal, z), np.full(size, 1e-300)
        for part in blocks(len(rows)):
            wanted += sums.add(part, table(rows[part]) + offsets, z)
        # Sums grow with the chunks, and the early chunks knew least of where the mass lies.
        chance = np.minimum(wanted * (4 * _FITTED_POINTS * size / count) / wanted.sum(), 1)
        kept = rng.random(size) < chance
        clouds.append((z[kept], np.log(wanted[kept] / chance[kept] * number**2)))
    z, logs = (np.concatenate(part) for part in zip(*clouds, strict=True))
    return sums, Cloud.weighted(z, np.zeros(len(z)), logs)


def _fitted_shape(cloud: Cloud, fitted: Fitted, rng: np.random.Generator) -> list[Shape]:
    """Return a shape for a cloud, unless it has too few points to show one."""
    cloud = cloud.capped().thinned(_FITTED_POINTS, rng)
    if cloud.size < 8 * (fitted.prior.dims + 2) or not np.ptp(cloud.z, axis=0).all():
        return []
    return [replace(fit_shapes(cloud, fitted.target.periodic, False, True)[0], tails=0.3)]


def _proposal(shapes: list[Shape], dims: int) -> Proposal:
    """Favour the latest shapes, but keep the earlier ones and the prior in reach."""
    shares = 0.4 ** np.arange(len(shapes))[::-1]
    return Proposal((*shapes, Shape(Mixture.standard(dims))), np.r_[0.8 * shares / shares.sum(), 0.2])


def first_shapes(fitted: Fitted, truths: Array, rng: np.random.Generator) -> list[Shape]:
    """Return shapes for the real data's posterior and for the points that data were made at."""
    real = fitted.posterior.thinned(_FITTED_POINTS // 4, rng)
    # Other data move the posterior by about its own width.
    shapes = [
        replace(s, mixture=replace(s.mixture, factors=1.5 * s.mixture.factors))
        for s in _fitted_shape(real, fitted, rng)
    ]
    if len(truths):
        cloud = Cloud.even(truths, np.zeros(len(truths)))
        shapes += _fitted_shape(cloud, fitted, rng)
    return shapes or [Shape(Mixture.standard(fitted.prior.dims), tails=0.3)]


def first_proposal(fitted: Fitted, truths: Array, rng: np.random.Generator) -> Proposal:
    return _proposal(first_shapes(fitted, truths, rng), fitted.prior.dims)


def _unseen(cases: Cases, rows: Array, proposal: Proposal, common: Array, own: list[Array]) -> Array:
    """Return the largest log weight that a draw would have had at any witness."""
    table, offsets = cases.table(common), _offsets(proposal, common)
    tops = np.concatenate([(table(rows[part]) + offsets).max(axis=1) for part in blocks(len(rows))])
    for points in own:
        known = ~np.isnan(points[rows, 0])
        z = points[rows[known]]
        tops[known] = np.maximum(tops[known], cases.paired(rows[known], z) + _offsets(proposal, z))
    return tops


def _errors(cases: Cases, rows: Array, proposal: Proposal, sums: _Sums, count: int) -> Array:
    """Return sampling errors; infinite where nothing was hit, or the short cut lost precision."""
    exact = cases.paired(rows, sums.heaviest, exact=True) + _offsets(proposal, sums.heaviest)
    # The last term is single precision's rounding.
    errors = np.sqrt(np.maximum(sums.squares / sums.total**2 - 1 / count, 0) + 1e-12)
    return np.where(np.abs(exact - sums.top) < 1e-3, errors, np.inf)


def _pays(errors: Array, tolerance: float, count: int, cases: Cases) -> bool:
    """Say whether a larger round should cost less than the separate runs that it saves."""
    run = 2 * min(cases.fitted.outcome.calls, 200_000)
    cost = count * (1 + cases.cost * len(errors)) + 100_000
    hopeful = 2 * cost < 0.05 * run * len(errors)  # a refit may do much more than a larger sample
    return count < _MOST_DRAWS and (
        hopeful
        or any((errors**2 < g * tolerance**2).sum() * run > g * cost for g in (2, 4, 8, 16))
    )


def _separately(cases: Cases, case: int, settings: Settings) -> tuple[Estimate, bool]:
    try:
        run = integrate(
            cases.target(case),
            settings.stream(cases.fitted.outcome.name, "case", case),
            tolerance=settings.tolerance,
            max_calls=min(settings.max_calls, 30 * cases.fitted.outcome.calls + 500_000),
            search=settings.search,
            explorer=settings.explorer,
        )
    except NoSupportError:
        return Estimate(-np.inf, 0), False
    return run.log_evidence, not run.diagnostics.problems


def evidences(cases: Cases, settings: Settings, truths: Array | None = None) -> Evidences:
    """Return the evidence of every case to within the tolerance.

    `truths` has the point that each case's data were made at, or NaN. Such points, the real
    data's posterior and the heaviest draws of earlier rounds are witnesses: where one of them
    would outweigh the draws, these have missed part of the posterior, and the error says so.
    """
    fitted, rows = cases.fitted, np.arange(cases.size)
    dims, reliable = fitted.prior.dims, np.ones(cases.size, bool)
    if not dims:
        exact = cases.paired(rows, np.empty((cases.size, 0)))
        return Evidences(exact, np.zeros(cases.size), reliable, exact)
    rng, tolerance = settings.stream(fitted.outcome.name, "shared"), min(settings.tolerance, _LOOSEST)
    own = [np.full((cases.size, dims), np.nan) if truths is None else truths]
    made = own[0][~np.isnan(own[0][:, 0])]
    common = np.concatenate([fitted.posterior.sample(_WITNESSES, rng)[0], made[:_WITNESSES]])
    shapes, count = first_shapes(fitted, made, rng), FIRST_DRAWS
    values, errors, first = np.empty(cases.size), np.empty(cases.size), None
    while True:
        proposal = _proposal(shapes, dims)
        sums, wanted = _weigh(cases, rows, proposal, count, rng)
        total = sums.top + np.log(sums.total)
        unseen = np.exp(np.minimum(_unseen(cases, rows, proposal, common, own) - total, 50))
        found = np.hypot(_errors(cases, rows, proposal, sums, count), unseen)
        values[rows], errors[rows] = total - math.log(count), found
        first = np.where(sums.top > _NOTHING, values, np.nan) if first is None else first
        own.append(np.full((cases.size, dims), np.nan))
        own[-1][rows] = sums.heaviest
        rows = rows[found > tolerance]
        if not len(rows) or not _pays(errors[rows], tolerance, count, cases):
            break
        shapes, count = [*shapes, *_fitted_shape(wanted, fitted, rng)], 2 * count
    for case in rows:
        estimate, reliable[case] = _separately(cases, case, settings)
        values[case], errors[case] = estimate.value, estimate.error
    mass = fitted.outcome.constraint_log_mass or Estimate(0, 0)
    return Evidences(values - mass.value, np.hypot(errors, mass.error), reliable, first, len(rows))
