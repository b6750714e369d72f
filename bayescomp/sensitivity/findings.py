"""What the sweeps show, as data."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from bayescomp.analysis.odds import category, exponential
from bayescomp.numerics import Estimate
from bayescomp.sensitivity.records import LOADED, Caution, Ceiling, Curve, SweepPoint

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = [
    "kind", "parameter", "factor", "prior", "hypothesis", "log_evidence", "error", "conflict",
    "changed_in", "reliable",
]  # fmt: skip


@dataclass(frozen=True)
class TippingPoint:
    """Where a rival's evidence overtakes the best hypothesis's.

    Attributes:
        factor: Interpolated between points; NaN for a change of family.
        prior: The first prior tried at which `winner` leads.
        changed_in: The hypotheses in which the prior was changed.
    """

    kind: str
    parameter: str
    factor: float
    prior: str
    winner: str
    changed_in: tuple[str, ...]


def overturns(point: SweepPoint, best: str) -> bool:
    """Say whether a rival leads by more than rounding or chance would explain."""
    lead = point.lead(best)
    return -lead.value > max(0.1, 3 * lead.error)


def _arms(curve: Curve, best: str) -> Iterator[list[SweepPoint]]:
    """Yield runs of points that lead away from the declared prior."""
    points = curve.counted
    if not math.isnan(curve.origin):
        yield [point for point in points if point.factor >= curve.origin]
        yield [point for point in reversed(points) if point.factor <= curve.origin]
    elif any(math.isnan(point.factor) for point in points):
        yield from ([point] for point in points)
    else:  # a user's curve, read outwards from wherever the best hypothesis leads
        leads = [point.lead(best).value >= 0 for point in points]
        for i, (before, after) in enumerate(pairwise(leads)):
            if before != after:
                first, *rest = points[i:] if before else points[i + 1 :: -1]
                yield [first, *takewhile(lambda point: point.lead(best).value < 0, rest)]
        if not any(leads):
            yield points


def _tipping_point(curve: Curve, arm: list[SweepPoint], best: str) -> TippingPoint | None:
    clear = next((i for i, point in enumerate(arm) if overturns(point, best)), None)
    if clear is None:
        return None
    last = max((i for i in range(clear) if arm[i].lead(best).value >= 0), default=-1)
    before, after = arm[max(last, 0)], arm[last + 1]
    factor = after.factor
    if last >= 0:
        share = before.lead(best).value / (before.lead(best).value - after.lead(best).value)
        share = share if math.isfinite(share) else 0.5
        if curve.origin == 0 or min(before.factor, after.factor) <= 0:
            factor = before.factor + share * (after.factor - before.factor)
        else:
            factor = before.factor * (after.factor / before.factor) ** share
    name, winner = curve.label or curve.parameter, arm[clear].rival(best)
    return TippingPoint(curve.kind, name, factor, after.prior, winner, curve.hypotheses)


@dataclass(frozen=True, eq=False)
class Findings:
    """Sweeps, and what follows from them. Every ln B is of `best` over its strongest rival.

    Attributes:
        best: The hypothesis with the largest evidence under the declared priors.
        declared: The evidences under the declared priors.
        not_swept: Why each remaining parameter has no sweep.
        skipped: Why there are no sweeps at all.
        ceilings: Empty if the two leaders have no extra parameter, or no bound was found.
    """

    best: str
    declared: SweepPoint
    scale: str
    curves: tuple[Curve, ...]
    not_swept: Mapping[str, str]
    skipped: str | None = None
    ceilings: tuple[Ceiling, ...] = ()
    cautions: tuple[Caution, ...] = ()

    @property
    def _counted(self) -> list[SweepPoint]:
        return [self.declared, *(point for curve in self.curves for point in curve.counted)]

    @property
    def complete(self) -> bool:
        """Whether every sweep was computed as far as its functions and limits allow."""
        loaded = any(why.endswith(LOADED) for why in self.not_swept.values())
        finished = all(curve.finished for curve in self.curves)
        return finished and not (self.skipped or loaded or self.missed)

    @property
    def missed(self) -> list[Caution]:
        """The cautions on declared evidences that the sweeps showed to be too low."""
        return [caution for caution in self.cautions if caution.kind == "missed"]

    @property
    def robust(self) -> bool:
        """Whether no prior that was tried, short of conflict, lets a rival win."""
        return self.complete and not any(overturns(point, self.best) for point in self._counted)

    @property
    def category_stable(self) -> bool:
        """Whether the label of strength never changes either."""
        return self.robust and len({category(b, self.scale) for b in self.log_range}) == 1

    @cached_property
    def log_range(self) -> tuple[float, float]:
        """The least and greatest ln B."""
        leads = [point.lead(self.best).value for point in self._counted]
        leads = [lead for lead in leads if not math.isnan(lead)]
        return min(leads), max(leads)

    @cached_property
    def influence(self) -> dict[str, float]:
        """The span of ln B over each parameter's own sweeps, largest first."""
        leads: dict[str, list[float]] = {}
        for curve in self.curves:
            if len(curve.parameters) == 1:
                found = leads.setdefault(curve.parameter, [self.declared.lead(self.best).value])
                found += [point.lead(self.best).value for point in curve.counted]
        spans = {n: max(v) - min(v) if max(v) > min(v) else 0.0 for n, v in leads.items()}
        return dict(sorted(spans.items(), key=lambda item: -item[1]))

    @property
    def slopes(self) -> dict[str, Estimate]:
        """d ln B / d ln width for each parameter, and for the extras together.

        A parameter with different priors in different hypotheses is named as "mu in signal".
        """
        return {self.name(c.parameter, c.hypotheses): c.slope for c in self.curves if c.slope}

    @property
    def held_back(self) -> tuple[str, ...]:
        """Each range that was widened less than usual, and why."""
        return tuple(dict.fromkeys(curve.held_back for curve in self.curves if curve.held_back))

    @property
    def turning_odds(self) -> float:
        """The prior odds on `best` below which its strongest rival is the more probable."""
        return exponential(-self.declared.lead(self.best).value)

    def name(self, parameter: str, hypotheses: tuple[str, ...]) -> str:
        """Name a swept parameter, with its hypotheses if the name alone is ambiguous."""
        twins = {curve.hypotheses for curve in self.curves if curve.parameter == parameter}
        return f"{parameter} in {', '.join(hypotheses)}" if len(twins) > 1 else parameter

    @cached_property
    def tipping_points(self) -> tuple[TippingPoint, ...]:
        """Every place where the winner changes, the smallest changes of width first."""
        found = [
            _tipping_point(c, arm, self.best) for c in self.curves for arm in _arms(c, self.best)
        ]

        def distance(tip: TippingPoint) -> tuple[int, float]:
            if tip.kind in ("location", "family", "user"):
                return (2, abs(tip.factor)) if tip.kind == "location" else (3, 0.0)
            return int(tip.kind in ("lower", "upper")), abs(math.log(tip.factor))

        return tuple(sorted(filter(None, found), key=distance))

    def table(self) -> "pd.DataFrame":
        """Return one row for each point and hypothesis."""
        import pandas as pd

        def row(curve: Curve, point: SweepPoint, name: str, estimate: Estimate) -> tuple:
            where = (curve.kind, curve.parameter, point.factor, point.prior, name)
            flags = (point.conflict, ", ".join(curve.hypotheses), point.reliable)
            return (*where, estimate.value, estimate.error, *flags)

        rows = [
            row(curve, point, *item)
            for curve in self.curves
            for point in curve.points
            for item in point.log_evidences.items()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({"conflict": bool, "reliable": bool})
