"""Each PyMC prior is read as the same distribution, with mass 1, alone and with parents."""

import numpy as np
import pytest
from scipy import stats

import bayescomp as bc
from bayescomp.sensitivity.variations import widened
from tests.known import assert_agrees
from tests.pymc_models import OLD_PYMC, PYTHON, no_compiler, pm, prior_draws, read

N = pm.Normal.dist
COV = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
LINKS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def custom(s, dist):
    return pm.CustomDist("x", s, dist=dist, shape=2)


# Each takes a positive number, or a parent that is one.
CONTINUOUS = {
    "Normal": lambda s: pm.Normal("x", [1, 2], s, shape=(3, 2)),
    "HalfNormal": lambda s: pm.HalfNormal("x", s),
    "TruncatedNormal": lambda s: pm.TruncatedNormal("x", 1, s, lower=0.5),
    "Uniform": lambda s: pm.Uniform("x", -1, s),
    "LogNormal": lambda s: pm.LogNormal("x", 1, s),
    "Cauchy": lambda s: pm.Cauchy("x", 1, s),
    "HalfCauchy": lambda s: pm.HalfCauchy("x", s),
    "StudentT": lambda s: pm.StudentT("x", 3, mu=1, sigma=s),
    "HalfStudentT": lambda s: pm.HalfStudentT("x", 3, sigma=s),
    "Exponential": lambda s: pm.Exponential("x", s),
    "Gamma": lambda s: pm.Gamma("x", 3, s),
    "InverseGamma": lambda s: pm.InverseGamma("x", 3, s),
    "Beta": lambda s: pm.Beta("x", 3, s),
    "Laplace": lambda s: pm.Laplace("x", 1, s, shape=2),
    "AsymmetricLaplace": lambda s: pm.AsymmetricLaplace("x", kappa=3, mu=1, b=s),
    "LogitNormal": lambda s: pm.LogitNormal("x", 1, s),
    "log-uniform": lambda s: custom(s, lambda s, size: 10 ** pm.Uniform.dist(-s, 1, size=size)),
    "reflected": lambda s: custom(s, lambda s, size: 1 - s / pm.Gamma.dist(3, 2, size=size) ** 0.5),
    "Kumaraswamy": lambda s: pm.Kumaraswamy("x", 3, s),
    "VonMises": lambda s: pm.VonMises("x", 2.5, s),
    "ExGaussian": lambda s: pm.ExGaussian("x", mu=1, sigma=s, nu=3),
    "Weibull": lambda s: pm.Weibull("x", 3, s),
    "Pareto": lambda s: pm.Pareto("x", 3, s),
    "Triangular": lambda s: pm.Triangular("x", lower=-1, upper=s, c=0),
    "Gumbel": lambda s: pm.Gumbel("x", 1, s),
    "Logistic": lambda s: pm.Logistic("x", 1, s),
    "Moyal": lambda s: pm.Moyal("x", 1, s),
    "Wald": lambda s: pm.Wald("x", 3, s),
    "Rice": lambda s: pm.Rice("x", 3, s),
    "SkewNormal": lambda s: pm.SkewNormal("x", alpha=3, mu=1, sigma=s),
    "SkewStudentT": lambda s: pm.SkewStudentT("x", a=3, b=4, mu=1, sigma=s),
    "Interpolated": lambda s: pm.Interpolated("x", np.array([0.0, 1, 3]), np.array([0.0, 2, 1])),
    "Truncated": lambda s: pm.Truncated("x", pm.Gamma.dist(2, s), lower=1, upper=3, shape=2),
    "NormalMixture": lambda s: pm.NormalMixture("x", [0.2, 0.8], mu=[-2, 1], sigma=s, shape=2),
    "Mixture": lambda s: pm.Mixture("x", [s / 4, 1 - s / 4], [N(1, s), pm.Laplace.dist(0, 1)]),
    "MvNormal": lambda s: pm.MvNormal("x", [1, 2, 3], s * COV, shape=(2, 3)),
    "MvNormal by precision": lambda s: pm.MvNormal("x", s, tau=COV),
    "MvStudentT": lambda s: pm.MvStudentT("x", 3 + s, mu=[1, 2, 3], scale=s * COV, shape=(2, 3)),
    "MatrixNormal": lambda s: pm.MatrixNormal(
        "x", np.ones((2, 3)), rowcov=s * COV[:2, :2], colcov=COV
    ),
    "CAR": lambda s: pm.CAR("x", np.ones(3), LINKS, 0.6, s),
    "Dirichlet": lambda s: pm.Dirichlet("x", s * np.array([1, 2, 3]), shape=(2, 3)),
    "StickBreakingWeights": lambda s: pm.StickBreakingWeights("x", s, 3),
    "ZeroSumNormal": lambda s: pm.ZeroSumNormal("x", s, shape=(2, 3)),
    "ZeroSumNormal, two axes": lambda s: pm.ZeroSumNormal("x", s, n_zerosum_axes=2, shape=(4, 3)),
    "GaussianRandomWalk": lambda s: pm.GaussianRandomWalk(
        "x", [0.5, -1], s, init_dist=N(1, 3), shape=(2, 4)
    ),
    "MvGaussianRandomWalk": lambda s: pm.MvGaussianRandomWalk(
        "x", np.ones(3), cov=s * COV, init_dist=pm.MvNormal.dist(np.zeros(3), COV), steps=2
    ),
    "AR": lambda s: pm.AR("x", [1, s / 4, 0.2], sigma=s, constant=True, init_dist=N(0, 3), shape=5),
    "LKJCorr": lambda s: pm.LKJCorr("x", n=4, eta=2),
    "LKJCholeskyCov": lambda s: pm.LKJCholeskyCov(
        "x", n=3, eta=2, sd_dist=pm.Exponential.dist(s), compute_corr=False
    ),
}
WITH_ATOMS = {
    "DiscreteUniform": lambda s: pm.DiscreteUniform("x", -2, 5),
    "Bernoulli": lambda s: pm.Bernoulli("x", s / 5),
    "Binomial": lambda s: pm.Binomial("x", 6, s / 5),
    "Poisson": lambda s: pm.Poisson("x", s),
    "Geometric": lambda s: pm.Geometric("x", s / 5),
    "NegativeBinomial": lambda s: pm.NegativeBinomial("x", 3, s),
    "BetaBinomial": lambda s: pm.BetaBinomial("x", 3, s, 6),
    "HyperGeometric": lambda s: pm.HyperGeometric("x", 10, 4, 3),
    "Categorical": lambda s: pm.Categorical("x", [s / 5, 0.1, 0.9 - s / 5], shape=2),
    "ZeroInflatedPoisson": lambda s: pm.ZeroInflatedPoisson("x", 0.7, s),
    "Censored": lambda s: pm.Censored("x", N(1, s), lower=0, upper=2),
}
FAMILIES = CONTINUOUS | WITH_ATOMS


