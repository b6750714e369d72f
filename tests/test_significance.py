"""Likelihood ratios and their local and global significances."""

import math

import numpy as np
import pytest
from scipy import stats

import bayescomp as bc

from .known import log_normal, one_datum
from .test_calibration import assert_share, compared, counting, normal_mean


def test_a_normal_mean_is_two_sided_and_has_no_look_elsewhere_effect():
    found = normal_mean(2.2).significance(n=800)
    assert (found.alternative, found.dof, found.two_sided) == ("free", 1, True)
    assert found.local_sigmas == pytest.approx(2.2, abs=0.002)
    assert found.local_p_value == pytest.approx(2 * stats.norm.sf(2.2), rel=0.01)
    assert_share(found.global_p_value, 2 * stats.norm.sf(2.2))
    assert_share(found.bayes_p_value, 2 * stats.norm.sf(2.2))


def test_a_count_is_one_sided_and_keeps_its_ties():
    found = counting(6).significance(n=3000)
    assert found.log_likelihood_ratio == pytest.approx(6 * math.log(2) - 3, abs=0.002)
    assert not found.two_sided
    assert_share(found.global_p_value, stats.poisson.sf(5, 3))


def test_searching_eight_channels_costs_a_factor_of_eight():
    y, channels = np.r_[2.6, np.zeros(7)], np.arange(8)
    priors = {"height": bc.Uniform(0, 10), "where": bc.DiscreteUniform(0, 7)}
    found = compared(
        bc.Hypothesis("noise", {}, model=lambda: bc.Normal(0, 1), observed=y),
        bc.Hypothesis(
            "line",
            priors,
            model=lambda height, where: bc.Normal(height * (channels == where), 1),
            observed=y,
        ),
    ).significance(n=400)
    assert (found.dof, found.two_sided) == (1, False)
    assert found.local_sigmas == pytest.approx(2.6, abs=0.002)
    assert_share(found.global_p_value, 1 - stats.norm.cdf(2.6) ** 8)
    assert "local, asymptotic" in repr(found)


def test_two_extra_parameters_beside_a_nuisance():
    x = np.linspace(-1, 1, 9)
    y, level = 3 + x + 0.5 * x**2, {"a": bc.Normal(0, 10)}
    curve = level | {"b": bc.Normal(0, 3), "c": bc.Normal(0, 3)}
    found = compared(
        bc.Hypothesis(
            "curve", curve, model=lambda a, b, c: bc.Normal(a + b * x + c * x**2, 1), observed=y
        ),
        bc.Hypothesis("flat", level, model=lambda a: bc.Normal(a, 1), observed=y),
    ).significance(n=0)
    assert found.dof == 2 and found.global_sigmas is None
    assert found.local_p_value == pytest.approx(math.exp(-9 * y.var() / 2), rel=0.005)


def test_hypotheses_that_are_not_nested_are_refused():
    result = compared(one_datum("zero", prior=0.0), one_datum("far", prior=bc.Uniform(2, 3)))
    with pytest.raises(bc.BayescompError, match="not found to be a special case"):
        result.significance()
    with pytest.raises(bc.BayescompError, match="larger hypothesis first"):
        normal_mean(1.0).significance("zero", "free")


def test_plain_likelihoods_give_the_local_significance_even_far_out():
    def log_likelihood(mu):
        return log_normal(60, mu, 1)

    found = compared(
        bc.Hypothesis("zero", {"mu": 0}, log_likelihood=log_likelihood),
        bc.Hypothesis("free", {"mu": bc.Normal(0, 30)}, log_likelihood=log_likelihood),
    ).significance()
    assert found.local_sigmas == pytest.approx(60, abs=0.01) and found.global_p_value is None


def test_a_hierarchy_gets_no_automatic_degrees_of_freedom():
    y, levels = (
        [1.0, -2.0, 0.5],
        {"tau": bc.HalfNormal(2), "theta": lambda tau: bc.Normal(0, tau, shape=3)},
    )
    result = compared(
        bc.Hypothesis("none", {}, model=lambda: bc.Normal(0, 1), observed=y),
        bc.Hypothesis("varied", levels, model=lambda theta: bc.Normal(theta, 1), observed=y),
    )
    with pytest.raises(bc.BayescompError, match="runs over 'theta'"):
        result.significance(n=0)
    found = result.significance(n=0, dof=3)
    assert found.local_p_value == pytest.approx(stats.chi2.sf(5.25, 3), rel=0.01)
