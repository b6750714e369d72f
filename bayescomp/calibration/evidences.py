"""Evidences of many cases, each by the cheapest of three ways that can vouch for it.

1. Rounds of shared draws, each larger than the last and fitted to the cases that are left.
2. Draws of a case's own, from a proposal fitted to the shared draws that served it best.
3. A full run, with its own search for modes.

Witnesses keep the first two honest: the point that a case's data were made at, some of the real
data's posterior, and the heaviest draws so far. If a draw at a witness would outweigh the sample,
then the sample has missed part of the posterior, and its error is widened to say so.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from bayescomp.analysis.settings import Settings
from bayescomp.calibration import shared
from bayescomp.calibration.cases import Cases
from bayescomp.declare.batching import until_consistent
from bayescomp.engine.cloud import Cloud, blend
from bayescomp.engine.proposal import Proposal
from bayescomp.engine.run import integrate, refine
from bayescomp.errors import NoSupportError
from bayescomp.numerics import Array, Estimate, effective_size, normalised

_FIRST_DRAWS, _CHEAP_DRAWS, _MOST_DRAWS = 1 << 14, 1 << 17, 1 << 20
_WITNESSES = 256
_LOOSEST = 0.1  # errors from fewer than 100 effective draws cannot themselves be trusted
_SKETCHED = 0.3  # the error at which shared draws show where a posterior lies
_FEWEST_GUESSES = 12
_OWN_DRAWS_COST, _FIT_COST = 20_000, 50_000  # in likelihood calls


@dataclass(frozen=True)
class Work:
    """A run's settings, with a way to share out tasks and one to count likelihood calls."""

    settings: Settings
    map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = map
    tick: Callable[[int], object] = int


@dataclass(frozen=True, eq=False)
class Evidences:
    """ln Z of each case.

    Attributes:
        first: ln Z from the first round alone. All cases had the same draws there, so those
            whose likelihoods differ by a constant differ here by that constant.
        separate: How many cases had a full run of their own.
    """

    values: Array
    errors: Array
    reliable: Array
    first: Array
    separate: int = 0


def _outweighing(log_weights: Array, log_sums: Array | float) -> Array:
    return np.exp(np.minimum(log_weights - log_sums, 50))