def log_density_of_pymc(family, s, x):
    with no_compiler(), pm.Model():
        rv = FAMILIES[family](np.float64(s))
        value = rv.type()
        logp = pm.pytensorf.compile([value], pm.logp(rv, value).sum(), mode=PYTHON)
        return np.array([logp(row.reshape(row.shape[: rv.ndim]).astype(rv.dtype)) for row in x])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_prior_has_pymcs_density_and_draws_that_follow_it(family):
    hypothesis = read(lambda: FAMILIES[family](pm.Uniform("s", 1.5, 2.5)))
    block, columns = hypothesis.prior.blocks["x"], hypothesis.prior.columns["x"]
    z = np.random.default_rng(1).standard_normal((6, hypothesis.prior.dims))
    z[:, hypothesis.prior.columns["s"]] = stats.norm.ppf(0.8)
    values = hypothesis.prior.values(z)
    gaps = block.log_density(values) - log_density_of_pymc(family, 2.3, values["x"])
    unnormalised = family == "CAR" or (OLD_PYMC and family.startswith("LKJ"))
    np.testing.assert_allclose(gaps, gaps[0] if unnormalised else 0, atol=1e-5)
    if block.parents:
        assert block._from_normal.slow_reason is None and block._log_density.slow_reason is None
    if family in CONTINUOUS:
        np.testing.assert_allclose(block.to_normal(values), z[:, columns], atol=1e-6)


