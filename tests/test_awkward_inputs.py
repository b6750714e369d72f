"""Likelihoods and priors that trip up other samplers. Each kind has two inputs."""

import math

import numpy as np
import pytest
from scipy import special, stats

import bayescomp as bc
from tests.known import assert_agrees, log_normal, one_datum

UNIT = bc.Uniform(0, 1)


def evidence(priors, log_likelihood, constraint=None, **options):
    hypothesis = bc.Hypothesis("h", priors, log_likelihood=log_likelihood, constraint=constraint)
    result = bc.evidence(hypothesis, seed=0, **options)
    assert result.reliable, result.diagnostics.problems
    return result


def only(where, value):
    return np.where(where, value, -np.inf)


CASES = {
    "mostly zero": ({"x": UNIT}, lambda x: only(x < 1e-3, np.log(2000 * x)), -6.907755),
    "mostly zero, a disc": (
        {"x": UNIT, "y": UNIT},
        lambda x, y: only(np.hypot(x - 0.7, y - 0.2) < 0.004, 0.0),
        math.log(math.pi * 0.004**2),
    ),
    "step": ({"x": UNIT}, lambda x: np.log(np.where(x < 0.1, 21, 1)), 1.098612),
    "staircase": (
        {"x": UNIT},
        lambda x: 3 * np.floor(10 * x),
        special.logsumexp(3 * np.arange(10)) - math.log(10),
    ),
    "constant": (dict.fromkeys("abc", bc.Normal(0, 1)), lambda a, b, c: -2.5, -2.5),
    "constant, batched": ({"a": bc.Gamma(2, 1, shape=4)}, lambda a: 7 + 0 * a.sum(axis=-1), 7),
    "floor": ({"x": UNIT}, lambda x: np.where(x < 1e-4, 0, -1e300), -9.210340),
    "lower floor": (
        {"x": UNIT},
        lambda x: np.where(abs(x - 0.4) < 1e-5, 1.0, np.finfo(float).min),
        1 + math.log(2e-5),
    ),
    "shallow floor": (
        {"x": UNIT},
        lambda x: np.where(abs(x - 0.4) < 1e-5, 1.0, -1e10),
        1 + math.log(2e-5),
    ),
    "huge": ({"mu": bc.Normal(0, 1)}, lambda mu: log_normal(1, mu, 1) - 1e9, -1000000001.515512),
    "huge, positive": (
        {"mu": bc.Normal(0, 1)},
        lambda mu: log_normal(1, mu, 1) + 1e11,
        1e11 - 1.515512,
    ),
    "excluded by the likelihood": (
        dict.fromkeys("abc", UNIT),
        lambda a, b, c: only(a + b + c < 1, 0.0),
        -1.791759,
    ),
    "truncated": (
        {"mu": bc.Truncated(bc.Normal(0, 1), 0, np.inf)},
        lambda mu: log_normal(1, mu, 1),
        -1.096473,
    ),
    "truncated far out": (
        {"mu": bc.Truncated(bc.Normal(0, 1), 20, None)},
        lambda mu: log_normal(1, mu, 1),
        log_normal(1, 0, 2**0.5) + stats.norm.logsf(19.5 * 2**0.5) - stats.norm.logsf(20),
    ),
    "exponential tail": (
        {"x": bc.Exponential(1)},
        lambda x: log_normal(1000, x, 1),
        -999.5,
    ),
    "a precision with a vague prior": (
        {"t": bc.Gamma(0.001, 0.001)},
        lambda t: log_normal(2, 0, t**-0.5),
        stats.t.logpdf(2, 0.002),
    ),
    "product of three": (
        {"x": bc.Uniform(0, 10, shape=3)},
        lambda x: log_normal(x.prod(axis=-1), 5, 0.02),
        math.log(math.log(200) ** 2 / 2000),
    ),
    "tiny in a wide prior": (
        {"x": bc.Uniform(-1e9, 1e9), "y": bc.LogUniform(1e-30, 1e30)},
        lambda x, y: log_normal(x, 3e5, 0.5) + log_normal(np.log(y), -40, 1e-3),
        -math.log(2e9) - math.log(60 * math.log(10)),
    ),
    "thin ridge into the bounds": (
        {"x": UNIT, "y": UNIT},
        lambda x, y: log_normal(x + y, 0.7, 1e-4),
        math.log(0.7),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_evidence(case):
    priors, log_likelihood, exact = CASES[case]
    assert_agrees(evidence(priors, log_likelihood).log_evidence, exact)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_above_a_floor_is_not_found_by_luck(seed):
    priors, log_likelihood, exact = CASES["shallow floor"]
    hypothesis = bc.Hypothesis("h", priors, log_likelihood=log_likelihood)
    assert_agrees(bc.evidence(hypothesis, seed=seed).log_evidence, exact)


def test_a_huge_offset_changes_neither_error_nor_posterior():
    plain = evidence({"mu": bc.Normal(0, 1)}, lambda mu: log_normal(1, mu, 1))
    offset = evidence(*CASES["huge"][:2])
    assert offset.log_evidence.error == pytest.approx(plain.log_evidence.error, rel=0.05)
    assert offset.occam_penalty == pytest.approx(plain.occam_penalty, abs=0.02)
    assert offset.draws(20_000)["mu"].std() == pytest.approx(0.707107, abs=0.03)


def rising(x):
    return (np.diff(x, axis=-1) > 0).all(axis=-1)


CONSTRAINED = {
    "simplex": (dict.fromkeys("abc", UNIT), lambda: 0.0, lambda a, b, c: a + b + c < 1, 0),
    "ordered pair": (dict.fromkeys("ab", UNIT), lambda b: np.log(b), lambda a, b: a < b, -0.405465),
    "ten ordered": (
        {"x": bc.Uniform(0, 1, shape=10)},
        lambda x: np.log(x[..., -1]),
        rising,
        math.log(10 / 11),
    ),
    "small corner": (
        {"x": bc.Uniform(0, 1, shape=8), "mu": bc.Normal(0, 1)},
        lambda x, mu: np.log(x[..., :1]) + log_normal(1, mu, 1),
        lambda x: x.sum(axis=-1) < 1,
        math.log(1 / 9) - 1.515512,
    ),
}


@pytest.mark.parametrize("case", CONSTRAINED)
def test_a_constraint_is_renormalised(case):
    *declaration, exact = CONSTRAINED[case]
    assert_agrees(evidence(*declaration).log_evidence, exact)


@pytest.mark.parametrize(
    ("prior", "model", "observed", "exact"),
    [
        (bc.Exponential(1), lambda p: bc.Poisson(p), 3, -2.772589),
        (UNIT, lambda p: bc.Binomial(20, p), 5, -math.log(21)),
    ],
)
def test_a_model_keeps_its_constants(prior, model, observed, exact):
    hypothesis = bc.Hypothesis("h", {"p": prior}, model=model, observed=observed)
    assert_agrees(bc.evidence(hypothesis, seed=0).log_evidence, exact)


@pytest.mark.parametrize(
    ("y", "power", "engine"), [(60, "10^390", "batch"), (-45, "10^219", "dynesty")]
)
def test_a_far_tail_is_reached_and_printed(y, power, engine):
    hypotheses = [one_datum("free", y), one_datum("null", y, prior=0)]
    result = bc.compare(hypotheses, seed=0, sensitivity=False, engine=engine)
    assert_agrees(result.log_bayes_factor("free", "null"), y**2 / 4 - math.log(2) / 2)
    assert power in str(result)
    assert (result.bayes_factor("free", "null") == math.inf) == (y == 60)


def test_a_posterior_beyond_a_priors_computable_tail_is_refused():
    with pytest.raises(bc.BayescompError, match=r"'x'.*tail of its prior.*widen"):
        evidence({"x": bc.StudentT(1e4, 0, 1)}, lambda x: log_normal(60, x, 1))


@pytest.mark.parametrize(("successes", "shares"), [(5, [6 / 7, 1 / 7, 0]), (0, [0, 1 / 7, 6 / 7])])
def test_point_hypotheses_and_zero_evidence(successes, shares):
    hypotheses = [
        bc.Hypothesis(name, {"p": p}, model=lambda p: bc.Binomial(5, p), observed=successes)
        for name, p in {"always": 1, "sometimes": UNIT, "never": 0}.items()
    ]
    result = bc.compare(hypotheses, seed=0)
    error = result["sometimes"].log_evidence.error
    assert list(result.probabilities.values()) == pytest.approx(shares, rel=4 * error)
    assert {result[name].log_evidence for name in ("always", "never")} == {
        bc.Estimate(0, 0),
        bc.Estimate(-math.inf, 0),
    }
    assert "nan" not in str(result)


@pytest.mark.parametrize(("low", "concentration"), [(0, 50), (-math.pi, 2000)])
def test_a_periodic_peak_on_the_seam(low, concentration):
    result = evidence(
        {"t": bc.Uniform(low, low + 2 * math.pi, periodic=True)},
        lambda t: (
            concentration * (np.cos(t - low) - 1) - np.log(2 * np.pi * special.i0e(concentration))
        ),
    )
    assert_agrees(result.log_evidence, -1.837877)
    summary, sd = result.summary().loc["t"], concentration**-0.5
    assert abs(summary["mean"] - low) < 4 * sd / result.diagnostics.effective_draws**0.5
    assert summary["sd"] == pytest.approx(sd, rel=0.06)


@pytest.mark.parametrize(("y", "mean"), [(1, 0.5), (-6, -3)])
def test_draws_are_equally_weighted_and_shuffled(y, mean):
    draws = bc.evidence(one_datum(y=y), seed=0).draws(8000)["mu"]
    assert draws.shape == (8000,)
    assert draws.mean() == pytest.approx(mean, abs=0.05)
    assert draws.std() == pytest.approx(0.707107, abs=0.04)
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 4 / 8000**0.5


def test_far_tails_that_overflow_are_not_the_users_fault():
    # Beyond 1e12 this is NaN, but the prior has less than 1e-12 of its mass there.
    result = evidence({"s": bc.HalfCauchy(1)}, lambda s: np.where(s < 1e13, -1.0, np.nan))
    assert_agrees(result.log_evidence, -1)
