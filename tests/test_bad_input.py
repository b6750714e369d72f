"""Bad input gets a quick error that names the value, the cause and the remedy."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayescomp as bc
from tests.known import log_normal, one_datum

UNIT = bc.Uniform(0, 1)


def written(priors, function, **options):
    return bc.Hypothesis("h", priors, log_likelihood=function, **options)


def modelled(model, observed, name="h"):
    return bc.Hypothesis(name, {"mu": bc.Normal(0, 1)}, model=model, observed=observed)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        (bc.Uniform(-np.inf, np.inf), "improper"),
        (bc.Uniform(0, np.inf), "improper"),
        (bc.LogUniform(0, 1), "improper"),
        (bc.Uniform(2, 1), r"Uniform\(2, 1\), low must be below high"),
        (bc.Uniform(1, 1), "plain number"),
        (bc.Uniform([0, 3], [1, 2]), "low must be below high"),
        (bc.Normal(np.nan, 1), "NaN"),
        (bc.Normal(0, -1), "sd must be positive"),
        (bc.Normal(0, np.inf), "finite"),
        (bc.Normal([], 1), "empty"),
        (bc.Normal([0, 1], 1, shape=3), "shapes"),
        (bc.Gamma(0, 1), "shape_parameter must be positive"),
        (bc.DiscreteUniform(0.5, 3), "whole number"),
        (bc.Categorical([0.5, 0.6]), "sum to 1"),
        (bc.Mixture([0, UNIT], [0.5, 0.2]), "sum to 1"),
        (bc.Truncated(UNIT, 2, 3), "must hold some"),
        (bc.Truncated(bc.Normal(0, 1), 3, 2), "low must be below high"),
        (bc.MultivariateNormal([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (bc.MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (bc.Normal(0, 1, periodic=True), "finite, unbroken range"),
        (bc.Uniform(-1, 1, limits=(0, 2)), "outside its own limits"),
        (bc.Uniform(0, 1, limits=(2, 0)), "low < high"),
        (stats.norm(0, -1), "sd must be positive"),
        (stats.gamma(-1), "SciPy rejects"),
        (stats.norm, "with its arguments"),
        (bc.Uniform, "real numbers"),
        ((0, 1), r"bc.Uniform\(0, 1\)"),
        ("uniform", "must be a number"),
        (None, "must be a number"),
        (math.nan, "Give it a number"),
        (lambda: 3.0, "not a distribution"),
    ],
)
def test_unusable_priors_are_refused_by_name(prior, cause):
    with pytest.raises(bc.BayescompError, match=f"'mu'.*{cause}"):
        written({"mu": prior}, lambda mu: 0.0)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: written({"mass": UNIT}, lambda mas: 0), "'mas'.*no prior.*Did you mean 'mass'"),
        (lambda: written({"a": UNIT, "b": UNIT}, lambda a: 0), "nothing uses the prior of 'b'"),
        (
            lambda: written({"a": UNIT}, lambda a: 0, constraint=lambda q: q > 0),
            "constraint takes 'q'",
        ),
        (
            lambda: written(
                {"a": lambda b: bc.Normal(b, 1), "b": lambda a: bc.Normal(a, 1)}, lambda a: 0
            ),
            "cycle: a -> b -> a",
        ),
        (lambda: written({"a": lambda a: bc.Normal(a, 1)}, lambda a: 0), "cycle"),
        (lambda: written({"x": bc.Normal(0, 1, shape=201)}, lambda x: 0), "201 free dimensions"),
        (lambda: written([UNIT], lambda a: 0), "must be a dict"),
        (lambda: written({}, 3.0), "must be a function"),
        (lambda: bc.Hypothesis("h", {}), "exactly one"),
        (lambda: bc.Hypothesis("h", {}, loglike=lambda: 0), "'loglike'.*'log_likelihood'"),
        (lambda: bc.Hypothesis("h", {}, model=lambda: UNIT), "go together"),
        (lambda: bc.Hypothesis("", {}, log_likelihood=lambda: 0), "name must be text"),
        (lambda: one_datum(y=[1, np.nan, 2]), "NaN at index 1"),
        (lambda: one_datum(y=pd.Series([1, None], dtype="Int64")), "index 1|real numbers"),
        (lambda: one_datum(y=np.ma.masked_equal([1, 2], 2)), "masked"),
        (lambda: one_datum(y=[[1, np.inf]]), "infinite at index 0, 1"),
        (lambda: one_datum(y=[]), "empty"),
        (lambda: one_datum(y=["a"]), "real numbers"),
    ],
)
def test_declarations_are_checked_at_once(declare, message):
    with pytest.raises(bc.BayescompError, match=message):
        declare()


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        (modelled(lambda mu: bc.Normal(mu + np.zeros(3), 1), np.ones(4)), r"\(3,\).*\(4,\)"),
        (modelled(lambda mu: bc.Normal(mu + np.zeros(3), 1), np.ones((3, 1))), r"as \(3, 3\)"),
        (modelled(lambda mu: bc.Normal(mu + np.zeros(3), 1), 1.0), r"counted as \(3,\)"),
        (modelled(lambda mu: bc.Poisson(np.exp(mu)), [1, 2.5]), "holds 2.5"),
        (modelled(lambda mu: bc.Poisson(np.exp(mu)), [1, -2]), "holds -2"),
        (modelled(lambda mu: mu + 1, [1, 2]), "not a distribution"),
        (modelled(lambda mu: bc.Normal(np.sqrt(mu), 1), 1), r"NaN at mu=-.*constraint="),
        (written({"x": bc.Uniform(-1, 1)}, lambda x: np.log(x)), r"NaN at x=-0\..*constraint="),
        (written({"x": UNIT}, lambda x: np.where(x > 0.999, np.nan, x)), "NaN at x=0.999"),
        (written({"x": UNIT}, lambda x: np.where(x > 0.5, np.inf, 0)), r"\+inf at x=0\."),
        (written({"x": bc.Uniform(-1, 1)}, lambda x: math.log(x)), "ValueError at x=-0"),
        (written({"x": UNIT}, lambda x: x * np.ones(5)), r"shape \(5,\).*sum\(axis=-1\)"),
        (written({"x": UNIT}, lambda x: None), "returned None"),
        (
            written({"x": UNIT}, lambda x: x, constraint=lambda x: x > 2),
            "constraint was met by none",
        ),
        (written({"x": UNIT}, lambda x: x, constraint=lambda x: x - 0.5), "not True or False"),
        (written({"x": UNIT}, lambda x: x - np.inf), r"no support found in [\d,]+ draws.*not show"),
        (
            written({"s": bc.Normal(0, 1), "x": lambda s: bc.Normal(0, s)}, lambda x: -(x**2)),
            "prior of 'x' failed at s=-.*sd must be positive",
        ),
    ],
)
def test_faults_of_functions_name_the_point(hypothesis, message):
    with pytest.raises(bc.BayescompError, match=message):
        bc.evidence(hypothesis, seed=0)


def test_an_exception_is_kept_as_the_cause():
    with pytest.raises(bc.BayescompError) as caught:
        bc.evidence(written({"x": UNIT}, lambda x: {}["missing"]))
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerence": 0.1}, "no option 'tolerence'. Did you mean 'tolerance'"),
        ({"nlive": 500}, "no option 'nlive'.*options are"),
        ({"engine": "dinesty"}, "Did you mean 'dynesty'"),
        ({"scale": "jefreys"}, "Did you mean 'jeffreys'"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"tolerance": math.nan}, "tolerance must be"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"search": -2}, "search must be"),
        ({"max_calls": 3}, "max_calls must be"),
        ({"prior_probabilities": {"a": -1, "b": 2}}, "'a' is -1"),
        ({"prior_probabilities": {"a": math.nan, "b": 1}}, "'a' is nan"),
        ({"prior_probabilities": {"a": 1, "bb": 1}}, "'bb'.*Did you mean 'b'"),
        ({"prior_probabilities": {"a": 1}}, "lacks 'b'"),
        ({"prior_probabilities": {"a": 0, "b": 0}}, "every prior probability is 0"),
        ({"prior_probabilities": [0.5, 0.5]}, "must be a dict"),
    ],
)
def test_options_are_checked_before_any_call(options, message):
    def never(mu):
        pytest.fail("the likelihood was called")

    hypotheses = [bc.Hypothesis(name, {"mu": UNIT}, log_likelihood=never) for name in "ab"]
    with pytest.raises(bc.BayescompError, match=message):
        bc.compare(hypotheses, **options)


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        ([one_datum("a")], "at least two"),
        ([one_datum("a"), one_datum("a")], "named 'a'"),
        ([one_datum("a"), "b"], "expected a Hypothesis"),
        ([one_datum("a", [1, 2]), one_datum("b", [1, 2.5])], "different observed data"),
        ([one_datum("a", [1, 2]), one_datum("b", [1, 2, 3])], "different observed data"),
    ],
)
def test_lists_of_hypotheses_are_checked(hypotheses, message):
    with pytest.raises(bc.BayescompError, match=message):
        bc.compare(hypotheses)


def test_a_fault_in_the_last_hypothesis_is_found_before_the_first_is_run():
    calls = []

    def counted(mu):
        calls.append(np.size(mu))
        return log_normal(1, mu, 1)

    broken = bc.Hypothesis("broken", {"x": UNIT}, log_likelihood=lambda x: 1 / 0)
    with pytest.raises(bc.BayescompError, match="'broken'"):
        bc.compare([written({"mu": UNIT}, counted), broken])
    assert sum(calls) < 100
