"""Markdown tables, pass marks, and their place in a docs page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mark:
    """A target and what was measured. `met` is None when there was nothing to judge it by."""

    target: str
    measured: str
    met: bool | None


def number(value: float | None, digits: int = 3) -> str:
    """A few significant digits, with k and M for large values and a dash for a missing one."""
    if value is None or math.isnan(value):
        return "-"
    value = float(f"{value:.{digits}g}")
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e9:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def marks_table(marks: Iterable[Mark]) -> str:
    words = {True: "yes", False: "**no**", None: "not judged"}
    return table(
        ["Target", "Measured", "Met"], ([m.target, m.measured, words[m.met]] for m in marks)
    )


def split_page(page: Path, label: str) -> tuple[str, str]:
    """The page up to its start marker and from its end marker on, markers included."""
    start, end = f"<!-- {label}:start -->", f"<!-- {label}:end -->"
    before, _, rest = (page.read_text("utf-8") if page.exists() else "").partition(start)
    if end not in rest:
        raise SystemExit(f"{page} needs the line {start} and, below it, {end}.")
    return before + start, rest[rest.index(end) :]


def rewrite(page: Path, label: str, text: str) -> None:
    before, after = split_page(page, label)
    page.write_text(f"{before}\n{text}\n{after}", "utf-8")
