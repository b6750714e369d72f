"""The command line, as a pipeline sees it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import bayescomp as bc
from bayescomp.cli import main

STUDY = """\
import bayescomp as bc

def free(mu):
    return bc.Normal(mu, 1)

hypotheses = [
    bc.Hypothesis("null", {}, model=lambda: bc.Normal(0, 1), observed=Y),
    bc.Hypothesis("free", {"mu": bc.Normal(0, 1)}, model=free, observed=Y),
]
"""
ROBUST, FRAGILE = STUDY.replace("Y", "4"), STUDY.replace("Y", "2")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def run(study, *options):
    Path("study.py").write_text(study, encoding="utf-8")
    return main(["run", "study.py", "--seed", "1", *options])


def numbers(name="r.json"):
    return json.loads(Path(name).read_text())


def python(*arguments, **environment):
    environment = os.environ | {"PYTHONPATH": str(Path(bc.__file__).parents[1])} | environment
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


def test_the_starter_study_runs_and_is_never_overwritten(capsys):
    assert main(["init"]) == 0
    assert main(["run", "study.py", "--seed", "1", "--json", "r.json", "--fail-if-fragile"]) == 0
    assert "The data favour signal" in capsys.readouterr().out
    assert numbers()["hypotheses"][0]["prior_probability"] == 0.9
    assert len(numbers()["analyses"]) == 1
    Path("study.py").write_text("mine")
    assert main(["init"]) == 2 and Path("study.py").read_text() == "mine"


def test_a_saved_run_reports_again():
    assert run(FRAGILE, "--json", "r.json", "--save", "r.nc", "--report", "r.tex") == 0
    assert main(["report", "r.nc", "--json", "again.json", "--fail-if-fragile"]) == 4
    assert numbers("again.json") == numbers()
    assert main(["report", "r.nc"]) == 0 and "Fragile" in Path("r.html").read_text("utf-8")
    assert main(["report", "r.tex"]) == main(["report", "missing.nc"]) == 2


@pytest.mark.parametrize(
    ("study", "options", "code", "status"),
    [
        (ROBUST, ["--fail-if-fragile"], 0, "robust"),
        (FRAGILE, [], 0, "fragile"),
        (FRAGILE, ["--fail-if-fragile"], 4, "fragile"),
        (ROBUST + "sweeps = {'mu': [bc.Normal(0, 1e5)]}", ["--fail-if-fragile"], 4, "fragile"),
        (ROBUST, ["--max-calls", "300", "--fail-if-fragile"], 3, "unreliable"),
        (ROBUST, ["--no-sensitivity"], 0, "unexamined"),
    ],
)
def test_the_exit_code_follows_the_verdict(study, options, code, status):
    assert run(study, "--json", "r.json", *options) == code
    assert numbers()["status"] == status


def test_options_reach_the_run():
    options = ["--engine", "dynesty", "--tolerance", "0.02", "--no-sensitivity"]
    assert run(ROBUST, "--json", "r.json", *options) == 0
    used = numbers()["hypotheses"][1]["settings"]
    assert (used["seed"], used["engine"], used["tolerance"]) == (1, "dynesty", 0.02)
    assert "Speagle 2020" in numbers()["methods"]


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ("x = 1\ny = (", ["line 2", "SyntaxError"]),
        ("import numpy as np\nnp.loadtxt('no.csv')", ["line 2", "np.loadtxt('no.csv')", "no.csv"]),
        (ROBUST.replace("(mu, 1)", "(mu, sigma)"), ["line 4", "bc.Normal(mu, sigma)", "sigma"]),
        (ROBUST.replace('"mu"', '"nu"'), ["line 8", "'mu', which has no prior"]),
        ("import sys\nsys.exit()", ["line 2", "SystemExit"]),
        (ROBUST.replace("hypotheses", "hypothesis"), ["no `hypotheses`, only 'hypothesis'"]),
        (ROBUST + "prior_probability = {'null': 9, 'free': 1}", ["Call it prior_probabilities"]),
        (ROBUST + "sweeps = {'nu': [1]}", ["sweeps names 'nu'"]),
        (ROBUST + "sweeps = 3", ["sweeps must be"]),
    ],
)
def test_a_mistake_shows_the_users_line_and_none_of_ours(study, words, capsys):
    assert run(study) == 2
    error = capsys.readouterr().err
    assert all(word in error for word in words), error
    assert "Traceback" not in error and error.count('File "') == error.count('study.py"')


@pytest.mark.parametrize(
    "options",
    [
        ["--report", "r.pdf"],
        ["--json", "r.html"],
        ["--save", "no/r.nc"],
        ["--save", "study.py"],
        ["--save", "r.html"],
        ["--checkpoint", "no/state"],
        ["--report", "r.json", "--json", "./r.json"],
        ["--no-sensitivity", "--fail-if-fragile"],
    ],
)
def test_options_are_checked_before_the_study_is_run(options):
    assert run("open('ran', 'w').close()\n" + ROBUST, *options) == 2
    assert os.listdir() == ["study.py"]


def test_a_failed_output_loses_neither_the_others_nor_the_run(capsys):
    os.mkdir("out")
    study = ROBUST + "import os; os.rmdir('out')"
    assert run(study, "--json", "out/r.json", "--json", "r.json") == 5
    rescued = capsys.readouterr().err.split("bayescomp report ")[1].strip()
    assert bc.load(rescued).best == numbers()["best"] == "free"


@pytest.mark.parametrize(("error", "code"), [("ValueError", 2), ("KeyboardInterrupt", 130)])
def test_a_failed_analysis_does_not_lose_the_run(error, code):
    study = ROBUST + f"def further_analyses(result):\n    result.odds_curve()\n    raise {error}"
    assert run(study, "--json", "r.json") == code
    assert len(numbers()["analyses"]) == 1


def test_text_from_further_analyses_is_printed_last(capsys):
    study = ROBUST + "def further_analyses(result):\n    return f'So: {result.best}.'"
    assert run(study, "--no-sensitivity") == 0
    assert capsys.readouterr().out.endswith("So: free.\n")


def test_a_study_imports_its_neighbours_in_workers_and_in_any_locale():
    os.mkdir("sub")
    Path("sub/mine.py").write_text(ROBUST.replace("null", "μ = 0"), encoding="utf-8")
    Path("sub/study.py").write_text(
        "import os\nfrom mine import *\nos.chdir('sub')\nassert __name__ != '__main__'"
    )
    options = ["--workers", "2", "--json", "r.json", "--no-sensitivity"]
    done = python("-m", "bayescomp", "run", "sub/study.py", *options, PYTHONIOENCODING="ascii")
    assert done.returncode == 0, done.stderr
    assert numbers()["hypotheses"][0]["name"] == "μ = 0"


def test_help_loads_no_numpy():
    done = python("-X", "importtime", "-m", "bayescomp", "--help")
    assert done.returncode == 0 and "exit codes" in done.stdout
    assert "numpy" not in done.stderr
