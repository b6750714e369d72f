"""The findings of the sweeps, as sentences."""

import math

import numpy as np

from bayescomp.analysis.odds import category, label
from bayescomp.numerics import Estimate
from bayescomp.reports.numbers import factor_text, listed, odds_text, probability_text, table_text
from bayescomp.sensitivity.analyses import Grid, OddsCurve, RatioCurve
from bayescomp.sensitivity.findings import Findings, TippingPoint
from bayescomp.sensitivity.records import LOADED, Caution, Ceiling, Curve


def _few(texts: list[str], most: int | None) -> list[str]:
    return (
        texts
        if most is None or len(texts) <= most
        else [*texts[:most], f"{len(texts) - most} more"]
    )


def _category_text(log_factor: float, scale: str) -> str:
    return f'"{label(log_factor, scale)}"{" against" * (category(log_factor, scale) < 0)}'


def _range_text(best: str, low: float, high: float, scale: str) -> str:
    span = f"B for {best} runs from {factor_text(low)} to {factor_text(high)}"
    if low < high and math.isfinite(high - low):
        span += f" (a factor of {factor_text(high - low)})"
    first, last = (_category_text(value, scale) for value in (low, high))
    return f"{span}, always {first}." if first == last else f"{span}, from {first} to {last}."


def _held_back_text(findings: Findings) -> str:
    guessed = any(": kept " in text for text in findings.held_back)
    remedy = " To go further, give limits=(low, high)." * guessed
    return f" Held back: {', '.join(findings.held_back)}.{remedy}" if findings.held_back else ""


def verdict_text(findings: Findings) -> str:
    """Say whether the priors can change the winner, and over what range they move B."""
    loaded = list(dict.fromkeys(why for why in findings.not_swept.values() if why.endswith(LOADED)))
    if findings.skipped or (loaded and not findings.curves):
        return f"Not examined, because {findings.skipped or listed(loaded)}."
    if not findings.curves:
        return "There is no continuous prior to vary."
    if findings.missed:
        low = [f"{each.hypotheses[0]} (by about {each.detail})" for each in findings.missed]
        return (
            "Do not use this result: the sweeps found mass that the first search missed, so ln Z "
            f"is too low for {listed(low)}. Run again with search=10."
        )
    if findings.tipping_points:
        start = "Fragile: other priors change the winner."
    elif not findings.complete:
        start = f"Not established, because {listed(loaded) or 'the sweeps did not finish'}. So far"
    elif findings.category_stable:
        start = "Robust: no prior tried changes the winner or the strength."
    else:
        start = "Robust in direction only: no prior tried changes the winner."
    span = _range_text(findings.best, *findings.log_range, findings.scale)
    return f"{start} {span}{_held_back_text(findings)}"


def _times(ratio: float) -> str:
    return f"{ratio:.3g}" if ratio < 1.1 else f"{float(f'{ratio:.2g}'):g}"


def tipping_text(tip: TippingPoint, findings: Findings) -> str:
    start, name = f"{tip.winner} wins once", findings.name(tip.parameter, tip.changed_in)
    if math.isnan(tip.factor):
        return f"{tip.winner} wins if the prior of {name} is {tip.prior}."
    if tip.kind == "user":
        if not any(p.lead(findings.best).value >= 0 for c in findings.curves for p in c.counted):
            return f"{tip.winner} wins at every value of {name}."
        return f"The lead passes to {tip.winner} near {name} = {tip.factor:.3g}."
    if tip.kind == "location":
        way = "up" if tip.factor > 0 else "down"
        return f"{start} the prior of {name} moves {way} by {abs(tip.factor):.2g} times its width."
    wider = tip.factor > 1
    size = f"{_times(tip.factor ** (1 if wider else -1))} times {'wider' if wider else 'narrower'}"
    if tip.kind == "joint":
        return f"{start} the priors of {listed(_few(name.split(', '), 5))} are each {size}."
    end = "" if tip.kind == "width" else f" at its {tip.kind} end"
    return f"{start} the prior of {name} is {size}{end}."


def _tipping_texts(findings: Findings, most: int | None) -> list[str]:
    tips = list(findings.tipping_points)
    if most is not None:  # one for each parameter is enough
        first = {tip.parameter: tip for tip in reversed(tips)}
        tips = [tip for tip in tips if first[tip.parameter] is tip][:most]
    return [tipping_text(tip, findings) for tip in tips]


def _caution_texts(cautions: tuple[Caution, ...], most: int | None) -> list[str]:
    forms = {
        "pressed": "The posterior is pressed against a bound of {}, so that bound sets B.",
        "different": "The hypotheses give different priors to {}, so its width does not cancel.",
        "hugging": "The range of {} hugs the posterior. If it came from these data, B is biased.",
    }
    named = {
        kind: [f"{c.parameter} ({c.detail})" for c in cautions if c.kind == kind] for kind in forms
    }
    return [forms[kind].format(listed(_few(names, most))) for kind, names in named.items() if names]


def _influence_text(findings: Findings, most: int | None) -> list[str]:
    slopes = findings.slopes

    def entry(name: str, span: float) -> str:
        slope = f", slope {round(slopes[name].value, 1) + 0.0:+.1f}" if name in slopes else ""
        return f"{name} ({span:.2g}{slope})"

    ranked = [entry(name, span) for name, span in findings.influence.items() if span >= 0.1]
    text = f"Most influential, by span of ln B: {', '.join(ranked[:most])}."
    return [text] if ranked and findings.curves[0].kind != "user" else []


def ceiling_text(ceiling: Ceiling) -> str:
    return (
        f"No prior on {listed(_few(list(ceiling.parameters), 5))} within the swept ranges can "
        f"raise B for {ceiling.hypothesis} above {factor_text(ceiling.log_bayes_factor.value)}."
    )


