"""The compiled likelihood is PyMC's own, on single points and on batches."""

import cloudpickle
import numpy as np
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.compile.ops import wrap_py
from scipy import sparse, stats

import bayescomp as bc
from tests.pymc_models import PYTHON, batch_log_likelihood, no_compiler, pm, prior_draws, read

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(6, 3)), RNG.normal(size=6)
COUNTS, GROUP = np.array([0, 3, 1, 0, 2, 5]), np.array([0, 1, 2, 2, 1, 0])
N = pm.Normal.dist


@wrap_py(itypes=[pt.dvector], otypes=[pt.dscalar])
def black_box(b):
    return np.asarray(np.sort(b)[1])


def sparse_product(b):
    design = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(np.eye(3)[GROUP]))
    return pytensor.sparse.structured_dot(design, b[:, None])[:, 0]


def recurrence(b, s):
    def step(x, two_ago, last, a):
        return a * last - 0.2 * two_ago + x, last**2

    outputs = [{"initial": b[:2], "taps": [-2, -1]}, None]
    path, squares = pytensor.scan(step, pt.as_tensor(Y), outputs, [b[2]], return_updates=False)
    pm.Normal("y", path + squares, s, observed=Y)


def gaussian_process(b, s):
    gp = pm.gp.Marginal(cov_func=s * pm.gp.cov.Matern32(3, ls=pt.exp(b)))
    gp.marginal_likelihood("y", X, Y, sigma=0.3)


def two_variables(b, s):
    first = pm.Normal("z", b[0], s, observed=Y)
    pm.Poisson("a", pt.exp(b[1] * first), observed=COUNTS)


MODELS = {
    "matrix product": lambda b, s: pm.StudentT("y", 4, mu=X @ b, sigma=s, observed=Y),
    "groups": lambda b, s: pm.NegativeBinomial("y", pt.exp(b)[GROUP], s, observed=COUNTS),
    "steep logistic": lambda b, s: pm.Bernoulli("y", logit_p=90 * X @ b, observed=Y > 0),
    "probit": lambda b, s: pm.Bernoulli("y", pm.math.invprobit(X @ b / 3), observed=Y > 0),
    "logistic counts": lambda b, s: pm.Binomial("y", 5, logit_p=X @ b, observed=COUNTS),
    "softmax": lambda b, s: pm.Categorical("y", logit_p=X * b, observed=GROUP),
    "ordinal": lambda b, s: pm.OrderedLogistic("y", X @ b, pt.stack([-s, s]), observed=GROUP),
    "narrow mixture": lambda b, s: pm.NormalMixture("y", [0.2, 0.3, 0.5], b, s / 99, observed=Y),
    "zero inflated": lambda b, s: pm.ZeroInflatedPoisson("y", 0.6, s, observed=COUNTS),
    "censored": lambda b, s: pm.Censored("y", N(b[0], s), None, 0.5, observed=np.minimum(Y, 0.5)),
    "truncated": lambda b, s: pm.Truncated("y", pm.Gamma.dist(2, s), 0.5, 9, observed=COUNTS + 1),
    "vectors": lambda b, s: pm.MvNormal("y", b, s * np.eye(3) + pt.outer(b, b), observed=X),
    "time series": lambda b, s: pm.AR("y", b[:2], s, init_dist=N(0, 2), observed=Y),
    "updates": lambda b, s: pm.Normal("y", pt.zeros(6)[1:4].set(b).cumsum(), s, observed=Y),
    "latent labels": lambda b, s: pm.Normal(
        "y", b[pm.Categorical("k", [0.2, 0.3, 0.5], shape=6)], s, observed=Y
    ),
    "custom density": lambda b, s: pm.CustomDist(
        "y", s, logp=lambda y, s: -pt.abs(y) / s - pt.log(2 * s), observed=Y
    ),
    "custom graph": lambda b, s: pm.CustomDist(
        "y", s, dist=lambda s, size: pt.exp(N(0, s, size=size)), observed=COUNTS + 1.0
    ),
    "black box": lambda b, s: pm.Normal("y", black_box(b), s, observed=Y),
    "no parameter used": lambda b, s: pm.Normal("y", 0, 3, observed=Y),
    "joined": lambda b, s: pm.Normal("y", pt.concatenate([[0, 1, 2], b]), s, observed=Y),
    "branches": lambda b, s: pm.Normal("y", pytensor.ifelse(b[0] > 0, b[1], s), 1, observed=Y),
    "interpolation": lambda b, s: pm.Normal("y", pt.interp(Y * s, [-1, 0, 1], b), 1, observed=Y),
    "linear system": lambda b, s: pm.Normal("y", pt.linalg.solve(X[:3] + b, X.T), s, observed=X.T),
    "sparse": lambda b, s: pm.Normal("y", sparse_product(b), s, observed=Y),
    "scan": recurrence,
    "Gaussian process": gaussian_process,
    "two variables": two_variables,
}


def declared(name):
    with no_compiler(), pm.Model() as model:
        MODELS[name](pm.Normal("b", 0, 1, shape=3), pm.Exponential("s", 1, default_transform=None))
    return model


