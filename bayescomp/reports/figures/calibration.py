"""Figures of calibrations, significances, sequential evidence and averages."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayescomp.calibration.records import (
    Average,
    Intervals,
    Prediction,
    SelfTest,
    Sequential,
    Significance,
)
from bayescomp.calibration.sampling import Sampling
from bayescomp.numerics import Array
from bayescomp.reports.figures.style import GREY, RED, colour, finish, literal, rows_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINEAR = 3.0  # ln B is drawn linearly within this, and logarithmically beyond
_BINS = 40


def _factor_label(a: str, b: str) -> str:
    return literal(f"ln B for {a} over {b}")


def _squeezed(logs: Array | float) -> Array:
    return np.arcsinh(np.asarray(logs) / _LINEAR)


def draw_sampling(record: Sampling, a: str, b: str, ax: "Axes") -> None:
    """Draw the distribution of ln B under each of a pair; the end bins hold what lies beyond."""
    samples = {name: _squeezed(record.log_bayes_factors(a, b, true=name)) for name in (b, a)}
    observed = float(_squeezed(record.observed_log_bayes_factor(a, b).value))
    values = np.r_[*samples.values()]
    shown = np.r_[np.quantile(np.r_[values[np.isfinite(values)], 0], [0.002, 0.99]), observed]
    low, high = shown[np.isfinite(shown)].min() - 0.05, shown[np.isfinite(shown)].max() + 0.05
    edges = np.linspace(low, high, _BINS + 1)
    for name, sample in samples.items():
        shares = np.histogram(np.clip(sample, low, high), edges)[0] / record.n
        style: dict[str, Any] = {
            "color": colour(record.names.index(name)),
            "label": literal(f"{name} true", 24),
        }
        ax.stairs(shares, _LINEAR * np.sinh(edges), fill=True, alpha=0.55, **style)
    if np.isfinite(observed):
        ax.axvline(_LINEAR * np.sinh(observed), color="black", label="observed")
    if high - low > 2.5:
        ax.set_xscale("asinh", linear_width=_LINEAR)
        ticks = np.outer([-1, 1], np.outer(10.0 ** np.arange(0, 9), [1, 3]).ravel()[1:]).ravel()
        ticks = np.sort(np.r_[ticks, 0])
        ticks = ticks[(_squeezed(ticks) >= low) & (_squeezed(ticks) <= high)]
        ticks = ticks[:: len(ticks) // 9 + 1]
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.minorticks_off()
    finish(ax, _factor_label(a, b), "share of simulated data sets", legend=True)


def draw_self_test(record: SelfTest, ax: "Axes") -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for index, name in list(enumerate(record.names))[len(record.names) == 2 :]:
        rows = [(b.probability, b.share.value, b.share.error) for b in record.bins(name)]
        x, y, errors = np.array(rows).T
        ax.errorbar(x, y, errors, fmt="o", color=colour(index), label=literal(name, 24))
    finish(ax, "probability given", "share of data sets where it was true", legend=True)


def draw_significance(record: Significance, ax: "Axes") -> None:
    """Draw how often the null gives each likelihood ratio, asymptotically and in simulation."""
    observed, simulated = 2 * max(record.log_likelihood_ratio, 0), record.simulated_ratios
    q = np.linspace(0, min(max(1.2 * observed, 12), 200), 200)[1:]
    local = special.chdtrc(record.dof, q) / (1 if record.two_sided else 2)
    ax.semilogy(q, local, color=colour(0), label="local")
    if simulated is not None:
        shares = (2 * simulated[:, None] >= q).mean(axis=0)
        ax.semilogy(q[shares > 0], shares[shares > 0], color=colour(1), label="global")
    if observed <= q[-1]:
        ax.axvline(observed, color="black", label="observed")
    finish(ax, "2 ln (maximum likelihood ratio)", "p-value", legend=True)


def draw_sequential(record: Sequential, pairs: list[tuple[str, str]], ax: "Axes") -> None:
    ax.axhline(0, color=GREY, linewidth=0.8)
    for index, (a, b) in enumerate(pairs):
        logs, errors = np.array([(e.value, e.error) for e in record.log_bayes_factors(a, b)]).T
        logs[~np.isfinite(logs)] = np.nan
        ax.plot(record.steps, logs, ".-", color=colour(index), label=literal(f"over {b}", 24))
        ax.fill_between(record.steps, logs - errors, logs + errors, color=colour(index), alpha=0.25)
        ax.plot(record.steps[~record.reliable], logs[~record.reliable], "x", color=RED)
    ax.locator_params(axis="x", integer=True)
    label = _factor_label(*pairs[0]) if len(pairs) == 1 else literal(f"ln B for {pairs[0][0]}")
    finish(ax, record.unit, label, legend=len(pairs) > 1)


def draw_intervals(record: Intervals, parameter: str, ax: "Axes") -> None:
    """Draw one parameter's intervals; a limit is an arrowhead that points to the allowed side."""
    groups = [*record.by_hypothesis.items(), ("averaged", record.averaged)]
    found = [(i, name, own[parameter]) for i, (name, own) in enumerate(groups) if parameter in own]
    rows = rows_axis(ax, [literal(name, 20) for _, name, _ in found])
    marker = {"lower": ">", "upper": "<"}.get(record.kind, "|")
    for row, (index, _, interval) in zip(rows, found, strict=True):
        ends = [end for end in interval if np.isfinite(end)]
        ax.plot(ends, [row] * len(ends), marker=marker, markersize=10, color=colour(index))
    finish(ax, literal(parameter))


def draw_stacked(record: Average | Prediction, values: Array, label: str, ax: "Axes") -> None:
    """Draw a histogram of one scalar, stacked by the hypothesis that each draw came from."""
    finite = np.isfinite(values)
    edges = (
        np.histogram_bin_edges(np.quantile(values[finite], [0.002, 0.998]), _BINS)
        if finite.any()
        else [0, 1]
    )
    below = np.zeros(len(edges) - 1)
    for index, name in enumerate(record.names):
        shares = np.histogram(values[finite & (record.truths == index)], edges)[0] / len(values)
        if shares.any():
            style: dict[str, Any] = {"color": colour(index), "label": literal(name, 24)}
            ax.stairs(below + shares, edges, baseline=below, fill=True, **style)
            below = below + shares
    finish(ax, literal(label), "share of draws", legend=True)


def draw_prediction(record: Prediction, ax: "Axes") -> None:
    if record.mean.size == 1:
        draw_stacked(record, record.values.ravel(), "prediction", ax)
        if record.observed is not None:
            ax.axvline(record.observed.item(), color="black")
        return
    index, (low, high) = np.arange(record.mean.size), record.interval()
    ax.fill_between(
        index, low.ravel(), high.ravel(), color=colour(0), alpha=0.25, label="central 90%"
    )
    ax.plot(index, record.mean.ravel(), color=colour(0), label="mean")
    if record.observed is not None:
        ax.plot(index, record.observed.ravel(), ".", color="black", label="observed")
    finish(ax, "index", "prediction", legend=True)
