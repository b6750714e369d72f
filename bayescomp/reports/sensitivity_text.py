"""The findings of the sweeps, as sentences."""

from bayescomp.analysis.odds import category, label
from bayescomp.reports.numbers import factor_text, listed
from bayescomp.sensitivity.findings import Findings, TippingPoint


def _category_text(log_factor: float, findings: Findings) -> str:
    against = " against" if category(log_factor, findings.scale) < 0 else ""
    return f'"{label(log_factor, findings.scale)}"{against}'


def verdict_text(findings: Findings) -> str:
    """Say whether the priors can change the winner, and over what range they move B."""
    if findings.skipped:
        return f"Not examined, because {findings.skipped}."
    if not findings.curves:
        return "There is no continuous prior to vary."
    low, high = findings.log_range
    span = f"B runs from {factor_text(low)} to {factor_text(high)}"
    if high > low:
        span += f" (a factor of {factor_text(high - low)})"
    labels = [_category_text(value, findings) for value in (low, high)]
    span += f", always {labels[0]}." if labels[0] == labels[1] else f", {labels[0]} to {labels[1]}."
    if findings.tipping_points:
        return f"Fragile: other priors change the winner. {span}"
    if not findings.complete:
        return f"Not established, because the sweeps did not finish. So far {span}"
    if findings.category_stable:
        return f"Robust: no prior tried changes the winner or the strength. {span}"
    return f"Robust in direction only: no prior tried changes the winner, but {span}"


def tipping_text(tip: TippingPoint) -> str:
    start = f"{tip.winner} wins once"
    if tip.kind == "family":
        return f"{start} the prior of {tip.parameter} is {tip.prior}."
    if tip.kind == "location":
        way = "up" if tip.factor > 0 else "down"
        distance = f"{abs(tip.factor):.2g} of its width"
        return f"{start} the prior of {tip.parameter} moves {way} by {distance}."
    size = (
        f"{tip.factor:.2g} times wider"
        if tip.factor > 1
        else f"{1 / tip.factor:.2g} times narrower"
    )
    if tip.kind == "joint":
        return f"{start} the priors of {listed(tip.parameter.split(', '))} are each {size}."
    end = "" if tip.kind == "width" else f" at its {tip.kind} end"
    return f"{start} the prior of {tip.parameter} is {size}{end}."


def finding_texts(findings: Findings, most: int | None = None) -> list[str]:
    """Return the findings, most important first. `most` limits the tipping points."""
    texts = [tipping_text(tip) for tip in findings.tipping_points[:most]]
    ranked = [f"{name} ({span:.2g})" for name, span in findings.influence.items() if span >= 0.1]
    if ranked and most != 0:
        texts.append(f"Most influential, by span of ln B: {', '.join(ranked[: most and 5])}.")
    curves = findings.curves
    texts += [f"{text}." for text in dict.fromkeys(c.held_back for c in curves if c.held_back)]
    ended: dict[str, tuple[list[str], str]] = {}
    for curve in curves:
        for reason in curve.ended[:1]:
            key = curve.parameter if curve.finished else "the remaining parameters"
            ended.setdefault(key, ([], reason))[0].append(curve.kind)
    for parameter, (kinds, reason) in ended.items():
        which = listed(list(dict.fromkeys(kinds)))
        texts.append(f"Sweeps of {parameter} ({which}) ended early: {reason.rstrip('.')}.")
    doubtful = sum(not point.reliable for curve in curves for point in curve.counted)
    if doubtful:
        texts.append(
            f"{doubtful} points failed their checks, and have widened errors in the table."
        )
    if findings.not_swept:
        unswept = [f"{name} ({why})" for name, why in findings.not_swept.items()]
        texts.append(f"Not swept: {', '.join(unswept)}.")
    return texts
