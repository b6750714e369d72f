"""Explore, measure, check; and spend more whenever a check fails."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescomp.engine.adapt import Adapter
from bayescomp.engine.cloud import Cloud
from bayescomp.engine.explore import Exploration, explore, live_points
from bayescomp.engine.survey import Survey, survey_prior
from bayescomp.engine.target import Meter, Target
from bayescomp.engine.trial import Trial
from bayescomp.engine.weighing import Sample, weigh
from bayescomp.numerics import Estimate

Explorer = Callable[[Meter, Survey, int, np.random.Generator], Exploration]
_MAX_EXPLORATIONS = 8
_MAX_MEASUREMENTS = 5
_MANY, _COUNTLESS = 8, 100  # modes


@dataclass(frozen=True)
class Diagnostics:
    """What the checks on a run saw.

    Attributes:
        problems: Why the run is unreliable; empty when it is reliable.
        explorations: Independent searches for the posterior.
        live_points: Size of the largest of them.
        modes: Separate modes in the final proposal.
        effective_draws: Effective size of the measuring sample.
        pareto_k: Shape of the tail of its weights.
        thin_share: Share of the posterior that the reverse check found too thinly proposed.
        insertion_z: Departure of new live points' likelihood ranks from uniform.
        smallest_share: The smallest share of the prior that the search hits 19 times in 20.
    """

    problems: tuple[str, ...] = ()
    explorations: int = 0
    live_points: int = 0
    modes: int = 0
    effective_draws: float = 0.0
    pareto_k: float = 0.0
    thin_share: float = 0.0
    insertion_z: float = 0.0
    smallest_share: float = 0.0


@dataclass(frozen=True)
class Run:
    """The measuring sample, the evidence with its final error, and the explorer's own estimate."""

    sample: Sample
    log_evidence: Estimate
    nested_log_evidence: Estimate
    diagnostics: Diagnostics
    calls: int


def _gap(a: Estimate, b: Estimate) -> float:
    """Return how far `a` lies above `b`, in units of the largest gap that chance explains."""
    return (a.value - b.value) / (4 * math.hypot(a.error, b.error) + 0.05)


def _suspect(exploration: Exploration, trial: Trial) -> bool:
    """Say whether one search is too little to trust."""
    return (
        max(exploration.modes, trial.modes) > 1
        or exploration.memory > 0.7
        or abs(exploration.insertion) > 4.5
        or abs(_gap(exploration.log_evidence, trial.pilot.log_evidence)) > 1
    )


def _weight_problems(sample: Sample, trial: Trial) -> list[str]:
    tolerance, problems = trial.tolerance, []
    if sample.estimate.error > tolerance:
        problems.append(f"the error did not reach the tolerance of {tolerance:g}")
    if sample.pareto_k > 0.7 and sample.heaviest > 0.3 * tolerance:
        problems.append(f"a few draws carry too much weight (Pareto k = {sample.pareto_k:.2f})")
    if trial.thin_share > 2 * trial.allowed_thin:
        problems.append("part of the posterior was not shown to be well sampled")
    return problems


