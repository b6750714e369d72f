"""Reports as one self-contained page, and as fragments for notebooks."""

import base64
import html
import re
from collections.abc import Sequence
from itertools import groupby

from bayescomp.reports.document import Block, Bullets, Document, Picture, Table
from bayescomp.reports.drawing import image
from bayescomp.reports.numbers import POWER

_FOLDED_ROWS = 16
_STYLE = """
:root { color-scheme: light dark; --rule: #8884; --tone: #777; }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 62rem; margin: 0 auto;
  padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }
.robust { --tone: #007a57; } .fragile, .misfit { --tone: #b35900; }
.unreliable { --tone: #c62828; }
h1 { font-size: 1.6rem; line-height: 1.25; margin: 0 0 .6rem; }
h2 { font-size: 1.25rem; margin: 2.4rem 0 .7rem; padding-bottom: .2rem;
  border-bottom: 1px solid var(--rule); }
p, ul { max-width: 48rem; margin: .6rem 0; } ul { padding-left: 1.3rem; }
nav { font-size: .9rem; display: flex; flex-wrap: wrap; gap: .1rem 1rem; margin-top: 1.5rem; }
nav a { color: inherit; opacity: .8; }
.status { display: inline-block; margin: 0; padding: .15rem .8rem; border-radius: 1rem;
  background: var(--tone); color: #fff; font-weight: 600; print-color-adjust: exact; }
#s0 h2 { margin-top: 1.2rem; } #s0 h2 + p { font-size: 1.15rem; font-weight: 600; }
.caption, summary { font-size: .9rem; font-weight: 600; margin: 1.2rem 0 .2rem; }
summary { cursor: pointer; }
.row { display: flex; flex-wrap: wrap; gap: 0 2.5rem; } .row > * { max-width: 100%; }
.caption { width: 0; min-width: 100%; }
/* A shadow shows that a table goes on past the edge. */
.table { margin: .3rem 0 1rem;
  background: linear-gradient(Canvas, Canvas) right / 1.5rem 100% local,
  linear-gradient(to left, #888a, #8880) right / 1rem 100% scroll; background-repeat: no-repeat; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .7rem; border-bottom: 1px solid var(--rule); vertical-align: top; }
th { border-bottom: 2px solid #8888; vertical-align: bottom; }
tr > :first-child { padding-left: 0; }
figure { flex: 0 1 28rem; margin: 1rem 0; break-inside: avoid; }
img { width: 100%; height: auto; background: #fff; border-radius: 4px;
  box-sizing: border-box; padding: .3rem; }
figcaption { font-size: .85rem; opacity: .85; }
@media (max-width: 32rem) { table { font-size: .8rem; } th, td { padding: .3rem .35rem; }
  td:first-child { min-width: 5rem; } h1 { font-size: 1.3rem; } #s0 h2 + p { font-size: 1rem; } }
"""
# The caret is invisible but is copied, so that 10^5 is never pasted as 105.
_POWER = r'&nbsp;×&nbsp;10<span style="font-size:0">^</span><sup style="line-height:0">\1</sup>'


def _text(text: str) -> str:
    return re.sub(POWER, _POWER, html.escape(text)).replace(" ± ", "&nbsp;±&nbsp;")


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        sides = ["left"] * table.words + ["right" + ";white-space:nowrap" * (tag == "td")] * len(
            cells
        )
        return "".join(
            f'<{tag} style="text-align:{side}">{_text(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=False)
        )

    body = "".join(f"<tr>{row(cells, 'td')}</tr>\n" for cells in table.rows[1:])
    markup = (
        '<div class="table" style="overflow-x:auto"><table>'
        f"<thead><tr>{row(table.rows[0], 'th')}</tr></thead>\n<tbody>{body}</tbody></table></div>"
    )
    if len(table.rows) > _FOLDED_ROWS and table.caption:
        summary = f"{_text(table.caption)} ({len(table.rows) - 1} rows)"
        return f"<details><summary>{summary}</summary>{markup}</details>"
    caption = table.caption and f'<p class="caption">{_text(table.caption)}</p>'
    return f"<div>{caption}{markup}</div>"


def _figure(picture: Picture) -> str:
    svg = image(picture, "svg")
    if svg is None:
        return f"<figure>This figure could not be drawn: {_text(picture.caption)}</figure>"
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    alt = html.escape(picture.caption.partition(". ")[0])
    return (
        f'<figure><img alt="{alt}" src="{source}">'
        f"<figcaption>{_text(picture.caption)}</figcaption></figure>"
    )


def _block(block: Block) -> str:
    if isinstance(block, str):
        return block and f"<p>{_text(block)}</p>"
    if isinstance(block, Bullets):
        items = "".join(f"<li>{_text(item)}</li>" for item in block.items)
        return items and f"<ul>{items}</ul>"
    return _table(block) if isinstance(block, Table) else _figure(block)


def _blocks(blocks: Sequence[Block]) -> str:
    parts = []
    for abreast, run in groupby(blocks, lambda b: isinstance(b, Picture | Table)):
        markup = "\n".join(map(_block, run))
        parts.append(f'<div class="row">{markup}</div>' if abreast else markup)
    return "\n".join(parts)


def fragment(blocks: Sequence[Block]) -> str:
    """Return text and tables for a notebook, in the colours of its theme."""
    markup = _blocks([block for block in blocks if not isinstance(block, Picture)])
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'  # "$" is not maths


def page(document: Document) -> str:
    """Return a page that needs no script, no network and no other file."""
    sections = [
        f'<section id="s{i}"><h2>{_text(section.title)}</h2>\n{_blocks(section.blocks)}</section>'
        for i, section in enumerate(document.sections)
    ]
    links = [f'<a href="#s{i}">{_text(s.title)}</a>' for i, s in enumerate(document.sections)]
    return "\n".join([
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(document.title)}</title><style>{_STYLE}</style></head>",
        f'<body class="{document.status}"><header><h1>{_text(document.title)}</h1>',
        f'<p class="status">{_text(document.status_text)}</p></header><main>',
        sections[0],
        f"<nav>{''.join(links[1:])}</nav>",
        *sections[1:],
        "</main></body></html>\n",
    ])  # fmt: skip