def _ended_texts(curves: tuple[Curve, ...], most: int | None) -> list[str]:
    """Give each reason once, and for a parameter whose function failed, only the first."""
    ended: dict[str, tuple[list[Curve], str]] = {}
    for curve in curves:
        if curve.kind == "user":
            return [f"Not computed {why.rstrip('.')}." for why in curve.ended[:most]]
        for reason in curve.ended[:1]:
            key = curve.parameter if curve.finished else reason
            ended.setdefault(key, ([], reason))[0].append(curve)
    texts = []
    for alike, reason in ended.values():
        names = listed(_few(list(dict.fromkeys(p for c in alike for p in c.parameters)), most))
        kinds = listed(list(dict.fromkeys(curve.kind for curve in alike)))
        texts.append(f"Sweeps of {names} ({kinds}) ended early: {reason.rstrip('.')}.")
    return texts[:most]


def _point_texts(findings: Findings) -> list[str]:
    """List the points of a user's own sweep."""
    return [
        f"{f'{curve.label} = {point.factor:g}' if curve.label else point.prior}: "
        f"ln B = {point.lead(findings.best)}"
        f"{', in conflict with the data' * point.conflict}{', unreliable' * (not point.reliable)}."
        for curve in findings.curves
        if curve.kind == "user"
        for point in curve.points
    ]


def finding_texts(findings: Findings, most: int | None = None, points: bool = True) -> list[str]:
    """Return the findings, most important first.

    `most` keeps each list in them short, and `points` lists the points of a user's sweep.
    """
    texts = _tipping_texts(findings, most) + _caution_texts(findings.cautions, most)
    texts += _influence_text(findings, most) + [ceiling_text(each) for each in findings.ceilings]
    lead, own = findings.declared.lead(findings.best).value, _point_texts(findings)
    if most is None and not own and not findings.skipped and math.isfinite(lead):
        rival = findings.declared.rival(findings.best)
        texts.append(f"It takes prior odds of {odds_text(lead)} on {rival} to make the two even.")
    texts += own * points + _ended_texts(findings.curves, most)
    if doubtful := sum(not point.reliable for curve in findings.curves for point in curve.counted):
        texts.append(f"Points that failed their checks, and have widened errors: {doubtful}.")
    if unswept := [f"{name} ({why})" for name, why in findings.not_swept.items()]:
        texts.append(f"Not swept: {', '.join(_few(unswept, most and 2 * most))}.")
    return texts


def _gaps_text(ended: tuple[str, ...]) -> str:
    return f" {len(ended)} not computed, the first {ended[0].rstrip('.')}." if ended else ""


def grid_text(grid: Grid) -> str:
    counted = grid.lead[~grid.conflict & grid.reliable]
    start = f"Over {' and '.join(grid.labels)},"
    if not counted.size:
        return f"{start} no cell is both reliable and free of conflict.{_gaps_text(grid.ended)}"
    span = _range_text(grid.best, counted.min(), counted.max(), grid.scale)
    lost = f"A rival leads in {(counted < 0).sum()} of {counted.size} cells."
    left_out = f" Left out, as in conflict with the data: {grid.conflict.sum()}."
    return f"{start} {span} {lost}{left_out * bool(grid.conflict.any())}{_gaps_text(grid.ended)}"


def grid_table(grid: Grid) -> str:
    """Tabulate ln B, with * on a cell in conflict and ? on one that is unreliable."""
    marks = np.where(grid.reliable, np.where(grid.conflict, "*", " "), "?")
    rows = [
        [tick, *(f"{lead:.2f}{mark}" for lead, mark in zip(leads, row, strict=True))]
        for tick, leads, row in zip(grid.ticks[0], grid.lead, marks, strict=True)
    ]
    return table_text([["ln B", *(f"{tick} " for tick in grid.ticks[1])], *rows])


def odds_curve_text(curve: OddsCurve) -> str:
    a, b, lead = curve.hypothesis, curve.rival, curve.log_bayes_factor.value
    if not math.isfinite(lead):
        return f"No prior odds matter: the data are impossible under {b if lead > 0 else a}."
    chance = probability_text(-float(np.logaddexp(0, lead)))
    return (
        f"{a} is more probable than {b} once its prior odds pass {odds_text(-lead)}: a prior "
        f"probability of {chance} between the two."
    )


def _limit_text(limit: Estimate) -> str:
    exact = limit.error < 1e-6 * abs(limit.value) or not limit.error
    digits = 6 if exact else max(math.ceil(math.log10(abs(limit.value) / limit.error + 1)) + 1, 2)
    return f"{limit.value:.{digits}g}" + f" ± {limit.error:.1g}" * (not exact)


def ratio_curve_text(curve: RatioCurve) -> str:
    name, gaps = curve.parameter, _gaps_text(curve.ended)
    if not curve.values.size:
        return f"R could not be computed at any value of {name}.{gaps}"
    top = int(curve.log_ratios.argmax())
    peak = (
        f"R, for {curve.hypothesis} at a fixed {name} over {curve.null}, is at most "
        f"{factor_text(curve.log_ratios[top])} among the values tried (at {curve.values[top]:.4g})."
    )
    ends = (("below", curve.lower_limit), ("above", curve.upper_limit))
    limits = " or ".join(f"{side} {_limit_text(limit)}" for side, limit in ends if limit)
    if limits:
        return f"{peak} It is under {curve.level:g} for {name} {limits}.{gaps}"
    span = f"from {curve.values[0]:.4g} to {curve.values[-1]:.4g}"
    return f"{peak} It sets no limit at the level {curve.level:g}, {span}.{gaps}"
