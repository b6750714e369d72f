"""The summaries that `print` shows."""

import math

import numpy as np

from bayescomp.analysis.measurement import Outcome
from bayescomp.analysis.odds import decibans, label, log_of
from bayescomp.analysis.settings import Settings
from bayescomp.analysis.standing import Standing
from bayescomp.numerics import log_sum
from bayescomp.reports.numbers import (
    factor_text,
    listed,
    odds_text,
    paragraph,
    probability_text,
    table_text,
)
from bayescomp.reports.sensitivity_text import finding_texts, verdict_text
from bayescomp.sensitivity.findings import Findings

POOR_FIT = 0.005
SCALE_NAMES = {"jeffreys": "Jeffreys", "kass-raftery": "Kass-Raftery"}


def trouble_text(outcome: Outcome, settings: Settings) -> str:
    """Say why an evidence is unreliable, and what to do next."""
    remedy = f"Run again with max_calls={10 * settings.max_calls}"
    if outcome.calls < settings.max_calls / 4:
        remedy = f"Run again with search={4 * settings.search:g}"
    problems = "; ".join(outcome.diagnostics.problems)
    return (
        f"The evidence of {outcome.name} is not reliable: {problems}. "
        f"{remedy}, or simplify the hypothesis: fewer parameters, or ones that are less entangled."
    )


def headline_texts(standing: Standing) -> list[str]:
    """Say who wins and by how much, or else why that cannot be said."""
    if not standing.reliable:
        troubled = [o for o in standing.outcomes.values() if o.diagnostics.problems]
        return ["No verdict.", *(trouble_text(outcome, standing.settings) for outcome in troubled)]
    best, rival = standing.ranking[:2]
    lead = standing.log_bayes_factor(best, rival)
    if lead.value == math.inf:
        first = f"The data are possible under {best}, and impossible under every rival."
    elif lead.value <= 2 * lead.error:
        first = f"The data do not separate {best} from {rival}: ln B = {lead}."
    else:
        first = (
            f"The data favour {best} over {rival}: B = {factor_text(lead.value)} (ln B = {lead}, "
            f'{decibans(lead.value):.1f} decibans), "{label(lead.value, standing.scale)}" on the '
            f"{SCALE_NAMES[standing.scale]} scale."
        )
    prior = f"prior odds of {odds_text(standing.log_prior_odds(best, rival))}"
    prior = "equal prior odds (assumed)" if standing.assumed_equal else prior
    odds = standing.log_posterior_odds(best, rival).value
    second = "" if math.isnan(odds) else f"With {prior}, the posterior odds are {odds_text(odds)}."
    shares = standing.probabilities
    likeliest = max(shares, key=shares.__getitem__)
    if shares[likeliest] > shares[best]:
        second += f" The most probable hypothesis is still {likeliest}."
    return [first, second.strip()]


def evidence_rows(standing: Standing) -> list[list[str]]:
    """Return the table of evidences, header first. An unreliable one has no probabilities."""
    logs = {
        name: outcome.log_evidence.value + log_of(standing.prior_probabilities[name])
        for name, outcome in standing.outcomes.items()
    }
    rows = [["hypothesis", "ln Z", "fit", "Occam penalty", "prior", "posterior"]]
    for name in standing.ranking:
        outcome = standing.outcomes[name]
        others = log_sum(np.array([value for other, value in logs.items() if other != name]))
        # Kept below zero however small the rest is, so that it never prints as a certainty.
        share = min(-np.logaddexp(0, others - logs[name]), -1e-300) if others > -math.inf else 0.0
        rows.append([
            name,
            str(outcome.log_evidence),
            f"{outcome.fit:.2f}",
            f"{round(outcome.occam_penalty, 2) + 0.0:.2f}",
            f"{standing.prior_probabilities[name]:.3g}",
            probability_text(share) if standing.reliable else "-",
        ])  # fmt: skip
    return rows


def outcome_notes(outcome: Outcome) -> list[str]:
    notes = list(outcome.notes)
    if outcome.impossible_share:
        notes.append(
            f"The model of {outcome.name} gives an impossible distribution on "
            f"{100 * outcome.impossible_share:.2g}% of its prior, which counts as zero likelihood. "
            "If those values are not part of the hypothesis, exclude them with constraint=."
        )
    if outcome.slow_reason:
        notes.append(
            f"{outcome.name} went point by point, because {outcome.slow_reason.rstrip('.')}. "
            "For speed, let it take scalars of shape (n, 1) and vectors of shape (n, k), and "
            "reduce with axis=-1."
        )
    return notes


def caveat_texts(standing: Standing) -> list[str]:
    """Return what the numbers cannot vouch for."""
    notes = []
    if standing.fit_p_value is not None and standing.fit_p_value < POOR_FIT:
        notes.append(
            f"Even {standing.ranking[0]} fits poorly: data simulated from its posterior are almost "
            f"never as improbable as the real data (p < {POOR_FIT}). Consider other hypotheses."
        )
    if standing.unchecked:
        notes.append(
            f"The log_likelihood of {listed(standing.unchecked)} cannot be checked: it must keep "
            "every normalising constant, and use the same data as its rivals."
        )
    notes += [note for outcome in standing.outcomes.values() for note in outcome_notes(outcome)]
    return [*notes, "Probabilities hold only among the hypotheses listed."]


def run_text(outcomes: list[Outcome], settings: Settings) -> str:
    ways = {"in batches" if o.batch_rows else "point by point" for o in outcomes if o.calls > 1}
    calls = sum(outcome.calls for outcome in outcomes)
    parts = [f"Seed {settings.seed}", f"{settings.engine} engine", f"{calls:,} likelihood calls"]
    return ", ".join([*parts, *[" and ".join(sorted(ways))] * bool(ways)]) + "."


def _bullets(texts: list[str]) -> list[str]:
    return [paragraph(text, "  - ") for text in texts]


def sensitivity_text(findings: Findings, most: int | None = None) -> str:
    lines = [
        paragraph(f"Priors. {verdict_text(findings)}"),
        *_bullets(finding_texts(findings, most)),
    ]
    return "\n".join(lines)


def comparison_text(standing: Standing, findings: Findings | None) -> str:
    sections = [
        "\n".join(map(paragraph, headline_texts(standing))),
        table_text(evidence_rows(standing)),
    ]
    if standing.reliable:
        unasked = "Priors. Not examined; read result.sensitivity to run the sweeps."
        sections.append(sensitivity_text(findings, most=3) if findings else unasked)
    notes = [*caveat_texts(standing), run_text(list(standing.outcomes.values()), standing.settings)]
    return "\n\n".join([*sections, "\n".join(["Notes.", *_bullets(notes)])])


def evidence_text(outcome: Outcome, settings: Settings) -> str:
    lines = [
        f"{outcome.name}: ln Z = {outcome.log_evidence} "
        f"(fit {outcome.fit:.2f}, Occam penalty {outcome.occam_penalty:.2f})"
    ]
    if outcome.diagnostics.problems:
        lines.append(paragraph(trouble_text(outcome, settings)))
    marginals = list(outcome.posterior.marginals().items())
    if marginals:
        rows = [
            [name, *(f"{x:.5g}" for x in (m.mean, m.sd, m.low, m.high))] for name, m in marginals
        ]
        lines.append(table_text([["parameter", "mean", "sd", "2.5%", "97.5%"], *rows[:20]]))
        lines += [f"  and {len(rows) - 20} more, in .summary()"] * (len(rows) > 20)
    return "\n".join(lines + _bullets([*outcome_notes(outcome), run_text([outcome], settings)]))
