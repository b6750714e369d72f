"""Reports in each format, and what Jupyter shows."""

import json
import math
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from markdown_it import MarkdownIt

import bayescomp as bc
from bayescomp.reports import writing
from bayescomp.reports.document import Bullets, Document, Picture, Section, Table
from bayescomp.reports.html import fragment, page
from bayescomp.reports.markdown import markdown
from tests import studies
from tests.known import assert_agrees, one_datum


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.pieces, self.sources = set(), [], []
        self.feed(markup)
        self.text = "".join(self.pieces).replace("\xa0", " ")

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)


def rendered(text):
    return Parsed(MarkdownIt().enable(["table", "strikethrough"]).render(text))


def written(result, path):
    return result.report(path).read_text(encoding="utf-8")


def strict(result, folder):
    return json.loads(written(result, folder / "r.json"), parse_constant=pytest.fail)


def test_the_page_is_self_contained_and_in_order(tmp_path):
    markup = written(studies.fragile(), tmp_path / "r.html")
    parsed = Parsed(markup)
    assert re.findall("<h2>(.*?)</h2>", markup) == [
        "Verdict", "Bayes factors", "Sensitivity to the priors", "Fit to the data", "Priors",
        "Posteriors", "Diagnostics", "Seed and versions", "Methods",
    ]  # fmt: skip
    assert all(source.startswith(("data:", "#")) for source in parsed.sources)
    assert not parsed.tags & {"script", "link", "b"}
    assert all(name in parsed.text for name in studies.AWKWARD)
    assert "Skilling, J. (2006)" in parsed.text and "Speagle" not in parsed.text
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]


def test_markdown_keeps_names_and_finds_its_figures(tmp_path):
    parsed = rendered(written(studies.fragile(), tmp_path / "r.md"))
    assert all(name in parsed.pieces for name in studies.AWKWARD)  # each is a whole cell
    assert len(parsed.sources) >= 8
    assert all((tmp_path / source).read_bytes()[1:4] == b"PNG" for source in parsed.sources)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("ab1 μ<>&$_*|\\`[]()#-+.!~=\"'%", min_size=1).map(str.split).filter(bool))
def test_any_name_stays_text(words):
    name = " ".join(words)
    blocks = [f"{name} wins", Bullets([f"{name} wins"]), Table([["name"], [name]])]
    text, _ = markdown(Document("title", "", "status", [Section("section", blocks)]), "")
    for parsed in (rendered(text), Parsed(fragment(blocks))):
        assert parsed.pieces.count(f"{name} wins") == 2 and name in parsed.pieces


def test_latex_escapes_names(tmp_path):
    text = written(studies.fragile(), tmp_path / "r.tex")
    assert text.isascii()
    assert r"\textbar{} \$5 \& \$6" in text and r"\_free\_ 100\%" in text
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert [len(re.findall(r"(?<!\\)&", row)) for row in rows] == [4, 4, 4]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_latex_compiles_with_no_package(tmp_path):
    for case in ("fragile", "six", "impossible", "unreliable"):
        table = written(getattr(studies, case)(), tmp_path / "r.tex").replace("\n% ", "\n")
        paper = r"\documentclass{article}\begin{document}" + table + r"\end{document}"
        (tmp_path / "paper.tex").write_text(paper)
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-800:]


def test_json_holds_the_numbers(tmp_path):
    result = studies.fragile()
    found = strict(result, tmp_path)
    assert (found["layout"], found["status"], found["seed"]) == (1, "fragile", 1)
    (factor,) = found["bayes_factors"]
    assert (factor["over"], factor["for"]) == studies.AWKWARD
    assert_agrees(bc.Estimate(**factor["log_bayes_factor"]), 1 - math.log(2) / 2)
    assert found["hypotheses"][1]["log_evidence"] == vars(result[result.best].log_evidence)
    assert found["sensitivity"]["tipping_points"][0]["winner"] == studies.AWKWARD[0]
    assert found["hypotheses"][0]["versions"]["bayescomp"] == bc.__version__


def test_json_is_strict_about_infinities(tmp_path):
    zero = strict(studies.impossible(), tmp_path)["hypotheses"][2]
    assert float(zero["log_evidence"]["value"]) == -math.inf and zero["probability"] == 0


def test_json_gives_no_verdict_when_unreliable(tmp_path):
    found = strict(studies.unreliable(), tmp_path)
    assert (found["status"], found["best"], found["bayes_factors"]) == ("unreliable", None, [])
    assert [hypothesis["probability"] for hypothesis in found["hypotheses"]] == [None, None]


def test_a_report_runs_no_sweep(tmp_path):
    assert strict(studies.six(), tmp_path)["status"] == "unexamined"
    assert studies.six().findings is None


def test_own_analyses_are_reported_and_count_in_the_status(tmp_path):
    result = bc.compare([studies.point(y=4), one_datum(y=4)], seed=1)
    assert result.status == "robust"
    result.sweep(lambda sd: {"mu": bc.Normal(0, sd)}, [1, 100, 10_000])
    result.sweep("mu", [bc.Uniform(-5, 5), bc.Cauchy(0, 1)])
    result.odds_curve()
    result.ratio_curve("mu", [0, 2, 4, 6, 8, 10])
    assert result.status == "fragile"
    markup = written(result, tmp_path / "r.html")
    titles = re.findall("<h2>(.*?)</h2>", markup)[3:7]
    assert titles == ["Sweep of mu", "Sweep of mu", "Prior odds of free to null", "R curve of mu"]
    assert "own sweeps change the winner" in markup
    kinds = [analysis["analysis"] for analysis in strict(result, tmp_path)["analyses"]]
    assert kinds == ["sweep", "sweep", "odds_curve", "ratio_curve"]


def test_a_loaded_result_gives_the_same_page(tmp_path):
    result = studies.impossible()
    result.save(tmp_path / "r.nc")
    loaded = bc.load(tmp_path / "r.nc")
    assert written(loaded, tmp_path / "b.html") == written(result, tmp_path / "a.html")


@pytest.mark.parametrize(("name", "cause"), [("r.pdf", ".html"), ("no/r.html", "no folder")])
def test_a_bad_path_is_refused_before_any_work(tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(writing, "document", pytest.fail)
    with pytest.raises(bc.BayescompError, match=cause):
        studies.six().report(tmp_path / name)


def test_a_failed_write_leaves_the_old_report(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "r.json"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(bc.BayescompError, match="No space"):
        studies.six().report(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_failed_figure_spares_the_rest():
    section = Section("section", [Picture(lambda ax: 1 / 0, "Broken."), "still here"])
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        markup = page(Document("title", "", "", [section]))
    assert "could not be drawn" in markup and "still here" in markup


def test_jupyter_shows_tables_in_the_colours_of_its_theme():
    result = studies.fragile()
    best = result[result.best]
    for shown in (result, best, best.hypothesis, result.sensitivity):
        markup = DisplayFormatter().format(shown)[0]["text/html"]
        assert "table" in Parsed(markup).tags and studies.AWKWARD[1] in Parsed(markup).text
        assert "mathjax_ignore" in markup and not re.search("color|background|<style", markup)


def test_printing_and_json_load_no_plotting_library(tmp_path):
    code = (
        "import sys; from tests.studies import fragile; r = fragile(); str(r); r._repr_html_();"
        "r.report(sys.argv[1]); assert not {'matplotlib', 'pandas', 'arviz'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "r.json"], check=True, cwd=Path(__file__).parents[1]
    )