def _measure(adapter: Adapter, trial: Trial) -> tuple[Sample, Trial, list[Estimate]]:
    """Weigh a sample sized from the pilot; refit and start afresh if its weights misbehave."""
    meter, attempts, count = adapter.meter, [], 0
    while True:
        # A sample that failed has shown more of the weights' tail than any pilot.
        count = max(min(max(trial.draws, count), meter.left, meter.budget // 3), 2)
        sample = weigh(meter, trial.proposal, count, adapter.rng)
        attempts.append(sample.log_evidence)
        hopeless = sample.outliers is None or meter.left < count + 10_000
        if hopeless or len(attempts) == _MAX_MEASUREMENTS:
            return sample, trial, attempts
        if not _weight_problems(sample, trial):
            return sample, trial, attempts
        assert sample.outliers is not None
        adapter.learn(sample.cloud().capped(), 0.6)
        adapter.learn(sample.outliers, 0.02)
        adapter.rich = True
        trial = adapter.settle()


def _widened(sample: Sample, trial: Trial, others: list[Estimate]) -> Estimate:
    """Return the estimate with an error that spans everything independent attempts gave."""
    own = sample.estimate
    gaps = [math.hypot(o.value - own.value, o.error) for o in others if math.isfinite(o.value)]
    return Estimate(own.value, max(own.error, min(trial.thin_share, 1.0), *gaps))


def _record(
    adapter: Adapter, trial: Trial, explorations: list[Exploration], draws: int, settled: bool
) -> Run:
    sample, trial, attempts = _measure(adapter, trial)
    problems = _weight_problems(sample, trial)
    nested = [exploration.log_evidence for exploration in explorations]
    if not settled:
        problems.append("independent searches did not agree on where the posterior lies")
    if nested and min(_gap(estimate, sample.log_evidence) for estimate in nested) > 1.5:
        problems.append("nested sampling found more evidence than importance sampling")
    estimate = _widened(sample, trial, attempts + nested) if problems else sample.estimate
    if explorations and not any(exploration.finished for exploration in explorations):
        problems = ["the budget ended before the search reached the posterior"]
        climb_left = explorations[0].shortfall
        value = estimate.value if math.isfinite(estimate.value) else nested[0].value
        spread = _widened(sample, trial, attempts + nested).error
        estimate = Estimate(value, spread + climb_left)
    diagnostics = Diagnostics(
        problems=tuple(problems),
        explorations=len(explorations),
        live_points=max((exploration.live for exploration in explorations), default=0),
        modes=trial.modes,
        effective_draws=sample.count / (1 + sample.variance),
        pareto_k=sample.pareto_k,
        thin_share=trial.thin_share,
        insertion_z=explorations[-1].insertion if explorations else 0.0,
        smallest_share=min(3 / draws, 1.0) if draws else 0.0,
    )
    return Run(
        sample, estimate, _nested_estimate(nested, estimate), diagnostics, adapter.meter.calls
    )


def _nested_estimate(nested: list[Estimate], measured: Estimate) -> Estimate:
    """Return the first search's estimate, with an error no smaller than later work has shown."""
    if not nested:
        return measured
    scatter = float(np.std([e.value for e in nested], ddof=1)) if len(nested) > 1 else 0.0
    missed = abs(nested[0].value - measured.value) if abs(_gap(nested[0], measured)) > 1 else 0.0
    return Estimate(nested[0].value, max(nested[0].error, scatter, missed))


def integrate(
    target: Target,
    rng: np.random.Generator,
    *,
    tolerance: float,
    max_calls: int,
    search: float = 1.0,
    explorer: Explorer = explore,
) -> Run:
    """Find the posterior and measure its mass to within `tolerance` in the logarithm."""
    meter = Meter(target, max_calls)
    survey = survey_prior(meter, search, rng)
    meter.find_symmetry(survey.z, survey.log_likelihood)
    live = min(live_points(target.dims, math.sqrt(search)), max(max_calls // 100, 20))
    explorations, draws = [explorer(meter, survey, live, rng)], survey.draws
    cost = meter.calls
    adapter = Adapter(meter, explorations[0].cloud, tolerance, rng)
    trial = adapter.settle(survey, search)
    settled = explorations[0].finished and not adapter.surprised
    settled = settled and not _suspect(explorations[0], trial)
    # Search again, each time harder, until a search finds nothing that the proposal lacks.
    # Many modes, some found only by climbing, count as a run of finds already.
    fruitful = 2 if adapter.surprised and _MANY <= trial.modes < _COUNTLESS else 0
    fruitless = 0
    while not settled and len(explorations) < _MAX_EXPLORATIONS and meter.left > 3 * cost:
        before, scale = meter.calls, min(2 ** (len(explorations) - 1), 8)
        survey = survey_prior(meter, search * min(scale, 4), rng)
        # Among very many modes, live points hold only a sample of them, however many there are.
        another = explore(meter, survey, live * (scale if trial.modes < _COUNTLESS else 1), rng)
        explorations.append(another)
        cost, draws = meter.calls - before, draws + survey.draws
        missed = trial.thin(another.cloud)
        adapter.learn(another.cloud, 0.4)
        new_peaks = adapter.look_for_peaks(trial, survey, search * 2 * scale)
        if another.finished and missed <= trial.allowed_thin and not new_peaks:
            fruitless += 1
            settled = fruitless > (fruitful > 1)  # after a run of finds, one blank may be luck
        else:
            fruitful, fruitless, trial = fruitful + 1, 0, adapter.settle()
    return _record(adapter, trial, explorations, draws, settled)


def refine(
    target: Target, guide: Cloud, rng: np.random.Generator, *, tolerance: float, max_calls: int
) -> Run:
    """Measure a posterior that is already sketched, with no new search."""
    meter = Meter(target, max_calls)
    meter.find_symmetry(guide.z, guide.log_likelihood)
    adapter = Adapter(meter, guide, tolerance, rng)
    return _record(adapter, adapter.settle(), [], 0, settled=True)
