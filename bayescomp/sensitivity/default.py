"""The analysis that `compare` runs unasked."""

from collections.abc import Mapping

from bayescomp.analysis.measurement import Measurement, Outcome
from bayescomp.analysis.settings import Settings
from bayescomp.sensitivity.findings import Findings
from bayescomp.sensitivity.plans import default_plans
from bayescomp.sensitivity.records import SweepPoint
from bayescomp.sensitivity.sweep import Sweeper
from bayescomp.sensitivity.territory import Territory


def default_findings(
    measurements: Mapping[str, Measurement],
    outcomes: Mapping[str, Outcome],
    settings: Settings,
    scale: str,
) -> Findings:
    declared = {name: outcome.log_evidence for name, outcome in outcomes.items()}
    ranking = sorted(declared, key=lambda name: -declared[name].value)
    origin = SweepPoint(1.0, "as declared", declared)
    if any(outcome.diagnostics.problems for outcome in outcomes.values()):
        return Findings(ranking[0], origin, scale, (), {}, "an evidence is not reliable")
    plans, not_swept = default_plans({n: m.prior for n, m in measurements.items()}, ranking)
    territories = {
        name: Territory(measurement, outcomes[name].fit, settings)
        for name, measurement in measurements.items()
        if measurement.prior.dims
    }
    curves = Sweeper(territories, declared).curves(plans)
    return Findings(ranking[0], origin, scale, curves, not_swept)
