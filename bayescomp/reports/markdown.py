"""Reports as GitHub-flavoured Markdown, with their figures as PNG files."""

import re
from urllib.parse import quote

from bayescomp.reports.document import Bullets, Document, Picture, Table
from bayescomp.reports.drawing import image


def _text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", escaped)  # or it would start a list


def _table(table: Table) -> str:
    rows = [list(map(_text, row)) for row in table.rows]
    rows.insert(1, [":--" if i < table.words else "--:" for i in range(len(rows[0]))])
    caption = f"**{_text(table.caption)}**\n\n" if table.caption else ""
    return caption + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown(document: Document, folder: str) -> tuple[str, dict[str, bytes]]:
    """Return the text, and the images that it expects in a folder beside it."""
    parts = [f"# {_text(document.title)}", f"**{_text(document.status_text)}**"]
    images: dict[str, bytes] = {}
    for section in document.sections:
        parts.append(f"## {_text(section.title)}")
        for block in section.blocks:
            if isinstance(block, Picture):
                if png := image(block, "png"):
                    name = f"figure-{len(images) + 1}.png"
                    images[name] = png
                    parts.append(f"![Figure {len(images)}]({quote(folder)}/{name})")
                    parts.append(f"*{_text(block.caption)}*")
            elif isinstance(block, Bullets):
                parts.append("\n".join(f"- {_text(item)}" for item in block.items))
            else:
                parts.append(_table(block) if isinstance(block, Table) else _text(block))
    return "\n\n".join(filter(None, parts)) + "\n", images