class _Ledger:
    """The best estimate so far of every case, and its witnesses."""

    def __init__(self, cases: Cases, truths: Array, work: Work) -> None:
        self.cases, self.truths, self.work = cases, truths, work
        self.tolerance = min(work.settings.tolerance, _LOOSEST)
        self.rng = work.settings.stream(cases.fitted.outcome.name, "shared")
        self.known = ~np.isnan(truths[:, 0])
        real = cases.fitted.posterior.sample(_WITNESSES, self.rng)[0]
        self.common = np.concatenate([real, truths[self.known][:_WITNESSES]])
        self.values, self.errors = np.full(cases.size, -np.inf), np.full(cases.size, np.inf)
        self.heaviest = np.full(truths.shape, np.nan)
        self.first = np.empty(0)
        self.leaders: dict[int, Array] = {}

    def _unseen(self, rows: Array, proposal: Proposal) -> Array:
        """Return the largest log weight that a draw would have had at any witness."""
        table, shifts = self.cases.table(self.common), shared.offsets(proposal, self.common)
        parts = shared.blocks(len(rows))
        tops = np.concatenate([(table(rows[part]) + shifts).max(axis=1) for part in parts])
        for points in (self.truths[rows], self.heaviest[rows]):
            has = ~np.isnan(points[:, 0])
            logs = self.cases.paired(rows[has], points[has]) + shared.offsets(proposal, points[has])
            tops[has] = np.maximum(tops[has], logs)
        return tops

    def _enter(self, rows: Array, proposal: Proposal, found: shared.Round) -> None:
        unseen = _outweighing(self._unseen(rows, proposal), found.log_sums)
        values, errors = found.log_sums - math.log(len(found.z)), np.hypot(found.errors, unseen)
        if not len(self.first):
            self.first = np.where(np.isfinite(found.errors), values, np.nan)
        # Choosing among rounds by their errors would favour those that missed something.
        self.values[rows], self.errors[rows], self.heaviest[rows] = values, errors, found.heaviest
        for i in np.flatnonzero((self.errors[rows] > self.tolerance) & np.isfinite(found.errors)):
            earlier = self.leaders.get(int(rows[i]), found.z[:0])[-64:]
            self.leaders[int(rows[i])] = np.concatenate([earlier, found.z[found.leaders[i]]])

    def _pays(self, count: int) -> bool:
        """Say whether a round of `count` draws should cost less than the work that it saves."""
        left = self.errors > self.tolerance
        errors, run = self.errors[left], 2 * min(self.cases.fitted.outcome.calls, 200_000)
        blind = ~self.known[left] & (errors > _SKETCHED)
        savings = np.where(blind, run, _OWN_DRAWS_COST)
        shortfalls = (errors / np.where(blind, _SKETCHED, self.tolerance)).clip(0, 1e3) ** 2
        cost = count * (1 + self.cases.cost * len(errors)) + _FIT_COST
        hopeful = cost < 0.03 * savings.sum()  # a refit may do much more than a larger sample
        return hopeful or any(savings[shortfalls < 2 * g].sum() > g * cost for g in (1, 2, 4, 8))

    def share(self) -> None:
        """Run rounds for as long as they pay, and past the tolerance while they are cheap."""
        cases, fitted, rng = self.cases, self.cases.fitted, self.rng
        rows, count = np.arange(cases.size), _FIRST_DRAWS
        shapes = shared.first_shapes(fitted, self.truths[self.known], rng)
        while True:
            proposal = shared.proposal_of(shapes, fitted.prior.dims)
            found = shared.weigh_all(
                cases, rows, proposal, count, self.tolerance, rng, self.work.tick
            )
            self._enter(rows, proposal, found)
            count, rows = 2 * count, np.flatnonzero(self.errors > self.tolerance / 4)
            cheap = cases.cost < 0.1 and count <= _CHEAP_DRAWS and len(rows) > cases.size / 4
            if not cheap:
                rows = np.flatnonzero(self.errors > self.tolerance)
                if count > _MOST_DRAWS or not self._pays(count):
                    return
            shapes += shared.shapes_of(found.wanted, fitted, rng)


def _guide(z: Array, log_likelihood: Array) -> Cloud:
    """Weigh a case's leading draws by a power of the likelihood that leaves enough of them."""
    logs, least = log_likelihood - log_likelihood.max(), min(2 * z.shape[1] + 4, 0.6 * len(z))

    def spare(log_power: float) -> float:
        return effective_size(normalised(math.exp(log_power) * logs)) - least

    power = 1.0 if spare(0) >= 0 else math.exp(optimize.brentq(spare, -700, 0, xtol=0.1))
    return Cloud.weighted(z, log_likelihood, power * logs)


def _own_draws(
    cases: Cases, settings: Settings, common: Array, task: tuple[int, Array, Array]
) -> tuple[Estimate, int]:
    """Measure one case around its leading draws. Its truth is a witness, but never a guide."""
    case, leaders, truth = task
    target = cases.target(case)
    logs = target.log_likelihood(leaders)
    if np.isfinite(logs).sum() < 8:
        return Estimate(-np.inf, np.inf), 0
    guide = _guide(leaders[np.isfinite(logs)], logs[np.isfinite(logs)])
    rng = settings.stream(cases.fitted.outcome.name, "own draws", case)
    budget = min(settings.max_calls, cases.fitted.outcome.calls + 20_000)
    # The first pass only turns a few points into a fair sketch of the posterior.
    rough = refine(target, guide, rng, tolerance=_LOOSEST, max_calls=budget)
    if rough.sample.outliers is not None:
        guide = blend([rough.sample.cloud().capped(), guide], [0.95, 0.05])
    tolerance = min(settings.tolerance, _LOOSEST / 2)
    run = refine(target, guide, rng, tolerance=tolerance, max_calls=budget)
    if run.diagnostics.problems:
        return Estimate(run.log_evidence.value, np.inf), run.calls
    z = np.concatenate([leaders, common, truth[~np.isnan(truth[:, 0])]])
    top = (target.log_likelihood(z) + shared.offsets(run.sample.proposal, z)).max()
    unseen = _outweighing(top, run.log_evidence.value + math.log(run.sample.count))
    return Estimate(run.log_evidence.value, math.hypot(run.log_evidence.error, unseen)), run.calls


