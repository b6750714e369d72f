"""Exports hold the right draws and labels, and ArviZ and PyMC accept them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescomp as bc
from bayescomp.reports.arviz_export import extras_of, to_arviz
from tests.known import log_normal, one_datum
from tests.pymc_models import PYTHON, no_compiler, pm, read

az = pytest.importorskip("arviz")
Y = np.array([0.3, 1.2, -0.4, 0.9, 2.0, 1.1])
DAYS = pd.date_range("2020-01-01", periods=6)


@pytest.fixture(scope="module")
def labelled():
    with no_compiler(), pm.Model(coords={"site": ["a", "b"], "day": DAYS}) as model:
        site = pm.Data("site_of_day", [0, 1] * 3, dims="day")
        level = pm.Normal("level", 0, 1, dims="site")
        pm.Normal("y", pm.Deterministic("mean", level[site], dims="day"), 1, observed=Y, dims="day")
    return model, bc.evidence(bc.Hypothesis.from_pymc("sites", model), seed=1)


def test_draws_are_equally_weighted_and_shuffled():
    result = bc.evidence(one_datum(), seed=1)
    data = result.to_arviz()
    mu, size = data.posterior["mu"].values, min(4000, data.attrs["effective_draws"])
    assert abs(mu.mean() - 0.5) < 4 / size**0.5 and abs(mu.std() - 0.707107) < 3 / size**0.5
    summary = az.summary(data).astype(float)
    assert summary.loc["mu", "ess_bulk"] > 3000 and summary.loc["mu", "r_hat"] < 1.01
    assert data.attrs["log_evidence"] == result.log_evidence.value
    assert data.posterior.attrs["log_evidence_error"] == result.log_evidence.error
    np.testing.assert_allclose(data.log_likelihood["observed"][..., 0], log_normal(1, mu, 1))
    np.testing.assert_array_equal(result.to_arviz().posterior["mu"], mu)


def test_loo_matches_the_exact_value_for_both_kinds(labelled):
    native = bc.Hypothesis(
        "sites",
        {"level": bc.Normal(0, 1, shape=2)},
        model=lambda level: bc.Normal(np.tile(level, 3), 1),
        observed=Y,
    )
    others = (np.tile(Y.reshape(3, 2).sum(axis=0), 3) - Y) / 3
    exact = stats.norm(others, np.sqrt(4 / 3)).logpdf(Y).sum()
    for result in (labelled[1], bc.evidence(native, seed=1)):
        loo = az.loo(result.to_arviz())
        assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(exact, abs=0.1)


def test_a_pymc_export_has_the_models_labels_and_goes_back_into_pymc(labelled):
    model, result = labelled
    data = result.to_arviz(40)
    assert data.posterior["level"].dims == ("chain", "draw", "site")
    assert data.log_likelihood["y"].dims == ("chain", "draw", "day")
    assert data.observed_data["y"].sel(day="2020-01-02") == 1.2
    assert data.constant_data["site_of_day"].values.tolist() == [0, 1] * 3
    np.testing.assert_array_equal(
        data.posterior["mean"][..., 1], data.posterior["level"].sel(site="b")
    )
    with no_compiler(), model:
        predicted = pm.sample_posterior_predictive(
            data, progressbar=False, compile_kwargs={"mode": PYTHON}
        )
    assert predicted.posterior_predictive["y"].shape == (4, 10, 6)


def test_plots_accept_an_export(labelled):
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    az.plot_forest(labelled[1].to_arviz(200), var_names=["level"])
    assert plt.get_fignums()
    plt.close("all")


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_missing_values_come_back_as_posterior_draws():
    hypothesis = read(lambda: pm.Normal("y", pm.Normal("mu"), 1, observed=[1.0, np.nan]))
    y = bc.evidence(hypothesis, seed=1).to_arviz(1000).posterior["y"].values
    assert (y[..., 0] == 1).all()
    assert stats.kstest(y[..., 1].ravel(), stats.norm(0.5, 1.5**0.5).cdf).pvalue > 1e-3


def test_a_hand_written_likelihood_and_a_point_hypothesis():
    priors = {"k": bc.Poisson(3), "m": bc.Normal(0, 1, shape=(2, 3))}
    written = bc.Hypothesis("w", priors, log_likelihood=lambda k, m: -k - (m**2).sum())
    data = bc.evidence(written, seed=1, tolerance=0.05).to_arviz(7)
    assert data.posterior["m"].shape == (1, 7, 2, 3) and data.posterior["k"].dtype.kind == "i"
    assert not hasattr(data, "log_likelihood")
    point = bc.evidence(one_datum(prior=0.5)).to_arviz(8)
    assert (point.posterior["mu"] == 0.5).all()
    np.testing.assert_allclose(point.log_likelihood["observed"], log_normal(1, 0.5, 1))


def test_records_alone_are_enough(labelled):
    result = labelled[1]
    outcome, settings = result.outcome, result.settings
    small = extras_of(result.measurement, outcome, settings, most_bytes=1000)
    data = to_arviz(outcome, small, settings, 40)
    assert list(data.posterior.data_vars) == ["level"] and "site" in data.posterior.coords
    np.testing.assert_array_equal(data.posterior["level"], result.to_arviz(40).posterior["level"])
    assert to_arviz(outcome, None, settings, 40).posterior["level"].shape == (4, 10, 2)


def test_bad_requests_are_named():
    with pytest.raises(bc.DeclarationError, match="n must be"):
        bc.evidence(one_datum(), seed=1).to_arviz(0)
    clash = bc.Hypothesis("c", {"draw": bc.Normal(0, 1)}, log_likelihood=lambda draw: -(draw**2))
    with pytest.raises(bc.DeclarationError, match="'draw'"):
        bc.evidence(clash, seed=1).to_arviz()