@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood_is_pymcs_and_survives_pickling(name):
    model = declared(name)
    hypothesis = bc.Hypothesis.from_pymc(name, model)
    values = prior_draws(hypothesis, 9)[1]
    found = batch_log_likelihood(hypothesis, values, 9)
    with no_compiler():
        mode = PYTHON.including("canonicalize", "stabilize", "specialize")
        reference = model.compile_fn(
            model.observedlogp, inputs=model.value_vars, mode=mode, on_unused_input="ignore"
        )
        blocks = hypothesis.prior.blocks
        points = [{n: x[i].reshape(blocks[n].shape) for n, x in values.items()} for i in range(9)]
        expected = [reference(point) for point in points]
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    copy = cloudpickle.loads(cloudpickle.dumps(hypothesis))
    np.testing.assert_array_equal(batch_log_likelihood(copy, values, 9), found)


def test_one_impossible_row_leaves_the_others_alone():
    hypothesis = read(lambda: pm.Normal("y", 0, pm.Normal("s", 1, 1), observed=Y))
    found = batch_log_likelihood(hypothesis, {"s": np.array([[1.0], [-1.0], [2.0]])}, 3)
    np.testing.assert_allclose(found[::2], stats.norm(0, [[1], [2]]).logpdf(Y).sum(axis=1))
    assert found[1] == -np.inf
    lost = bc.evidence(hypothesis, seed=1).outcome.impossible_share
    assert lost == pytest.approx(stats.norm.cdf(-1), abs=0.035)


@pytest.mark.parametrize("y", [[0], [1], [1, 0, 0]])
def test_a_logistic_likelihood_keeps_every_digit_in_both_tails(y):
    hypothesis = read(
        lambda: pm.Bernoulli("y", logit_p=pm.Normal("t") + np.zeros(len(y)), observed=y)
    )
    for t in (np.linspace(-60, 60, 41)[:, None], np.array([[-800.0], [-20], [0], [20], [800]])):
        exact = -np.logaddexp(0, t * (1 - 2 * np.array(y))).sum(axis=1)
        np.testing.assert_allclose(batch_log_likelihood(hypothesis, {"t": t}, len(t)), exact, 1e-14)


def test_nan_is_an_error():
    hypothesis = read(lambda: pm.Normal("y", pt.sqrt(pm.Normal("m")), 1, observed=Y))
    with pytest.raises(bc.LikelihoodError, match="NaN at m=-"):
        bc.evidence(hypothesis, seed=1)


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_short_literals_cost_no_precision(precision):
    y = RNG.normal(size=100_000).astype(np.float32)
    with pytensor.config.change_flags(floatX=precision):
        hypothesis = read(lambda: pm.Normal("y", pm.Normal("m"), 3, observed=y))
    found = batch_log_likelihood(hypothesis, {"m": np.array([[0.1]])}, 1)
    assert found == pytest.approx(stats.norm(0.1, 3).logpdf(y.astype(float)).sum(), abs=1e-5)


@pytest.fixture(scope="module")
def chained():
    return bc.Hypothesis.from_pymc("chained", declared("two variables"))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(rows=st.integers(1, 5), sets=st.integers(1, 4), seed=st.integers(0, 99))
def test_other_data_need_no_recompiling(chained, rows, sets, seed):
    rng = np.random.default_rng(seed)
    b, s = rng.normal(size=(rows, 3)), rng.uniform(1, 2, (rows, 1))
    counts, z = rng.poisson(2, (sets, 1, 6)), rng.normal(size=(sets, 1, 6))
    found = chained.model(b=b, s=s).log_density(np.concatenate([counts, z], axis=-1))
    exact = stats.norm(b[:, :1], s).logpdf(z) + stats.poisson(np.exp(b[:, 1:2] * z)).logpmf(counts)
    np.testing.assert_allclose(found, exact.sum(axis=-1))


def test_simulated_data_follow_the_model(chained):
    distribution = chained.model(b=np.array([1.0, 0.5, 0.0]), s=0.8)
    counts, z = np.split(distribution.sample(np.random.default_rng(1), (500, 12)), 2, axis=1)
    assert stats.kstest(z.ravel(), stats.norm(1, 0.8).cdf).pvalue > 1e-3
    residuals = (counts - np.exp(0.5 * z)) / np.exp(0.25 * z)
    assert abs(residuals.mean()) < 4 / 3000**0.5 and abs(residuals.var() - 1) < 0.12


def test_a_simple_model_offers_its_distribution_and_pointwise_densities():
    hypothesis = read(lambda: pm.Poisson("y", pm.Gamma("r", 2, 1), observed=COUNTS))
    distribution = hypothesis.model(r=np.array([[1.0], [2.0]]))
    exact = stats.poisson([[1.0], [2.0]]).logpmf(COUNTS)
    np.testing.assert_allclose(distribution.native().log_density(COUNTS), exact)
    np.testing.assert_allclose(distribution.pointwise(COUNTS), exact)
