"""Each way to declare a hypothesis gives the right evidence."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayescomp as bc
from tests.known import assert_agrees, log_normal, one_datum

X = np.arange(8.0)
Y = np.array([1, 0, 3, 4, 3, 6, 5, 9])


def log_evidence(priors, **form):
    return bc.evidence(bc.Hypothesis("h", priors, **form), seed=0).log_evidence


def gaussian_evidence(cov):
    return stats.multivariate_normal(np.zeros(len(Y)), cov).logpdf(Y)


@pytest.mark.parametrize(
    "prior",
    [bc.Normal(0, 1), stats.norm(), stats.Normal(), stats.skewnorm(0), lambda: stats.norm()],
)
def test_priors_from_any_source(prior):
    assert_agrees(bc.evidence(one_datum(prior=prior), seed=0).log_evidence, -1.515512)


@pytest.mark.parametrize(
    "observed",
    [Y.tolist(), tuple(Y), pd.Series(Y, index=Y[::-1]), Y.astype(np.float32), Y.astype(np.uint8)],
    ids=lambda observed: f"{type(observed).__name__} {getattr(observed, 'dtype', '')}",
)
def test_data_as_people_hold_them_give_the_same_bits(observed):
    priors, model = {"a": bc.Normal(np.float32(0), 2)}, lambda a: bc.Normal(a * X, 1)
    clean = log_evidence(priors, model=model, observed=Y.astype(float))
    assert log_evidence(priors, model=model, observed=observed) == clean


def test_pandas_columns_inside_a_model():
    table = pd.DataFrame({"x": X, "y": Y, "sd": 1})
    x, sd = table.x, table.sd
    found = log_evidence(
        {"a": bc.Normal(0, 2)}, model=lambda a: bc.Normal(a * x, sd), observed=table.y
    )
    assert_agrees(found, gaussian_evidence(np.eye(8) + 4 * np.outer(X, X)))


def test_later_changes_to_the_data_do_not_reach_the_hypothesis():
    y = np.array([1.0])
    hypothesis = one_datum(y=y)
    y[0] = 50
    assert_agrees(bc.evidence(hypothesis, seed=0).log_evidence, -1.515512)


def test_a_hierarchy_declared_children_first():
    priors = {"theta": lambda mu, tau: bc.Normal(mu, tau, shape=8), "mu": bc.Normal(0, 3), "tau": 2}
    found = log_evidence(priors, model=lambda theta: bc.Normal(theta, 1), observed=Y)
    assert_agrees(found, gaussian_evidence(5 * np.eye(8) + 9))


def test_a_prior_function_that_cannot_take_batches():
    priors = {"k": bc.Bernoulli(0.3), "mu": lambda k: bc.Normal(0, 3 if k else 1)}
    exact = np.logaddexp(
        math.log(0.3) + log_normal(4, 0, 10**0.5), math.log(0.7) + log_normal(4, 0, 2**0.5)
    )
    assert_agrees(log_evidence(priors, model=lambda mu: bc.Normal(mu, 1), observed=4), exact)


def test_multivariate_priors_and_data():
    cov = 0.5 ** np.abs(X[:, None] - X)
    priors = {"theta": bc.MultivariateNormal(np.zeros(8), 9 * cov)}
    found = log_evidence(priors, model=lambda theta: bc.MultivariateNormal(theta, cov), observed=Y)
    assert_agrees(found, gaussian_evidence(10 * cov))


def test_a_matrix_of_parameters_and_of_data():
    priors = {"theta": bc.Normal(0, 3, shape=(2, 4))}
    found = log_evidence(priors, model=lambda theta: bc.Normal(theta, 1), observed=Y.reshape(2, 4))
    assert_agrees(found, gaussian_evidence(10 * np.eye(8)))


def test_shares_and_categories():
    labels, alpha = np.array([0, 2, 2, 1, 2, 0, 2]), np.array([1, 0.5, 2])
    exact = (special.gammaln(alpha + np.bincount(labels)) - special.gammaln(alpha)).sum()
    exact += special.gammaln(alpha.sum()) - special.gammaln(alpha.sum() + len(labels))
    found = log_evidence(
        {"p": bc.Dirichlet(alpha)}, model=lambda p: bc.Categorical(p), observed=labels
    )
    assert_agrees(found, exact)


def test_a_discrete_parameter_can_index_an_array():
    logs = np.random.default_rng(0).normal(0, 3, 40)
    found = log_evidence({"k": bc.DiscreteUniform(0, 39)}, log_likelihood=lambda k: logs[k])
    assert_agrees(found, special.logsumexp(logs) - math.log(40))


def test_spike_and_slab():
    prior = bc.Mixture([0, bc.Normal(0, 3)], [0.6, 0.4])
    result = bc.evidence(one_datum(y=2, prior=prior), seed=0)
    spike, slab = 0.6 * stats.norm.pdf(2), 0.4 * stats.norm.pdf(2, 0, 10**0.5)
    assert_agrees(result.log_evidence, math.log(spike + slab))
    assert (result.draws(20_000)["mu"] == 0).mean() == pytest.approx(
        spike / (spike + slab), abs=0.025
    )


def test_defaults_fixed_values_and_keywords():
    def log_likelihood(mu, offsets, sd=1.0, **_):
        return log_normal(1 + offsets.sum(), mu, sd)

    priors = {"mu": bc.Normal(0, 1), "offsets": np.array([1, -1])}
    assert_agrees(log_evidence(priors, log_likelihood=log_likelihood), -1.515512)


def test_a_point_hypothesis_is_exact():
    found = log_evidence({}, model=lambda: bc.Poisson(3), observed=[5, 2])
    assert found.value == pytest.approx(stats.poisson.logpmf([5, 2], 3).sum()) and found.error == 0


def test_an_impossible_distribution_is_zero_likelihood_and_is_reported():
    priors = {"rate": bc.Uniform(-20, 60)}
    hypothesis = bc.Hypothesis("h", priors, model=lambda rate: bc.Poisson(rate), observed=3)
    result = bc.evidence(hypothesis, seed=0)
    assert_agrees(result.log_evidence, -math.log(80))
    assert result.outcome.impossible_share == pytest.approx(0.25, abs=0.04)
    assert "constraint=" in str(result)
