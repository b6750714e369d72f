"""Evidences from shared draws: exact where they claim to be, and never confidently wrong."""

import numpy as np
import pytest
from scipy import special, stats

import bayescomp as bc
from bayescomp.analysis.settings import Settings
from bayescomp.calibration.cases import DataSets, Fitted
from bayescomp.calibration.evidences import Work, evidences
from bayescomp.calibration.simulation import Source, simulate

from .known import log_normal

X = np.linspace(0.2, 1, 5)
COV = 0.5 * np.eye(5) + 0.5


def fitted(priors, model, observed, **options):
    found = bc.evidence(
        bc.Hypothesis("h", priors, model=model, observed=observed, **options),
        seed=1,
        tolerance=0.03,
    )
    return Fitted(found.live(), found.outcome)


def measured(fit, count, seed=0, witnessed=True):
    made = simulate(fit, Source(), count, np.random.default_rng(seed))
    work = Work(Settings(seed, 0.1))
    return made.data, evidences(DataSets(fit, made.data), work, made.z if witnessed else None)


def pulls(found, exact):
    assert found.errors.max() <= 0.11 and found.reliable.all()
    return (found.values - exact) / found.errors


@pytest.mark.parametrize(
    ("model", "observed", "has_products"),
    [
        (lambda a: bc.Normal(1e9 + a * X, a), 1e9 + X, True),
        (lambda a: bc.LogNormal(a * X, 0.5), X, True),
        (lambda a: bc.Poisson(np.maximum(3 * a - 1, -0.1) * (X > 0.3)), [0, 1, 0, 2, 1], True),
        (lambda a: bc.Bernoulli(a * X), [0, 1, 0, 1, 1], True),
        (lambda a: bc.Binomial(np.arange(2, 7), a), [0, 1, 0, 2, 1], True),
        (lambda a: bc.Exponential(a), X, True),
        (lambda a: bc.Gamma(1 + a, 2 * X), X, True),
        (lambda a: bc.MultivariateNormal(a * X, COV), X, True),
        (lambda a: bc.MultivariateNormal(X, COV * np.asarray(a)[..., None]), X, False),
        (lambda a: bc.StudentT(3, a * X, 1), X, False),
        (lambda a: bc.Normal(a, 1), np.outer(X, X), True),
    ],
)
def test_every_family_against_quadrature(model, observed, has_products):
    fit, grid = fitted({"a": bc.Uniform(0.1, 1)}, model, observed), np.linspace(0.1, 1, 601)
    data, found = measured(fit, 12)
    cases = DataSets(fit, data)
    assert (cases.products is not None) == has_products
    middles = ((grid[1:] + grid[:-1]) / 2)[:, None]
    logs = fit.experiment.table({"a": middles}, 600, cases.data)
    assert np.abs(pulls(found, special.logsumexp(logs, axis=1) - np.log(600))).max() < 4.5


def test_errors_are_the_right_size():
    design = np.vander(X, 2)
    fit = fitted({"w": bc.Normal(0, 1, shape=2)}, lambda w: bc.Normal(w @ design.T, 0.5), X)
    exact, found = stats.multivariate_normal(np.zeros(5), design @ design.T + 0.25 * np.eye(5)), []
    for seed in range(10):
        data, one = measured(fit, 20, seed)
        found.append(pulls(one, exact.logpdf(data)))
    assert np.abs(found).max() < 4.5 and 0.6 < np.sqrt(np.mean(np.square(found))) < 1.4


@pytest.mark.parametrize("witnessed", [True, False])
def test_posteriors_far_narrower_than_the_shared_draws(witnessed):
    fit = fitted({"w": bc.Normal(0, 1, shape=3)}, lambda w: bc.Normal(w, 0.002), [0.1, 0.2, 0.3])
    data, found = measured(fit, 14 if witnessed else 3, witnessed=witnessed)
    assert np.abs(pulls(found, log_normal(data, 0, np.hypot(1, 0.002)).sum(axis=1))).max() < 4.5


def test_a_twin_mode_is_not_lost():
    priors = {"w": bc.Normal(0, 1, shape=2)}
    fit = fitted(
        priors, lambda w: bc.Normal(np.where([True, False], np.abs(w), w), 0.003), [0.5, 0.8]
    )
    data, found = measured(fit, 14)
    exact = np.log(2) + log_normal(data, 0, 1).sum(axis=1) + special.log_ndtr(data[:, 0] / 0.003)
    assert np.abs(pulls(found, exact)).max() < 4.5


def test_a_spike_on_a_plateau_is_not_taken_for_the_plateau():
    def model(mu):
        return bc.Mixture([bc.Normal(mu, 2e-5), bc.Normal(0, 1)], [0.7, 0.3])

    fit = fitted({"mu": bc.Normal(0, 1)}, model, [0.3])
    made = simulate(fit, Source(), 4, np.random.default_rng(0))
    found = evidences(DataSets(fit, made.data), Work(Settings(0, 0.1)), made.z)
    # No search finds every spike this narrow, but one that made the data is never lost unnoticed.
    on_spike = np.abs(made.data - made.z)[:, 0] < 1e-3
    misses = np.abs(found.values - log_normal(made.data[:, 0], 0, 1)) / found.errors
    assert on_spike.any() and misses[on_spike].max() < 4.5 and found.separate == 4


def test_a_constraint_is_renormalised():
    fit = fitted(
        {"mu": bc.Normal(0, 1)}, lambda mu: bc.Normal(mu, 1), 1.0, constraint=lambda mu: mu > 0
    )
    data, found = measured(fit, 200)
    y = data[:, 0]
    exact = log_normal(y, 0, 2**0.5) + special.log_ndtr(y / 2**0.5) + np.log(2)
    assert np.abs(pulls(found, exact)).max() < 4.5 and y.mean() > 0.5
