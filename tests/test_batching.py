"""A function that looks batched but mixes rows never gives a wrong number."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayescomp as bc
from bayescomp.declare.batching import Batched, Caller
from bayescomp.declare.calling import Job
from tests.known import assert_agrees, log_normal


def plain(mu):
    return log_normal(1, mu, 1)


def at_row(row, change, least=2):
    def function(mu):
        out = np.array(plain(mu))
        if out.size >= least:
            out[row] += change
        return out

    return function


def among(chosen):
    """Give the chosen rows the value of the one among them that is furthest from the datum."""
    return lambda mu: np.where(
        chosen(mu), np.min(plain(mu), where=chosen(mu), initial=0), plain(mu)
    )


# On one point, each is model B.
MIXING = {
    "mean": lambda mu: plain(mu) + mu - np.mean(mu),
    "first": lambda mu: plain(np.ravel(mu)[0]) + 0 * mu,
    "sum": lambda mu: np.sum(plain(mu)),
    "running sum": lambda mu: np.cumsum(plain(mu)),
    "sort": lambda mu: np.sort(np.ravel(plain(mu))),
    "reverse": lambda mu: np.flip(plain(mu)),
    "length": lambda mu: plain(mu) - np.log(np.size(mu)),
    "branch": lambda mu: plain(mu) if mu > 0 else plain(mu) + 0,
    "first row": at_row(0, 3),
    "last row of a large batch": at_row(-1, 8, least=100),
    "inner row of a large batch": at_row(37, 8, least=100),
    "NaN in a large batch": at_row(37, np.nan, least=100),
    "one rare row sinks all": lambda mu: plain(mu) - 50 * (np.any(mu > 3.3) & (mu <= 3.3)),
    "rare rows in a tail": among(lambda mu: mu > 1.7),
    "rare rows in a band": lambda mu: (
        plain(mu) - (abs(mu - 0.2) < 0.05) * 3 * (np.sum(abs(mu - 0.2) < 0.05) - 1)
    ),
    "rare rows raised": lambda mu: plain(mu) + 30 * (mu < -3) * (np.size(mu) > 1),
}


def declared(function, prior=None, **options):
    return bc.Hypothesis("h", {"mu": prior or bc.Normal(0, 1)}, log_likelihood=function, **options)


@pytest.mark.parametrize("kind", MIXING)
def test_mixing_is_found_and_changes_nothing(kind):
    found = bc.evidence(declared(MIXING[kind]), seed=1)
    assert_agrees(found.log_evidence, -1.515512)
    assert "point by point" in repr(found)
    with pytest.raises(bc.LikelihoodError, match="vectorized=True"):
        bc.evidence(declared(MIXING[kind], vectorized=True), seed=1)


@pytest.mark.parametrize("floor", [-np.inf, 0.0])
def test_mixing_that_hides_a_small_region(floor):
    def function(mu):
        return np.full(np.shape(mu), floor if np.any(mu > 0.002) else math.log(1000))

    found = bc.evidence(declared(function, bc.Uniform(0, 1)), seed=1, tolerance=0.03)
    assert_agrees(found.log_evidence, math.log(2 + 0.998 * math.exp(floor)))


def test_mixing_that_only_the_sweeps_meet_casts_doubt_on_the_evidence():
    def function(mu):
        return plain(mu) - 50 * (np.any(mu > 4) & (mu <= 4))

    null = bc.Hypothesis("null", {}, log_likelihood=lambda: plain(0))
    result = bc.compare([declared(function, bc.Uniform(-2, 2)), null], seed=1)
    assert result["h"].outcome.batch_rows == 0
    assert_agrees(result["h"].log_evidence, math.log(0.839995 / 4))


def test_a_batch_as_long_as_the_data():
    for size in (7, 75):
        y = np.ones(size)
        found = bc.evidence(declared(lambda mu, y=y: log_normal(y, mu, 1).T.mean(axis=-1)), seed=1)
        assert_agrees(found.log_evidence, -1.515512)


def writes_to_its_argument(mu):
    mu -= 1
    return log_normal(0, mu, 1)


@pytest.mark.parametrize(
    "function",
    [
        plain,
        writes_to_its_argument,
        lambda mu: np.float32(plain(mu)),
        lambda mu: np.where(mu < -5, -np.inf, plain(mu)),
        lambda mu: np.ravel(plain(mu)).tolist(),
    ],
)
def test_an_honest_function_stays_batched_and_its_calls_are_counted(function):
    rows = []
    found = bc.evidence(declared(lambda mu: (rows.append(np.size(mu)), function(mu))[1]), seed=1)
    assert_agrees(found.log_evidence, -1.515512)
    assert "in batches" in repr(found)
    assert found.calls == sum(rows)


def test_vectorized_false_never_sees_a_batch():
    shapes = set()
    bc.evidence(
        declared(lambda mu: shapes.add(np.shape(mu)) or plain(mu), vectorized=False), seed=1
    )
    assert shapes == {()}


def test_vectorized_true_may_take_nothing_but_batches():
    found = bc.evidence(declared(lambda mu: plain(mu[:, 0]), vectorized=True), seed=1)
    assert_agrees(found.log_evidence, -1.515512)


def test_a_masked_value_is_a_failure():
    with pytest.raises(bc.LikelihoodError):
        bc.evidence(declared(lambda mu: np.ma.log(np.ma.atleast_1d(mu))), seed=1)


@pytest.mark.parametrize("most", [200, 1000, 5000, 12_000])
@pytest.mark.parametrize("function", [plain, MIXING["sum"], MIXING["one rare row sinks all"]])
def test_calls_stay_within_the_budget(function, most):
    assert bc.evidence(declared(function), seed=1, max_calls=most).calls <= most


@pytest.mark.parametrize("size", [1, 100, 1000, 10_000, 100_000])
def test_batches_fit_the_cache_whatever_else_allocates_now_and_then(size):
    def rows(noisy_calls):
        data, calls = np.zeros(size), itertools.count()

        def function(point):
            np.ones(100_000 * (next(calls) in noisy_calls))
            return ((data - point["x"]) ** 2).sum(axis=-1)

        batched = Batched(Caller(function, "", {"x": ()}))
        batched({"x": np.arange(7.0)[:, None]}, 7)
        return batched.caller.rows

    assert rows(()) * size * 8 < 4e6
    assert {rows((i, i + 1)) for i in range(11)} == {rows(())}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 900), st.integers(2, 400), st.integers(1, 5))
def test_a_job_gives_the_same_however_it_is_cut(count, grain, cut):
    values = {"mu": np.random.default_rng(count).standard_normal((count, 1))}
    job = Job(Caller(lambda p: plain(p["mu"]), "", {"mu": ()}, rows=grain), values, count, grain)
    parts = [job.span(i, i + cut * grain).run() for i in range(0, count, cut * grain)]
    assert np.array_equal(np.concatenate([p.found for p in parts]), plain(values["mu"][:, 0]))
    assert sum(part.calls for part in parts) == job.run().calls <= 1.04 * count + len(parts) * cut
