"""Computes curves, walking each arm outwards so that every run helps the next point."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bayescomp.analysis.integral import SHADOW
from bayescomp.analysis.measurement import Measurement
from bayescomp.analysis.pool import poolable
from bayescomp.declare.prior import JointPrior
from bayescomp.errors import NoSupportError
from bayescomp.numerics import Estimate
from bayescomp.sensitivity.plans import Arm, Plan, Step
from bayescomp.sensitivity.records import Curve, SweepPoint
from bayescomp.sensitivity.territory import Territory

CONFLICT = 2.0  # fall in the posterior mean of ln L
TOLERANCE = 0.035  # in each evidence, so that a Bayes factor has at most 0.05
_COARSE = 0.3
_LEAST_CALLS = 2000
_OUT_OF_BUDGET = "the budget of likelihood calls ran out; raise max_calls"


class _EndOfArmError(Exception):
    """An arm cannot go on; the message says why."""


@dataclass
class Sweeper:
    """Runs plans against the hypotheses that have free parameters.

    Attributes:
        declared: Every hypothesis's evidence under its declared prior.
        known: Each hypothesis's draws, with those added for the parameter now being swept.
    """

    territories: Mapping[str, Territory]
    declared: Mapping[str, Estimate]
    known: dict[str, Measurement] = field(default_factory=dict)

    def _priors(self, plan: Plan, step: Step) -> dict[str, JointPrior]:
        return {n: plan.prior(step, n, self.territories[n].declared) for n in plan.hypotheses}

    def _first_failure(self, plan: Plan, arm: Arm) -> tuple[Arm, str | None]:
        """Cut an arm short of the first step at which a function fails."""

        def failure(position: float) -> str | None:
            priors = self._priors(plan, arm.step(position))
            return next(
                filter(None, (self.territories[n].probe(p) for n, p in priors.items())), None
            )

        if arm.positions and failure(arm.positions[-1]):
            for i, position in enumerate(arm.positions):
                if reason := failure(position):
                    return replace(arm, positions=arm.positions[:i]), reason
        return arm, None

    def _outer_blocks(self, plans: Sequence[Plan], name: str) -> dict:
        """Return, for each parameter of a hypothesis, a block that spans all its outward steps."""
        territory, steps = self.territories[name], {}  # type: ignore[var-annotated]
        for plan in sorted(plans, key=lambda plan: plan.kind == "width"):
            group = plan.groups[0]
            spans = plan.kind == "width" or (group.is_range and plan.kind in ("lower", "upper"))
            if spans and name in group.hypotheses and group.block.example.continuous:
                for position in plan.arms[1].positions[-1:]:
                    prior = plan.prior(plan.arms[1].step(position), name, territory.declared)
                    steps.setdefault(group.block.name, []).append(prior.blocks[group.block.name])
        return {p: territory.outer_block(p, blocks) for p, blocks in steps.items()}

    def prepare(self, plans: Sequence[Plan]) -> list[tuple[Plan, list[str]]]:
        """Cut the plans to where every function works, then search all that is left at once."""
        failing = {
            (name, parameter)
            for name, territory in self.territories.items()
            for parameter, block in self._outer_blocks(plans, name).items()
            if territory.probe(territory.declared.changed({parameter: block}))
        }
        cut = []
        for plan in plans:
            suspect = plan.kind == "joint" or any(
                (name, plan.groups[0].block.name) in failing for name in plan.hypotheses
            )
            arms = [self._first_failure(plan, a) if suspect else (a, None) for a in plan.arms]
            reasons = [reason for _, reason in arms if reason]
            cut.append((replace(plan, arms=tuple(arm for arm, _ in arms)), reasons))
        for name, territory in self.territories.items():
            territory.search_widely(self._outer_blocks([plan for plan, _ in cut], name))
        return cut

    def _drop(self, priors: Mapping[str, JointPrior]) -> tuple[float, float]:
        """Return the largest fall in fit that the draws at hand show, and their least size."""
        drop, size = -math.inf, math.inf
        for name, prior in priors.items():
            if poolable(self.known[name].pool.prior, prior):
                reading = self.known[name].pool.read(prior)
                drop, size = (
                    max(drop, self.territories[name].fit - reading.fit),
                    min(size, reading.size),
                )
        return drop, size

    def _onset(self, plan: Plan, arm: Arm, inner: float, outer: float) -> Step | None:
        """Find where conflict has just begun, which the draws at hand can still measure."""
        for _ in range(10):
            middle = (inner + outer) / 2
            step = arm.step(middle)
            drop, size = self._drop(self._priors(plan, step))
            if CONFLICT + 0.1 < drop <= SHADOW and size >= 20:
                return step
            inner, outer = (middle, outer) if drop <= CONFLICT + 0.1 else (inner, middle)
        return None

    def point(
        self, priors: Mapping[str, JointPrior], tolerance: float = TOLERANCE
    ) -> tuple[dict[str, Estimate], float, bool]:
        """Return every evidence, the largest fall in fit, and whether all runs were reliable."""
        evidences, drop, reliable = dict(self.declared), -math.inf, True
        for name, prior in priors.items():
            territory = self.territories[name]
            effort = territory.effort(tolerance)
            if effort.max_calls < _LEAST_CALLS:
                raise _EndOfArmError(_OUT_OF_BUDGET)
            try:
                if failure := territory.failure_within(prior):
                    raise _EndOfArmError(failure)
                seen = territory.failures.count
                known, reading = self.known[name].settle(prior, effort, sweeping=True)
            except NoSupportError as error:
                raise _EndOfArmError(territory.failure_within(prior) or str(error)) from None
            if territory.failures.count > seen and (failure := territory.failure_within(prior)):
                raise _EndOfArmError(failure)
            if poolable(self.known[name].pool.prior, prior):
                self.known[name] = known
            evidences[name], drop = reading.log_evidence, max(drop, territory.fit - reading.fit)
            reliable &= reading.reliable
        return evidences, drop, reliable

    def _walk(self, plan: Plan, arm: Arm, points: list[SweepPoint]) -> None:
        for inner, position in zip((0.0, *arm.positions), arm.positions, strict=False):
            step, tolerance = arm.step(position), TOLERANCE
            priors = self._priors(plan, step)
            drop = self._drop(priors)[0] if arm.may_conflict else 0.0
            if drop > CONFLICT + 0.1:
                tolerance = _COARSE
                onset = None if drop <= SHADOW else self._onset(plan, arm, inner, position)
                step, priors = (onset, self._priors(plan, onset)) if onset else (step, priors)
            evidences, drop, reliable = self.point(priors, tolerance)
            if drop <= CONFLICT and tolerance > TOLERANCE:
                evidences, drop, reliable = self.point(priors)
            conflict = arm.may_conflict and drop > CONFLICT
            points.append(
                SweepPoint(step.factor, _words(plan, priors), evidences, conflict, reliable)
            )
            if conflict:
                return

    def curve(self, plan: Plan, reasons: Sequence[str] = ()) -> Curve:
        points, ended = [], list(reasons)
        if not math.isnan(plan.origin):
            priors = {name: self.territories[name].declared for name in plan.hypotheses}
            points.append(SweepPoint(plan.origin, _words(plan, priors), self.declared))
        for arm in plan.arms:
            try:
                self._walk(plan, arm, points)
            except _EndOfArmError as end:
                ended.append(str(end))
        return Curve(
            kind=plan.kind,
            parameters=tuple(group.block.name for group in plan.groups),
            hypotheses=plan.hypotheses,
            points=tuple(sorted(points, key=lambda point: point.factor)),
            origin=plan.origin,
            held_back=plan.held_back,
            ended=tuple(dict.fromkeys(ended)),
            finished=_OUT_OF_BUDGET not in ended,
        )

    def forget(self) -> None:
        """Drop the draws made for one parameter's sweeps, which would only slow the next."""
        self.known = {name: territory.base for name, territory in self.territories.items()}

    def curves(self, plans: Sequence[Plan]) -> tuple[Curve, ...]:
        found, groups = [], None
        for plan, reasons in self.prepare(plans):
            if plan.groups != groups:
                self.forget()
            groups = plan.groups
            found.append(self.curve(plan, reasons))
        return tuple(found)


def _words(plan: Plan, priors: Mapping[str, JointPrior]) -> str:
    blocks = [priors[group.hypotheses[0]].blocks[group.block.name] for group in plan.groups]
    return str(blocks[0]) if len(blocks) == 1 else "; ".join(f"{b.name}: {b}" for b in blocks)
