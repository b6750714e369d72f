"""Bayes factors, odds and labels, on the textbook cases."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayescomp as bc
from tests.known import assert_agrees, one_datum


def exact(log_likelihoods, **options):
    hypotheses = [
        bc.Hypothesis(name, {}, log_likelihood=lambda value=value: value)
        for name, value in log_likelihoods.items()
    ]
    return bc.compare(hypotheses, **options)


def test_a_hundred_decibans_overcome_a_sceptic():
    result = exact(
        {"wave": 10 * math.log(10), "noise": 0.0}, prior_probabilities={"wave": 1, "noise": 1e6}
    )
    assert result.decibans("wave", "noise").value == pytest.approx(100)
    assert result.prior_odds("wave", "noise") == pytest.approx(1e-6)
    assert result.posterior_odds("wave", "noise") == pytest.approx(1e4)
    assert "10,000 to 1" in str(result) and "assumed" not in str(result)


@pytest.mark.parametrize(
    ("prior", "if_true", "if_false", "posterior"),
    [(0.01, 1, 0.05, 0.168067), (0.1, 0.95, 0.05, 0.678571)],
)
def test_discrete_causes(prior, if_true, if_false, posterior):
    logs = {"true": math.log(if_true), "false": math.log(if_false)}
    result = exact(logs, prior_probabilities={"true": prior, "false": 1 - prior})
    assert result.probabilities["true"] == pytest.approx(posterior, abs=1e-6)
    assert result.best == "true"


@pytest.mark.parametrize(
    ("factor", "jeffreys", "kass_raftery"),
    [
        (2, "barely worth mentioning", "barely worth mentioning"),
        (4, "substantial", "positive"),
        (25, "strong", "strong"),
        (1 / 50, "very strong", "strong"),
        (200, "decisive", "very strong"),
    ],
)
def test_labels(factor, jeffreys, kass_raftery):
    logs = {"a": math.log(factor), "b": 0.0}
    assert exact(logs).strength("a", "b") == jeffreys
    assert exact(logs, scale="kass-raftery").strength("a", "b") == kass_raftery


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(-2000, 2000), st.floats(1e-9, 1e3)), min_size=2, max_size=6))
def test_odds_and_probabilities_are_consistent(pairs):
    logs, priors = ({f"h{i}": pair[k] for i, pair in enumerate(pairs)} for k in (0, 1))
    result = exact(logs, prior_probabilities=priors)
    shares, odds = result.probabilities, result.log_posterior_odds("h0", "h1").value
    assert sum(shares.values()) == pytest.approx(1)
    assert odds == pytest.approx(
        logs["h0"] - logs["h1"] + math.log(priors["h0"] / priors["h1"]), abs=1e-9
    )
    assert result.log_bayes_factor("h1", "h0").value == -result.log_bayes_factor("h0", "h1").value
    if min(shares["h0"], shares["h1"]) > 1e-300:
        assert math.log(shares["h0"]) - math.log(shares["h1"]) == pytest.approx(odds, abs=1e-8)
    assert "nan" not in str(result)


def test_the_order_of_the_data_does_not_matter():
    hypotheses = [
        bc.Hypothesis(str(y), {"p": bc.Uniform(0, 1)}, model=lambda p: bc.Bernoulli(p), observed=y)
        for y in ([0, 1, 1], [1, 0, 1], [1, 1, 0])
    ]
    result = bc.compare(hypotheses, seed=0, sensitivity=False)
    for name in result:
        assert_agrees(result[name].log_evidence, -math.log(12))


def test_an_unknown_name_is_met_with_the_near_one():
    with pytest.raises(bc.BayescompError, match="Did you mean 'signal'"):
        exact({"signal": 0.0, "noise": 0.0}).bayes_factor("singal", "noise")


def test_the_summary_names_what_it_cannot_vouch_for():
    y = np.random.default_rng(0).normal(0, 4, 40)
    by_hand = bc.Hypothesis("by hand", {}, log_likelihood=lambda: -1e4)
    text = " ".join(str(bc.compare([one_datum(y=y), by_hand], seed=0, sensitivity=False)).split())
    for caveat in ("fits poorly", "by hand cannot be checked", "only among", "assumed"):
        assert caveat in text


def test_progress_is_quiet_in_a_pipe_unless_asked_for(capsys):
    bc.evidence(one_datum(), seed=0)
    assert capsys.readouterr() == ("", "")
    bc.evidence(one_datum(), seed=0, progress=True)
    assert "calls" in capsys.readouterr().err
