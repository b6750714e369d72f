"""Numbers and tables as plain text, including those too large for a float."""

import math
import textwrap
from collections.abc import Sequence

WIDTH = 100
POWER = r" × 10\^(-?\d+)"  # finds the exponents that `factor_text` writes


def factor_text(log_value: float) -> str:
    """Write e to a power: 27.9, 4,550 or 5.0 × 10^125."""
    if not math.isfinite(log_value):
        return "undefined" if math.isnan(log_value) else "infinite" if log_value > 0 else "0"
    power = log_value / math.log(10)
    if -3 < power < 5:
        rounded = float(f"{math.exp(log_value):.3g}")
        return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"
    exponent = math.floor(power)
    mantissa = round(10 ** (power - exponent), 1)
    if mantissa >= 10:
        mantissa, exponent = 1.0, exponent + 1
    return f"{mantissa:.1f} × 10^{exponent}"


def odds_text(log_odds: float) -> str:
    ratio = factor_text(abs(log_odds))
    ratio = ratio.rstrip("0").rstrip(".") if "." in ratio and "×" not in ratio else ratio
    if math.isnan(log_odds):
        return ratio
    if math.isinf(log_odds):
        return "1 to 0" if log_odds > 0 else "0 to 1"
    return f"{ratio} to 1" if log_odds >= 0 else f"1 to {ratio}"


def probability_text(log_probability: float) -> str:
    """Write a probability without rounding it to a certainty."""
    if -5e-4 < log_probability < 0:
        return "> 0.999"
    return "1" if log_probability == 0 else factor_text(log_probability)


def prior_text(probability: float) -> str:
    """Write a declared probability, keeping three digits of its distance from 1."""
    nines = -math.floor(math.log10(1 - probability)) - 1 if 0.9 < probability < 1 else 0
    return f"{probability:.{min(3 + nines, 16)}g}"


def measured_text(value: float, spread: float) -> str:
    """Write a value down to the second or third digit of its spread."""
    if not 0 < spread < math.inf or not math.isfinite(value):
        return f"{value:.6g}"
    last = math.floor(math.log10(spread / 3)) - 1
    if -7 <= last <= 4:
        return f"{round(value, -last) + 0.0:.{max(-last, 0)}f}"
    first = math.floor(math.log10(abs(value))) if value else last
    return f"{value:.{min(max(first - last, 0), 15)}e}"


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """Align columns: the first to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        [row[0].ljust(widths[0]), *(c.rjust(w) for c, w in zip(row[1:], widths[1:], strict=True))]
        for row in rows
    )
    return "\n".join("  " + "   ".join(cells) for cells in lines)


def paragraph(text: str, bullet: str = "") -> str:
    """Wrap text, keeping each number whole."""
    glued = text.replace(" ± ", "\0±\0").replace(" × 10", "\0×\00010").replace(" = ", "\0=\0")
    wrapped = textwrap.fill(
        glued,
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return wrapped.replace("\0", " ")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
