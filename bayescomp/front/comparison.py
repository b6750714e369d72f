"""`compare`, and the result that it returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bayescomp.analysis import odds
from bayescomp.analysis.agreement import check_comparable, fit_p_value, unchecked_constants
from bayescomp.analysis.measurement import remeasure, require_unchanged
from bayescomp.analysis.settings import refuse_unknown
from bayescomp.analysis.standing import Standing
from bayescomp.declare.evaluator import Evaluator
from bayescomp.declare.hypothesis import Hypothesis
from bayescomp.declare.prior import clean_priors
from bayescomp.errors import DeclarationError, UnknownNameError, suggestion
from bayescomp.front.calibrating import Calibrating
from bayescomp.front.evidence import RUN_OPTIONS, Evidence, evidences_of, require_hypothesis
from bayescomp.front.reporting import Reporting
from bayescomp.front.session import Session
from bayescomp.front.sweeping import Sweeping
from bayescomp.reports.text import comparison_text
from bayescomp.storage.files import PathLike


class Comparison(Sweeping, Calibrating, Reporting):
    """Evidences of competing hypotheses. `result[name]` is one hypothesis's `Evidence`."""

    def with_priors(
        self,
        changes: Mapping[str, Any],
        *,
        only: str | Iterable[str] | None = None,
        sensitivity: bool = False,
    ) -> "Comparison":
        """Return the comparison under other priors, to the same tolerance.

        Args:
            changes: New priors by parameter; each applies wherever the parameter is declared.
            only: The hypothesis or hypotheses to change, if not all.
            sensitivity: Whether to run the new comparison's sweeps at once.
        """
        changes = clean_priors(changes)
        names = list(self) if only is None else [only] if isinstance(only, str) else list(only)
        chosen = [self[name].hypothesis for name in names]
        declared = list(dict.fromkeys(p for hypothesis in chosen for p in hypothesis.priors))
        for name in changes:
            if name not in declared:
                place = "no hypothesis has" if only is None else f"{', '.join(names)} has no"
                raise UnknownNameError(f"{place} parameter {name!r}. {suggestion(name, declared)}")
        changed = [
            hypothesis.with_priors(own)
            for hypothesis in chosen
            if (
                own := {name: prior for name, prior in changes.items() if name in hypothesis.priors}
            )
        ]

        def work() -> Comparison:
            evidences = dict(self.evidences) | {h.name: self._again(h) for h in changed}
            return _assembled(evidences, self.standing, self.session, sensitivity)

        return self.session.whole(work)

    def _again(self, hypothesis: Hypothesis) -> Evidence:
        old, evaluator = self[hypothesis.name], Evaluator(hypothesis)
        run = partial(self.session.run, "evidence", [evaluator])
        run(partial(require_unchanged, old.measurement))
        run(evaluator.preflight)
        stream = (old.log_evidence.value, hypothesis.prior.describe())
        work = partial(remeasure, old.measurement, old.reliable, evaluator, old.settings, *stream)
        measurement, outcome = run(work)
        return Evidence(outcome, old.settings, measurement)

    def __repr__(self) -> str:
        return comparison_text(self.standing, self.findings)


def _assembled(
    evidences: dict[str, Evidence], standing: Standing, session: Session, sensitivity: bool
) -> Comparison:
    standing = replace(standing, outcomes={name: e.outcome for name, e in evidences.items()})
    _ = standing.probabilities  # raises if every hypothesis is impossible
    best = evidences[standing.ranking[0]]
    p_value = fit_p_value(best.measurement, best.outcome, standing.settings)
    result = Comparison(evidences, replace(standing, fit_p_value=p_value), session)
    if sensitivity:
        _ = result.sensitivity
    return result


def compare(
    hypotheses: Iterable[Hypothesis] | Mapping[str, Any],
    *,
    prior_probabilities: Mapping[str, float] | None = None,
    sensitivity: bool = True,
    scale: str = "jeffreys",
    seed: int | None = None,
    tolerance: float = 0.01,
    search: float = 1,
    engine: str = "batch",
    workers: Any = 1,
    progress: bool | None = None,
    max_calls: int | None = None,
    checkpoint: PathLike | None = None,
    **unknown: Any,
) -> Comparison:
    """Compare two or more hypotheses, and see how far their priors can move the verdict.

    Args:
        hypotheses: Accounts of the same data, each with its own name; or PyMC models by name.
        prior_probabilities: One for each name; they are scaled to sum to 1. Equal by default.
        sensitivity: Whether to run the sweeps now. Otherwise `result.sensitivity` runs them.
        scale: "jeffreys" or "kass-raftery", for labels.

    The other options are those of `evidence`, and apply to each hypothesis.
    """
    refuse_unknown(unknown, ["prior_probabilities", "sensitivity", "scale", *RUN_OPTIONS])
    session = Session(progress, workers, checkpoint)
    settings = session.settings(seed, tolerance, search, engine, max_calls)
    if isinstance(hypotheses, Mapping):
        hypotheses = [Hypothesis.from_pymc(name, model) for name, model in hypotheses.items()]
    if not isinstance(hypotheses, Iterable) or isinstance(hypotheses, str):
        raise DeclarationError(f"compare takes a list of hypotheses, not {hypotheses!r:.60}.")
    listed = [require_hypothesis(hypothesis) for hypothesis in hypotheses]
    check_comparable(listed)
    shares = odds.prior_shares(prior_probabilities, [hypothesis.name for hypothesis in listed])
    assumed, unchecked = prior_probabilities is None, unchecked_constants(listed)
    standing = Standing({}, shares, assumed, settings, odds.check_scale(scale), unchecked)

    def work() -> Comparison:
        evidences = {e.name: e for e in evidences_of(listed, settings, session)}
        return _assembled(evidences, standing, session, sensitivity)

    return session.whole(work)
