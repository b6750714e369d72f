"""Writes a report in the format that its suffix names."""

import os
from pathlib import Path

from bayescomp.errors import DeclarationError
from bayescomp.reports.document import Table
from bayescomp.reports.html import page
from bayescomp.reports.json_layout import json_text
from bayescomp.reports.latex import latex
from bayescomp.reports.markdown import markdown
from bayescomp.reports.methods import methods
from bayescomp.reports.sections import document, prior_verdict
from bayescomp.reports.subject import Subject
from bayescomp.reports.sweep_sections import analysis_sections
from bayescomp.reports.tables import paper_table
from bayescomp.reports.text import caveat_texts, headline_texts
from bayescomp.storage.files import replacing, writable

_FORMATS = {
    ".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".tex": "latex",
    ".json": "json",
}  # fmt: skip


def report_path(path: str | os.PathLike) -> Path:
    """Return the path if a report can be written there, and raise if not."""
    checked = writable(path)
    if Path(path).suffix.lower() not in _FORMATS:
        raise DeclarationError(
            f"cannot tell the format of the report {os.fspath(path)!r} from its suffix. End the "
            "name in .html, .md, .tex or .json."
        )
    return checked


def _put(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def _latex(subject: Subject) -> str:
    standing, (paragraph, references) = subject.standing, methods(subject)
    caption = " ".join([*headline_texts(standing), prior_verdict(subject), *caveat_texts(standing)])
    sections = analysis_sections(subject) if standing.reliable else []
    more = [
        Table(block.rows, f"{section.title}. {block.caption}", block.words)
        for section in sections
        for block in section.blocks
        if isinstance(block, Table)
    ]
    seed = f"Seed {standing.settings.seed}."
    return latex([paper_table(standing, caption), *more], [paragraph, *references, seed])


def _markdown(subject: Subject, path: Path) -> str:
    folder = path.with_name(f"{path.stem}_files")
    text, images = markdown(document(subject), folder.name)
    if folder.exists() and not folder.is_dir():
        raise DeclarationError(f"{str(folder)!r} is a file, but the figures go there. Move it.")
    for name, image in images.items():
        folder.mkdir(exist_ok=True)
        _put(folder / name, image)
    return text


def write_report(subject: Subject, path: str | os.PathLike) -> Path:
    """Write the report; an older file at the path stays whole until the new one is complete."""
    target = report_path(path)
    match _FORMATS[Path(path).suffix.lower()]:
        case "html":
            _put(target, page(document(subject)))
        case "markdown":
            _put(target, _markdown(subject, target))
        case "latex":
            _put(target, _latex(subject))
        case "json":
            _put(target, json_text(subject))
    return target
