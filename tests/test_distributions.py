import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayescomp as bc
from bayescomp.distributions import as_distribution
from bayescomp.distributions.reshaped import Stretched, StretchedShares

quick = settings(derandomize=True, max_examples=15, deadline=None, database=None)
place, size = st.floats(-50, 50), st.floats(0.3, 20)
Z = np.linspace(-5, 5, 21) + 0.013

# Each takes a place and two sizes, and gives our distribution beside SciPy's.
CONTINUOUS = {
    "Uniform": lambda m, a, b: (bc.Uniform(m, m + a), stats.uniform(m, a)),
    "LogUniform": lambda m, a, b: (bc.LogUniform(a, a + b), stats.loguniform(a, a + b)),
    "Normal": lambda m, a, b: (bc.Normal(m, a), stats.norm(m, a)),
    "HalfNormal": lambda m, a, b: (bc.HalfNormal(a), stats.halfnorm(0, a)),
    "LogNormal": lambda m, a, b: (bc.LogNormal(m, a), stats.lognorm(a, scale=np.exp(m))),
    "Cauchy": lambda m, a, b: (bc.Cauchy(m, a), stats.cauchy(m, a)),
    "HalfCauchy": lambda m, a, b: (bc.HalfCauchy(a), stats.halfcauchy(0, a)),
    "StudentT": lambda m, a, b: (bc.StudentT(b, m, a), stats.t(b, m, a)),
    "Exponential": lambda m, a, b: (bc.Exponential(a), stats.expon(0, 1 / a)),
    "Gamma": lambda m, a, b: (bc.Gamma(a, b), stats.gamma(a, scale=1 / b)),
    "InverseGamma": lambda m, a, b: (bc.InverseGamma(a, b), stats.invgamma(a, scale=b)),
    "Beta": lambda m, a, b: (bc.Beta(a, b + 1), stats.beta(a, b + 1)),
    "Truncated": lambda m, a, b: (
        bc.Truncated(bc.Normal(0, 2), m, m + a),
        stats.truncnorm(m / 2, (m + a) / 2, 0, 2),
    ),
}
DISCRETE = {
    "DiscreteUniform": lambda n, p: (bc.DiscreteUniform(-2, n), stats.randint(-2, n + 1)),
    "Bernoulli": lambda n, p: (bc.Bernoulli(p), stats.bernoulli(p)),
    "Binomial": lambda n, p: (bc.Binomial(n, p), stats.binom(n, p)),
    "Poisson": lambda n, p: (bc.Poisson(n * p), stats.poisson(n * p)),
    "Categorical": lambda n, p: (
        bc.Categorical([p / 2, 0, 1 - p, p / 2]),
        stats.rv_discrete(values=(range(4), [p / 2, 0, 1 - p, p / 2])),
    ),
}


@pytest.mark.parametrize("family", CONTINUOUS)
@quick
@given(place, size, size)
def test_continuous_families_match_scipy(family, m, a, b):
    ours, theirs = CONTINUOUS[family](m, a, b)
    for distribution in (ours, as_distribution(theirs)):
        x = distribution.from_normal(Z)
        np.testing.assert_allclose(theirs.cdf(x), special.ndtr(Z), rtol=1e-5)
        np.testing.assert_allclose(distribution.to_normal(x), Z, atol=1e-5)
        np.testing.assert_allclose(distribution.log_density(x), theirs.logpdf(x), atol=1e-8)


@pytest.mark.parametrize("family", CONTINUOUS)
def test_far_tails_stay_ordered_and_inside_the_support(family):
    distribution = CONTINUOUS[family](1.0, 2.0, 3.0)[0]
    x, (low, high) = distribution.from_normal(np.linspace(-60, 60, 241)), distribution.support
    assert (np.diff(x) >= 0).all() and low < x[0] and x[-1] < high
    if high == np.inf:
        far = min(distribution.reach, 24) - 1
        assert distribution.to_normal(distribution.from_normal(far)) == pytest.approx(far)


@pytest.mark.parametrize("family", DISCRETE)
@quick
@given(st.integers(1, 500), st.floats(0.01, 0.99))
def test_discrete_families_match_scipy(family, n, p):
    ours, theirs = DISCRETE[family](n, p)
    values = np.r_[-3:6, 2.5, n, n + 1]
    for distribution in (ours, as_distribution(theirs)):
        assert distribution.discrete
        np.testing.assert_array_equal(distribution.from_normal(Z), theirs.ppf(special.ndtr(Z)))
        with np.errstate(divide="ignore"):
            np.testing.assert_allclose(distribution.log_density(values), theirs.logpmf(values))


def test_truncating_a_discrete_distribution_includes_both_ends():
    truncated, values = bc.Truncated(bc.Poisson(3), 1, 4), np.arange(1, 5)
    masses = stats.poisson.pmf(values, 3) / stats.poisson.pmf(values, 3).sum()
    np.testing.assert_allclose(np.exp(truncated.log_density(np.arange(6))), [0, *masses, 0])
    drawn = truncated.from_normal(special.ndtri((np.arange(10_000) + 0.5) / 10_000))
    np.testing.assert_allclose([(drawn == k).mean() for k in values], masses, atol=2e-4)


@pytest.mark.parametrize(
    "source",
    [
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=1, b=3),
        stats.truncate(stats.Normal(), -1, 2),
        2 * stats.make_distribution(stats.gamma)(a=3) + 1,
    ],
    ids=str,
)
def test_new_style_scipy_distributions(source):
    distribution = as_distribution(source)
    x = distribution.from_normal(Z)
    np.testing.assert_allclose(source.cdf(x), special.ndtr(Z), rtol=1e-5)
    np.testing.assert_allclose(distribution.log_density(x), source.logpdf(x), atol=1e-9)