def _full_run(cases: Cases, settings: Settings, case: int) -> tuple[Estimate, bool, int]:
    try:
        run = integrate(
            cases.target(case),
            settings.stream(cases.fitted.outcome.name, "full run", case),
            tolerance=settings.tolerance,
            max_calls=min(settings.max_calls, 30 * cases.fitted.outcome.calls + 500_000),
            search=settings.search,
            explorer=settings.explorer,
        )
    except NoSupportError:
        return Estimate(-np.inf, 0), False, 0
    return run.log_evidence, not run.diagnostics.problems, run.calls


def _restarting(function: Callable[[Any], Any], task: Any) -> Any:
    return until_consistent(partial(function, task))


def _finish(ledger: _Ledger) -> tuple[Array, int]:
    """Measure what the shared draws left; return which cases are reliable, and the full runs."""
    cases, work, values, errors = ledger.cases, ledger.work, ledger.values, ledger.errors
    reliable, left = np.ones(cases.size, bool), np.flatnonzero(errors > ledger.tolerance)

    def run_fully(rows: Array) -> None:
        function = partial(_restarting, partial(_full_run, cases, work.settings))
        for row, (estimate, sound, calls) in zip(
            rows, work.map(function, rows.tolist()), strict=True
        ):
            values[row], errors[row], reliable[row] = estimate.value, estimate.error, sound
            work.tick(calls)

    # Where the shared draws saw too little to rule out other modes, leading draws are a guess.
    # A truth is a draw from its posterior, so many guesses together show whether modes get lost.
    guided = np.isin(left, list(ledger.leaders))
    sketched = left[guided & (errors[left] <= _SKETCHED)]
    guesses = left[guided & (errors[left] > _SKETCHED) & ledger.known[left]]
    guesses = guesses[: len(guesses) * (len(guesses) >= _FEWEST_GUESSES)]
    rows = np.concatenate([sketched, guesses])
    tasks = ((row, ledger.leaders[row], ledger.truths[[row]]) for row in rows.tolist())
    function = partial(_restarting, partial(_own_draws, cases, work.settings, ledger.common))
    for row, (estimate, calls) in zip(rows, work.map(function, tasks), strict=True):
        values[row], errors[row] = estimate.value, estimate.error
        work.tick(calls)
    failed = left[errors[left] > ledger.tolerance]
    caught = np.intersect1d(failed, guesses)
    caught = caught[np.isfinite(errors[caught])]
    before = values[caught]
    run_fully(failed)
    if (values[caught] - before > 4 * np.hypot(errors[caught], 0.6 * ledger.tolerance)).any():
        run_fully(np.setdiff1d(guesses, failed))
        failed = np.union1d(failed, guesses)
    return reliable, len(failed)


def evidences(cases: Cases, work: Work, truths: Array | None = None) -> Evidences:
    """Return every case's evidence. `truths` has the point that made each one's data, or NaN."""
    dims = cases.fitted.prior.dims
    if not dims:
        exact = cases.paired(np.arange(cases.size), np.empty((cases.size, 0)))
        return Evidences(exact, np.zeros(cases.size), np.ones(cases.size, bool), exact)
    ledger = _Ledger(cases, np.full((cases.size, dims), np.nan) if truths is None else truths, work)
    ledger.share()
    reliable, separate = _finish(ledger)
    mass = cases.fitted.outcome.constraint_log_mass or Estimate(0, 0)
    errors = np.hypot(ledger.errors, mass.error)
    return Evidences(ledger.values - mass.value, errors, reliable, ledger.first, separate)
