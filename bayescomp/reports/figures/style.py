"""What all figures share. Importing this does not load matplotlib."""

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescomp.errors import DeclarationError
from bayescomp.numerics import Array
from bayescomp.reports.numbers import POWER

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
BLUE, RED, GREY = COLOURS[0], COLOURS[5], "#777777"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def literal(text: str, width: int = 48, lines: int = 2) -> str:
    """Return a user's text wrapped to fit, in a form that matplotlib does not read as markup."""
    parts = textwrap.wrap("".join(c if c.isprintable() else " " for c in text), width)
    if len(parts) > lines:
        parts[lines - 1 :] = [" ".join(parts[lines - 1 :])[: width - 1] + "…"]
    wrapped = "\n".join(parts).replace("$", r"\$")
    return f" {wrapped}" if wrapped.startswith("_") else wrapped  # legends hide such labels


def typeset(number: str) -> str:
    """Raise the exponent in a number such as 5.0 × 10^125."""
    return re.sub(POWER, r" × $10^{\1}$", number)


def axes_or_new(ax: Any, size: tuple[float, float] = (6.0, 3.8)) -> "Axes":
    """Return the user's axes, or those of a new pyplot figure."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise DeclarationError(f"ax must be one matplotlib Axes, not {ax!r:.60}.")
    return ax


def rows_size(count: int, each: float = 0.4) -> tuple[float, float]:
    """Return the size of a chart with a row for each of some things."""
    return 4.6, max(1.1 + each * count, 2.0)


def rows_axis(ax: "Axes", labels: Sequence[str]) -> Array:
    """Give each label a row, from the top down, and return the rows' positions."""
    rows = np.arange(len(labels))
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return rows


def finish(ax: "Axes", x: str, y: str = "", legend: bool = False) -> "Axes":
    """Label the axes with text that is already literal, and drop the frame."""
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if legend and (labels := ax.get_legend_handles_labels()[1]):
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        columns = max(round(15 * inches / (max(map(len, labels)) + 7)), 1)
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            frameon=False,
            fontsize="small",
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=1.6,
        )
    return ax
