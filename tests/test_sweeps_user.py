"""Sweeps and grids that users specify, prior odds, R, and the Jeffreys-rule prior."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import brentq

import bayescomp as bc

from .known import SHARED_DATA, assert_agrees, log_normal, needs_shared_data, one_datum


@pytest.fixture(scope="module")
def result():
    null = bc.Hypothesis("null", {"mu": 0}, model=lambda mu: bc.Normal(mu, 1), observed=1)
    free = one_datum(prior=bc.Normal(0, 1, limits=(-200, 200)))
    return bc.compare(
        [free, null], seed=1, prior_probabilities={"free": 1, "null": 3}, sensitivity=False
    )


def evidences(sweep, name):
    return [point.log_evidences[name] for point in sweep.curves[0].points]


@needs_shared_data
def test_the_cauchy_scale_of_the_sleep_data():
    table = pd.read_csv(SHARED_DATA / "sleep" / "sleep.csv")
    gain, sigma = table.drug2 - table.drug1, {"sigma": bc.LogUniform(1e-3, 1e3)}

    def model(sigma, delta=0):
        return bc.Normal(sigma * delta, sigma)

    effect = bc.Hypothesis("effect", sigma | {"delta": bc.Cauchy(0, 1)}, model=model, observed=gain)
    none = bc.Hypothesis("none", sigma, model=model, observed=gain)
    result = bc.compare([effect, none], seed=1, sensitivity=False)
    sweep = result.sweep(lambda r: {"delta": bc.Cauchy(0, r)}, [0.7071, 1, 1.4142])
    for point, exact in zip(sweep.curves[0].points, (17.258880, 18.415210, 18.015160), strict=True):
        assert_agrees(point.lead("effect"), math.log(exact))
    assert sweep.category_stable


def test_the_half_cauchy_scale_of_the_eight_schools():
    y, sd = [28, 8, -3, 7, -1, 1, 18, 12], np.array([15, 10, 16, 11, 9, 11, 10, 18])
    mu = {"mu": bc.Normal(0, 5)}
    own = {"tau": bc.HalfCauchy(5), "theta": lambda mu, tau: bc.Normal(mu, tau, shape=8)}
    varied = bc.Hypothesis("varied", mu | own, model=lambda theta: bc.Normal(theta, sd), observed=y)
    pooled = bc.Hypothesis("pooled", mu, model=lambda mu: bc.Normal(mu, sd), observed=y)
    result = bc.compare([varied, pooled], seed=1, sensitivity=False)
    sweep = result.sweep("tau", [bc.HalfCauchy(scale) for scale in (1, 5, 25)])
    for found, exact in zip(
        evidences(sweep, "varied"), (-30.9490, -31.3113, -32.3483), strict=True
    ):
        assert_agrees(found, exact)


def test_a_list_of_priors_of_every_kind(result):
    priors = [bc.Normal(0, 30), stats.uniform(5, 1), 2, bc.DiscreteUniform(0, 1), bc.Normal(0, 0.1)]
    sweep = result.sweep("mu", priors)  # the null fixes mu, and so is left alone
    exact = [
        log_normal(1, 0, math.sqrt(901)),
        math.log(stats.norm.sf(4) - stats.norm.sf(5)),
        log_normal(1, 2, 1),
        math.log((stats.norm.pdf(0) + stats.norm.pdf(1)) / 2),
        log_normal(1, 0, math.sqrt(1.01)),
    ]
    for found, value in zip(evidences(sweep, "free"), exact, strict=True):
        assert_agrees(found, value)
    assert [p.conflict for p in sweep.curves[0].points] == [False, True, False, False, False]
    assert set(evidences(sweep, "null")) == {result["null"].log_evidence}
    assert result.analyses[-1] is sweep and len(sweep.table()) == 10


def test_a_function_of_a_number_has_a_tipping_point(result):
    sweep = result.sweep(
        lambda m: {"mu": bc.Normal(m, 0.1)}, pd.Series([1, -0.5, 0.5, 0.1]), only="free"
    )
    assert [point.factor for point in sweep.curves[0].points] == [-0.5, 0.1, 0.5, 1]
    (tip,) = sweep.tipping_points
    assert (tip.parameter, tip.winner) == ("m", "free") and abs(tip.factor) < 0.05


def test_a_point_that_fails_or_leaves_its_limits_is_left_out_with_the_reason():
    def log_likelihood(x):
        return np.log(x) - x

    free = bc.Hypothesis(
        "free", {"x": bc.Uniform(1, 2, limits=(-5, 5))}, log_likelihood=log_likelihood
    )
    point = bc.Hypothesis("point", {}, log_likelihood=lambda: -2.0)
    result = bc.compare([free, point], seed=1, sensitivity=False)
    sweep = result.sweep("x", [bc.Uniform(-1, 2), bc.Uniform(1, 3), bc.Uniform(1, 9)])
    assert_agrees(*evidences(sweep, "free"), math.log((2 / math.e - 4 / math.e**3) / 2))
    first, second = sweep.curves[0].ended
    assert "NaN" in first and "limits" in second and "Not computed" in str(sweep)


def test_a_grid_of_two_arguments(result):
    grid = result.grid(lambda m, s: {"mu": bc.Normal(m, s)}, [0, 2], [0.5, 1, 4], only="free")
    exact = log_normal(1, np.array([[0], [2]]), np.hypot(1, [0.5, 1, 4]))
    assert (np.abs(grid.log_evidences["free"] - exact) < 4 * grid.errors["free"]).all()
    assert grid.log_bayes_factors("free", "null") == pytest.approx(
        exact - log_normal(1, 0, 1), abs=0.06
    )
    assert list(grid.table().columns[:2]) == ["m", "s"] and "ln B" in str(grid)


def test_a_grid_of_two_sweeps():
    priors = {"mu": bc.Normal(0, 1), "sd": 1}
    free = bc.Hypothesis("free", priors, model=lambda mu, sd: bc.Normal(mu, sd), observed=1)
    null = bc.Hypothesis("null", {"sd": 1}, model=lambda sd: bc.Normal(0, sd), observed=1)
    result = bc.compare([free, null], seed=1, sensitivity=False)
    grid = result.grid(("mu", [bc.Normal(0, 1), bc.Normal(0, 3)]), ("sd", [1, 2]))
    exact = log_normal(1, 0, np.hypot([[1], [3]], [1, 2]))
    assert (np.abs(grid.log_evidences["free"] - exact) < 4 * grid.errors["free"]).all()
    assert grid.log_evidences["null"][1] == pytest.approx(log_normal(1, 0, np.array([1, 2])))
    assert grid.ticks == (("Normal(0, 1)", "Normal(0, 3)"), ("1", "2"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: r.sweep("nu", [bc.Normal(0, 1)]), "no hypothesis has parameter 'nu'"),
        (lambda r: r.sweep("mu", []), "cannot sweep"),
        (lambda r: r.sweep("mu", bc.Normal(0, 1)), "cannot sweep"),
        (lambda r: r.sweep("mu", [bc.Normal(0, -1)]), "must be positive"),
        (lambda r: r.sweep("mu", [1], only="fre"), "Did you mean 'free'"),
        (lambda r: r.sweep("mu", [1], tolerance=0), "tolerance"),
        (lambda r: r.sweep(lambda s: bc.Normal(0, s), [1]), "not a dict"),
        (lambda r: r.sweep(lambda s: {"mu": 1 / s}, [0]), "ZeroDivisionError"),
        (lambda r: r.sweep(lambda s: {"mu": s}, [np.nan]), "finite numbers"),
        (lambda r: r.grid(("mu", [1]), ("mu", [2])), "both axes"),
        (lambda r: r.grid("mu", [1]), "two pairs"),
        (lambda r: r.odds_curve("free", "free"), "two hypotheses"),
        (lambda r: r.ratio_curve("mu", level=0), "level"),
        (lambda r: r.ratio_curve("mu", hypothesis="null"), "free scalar"),
    ],
)
def test_bad_requests_say_what_is_wrong(result, call, words):
    with pytest.raises(bc.BayescompError, match=words):
        call(result)


def test_prior_odds_turn_where_they_cancel_the_bayes_factor(result):
    curve = result.odds_curve("free")
    assert curve.turning_odds == pytest.approx(1 / result.bayes_factor("free", "null"))
    assert curve.posterior_probability(curve.turning_probability) == pytest.approx(0.5)
    assert curve.posterior_probability(curve.prior_probability) == pytest.approx(
        result.probabilities["free"]
    )
    assert curve.table().posterior_probability.is_monotonic_increasing


def counting(background):
    def model(b, s=0):
        return bc.Poisson(s + b)

    signal = bc.Hypothesis(
        "signal", {"s": bc.Uniform(0, 6), "b": background}, model=model, observed=5
    )
    none = bc.Hypothesis("none", {"b": background}, model=model, observed=5)
    return bc.compare([signal, none], seed=1, sensitivity=False)


def test_r_and_its_limit_on_a_known_background():
    result = counting(3)
    assert result.ratio_curve("s", [2]).ratios == pytest.approx([1.740423])
    curve = result.ratio_curve("s")  # the limit lies outside the declared prior
    assert curve.upper_limit.value == pytest.approx(10.5256, abs=1e-4)
    assert curve.lower_limit is None and curve.ratios[0] == 1 and "10.5256" in str(curve)


def test_r_integrates_out_an_uncertain_background():
    def evidence(s):
        return quad(lambda b: stats.poisson.pmf(5, s + b) * 4 * b * math.exp(-2 * b), 0, 30)[0]

    curve = counting(bc.Gamma(2, 2)).ratio_curve("s", [0, 3, 12, 16])
    exact = np.log([evidence(s) / evidence(0) for s in curve.values])
    assert (np.abs(curve.log_ratios - exact) < 4 * curve.errors).all()
    assert_agrees(curve.upper_limit, brentq(lambda s: evidence(s) / evidence(0) - 0.05, 12, 16))


LINE = np.arange(4.0)
JEFFREYS = {
    "share": (lambda x: bc.Binomial(20, x), 5, (0, 1), stats.beta(0.5, 0.5)),
    "rate": (lambda x: bc.Poisson(x), [1, 2], (0, 900), stats.powerlaw(0.5, scale=900)),
    "scale": (lambda x: bc.Normal(LINE, x), LINE, (1e-4, 1e4), stats.loguniform(1e-4, 1e4)),
    "location": (lambda x: bc.Cauchy(x * LINE, 1), LINE, (-3, 8), stats.uniform(-3, 11)),
    "vector": (
        lambda x: bc.MultivariateNormal(LINE, x * np.eye(4)),
        LINE,
        (1, 9),
        stats.loguniform(1, 9),
    ),
}


@pytest.mark.parametrize("case", JEFFREYS)
def test_jeffreys_priors_match_the_textbook(case):
    model, observed, bounds, exact = JEFFREYS[case]
    hypothesis = bc.Hypothesis("h", {"x": 0.5}, model=model, observed=observed)
    prior, x = bc.jeffreys_prior(hypothesis, "x", *bounds), exact.ppf([0.01, 0.2, 0.5, 0.9, 0.99])
    assert stats.norm.cdf(prior.to_normal(x)) == pytest.approx(exact.cdf(x), abs=1e-3)
    assert prior.log_density(x) == pytest.approx(exact.logpdf(x), abs=0.03)


def test_a_jeffreys_prior_can_be_declared_and_swept():
    def coin(name, p):
        return bc.Hypothesis(name, {"p": p}, model=lambda p: bc.Binomial(20, p), observed=5)

    prior = bc.jeffreys_prior(coin("fair", 0.5), "p", 0, 1)
    result = bc.compare([coin("bent", prior), coin("fair", 0.5)], seed=1)
    assert_agrees(result["bent"].log_evidence, stats.betabinom.logpmf(5, 20, 0.5, 0.5), 0.001)
    assert result.sensitivity.complete and result["bent"].outcome.priors["p"] == "Jeffreys(0, 1)"


@pytest.mark.parametrize(
    ("model", "bounds", "words"),
    [
        (lambda x: bc.Normal(0, x), (0, 1), "improper"),
        (lambda x: bc.Uniform(0, x), (1, 2), "range of the data"),
        (lambda x: bc.Normal(0, x), (-1, 1), "no valid distribution"),
        (lambda x: bc.Normal(0 * x, 1), (0, 1), "no finite information"),
        (lambda x: bc.Normal(x, 1), (0, np.inf), "finite bounds"),
    ],
)
def test_a_jeffreys_prior_that_does_not_exist_is_refused(model, bounds, words):
    with pytest.raises(bc.BayescompError, match=words):
        bc.jeffreys_prior(bc.Hypothesis("h", {"x": 1}, model=model, observed=0.5), "x", *bounds)
