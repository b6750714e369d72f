import os
import re
from pathlib import Path

import pytest

from notebooks.refresh import FOLDER, executed
from tests.known import SHARED_DATA, needs_shared_data

NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
OFFLINE = [
    pytest.param(path, id=path.stem, marks=[needs_shared_data] if "sigmas" in path.name else [])
    for path in NOTEBOOKS
]


@pytest.mark.notebooks
@pytest.mark.parametrize("path", OFFLINE)
def test_a_notebook_runs_and_draws(path, monkeypatch):
    monkeypatch.setenv("BAYESCOMP_DATA", str(SHARED_DATA / "downloads"))
    monkeypatch.setenv("PYTHONPATH", str(FOLDER.parent), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    outputs = [output for cell in executed(path).cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_small_outputs_and_no_local_path(path: Path):
    text = path.read_text("utf-8")
    assert "image/png" in text and len(text) < 300_000
    assert not re.search(r"[ \"'](/tmp|/home|/work|/Users)/", text)