@quick
@given(place, size, st.floats(0.05, 0.95))
def test_a_continuous_mixture_inverts_its_cdf(m, a, w):
    mixture = bc.Mixture([bc.Normal(m, a), bc.Cauchy(0, 1)], [w, 1 - w])
    x = mixture.from_normal(Z)
    cdf = w * stats.norm.cdf(x, m, a) + (1 - w) * stats.cauchy.cdf(x)
    density = w * stats.norm.pdf(x, m, a) + (1 - w) * stats.cauchy.pdf(x)
    np.testing.assert_allclose(cdf, special.ndtr(Z), rtol=1e-7)
    np.testing.assert_allclose(mixture.log_density(x), np.log(density))


@pytest.mark.parametrize("slabs", [[bc.Normal(0, 1)], [bc.Normal(0, 1), bc.Normal(0, 1)]])
def test_spikes_get_exactly_their_share(slabs):
    mixture = bc.Mixture([0.5, -1, *slabs], [0.3, 0.1, *[0.6 / len(slabs)] * len(slabs)])
    x = mixture.from_normal(special.ndtri((np.arange(5000) + 0.5) / 5000))
    assert [(x == 0.5).mean(), (x == -1).mean()] == pytest.approx([0.3, 0.1], abs=3e-4)
    assert stats.kstest(x[(x != 0.5) & (x != -1)], "norm").statistic < 1e-3
    assert np.exp(mixture.log_density([0.5, 0])) == pytest.approx([0.3, 0.6 * stats.norm.pdf(0)])


def test_multivariate_families_match_scipy():
    z = np.random.default_rng(0).standard_normal((20_000, 3))
    cov = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 0.4]])
    normal, shares = bc.MultivariateNormal([1, 2, 3], cov), bc.Dirichlet([0.5, 2, 3, 1])
    x, w = normal.from_normal(z), shares.from_normal(z)
    np.testing.assert_allclose(np.cov(x.T), cov, atol=0.08)
    np.testing.assert_allclose(w.mean(axis=0), np.array([0.5, 2, 3, 1]) / 6.5, atol=0.006)
    np.testing.assert_allclose(
        normal.log_density(x), stats.multivariate_normal([1, 2, 3], cov).logpdf(x)
    )
    np.testing.assert_allclose(shares.log_density(w), stats.dirichlet([0.5, 2, 3, 1]).logpdf(w.T))
    np.testing.assert_allclose(normal.to_normal(x), z, atol=1e-9)
    np.testing.assert_allclose(shares.to_normal(w), z, atol=1e-6)


def test_a_stack_of_covariances_is_judged_row_by_row():
    covs = np.array([np.eye(2) * 4, [[1, 2], [2, 1]]])
    logs = bc.MultivariateNormal([0, 0], covs).log_density([1, 1])
    assert logs.tolist() == pytest.approx([2 * stats.norm.logpdf(1, 0, 2), -np.inf])


def test_impossible_arguments_give_zero_and_nan_stays_nan():
    np.testing.assert_array_equal(bc.Poisson([-1, 0, np.nan]).log_density(0), [-np.inf, 0, np.nan])
    np.testing.assert_array_equal(
        bc.Normal(0, [-1, 0, np.nan]).log_density(0), [-np.inf, -np.inf, np.nan]
    )


@pytest.mark.parametrize(
    "base", [bc.Gamma(2, 1), bc.Beta(2, 3), bc.Normal(1, 2), bc.Truncated(bc.Normal(0, 1), None, 1)]
)
@pytest.mark.parametrize(("factor", "shift"), [(0.2, 0), (2.5, 0), (1, 0.7)])
def test_a_stretched_density_matches_its_quantiles(base, factor, shift):
    stretched = Stretched(base, factor, shift)
    low, high = stretched.from_normal(np.array([-1.0, 0.5]))
    mass = integrate.quad(lambda x: np.exp(stretched.log_density(x)), low, high)[0]
    assert mass == pytest.approx(special.ndtr(0.5) - special.ndtr(-1))
    np.testing.assert_allclose(stretched.to_normal([low, high]), [-1, 0.5], atol=1e-9)


def test_stretched_shares_are_normalised():
    base = bc.Dirichlet([2, 3, 4])
    x = base.from_normal(np.random.default_rng(0).standard_normal((20_000, 2)))
    ratios = np.exp(StretchedShares(base, 0.6).log_density(x) - base.log_density(x))
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / len(ratios) ** 0.5


def test_scalars_of_one_family_are_transformed_together_as_they_are_alone():
    priors = {
        "a": bc.Uniform(-1, 3),
        "b": bc.Gamma(2, 3),
        "c": lambda a, b: bc.Normal(a, b),
        "d": bc.Uniform(0, 1e-9),
        "e": bc.Gamma(0.1, 50),
        "f": bc.Uniform(5, 6, shape=2),
    }
    prior = bc.Hypothesis("h", priors, log_likelihood=lambda **_: 0.0).prior
    z = 4 * np.random.default_rng(0).standard_normal((50, prior.dims))
    values = prior.values(z)
    assert list(values) == list(priors)
    for name, block in prior.blocks.items():
        np.testing.assert_array_equal(values[name], block.values(z[:, prior.columns[name]], values))
