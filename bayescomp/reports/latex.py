"""Tables to `\\input` into a paper. They need no package, and compile with pdfLaTeX."""

import re
import textwrap
from collections.abc import Sequence

from pylatexenc.latexencode import (
    RULE_DICT,
    UnicodeToLatexConversionRule,
    UnicodeToLatexEncoder,
)

from bayescomp.reports.document import Table
from bayescomp.reports.numbers import POWER

_OWN = {
    "|": r"\textbar{}",  # the default font has a dash there
    "[": "{[}",  # these two would be read as options of the \\ before them
    "*": "{*}",
    "±": r"\ensuremath{\pm}",
    "☉": r"\ensuremath{\odot}",
    "\u0302": r"\llap{\^{}}",  # a hat, tilde or bar on the letter before
    "\u0303": r"\llap{\~{}}",
    "\u0304": r"\llap{\={}}",
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, {ord(c): code for c, code in _OWN.items()}),
        "defaults",
    ],
    unknown_char_warning=False,  # kept as they are, for XeLaTeX and LuaLaTeX
)


def _text(text: str) -> str:
    text = re.sub(r'"([^"]*)"', r"“\1”", " ".join(text.split()))
    pieces = re.split(POWER, text)  # words at even places, exponents at odd ones
    pieces[1::2] = [rf"${{}}\times 10^{{{power}}}$" for power in pieces[1::2]]
    pieces[::2] = map(_ENCODER.unicode_to_latex, pieces[::2])
    return re.sub(r"(?<![^ ])-(?=\d)", "$-$", "".join(pieces))


def _table(table: Table) -> str:
    header, *rows = (" & ".join(map(_text, row)) + r" \\" for row in table.rows)
    columns = "l" * table.words + "r" * (len(table.rows[0]) - table.words)
    return "\n".join([
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_text(table.caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline", header, r"\hline", *rows, r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ])  # fmt: skip


def latex(tables: Sequence[Table], remarks: Sequence[str]) -> str:
    """Return the tables, then the remarks as comments that an author can uncomment."""
    comments = [
        textwrap.indent(textwrap.fill(_text(remark), 98, break_long_words=False), "% ")
        for remark in remarks
    ]
    return "\n\n".join([*map(_table, tables), "\n%\n".join(comments)]) + "\n"