def free_entries(family, x):
    """Return the entries of each draw that its density is a density of."""
    if family in ("Dirichlet", "StickBreakingWeights"):
        return x[..., :-1].reshape(len(x), -1)
    if family == "LKJCorr" and not OLD_PYMC:
        return x[(..., *np.tril_indices(4, -1))]
    return x.reshape(len(x), -1)


@pytest.mark.parametrize("family", CONTINUOUS)
def test_the_total_mass_is_one(family):
    """The density times the volume that a small cube of scores maps to is the cube's mass."""
    block = read(lambda: CONTINUOUS[family](2.0)).prior.blocks["x"]
    for z in np.random.default_rng(2).standard_normal((3, block.size)):
        steps = 1e-5 * np.eye(block.size)
        up, down = (free_entries(family, block.from_normal(z + h, {})) for h in (steps, -steps))
        slopes = (up - down) / 2e-5
        log_volume = np.linalg.slogdet(slopes @ slopes.T)[1] / 2
        log_density = block.log_density({"x": block.from_normal(z[None], {})})[0]
        assert log_density + log_volume == pytest.approx(stats.norm.logpdf(z).sum(), abs=1e-4)


@pytest.mark.parametrize("family", [name for name in WITH_ATOMS if name != "Censored"])
def test_whole_numbers_are_drawn_as_often_as_their_mass_says(family):
    hypothesis = read(lambda: WITH_ATOMS[family](2.0))
    seen, counts = np.unique(prior_draws(hypothesis, 4000)[1]["x"], axis=0, return_counts=True)
    mass = np.exp(hypothesis.prior.blocks["x"].log_density({"x": seen}))
    assert 0.99 < mass.sum() < 1 + 1e-9
    assert (np.abs(counts - 4000 * mass) < 4.5 * np.sqrt(4000 * mass) + 2).all()


def gaussian(y, mean, cov):
    return stats.multivariate_normal(mean, cov + 0.25 * np.eye(len(y))).logpdf(y)


Y = np.array([0.4, -1.1, 0.9])
LAGS = np.abs(np.subtract.outer(range(3), range(3)))
NOISY = {
    "MvNormal": (lambda: pm.MvNormal("x", [1, 0, 1], COV), gaussian(Y, [1, 0, 1], COV)),
    "ZeroSumNormal": (
        lambda: pm.ZeroSumNormal("x", 2, shape=3),
        gaussian(Y, [0] * 3, 4 * (np.eye(3) - 1 / 3)),
    ),
    "GaussianRandomWalk": (
        lambda: pm.GaussianRandomWalk("x", 0.5, 2, init_dist=N(0, 1), steps=2),
        gaussian(Y, [0, 0.5, 1], 1 + 4 * np.minimum.outer(range(3), range(3))),
    ),
    "AR": (
        lambda: pm.AR("x", [0.6], sigma=0.8, init_dist=N(0, 1), shape=3),
        gaussian(Y, [0] * 3, 0.6**LAGS),
    ),
    "NormalMixture": (
        lambda: pm.NormalMixture("x", [0.3, 0.7], mu=[-1, 1], sigma=1.2, shape=3),
        np.log(stats.norm([-1, 1], 1.3).pdf(Y[:, None]) @ [0.3, 0.7]).sum(),
    ),
    "Truncated": (
        lambda: pm.Truncated("x", N(0, 1.2), lower=0, shape=3),
        stats.skewnorm(1.2 / 0.5, 0, 1.3).logpdf(Y).sum(),
    ),
    "Bernoulli": (
        lambda: pm.Bernoulli("x", 0.7, shape=3),
        np.log(stats.norm([0, 1], 0.5).pdf(Y[:, None]) @ [0.3, 0.7]).sum(),
    ),
}


