"""Evidence as data arrive: one observation at a time, and one data set after another."""

import math

import numpy as np
import pytest
from scipy import stats

import bayescomp as bc

from .known import assert_agrees, assert_calibrated, log_normal, one_datum
from .test_calibration import compared

Y = np.random.default_rng(4).normal(0.6, 1, 20)


def exact(y, cov=None):
    """ln Z of values about a common mean that is N(0, 1)."""
    cov = np.eye(len(y)) if cov is None else cov[: len(y), : len(y)]
    return stats.multivariate_normal(np.zeros(len(y)), cov + 1).logpdf(y)


def independent(name, prior):
    return one_datum(name, Y, prior)


def correlated(name, prior):
    cov = 0.6 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
    model = lambda mu: bc.MultivariateNormal(mu + np.zeros(20), cov)  # noqa: E731
    return bc.Hypothesis(name, {"mu": prior}, model=model, observed=Y)


def written(name, prior):
    return bc.Hypothesis(
        name,
        {"mu": prior},
        log_likelihood=lambda mu, observed: log_normal(observed, mu, 1).sum(axis=-1),
        simulator=lambda rng, mu: rng.normal(mu, 1, 20),
        observed=Y,
    )


@pytest.mark.parametrize("form", [independent, correlated, written])
def test_every_step_has_the_evidence_of_the_data_so_far(form):
    null = form("zero", 0.0)
    result = compared(null, form("free", bc.Normal(0, 1)))
    cov = null.model(0.0).cov if form is correlated else np.eye(20)
    found = result.sequential([0, 5, 1, 12])
    assert found.steps.tolist() == [0, 1, 5, 12, 20] and len(found.table()) == 10
    logs = found.log_bayes_factors("free", "zero")
    for k, estimate in zip(found.steps[1:], logs[1:], strict=True):
        assert_agrees(estimate, exact(Y[:k], cov) - exact(Y[:k], cov - 1))
    assert logs[0].value == 0 and logs[-1] == result.log_bayes_factor("free", "zero")


def test_steps_beyond_the_data_are_refused():
    with pytest.raises(bc.BayescompError, match="from 0 to 20"):
        compared(independent("a", 0.0), independent("b", None)).sequential([30])


@pytest.mark.parametrize("order", [(0, 1, 1), (1, 0, 1), (1, 1, 0)])
def test_the_order_of_the_data_does_not_matter(order):
    coin = bc.Hypothesis(
        "coin", {"p": bc.Uniform(0, 1)}, model=lambda p: bc.Bernoulli(p), observed=order[0]
    )
    first = bc.evidence(coin, seed=2)
    second = first.update(observed=order[1])
    third = second.update(observed=order[2])
    total = sum(step.log_evidence.value for step in (first, second, third))
    assert_agrees(bc.Estimate(total, third.joint.log_evidence.error), math.log(1 / 12))
    found = third.joint.interval("p", 0.9)
    assert_agrees(bc.Estimate(found.low, found.low_error), stats.beta.ppf(0.05, 3, 2))
    assert_agrees(bc.Estimate(found.high, found.high_error), stats.beta.ppf(0.95, 3, 2))


def test_two_steps_give_the_joint_evidence_even_when_the_data_sets_conflict():
    later, steps = Y[10:] + 8, []
    for seed in range(8):
        first = bc.evidence(one_datum(y=Y[:10]), seed=seed, tolerance=0.03)
        steps.append(first.update(observed=later).log_evidence)
    assert_calibrated(steps, exact(np.r_[Y[:10], later]) - exact(Y[:10]))


def test_later_data_with_another_model_and_a_new_parameter():
    first = bc.evidence(one_datum(y=1.0, constraint=lambda mu: mu > -20), seed=1)
    step = first.update(
        model=lambda mu, bias: bc.Normal(mu + bias, 2), observed=3, priors={"bias": bc.Normal(0, 1)}
    )
    assert_agrees(step.log_evidence, log_normal(3, 0.5, 5.5**0.5))
    assert set(step.draws(5)) == {"mu", "bias"}
    by_hand = first.update(log_likelihood=lambda mu: log_normal(3, mu, 2))
    assert_agrees(by_hand.log_evidence, log_normal(3, 0.5, 4.5**0.5))


def test_updating_a_comparison():
    odds = {"zero": 9, "free": 1}
    result = compared(
        one_datum("zero", Y[:8], 0.0), one_datum("free", Y[:8]), prior_probabilities=odds
    )
    before, after = (exact(y) - log_normal(y, 0, 1).sum() for y in (Y[:8], Y))
    for step in (
        result.update(observed=Y[8:]),
        result.update([one_datum("free", Y[8:]), one_datum("zero", Y[8:], 0.0)]),
    ):
        assert_agrees(step.log_bayes_factor("free", "zero"), after - before)
        assert_agrees(step.joint.log_posterior_odds("free", "zero"), after - math.log(9))
    (history,) = step.update(observed=[0.0]).joint.analyses
    assert history.steps.tolist() == [1, 2, 3] and "data sets accumulate" in repr(history)
    assert_agrees(history.log_bayes_factors("free", "zero")[1], after)
    with pytest.raises(bc.BayescompError, match="one hypothesis of each name"):
        result.update([one_datum("free")])


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({}, "say what the new data are"),
        ({"data": 1}, "no option 'data'"),
        ({"observed": 1, "priors": {"mu": bc.Normal(0, 2)}}, "takes its posterior"),
        ({"later": one_datum(constraint=lambda mu: mu > 0)}, "constraint of their own"),
        ({"observed": [np.nan]}, "NaN"),
    ],
)
def test_unclear_updates_are_refused(declared, words):
    with pytest.raises(bc.BayescompError, match=words):
        bc.evidence(one_datum(), seed=1).update(**declared)
