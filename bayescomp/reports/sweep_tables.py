"""Sweeps as rows, for tables and charts."""

import math

from bayescomp.reports.document import Table
from bayescomp.reports.numbers import factor_text
from bayescomp.sensitivity.analyses import Grid
from bayescomp.sensitivity.findings import Findings, overturns
from bayescomp.sensitivity.records import Curve

_KINDS = {"lower": "lower end", "upper": "upper end", "joint": "together", "user": ""}


def curve_name(curve: Curve, findings: Findings, kind: bool = True) -> str:
    """Name a sweep, with its hypotheses if another prior of the same name was swept apart."""
    name = findings.name(curve.parameter, curve.hypotheses)
    if curve.kind == "joint" and len(name) > 19:
        name = f"{len(curve.parameters)} parameters"
    how = _KINDS.get(curve.kind, curve.kind) if kind else ""
    return f"{name}: {how}" if how else name


def spans(findings: Findings) -> list[tuple[Curve, float, float]]:
    """Return each sweep with its least and greatest ln B short of conflict, widest first."""
    found = []
    for curve in findings.curves:
        leads = [point.lead(findings.best).value for point in (findings.declared, *curve.counted)]
        found.append((curve, min(leads), max(leads)))
    return sorted(found, key=lambda span: span[1] - span[2] if span[2] > span[1] else 0)


def spans_table(findings: Findings, most: int | None = None) -> Table:
    """Return the range of B in each sweep."""
    rows = [
        [
            curve_name(curve, findings),
            factor_text(low),
            factor_text(high),
            "changes" if any(overturns(p, findings.best) for p in curve.counted) else "same",
        ]
        for curve, low, high in spans(findings)[:most]
    ]
    which = "every sweep" if len(rows) == len(findings.curves) else f"the {most} widest sweeps"
    header = ["sweep", "least B", "greatest B", "winner"]
    return Table([header, *rows], f"B of {findings.best} over its best rival in {which}")


def grid_table(grid: Grid) -> Table:
    """Return ln B in each cell, with a row for each step of the first axis."""
    lead = grid.lead

    def cell(i: int, j: int) -> str:
        mark = " (conflict)" if grid.conflict[i, j] else "" if grid.reliable[i, j] else " (?)"
        return "" if math.isnan(lead[i, j]) else f"{lead[i, j]:.2f}{mark}"

    columns = range(len(grid.ticks[1]))
    rows = [[tick, *(cell(i, j) for j in columns)] for i, tick in enumerate(grid.ticks[0])]
    caption = f"ln B of {grid.best} over its best rival, with {grid.labels[1]} across"
    return Table([[grid.labels[0], *grid.ticks[1]], *rows], caption)


def points_table(findings: Findings) -> Table:
    """Return every point of a user's sweep."""
    rows = [["prior", "ln B", "B", "note"]]
    for point in (point for curve in findings.curves for point in curve.points):
        lead = point.lead(findings.best)
        notes = {
            "in conflict": point.conflict,
            "not reliable": not point.reliable,
            f"{point.rival(findings.best)} wins": overturns(point, findings.best),
        }
        note = next((words for words, holds in notes.items() if holds), "")
        rows.append([point.prior, str(lead), factor_text(lead.value), note])
    rows = rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]
    return Table(rows, f"B of {findings.best} over its best rival under each prior")