@pytest.mark.parametrize("family", NOISY)
def test_evidence_of_a_noisy_measurement(family):
    prior, exact = NOISY[family]
    hypothesis = read(lambda: pm.Normal("y", prior(), 0.5, observed=Y))
    assert_agrees(bc.evidence(hypothesis, seed=1).log_evidence, exact)


def test_evidence_of_dirichlet_counts():
    def model():
        pm.Multinomial("y", 12, pm.Dirichlet("p", [1, 2, 3]), observed=[7, 1, 4])

    exact = stats.dirichlet_multinomial([1, 2, 3], 12).logpmf([7, 1, 4])
    assert_agrees(bc.evidence(read(model), seed=1).log_evidence, exact)


@pytest.mark.parametrize("kind", ["LKJCorr", "LKJCholeskyCov"])
def test_evidence_of_one_lkj_correlation(kind):
    def model():
        if kind == "LKJCholeskyCov":
            r = pm.LKJCholeskyCov("c", n=3, eta=2, sd_dist=pm.Exponential.dist(1))[1][2, 1]
        else:
            c = pm.LKJCorr("c", n=3, eta=2)
            r = c[2] if OLD_PYMC else c[2] @ c[1]
        pm.Binomial("y", 10, (1 + r) / 2, observed=9)

    # Each correlation is Beta(eta - 1 + n / 2), stretched over (-1, 1).
    exact = stats.betabinom(10, 2.5, 2.5).logpmf(9)
    assert_agrees(bc.evidence(read(model), seed=1).log_evidence, exact)


@pytest.mark.parametrize("family", ["ZeroSumNormal", "MvStudentT", "MatrixNormal", "AR"])
def test_a_sweep_multiplies_the_scale_of_a_vector(family):
    prior = read(lambda: CONTINUOUS[family](2.0)).priors["x"]
    z = np.random.default_rng(3).standard_normal(prior.normal_shape(prior.shape))
    centre = prior.from_normal(0 * z)
    wider = widened(prior, 3.0).from_normal(z)
    np.testing.assert_allclose(wider - centre, 3 * (prior.from_normal(z) - centre), atol=1e-9)


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (lambda: pm.Flat("x"), "'x'.*Flat is improper"),
        (lambda: pm.HalfFlat("x"), "'x'.*HalfFlat is improper"),
        (lambda: pm.Truncated("x", pm.Flat.dist(), lower=0), "'x'.*Flat is improper"),
        (lambda: pm.CustomDist("x", logp=lambda v: -(v**2)), "'x'.*cannot be integrated exactly"),
        (lambda: custom(1.0, lambda s, size: N(s, size=size) ** 2), "'x'.*must be monotone"),
        (lambda: custom(1.0, lambda s, size: N(s) + np.zeros(2)), "'x'.*cannot be integ"),
        (lambda: pm.Multinomial("x", 3, [0.5, 0.5]), "'x'.*Multinomial cannot"),
        (lambda: pm.Normal("x", N(0, 1), 1), "'x'.*random draw"),
        (lambda: pm.Normal("x", 0, -1), "'x'.*sd must be positive"),
    ],
)
def test_what_has_no_exact_evidence_is_refused_by_name(prior, words):
    with pytest.raises(bc.BayescompError, match=words):
        read(lambda: pm.Normal("y", prior().sum(), 1, observed=1.0))


def test_small_whole_numbers_do_not_overflow():
    hypothesis = read(lambda: pm.Uniform("y", -100, 100, observed=[3.0]))
    assert bc.evidence(hypothesis).log_evidence.value == pytest.approx(-np.log(200), abs=1e-12)
