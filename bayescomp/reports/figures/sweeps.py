"""Figures of how the priors move the Bayes factor."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from bayescomp.analysis.odds import SCALES, category, label
from bayescomp.numerics import Array
from bayescomp.reports.figures.style import (
    BLUE,
    GREY,
    RED,
    colour,
    finish,
    literal,
    rows_axis,
)
from bayescomp.reports.sweep_tables import curve_name, spans
from bayescomp.sensitivity.analyses import Grid
from bayescomp.sensitivity.findings import Findings, overturns
from bayescomp.sensitivity.records import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 4
_X_NAMES = {
    "location": "shift of the prior, in widths",
    "lower": "prior width over the declared one (lower end moved)",
    "upper": "prior width over the declared one (upper end moved)",
}


def _lead_name(best: str, names: Sequence[str]) -> str:
    rivals = [name for name in names if name != best]
    return f"ln B, {best} over {rivals[0] if len(rivals) == 1 else 'its best rival'}"


def _findings_lead_name(findings: Findings) -> str:
    return _lead_name(findings.best, list(findings.declared.log_evidences))


def _leads(curve: Curve, best: str) -> tuple[Array, Array, Array]:
    """Return ln B at each point (NaN if infinite), its error, and whether it is in conflict."""
    leads = [point.lead(best) for point in curve.points]
    values, errors = np.array([(lead.value, lead.error) for lead in leads]).reshape(-1, 2).T
    conflict = np.array([point.conflict for point in curve.points], bool)
    return np.where(np.isfinite(values), values, np.nan), errors, conflict


def _shade_categories(ax: "Axes", scale: str) -> None:
    """Shade and name the labels of strength that lie within the vertical range."""
    low, high = ax.get_ylim()
    edges = [0.0, *SCALES[scale][0], *(-edge for edge in SCALES[scale][0])]
    for bottom, top in pairwise([low, *sorted(e for e in edges if low < e < high), high]):
        middle = (bottom + top) / 2
        tint, depth = BLUE if middle > 0 else RED, 0.03 + 0.035 * abs(category(middle, scale))
        ax.axhspan(bottom, top, color=tint, alpha=depth, lw=0, zorder=0)
        ax.axhline(top, color="white", lw=0.8, zorder=0.5)
        if top - bottom > 0.055 * (high - low):
            words = label(middle, scale).replace("barely worth mentioning", "barely")
            where, shade = ax.get_yaxis_transform(), GREY if middle > 0 else RED
            ax.text(1.015, middle, words, transform=where, va="center", size="small", color=shade)
    ax.axhline(0, color=GREY, lw=0.8)
    ax.set_ylim(low, high)


def width_curves(findings: Findings) -> list[Curve]:
    """Return the width sweeps that move ln B most."""
    curves = [curve for curve, _, _ in spans(findings) if curve.kind in ("width", "joint")]
    return curves[:_MOST_CURVES]


def _factor_axis(ax: "Axes", curve: Curve) -> str:
    """Scale the horizontal axis for a kind of sweep, and return its name."""
    from matplotlib.ticker import LogLocator, NullFormatter

    if curve.kind == "user":
        x = [point.factor for point in curve.points]
        if min(x) > 0 and max(x) >= 20 * min(x):
            ax.set_xscale("log")
        if ax.get_xscale() == "log":
            ax.xaxis.set_minor_formatter(NullFormatter())
            if max(x) < 1000 * min(x):  # powers of ten alone would be too few
                ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ax.xaxis.set_major_formatter("{x:g}")
        return literal(curve.label or curve.parameter)
    if curve.kind != "location":
        limits = ax.get_xlim()
        ticks = {0.1: "1/10", 1 / 3: "1/3", 1: "1", 3: "3", 10: "10"}
        ax.set_xticks(list(ticks), list(ticks.values()))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_xlim(min(limits[0], 0.3), max(limits[1], 3.3))
    return _X_NAMES.get(curve.kind, "prior width over the declared one")


def draw_curves(findings: Findings, curves: Sequence[Curve], ax: "Axes") -> "Axes":
    """Draw ln B along sweeps of one kind, with errors, categories and tipping points."""
    if all(math.isnan(point.factor) for point in curves[0].points):
        return _draw_choices(findings, curves[0], ax)
    if curves[0].origin == 1:
        ax.set_xscale("log")
    declared = findings.declared.lead(findings.best).value
    shown, shut_out = [declared], []
    for i, curve in enumerate(curves):
        x = np.array([point.factor for point in curve.points])
        y, errors, conflict = _leads(curve, findings.best)
        kept = np.where(conflict, np.nan, y)
        name = literal(curve_name(curve, findings, kind=curve.kind == "joint"), 26, 1)
        ax.plot(x, y, ":", color=colour(i), lw=1)
        ax.plot(x, kept, ".-", color=colour(i), ms=4, label=name)
        ax.fill_between(x, kept - errors, kept + errors, color=colour(i), alpha=0.25, lw=0)
        shown += [*(kept - errors), *(kept + errors)]
        shut_out += list(zip(x[conflict], y[conflict], strict=True))
    if shut_out:
        x, y = np.transpose(shut_out)
        ax.plot(x, y, "x", color=GREY, label="in conflict")
        shown += list(np.clip(y, declared - 5, declared + 5))
    if math.isnan(curves[0].origin):
        ax.axhline(declared, color="black", ls=":", lw=1, label="as declared")
    else:
        here = (curves[0].origin, declared)
        ax.plot(*here, "o", color="black", mec="white", ms=8, zorder=5, label="as declared")
    drawn = {(curve.kind, curve.label or curve.parameter, curve.hypotheses) for curve in curves}
    tips = [
        t.factor for t in findings.tipping_points if (t.kind, t.parameter, t.changed_in) in drawn
    ]
    if tips and np.nanmax(shown[1:]) >= 0:  # a user's sweep may never reach even odds
        style: dict = {"color": RED, "mec": "white", "ms": 8, "zorder": 5}
        ax.plot(tips, np.zeros(len(tips)), "D", label="tipping point", **style)
    finite = [value for value in shown if math.isfinite(value)] or [0.0]
    margin = 0.08 * (max(finite) - min(finite)) + 0.15
    ax.set_ylim(min(finite) - margin, max(finite) + margin)
    _shade_categories(ax, findings.scale)
    y_name = literal(_findings_lead_name(findings), 32)
    return finish(ax, _factor_axis(ax, curves[0]), y_name, legend=True)


def _mark_declared(findings: Findings, ax: "Axes") -> "Axes":
    """Finish a chart with ln B along the horizontal axis."""
    declared = findings.declared.lead(findings.best).value
    if math.isfinite(declared):
        ax.axvline(declared, color="black", lw=1, label="as declared")
    low, high = ax.get_xlim()
    if low < 0 < high:
        ax.axvline(0, color=RED, ls="--", lw=1, label="even")
    return finish(ax, literal(_findings_lead_name(findings), 36), legend=True)


def _draw_choices(findings: Findings, curve: Curve, ax: "Axes") -> "Axes":
    """Draw ln B under each of a list of priors."""
    rows = rows_axis(ax, [literal(point.prior, 26) for point in curve.points])
    x, errors, conflict = _leads(curve, findings.best)
    ax.errorbar(x[~conflict], rows[~conflict], xerr=errors[~conflict], fmt="o", color=BLUE)
    if conflict.any():
        ax.plot(x[conflict], rows[conflict], "x", color=GREY, label="in conflict")
    _mark_declared(findings, ax).set_ylabel(literal(f"prior of {curve.parameter}", 24))
    return ax


def draw_tornado(findings: Findings, most: int | None, ax: "Axes") -> "Axes":
    """Draw the range of ln B in each sweep, widest first; red where the winner changes."""
    ranges = [span for span in spans(findings) if math.isfinite(span[2] - span[1])][:most]
    rows = rows_axis(ax, [literal(curve_name(c, findings), 28, 1) for c, _, _ in ranges])
    tipped = [any(overturns(p, findings.best) for p in curve.counted) for curve, _, _ in ranges]
    low, high = np.array([span[1:] for span in ranges]).reshape(-1, 2).T
    ax.use_sticky_edges = False
    ax.barh(rows, high - low, 0.65, low, color=[RED if tip else BLUE for tip in tipped])
    ax.tick_params(axis="y", labelsize="small")
    return _mark_declared(findings, ax)


def draw_grid(grid: Grid, ax: "Axes") -> "Axes":
    """Draw ln B over a two-way grid: blue where the best hypothesis leads, red where it trails."""
    lead = np.ma.masked_invalid(grid.lead.T)
    counted = np.abs(np.ma.masked_where(grid.conflict.T, lead).compressed())
    reach = counted.max(initial=1.0)
    image = ax.imshow(lead, "RdBu", vmin=-reach, vmax=reach, origin="lower", aspect="auto")
    name = literal(_lead_name(grid.best, list(grid.log_evidences)), 32)
    ax.figure.colorbar(image, ax=ax, label=name)
    for (j, i), value in np.ndenumerate(lead.filled(np.nan)):
        text = "" if max(lead.shape) > 8 or math.isnan(value) else f"{value:.1f}"
        shade = "white" if abs(value) > 0.6 * reach else "black"
        text = "×" if grid.conflict[i, j] else text + "?" * (not grid.reliable[i, j])
        if text:
            ax.text(i, j, text, ha="center", va="center", size="small", color=shade)
    for axis, ticks in zip((ax.xaxis, ax.yaxis), grid.ticks, strict=True):
        steps = range(0, len(ticks), math.ceil(len(ticks) / 8))
        axis.set_ticks(steps, [literal(ticks[i], 18) for i in steps], size="small")
    if sum(len(text.get_text()) for text in ax.get_xticklabels()) > 30:
        for tick in ax.get_xticklabels():
            tick.set(rotation=35, ha="right", rotation_mode="anchor")
    return finish(ax, literal(grid.labels[0]), literal(grid.labels[1], 32))
