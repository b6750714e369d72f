"""An interrupted run resumes to the last bit, and a checkpoint never answers another question."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import qmc

import bayescomp as bc
from bayescomp.declare.calling import Caller, Job
from bayescomp.errors import StorageError
from bayescomp.storage.checkpoint import _rows_to_check
from bayescomp.storage.journal import Journal
from tests.known import assert_agrees, log_normal, one_datum

KILLED = """
import os, signal, sys
from scipy.stats import qmc
import bayescomp as bc
from bayescomp.declare.calling import Caller, Job
from bayescomp.storage.checkpoint import _rows_to_check
from tests.test_checkpoint import Counted

def die():
    os.kill(os.getpid(), signal.SIGKILL)

bc.evidence(Counted(stop_at=12_000, stop=die).hypothesis(False), checkpoint=sys.argv[1])
"""


def interrupt():
    raise KeyboardInterrupt


class Counted:
    """The likelihood of one datum, which counts its rows and can stop a run."""

    def __init__(self, y=1.0, stop_at=10**9, stop=interrupt):
        self.y, self.stop_at, self.stops, self.rows = y, stop_at, [stop], 0

    def __call__(self, mu):
        self.rows += np.size(mu)
        if self.rows > self.stop_at:
            self.stops[0]()
        return log_normal(self.y, mu, 1)

    def hypothesis(self, vectorized=None, prior=None):
        priors = {"mu": prior or bc.Normal(0, 1)}
        return bc.Hypothesis("free", priors, log_likelihood=self, vectorized=vectorized)


def assert_identical(a, b):
    assert repr(a) == repr(b)
    assert (a.log_evidence, a.calls) == (b.log_evidence, b.calls)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


def test_a_killed_run_resumes_with_the_seed_that_it_drew(path):
    root = Path(bc.__file__).parents[1]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(root), str(Path(__file__).parents[1])])}
    killed = subprocess.run([sys.executable, "-c", KILLED, path], env=env)
    assert killed.returncode == -signal.SIGKILL
    counted = Counted()
    resumed = bc.evidence(counted.hypothesis(False), checkpoint=path)
    assert_identical(resumed, bc.evidence(Counted().hypothesis(False), seed=resumed.seed))
    assert counted.rows < resumed.calls - 4000


def test_sweeps_resume_too_and_with_other_workers(path):
    def run(counted, **options):
        null = bc.Hypothesis("null", {}, log_likelihood=lambda: log_normal(1, 0, 1))
        return bc.compare([counted.hypothesis(), null], seed=1, **options)

    unbroken = run(total := Counted())
    assert total.rows > unbroken["free"].calls + 2000
    with pytest.raises(KeyboardInterrupt):
        run(Counted(stop_at=total.rows - 500), checkpoint=path)
    with ThreadPoolExecutor(2) as threads:
        resumed = run(Counted(), checkpoint=path, workers=threads)
    replayed = run(counted := Counted(), checkpoint=path)
    for result in (resumed, replayed):
        assert repr(result) == repr(unbroken)
        assert result.sensitivity.table().equals(unbroken.sensitivity.table())
    assert counted.rows < 0.05 * total.rows


def test_a_file_cut_anywhere_resumes(path):
    unbroken = bc.evidence(one_datum(), seed=1, checkpoint=path)
    content = path.read_bytes()
    for size in (0, 5, 27, 40, 100, len(content) // 3, len(content) - 1):
        path.write_bytes(content[:size])
        assert_identical(bc.evidence(one_datum(), seed=1, checkpoint=path), unbroken)


def test_a_journal_cut_or_damaged_at_any_byte_keeps_what_came_before(path):
    entries = [b"one", b"two" * 5, b"three"]
    for entry in entries:
        Journal(path).add(entry)
    content = path.read_bytes()
    ends = [content.index(entry) + len(entry) for entry in entries]
    for size in range(len(content)):
        for tail in (b"", b"\xff" * 30)[: 1 + (size > 30)]:
            path.write_bytes(content[:size] + tail)
            whole = [entry for entry, end in zip(entries, ends, strict=True) if end <= size]
            assert list(Journal(path).recover()) == whole
            Journal(path).add(b"next")
            assert list(Journal(path).recover()) == [*whole, b"next"]


def test_a_changed_prior_is_not_reused(path):
    for half, exact in ((2, -1.432862), (20, -3.688879)):
        wide = one_datum(y=0.0, prior=bc.Uniform(-half, half))
        assert_agrees(bc.evidence(wide, seed=1, checkpoint=path).log_evidence, exact)


@pytest.mark.parametrize("y", [3.0, 1.0001])
def test_changed_data_are_not_reused_and_the_old_run_is_kept(path, y):
    first = bc.evidence(Counted().hypothesis(), seed=1, checkpoint=path)
    changed = bc.evidence(Counted(y).hypothesis(), seed=1, checkpoint=path)
    assert_identical(changed, bc.evidence(Counted(y).hypothesis(), seed=1))
    for counted, expected in ((Counted(), first), (Counted(y), changed)):
        assert_identical(bc.evidence(counted.hypothesis(), seed=1, checkpoint=path), expected)
        assert counted.rows < 0.05 * expected.calls


@pytest.mark.parametrize("edge", [2.5, 3.3])
def test_a_likelihood_changed_only_in_a_tail_is_not_reused(path, edge):
    def declared(step):
        return bc.Hypothesis(
            "h", {"mu": bc.Normal(0, 1)}, log_likelihood=lambda mu: -(mu**2) + step * (mu > edge)
        )

    bc.evidence(declared(0), seed=1, checkpoint=path)
    changed = declared(20)
    assert_identical(bc.evidence(changed, seed=1, checkpoint=path), bc.evidence(changed, seed=1))


@pytest.mark.parametrize("seed", range(4))
def test_an_edit_to_a_narrow_inner_band_is_not_reused(path, seed):
    def declared(height):
        def log_likelihood(mu):
            return -(mu**2) + height * (abs(mu - 1) < 0.003)

        return bc.Hypothesis("h", {"mu": bc.Normal(0, 1)}, log_likelihood=log_likelihood)

    bc.evidence(declared(0.0), seed=seed, checkpoint=path)
    changed = bc.evidence(declared(6.0), seed=seed, checkpoint=path)
    assert_identical(changed, bc.evidence(declared(6.0), seed=seed))


@pytest.mark.parametrize("content", [b"mass,count\n", b"bayescomp checkpoint 2\n"])
def test_a_foreign_file_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(StorageError, match="run.checkpoint.*left as it is"):
        bc.evidence(one_datum(), checkpoint=path)
    assert path.read_bytes() == content


def test_a_run_outlives_its_checkpoint(path):
    result = bc.compare(
        [one_datum(), one_datum("null", prior=0.0)], sensitivity=False, checkpoint=path
    )
    path.write_text("something else")
    with pytest.warns(RuntimeWarning, match="without its checkpoint"):
        assert result.sensitivity.curves
    assert path.read_text() == "something else"


def test_a_bad_path_is_refused_before_the_run(tmp_path):
    counted = Counted()
    for bad in (tmp_path, tmp_path / "missing" / "run", True):
        with pytest.raises(StorageError):
            bc.evidence(counted.hypothesis(), checkpoint=bad)
    assert counted.rows == 0


def test_the_rows_checked_reach_every_part_of_a_sobol_draw():
    u = qmc.Sobol(1, seed=0).random(4096)
    job = Job(Caller(float, "", {"u": ()}), {"u": u}, len(u))
    rows = _rows_to_check(job, u[:, 0], bytes(16), 4)
    assert set((32 * u[rows, 0]).astype(int)) == set(range(32))
