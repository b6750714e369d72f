"""Whole PyMC models: evidences, constraints, Potentials, missing data and changes of prior."""

import math

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayescomp as bc
from benchmarks import pymc_problems
from tests.known import assert_agrees, assert_calibrated, log_normal, one_datum
from tests.pymc_models import no_compiler, pm, prior_draws, read

ORDERED = pm.distributions.transforms.ordered
FREE, POSITIVE = -1.515512, -1.096473  # ln Z of one datum, with mu ~ N(0, 1) and with mu > 0
imputing = pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")


def datum(mu=None, y=1.0):
    return pm.Normal("y", pm.Normal("mu", 0, 1) if mu is None else mu, 1, observed=y)


def log_evidence(hypothesis, seed=1):
    return bc.evidence(hypothesis, seed=seed).log_evidence


@pytest.mark.parametrize("name", pymc_problems.PROBLEMS)
def test_standard_problems(name):
    if name == "radiata pine" and not pymc_problems.has_pine():
        pytest.skip("the radiata pine data are not here")
    with no_compiler():
        model, exact = pymc_problems.PROBLEMS[name]()
    assert_agrees(log_evidence(bc.Hypothesis.from_pymc(name, model)), exact)


def test_the_error_is_the_right_size():
    hypothesis = read(lambda: datum(pm.Normal("mu", transform=pm.distributions.transforms.log)))
    runs = [bc.evidence(hypothesis, seed=seed, tolerance=0.03) for seed in range(40)]
    assert_calibrated([run.log_evidence for run in runs], POSITIVE)


def test_a_model_with_no_free_variable_is_exact():
    found = log_evidence(read(lambda: datum(0.0)))
    assert (found.value, found.error) == (pytest.approx(log_normal(1, 0, 1)), 0)


def test_ordered_values_are_renormalised_and_stay_ordered_under_other_priors():
    def model():
        x = pm.Uniform("x", 0, 1, shape=2, transform=ORDERED, initval=[0.2, 0.7])
        pm.Bernoulli("y", x[1] / 4, observed=1)

    hypothesis = read(model)
    assert_agrees(log_evidence(hypothesis), math.log(2 / 3 / 4))
    assert_agrees(log_evidence(hypothesis.with_priors({"x": bc.Uniform(0, 3)})), math.log(2 / 4))
    assert "ordered transform of 'x'" in hypothesis.notes[0]


def test_many_ordered_values():
    def model():
        x = pm.Uniform("x", 0, 1, shape=12, transform=ORDERED, initval=np.arange(1, 13) / 13)
        pm.Binomial("y", 20, x[2], observed=9)

    hypothesis = read(model)  # the third smallest of twelve is Beta(3, 10)
    assert_agrees(log_evidence(hypothesis), stats.betabinom(20, 3, 10).logpmf(9))
    x = stats.beta(3, 10).ppf((np.arange(4000) + 0.5) / 4000)
    exact = math.log(stats.binom(20, x / 2).pmf(9).mean())
    assert_agrees(log_evidence(hypothesis.with_priors({"x": bc.Uniform(0, 0.5)})), exact)


def test_an_ordered_vector_with_a_parent_has_the_density_of_sorted_draws():
    def model():
        pm.Gamma("x", 2, pm.HalfNormal("s"), shape=5, transform=ORDERED, initval=np.arange(1.0, 6))

    hypothesis = read(model)
    z, values = prior_draws(hypothesis, 9)
    block, x = hypothesis.prior.blocks["x"], values["x"]
    exact = stats.gamma(2, scale=1 / values["s"]).logpdf(x).sum(axis=1) + math.log(120)
    np.testing.assert_allclose(block.log_density(values), exact)
    np.testing.assert_allclose(block.to_normal(values), z[:, 1:], atol=1e-7)
    assert (np.diff(x) > 0).all()


def test_ordering_unlike_components_is_not_sorting():
    def model():
        x = pm.Normal("x", [1, 0], 1, transform=ORDERED, initval=[0, 1])
        datum((x[1] - x[0]) / math.sqrt(2))

    mean = -math.sqrt(0.5)
    kept = stats.norm.logcdf((1 + mean) / 2 * math.sqrt(2)) - stats.norm.logcdf(mean)
    assert_agrees(log_evidence(read(model)), log_normal(1, mean, math.sqrt(2)) + kept)


def test_an_interval_transform_truncates():
    interval = pm.distributions.transforms.Interval(0, 50)
    found = log_evidence(read(lambda: datum(pm.Normal("mu", default_transform=interval))))
    assert_agrees(found, POSITIVE)


@pytest.mark.parametrize("name", ["simplex", "circular"])
def test_a_transform_that_does_more_than_cut_is_refused(name):
    transform = getattr(pm.distributions.transforms, name)
    with pytest.raises(bc.DeclarationError, match=f"{name} transform of 'x'"):
        read(lambda: datum(pm.Normal("x", 1, 3, shape=2, transform=transform)[0]))


def cut_model():
    mu = pm.Normal("mu", 0, 1)
    pm.Potential("positive", pt.switch(mu > 0, 0, -np.inf))
    datum(mu)


def test_a_potential_that_only_cuts_is_never_silent():
    with pytest.warns(UserWarning, match=r"'positive' only cuts.*lowers ln Z by about 0\.[67]"):
        hypothesis = read(cut_model)
    result = bc.evidence(hypothesis, seed=1)
    assert_agrees(result.log_evidence, POSITIVE - math.log(2))
    assert "prior_potentials=['positive']" in " ".join(str(result).split())


def test_a_cut_named_as_prior_is_renormalised():
    hypothesis = read(cut_model, prior_potentials=["positive"])
    assert_agrees(log_evidence(hypothesis), POSITIVE)
    assert "counts as prior" in hypothesis.notes[0]
    with pytest.raises(bc.DeclarationError, match="Did you mean 'positive'"):
        read(cut_model, prior_potentials=["postive"])


def test_a_soft_potential_counts_on_the_side_that_is_named():
    def model():
        mu = pm.Normal("mu", 0, 1)
        pm.Potential("pull", 7 - mu**2 / 2)
        datum(mu)

    def as_prior(sd):
        return log_normal(1, 0, math.sqrt(1 + 1 / (1 + sd**-2)))

    as_data = read(model)
    assert_agrees(log_evidence(as_data), as_prior(1) + 7 - math.log(2) / 2)
    assert "counts as likelihood" in as_data.notes[0]
    pair = [read(model, prior_potentials="pull"), one_datum()]
    result = bc.compare(pair, seed=1, sensitivity=False)
    assert_agrees(result["model"].log_evidence, as_prior(1))
    assert_agrees(result.with_priors({"mu": bc.Normal(0, 4)})["model"].log_evidence, as_prior(4))


@pytest.mark.parametrize(
    ("prior", "weight"),
    [
        (lambda: pm.Normal("mu"), lambda mu: mu**2),
        (lambda: pm.Uniform("mu", 0, 9), lambda mu: -pt.log(mu)),
        (lambda: pm.HalfCauchy("mu", 1), lambda mu: pt.log1p(mu**2)),
    ],
)
def test_a_potential_that_makes_the_prior_improper_is_refused(prior, weight):
    def model():
        mu = prior()
        pm.Potential("weight", weight(mu))
        datum(mu)

    with pytest.raises(bc.DeclarationError, match="'weight'.*improper"):
        read(model, prior_potentials=["weight"])


def test_counts_that_pymc_would_round_are_refused():
    with pytest.raises(bc.DeclarationError, match="'y'.*1.5"):
        read(lambda: pm.Poisson("y", pm.Gamma("r", 2, 1), observed=pm.Data("d", [1.5, 2.0])))


def test_sweeps_renormalise_a_soft_prior_potential():
    def model():
        mu = pm.Normal("mu", 0, 1)
        pm.Potential("pull", -(mu**2) / 2)
        datum(mu)

    result = bc.compare([read(model, prior_potentials=["pull"]), one_datum(prior=0.0)], seed=1)
    table = result.sensitivity.table().query("hypothesis == 'model' and kind == 'width'")
    assert table.factor.max() == pytest.approx(10)
    for row in table.itertuples():
        exact = log_normal(1, 0, math.sqrt(1 + 1 / (1 + row.factor**-2)))
        assert_agrees(bc.Estimate(row.log_evidence, row.error), exact)


@imputing
def test_missing_values_are_integrated_out():
    hypothesis = read(lambda: datum(y=np.r_[1.0, np.full(300, np.nan)]))
    assert list(hypothesis.priors) == ["mu"]
    result = bc.compare([hypothesis, one_datum()], seed=1, sensitivity=False)
    assert_agrees(result["model"].log_evidence, FREE)


@imputing
def test_a_missing_covariate_is_a_parameter():
    def model():
        datum(pm.Normal("x", 0, 1, observed=[0.5, np.nan]), y=[2.0, 1.0])

    assert_agrees(log_evidence(read(model)), log_normal(0.5, 0, 1) + log_normal(2, 0.5, 1) + FREE)


@imputing
@pytest.mark.parametrize("used", [False, True])
def test_gaussian_vectors_with_gaps(used):
    cov = np.array([[2.0, 0.9, -0.3], [0.9, 1.0, 0.2], [-0.3, 0.2, 0.5]])
    x = np.array([[1.0, np.nan, 0.3], [np.nan, np.nan, -0.4], [0.2, 0.8, 0.1]])

    def model():
        whole = pm.MvNormal("x", pm.Normal("mu") * np.ones(3), cov, observed=x)
        datum(whole.sum() * 0.5 if used else 0.0)

    rows = np.vstack([np.eye(9)[~np.isnan(x).ravel()], np.full(9, 0.5 * used)])
    joint = rows @ (np.kron(np.eye(3), cov) + 1) @ rows.T + np.diag([0] * 6 + [1])
    exact = stats.multivariate_normal(cov=joint).logpdf([*x[~np.isnan(x)], 1.0])
    assert_agrees(log_evidence(read(model)), exact)


def test_sweeps_move_a_prior_that_both_kinds_of_hypothesis_share():
    def schools():
        tau = pm.HalfCauchy("tau", 5)
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), tau, shape=8)
        pm.Normal("y", theta, pymc_problems.SCHOOL_ERRORS, observed=pymc_problems.SCHOOL_EFFECTS)

    pooled = bc.Hypothesis(
        "pooled",
        {"mu": bc.Normal(0, 5)},
        model=lambda mu: bc.Normal(mu, pymc_problems.SCHOOL_ERRORS),
        observed=pymc_problems.SCHOOL_EFFECTS,
    )
    result = bc.compare([read(schools), pooled], seed=1, sensitivity=False)
    assert_agrees(result.with_priors({"tau": bc.HalfCauchy(25)})["model"].log_evidence, -32.3483)
    free = bc.compare([read(datum), one_datum()], seed=1).sensitivity.table()
    widths = free[(free.kind == "width") & ~free.conflict]
    assert len(widths) >= 20
    for row in widths.itertuples():
        exact = log_normal(1, 0, math.hypot(1, row.factor))
        assert_agrees(bc.Estimate(row.log_evidence, row.error), exact)


def test_sweeps_of_a_vector_with_its_own_scale():
    y = np.array([1.0, -2.0, 0.5])
    result = bc.compare(
        [
            read(lambda: datum(pm.ZeroSumNormal("x", 1, shape=3), y)),
            read(lambda: datum(0.0, y), "null"),
        ],
        seed=1,
    )
    table = result.sensitivity.table().query("hypothesis == 'model' and not conflict")
    assert set(table.kind) == {"width"} and table.factor.max() == pytest.approx(10)
    for row in table.itertuples():
        cov = np.eye(3) + row.factor**2 * (np.eye(3) - 1 / 3)
        exact = stats.multivariate_normal(cov=cov).logpdf(y)
        assert_agrees(bc.Estimate(row.log_evidence, row.error), exact)


def test_a_later_set_data_changes_nothing():
    with no_compiler(), pm.Model() as model:
        datum(pm.Normal("mu", 0, pm.Data("sd", 1.0)) * pm.Data("x", [1.0]), pm.Data("d", [1.0]))
    with no_compiler(), pm.Model() as null:
        datum(0.0)
    result = bc.compare({"free": model, "null": null}, seed=1, sensitivity=False)
    pm.set_data({"sd": 9.0, "x": [2.0, 3.0], "d": [7.0, 8.0]}, model=model)
    wider = result.with_priors({"mu": pm.Normal.dist(0, 3)})
    assert_agrees(wider["free"].log_evidence, log_normal(1, 0, math.sqrt(10)))
    fixed = result.with_priors({"mu": 0.5})["free"].log_evidence
    assert fixed.value == pytest.approx(log_normal(1, 0.5, 1))
    assert result["free"].to_arviz(8).observed_data["y"].values.tolist() == [1.0]


def test_a_new_prior_must_fit_the_variable():
    hypothesis = read(lambda: datum(pm.Poisson("k", 2) + pm.Normal("b", shape=2).sum()))
    with pytest.raises(bc.DeclarationError, match="'k' is a whole number"):
        hypothesis.with_priors({"k": bc.Uniform(0, 3)})
    with pytest.raises(bc.DeclarationError, match=r"'b' has shape \(2,\)"):
        hypothesis.with_priors({"b": bc.Normal(0, 1, shape=3)})


def test_different_data_are_refused():
    def with_potential(y):
        pm.Potential("tail", -(datum(y=y).owner.inputs[2] ** 2).sum())

    rivals = {
        "value 0 is 1 and 2": lambda: datum(y=2.0),
        "2 values and 1": lambda: datum(y=[1.0, 1.0]),
        "1 values and 0": lambda: pm.Normal("mu"),
        "value 0 is 1 and 3": lambda: with_potential(3.0),
    }
    for words, rival in rivals.items():
        with pytest.raises(bc.DeclarationError, match=words):
            bc.compare([one_datum(), read(rival)])


def test_a_potential_may_hold_the_rest_of_the_data():
    def by_hand():
        mu = pm.Normal("mu")
        datum(mu)
        pm.Potential("censored", pm.logcdf(pm.Normal.dist(mu, 1), 0.0))

    def censored():
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu"), 1), 0, None, observed=[1.0, 0.0])

    result = bc.compare([read(by_hand, "a"), read(censored, "b")], seed=1, sensitivity=False)
    assert_agrees(result.log_bayes_factor("a", "b"), 0)


def test_a_density_with_no_way_to_draw_can_still_win():
    def model():
        pm.CustomDist(
            "y", pm.Normal("mu"), logp=lambda y, mu: pm.logp(pm.Normal.dist(mu), y), observed=1.0
        )

    result = bc.compare([read(model), read(lambda: datum(9.0), "far")], seed=1, sensitivity=False)
    assert_agrees(result["model"].log_evidence, FREE)


def test_minibatches_and_other_objects_are_refused():
    with pytest.raises(bc.DeclarationError, match="'y'.*minibatch"):
        read(lambda: datum(y=pm.Minibatch(np.arange(9.0), batch_size=3)))
    with pytest.raises(bc.DeclarationError, match="'y' has total_size"):
        read(lambda: pm.Normal("y", pm.Normal("mu"), observed=[1.0], total_size=9))
    with pytest.raises(bc.DeclarationError, match="expected a pm.Model"):
        bc.compare({"a": one_datum(), "b": one_datum()})


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_a_model_written_with_named_dimensions():
    def model():
        import pymc.dims as pmd

        pm.modelcontext(None).add_coords({"site": ["a", "b"]})
        mu = pmd.Normal("mu", 0, 1, dims="site")
        pmd.HalfNormal("idle", 1)
        pmd.Normal("y", mu, 1, observed=pmd.Data("d", [1.0, 1.0], dims="site"), dims="site")

    assert_agrees(log_evidence(read(model)), 2 * FREE)


def test_a_bambi_model():
    bambi, pd = pytest.importorskip("bambi"), pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(size=9), "x": np.arange(9.0) - 4, "g": list("abc") * 3})
    unit = bambi.Prior("Normal", mu=0, sigma=1)
    group = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    priors = {"Intercept": unit, "x": unit, "1|g": group, "sigma": 1.0}
    with no_compiler():
        model = bambi.Model("y ~ x + (1|g)", data, priors=priors)
        model.build()
    fixed = np.eye(9) + 1 + np.outer(data.x, data.x)
    same, sds = (
        np.kron(np.ones((3, 3)), np.eye(3)),
        stats.halfnorm.ppf((np.arange(400) + 0.5) / 400),
    )
    each = [stats.multivariate_normal(cov=fixed + sd**2 * same).pdf(data.y) for sd in sds]
    result = bc.evidence(bc.Hypothesis.from_pymc("mixed", model), seed=1)
    assert_agrees(result.log_evidence, math.log(np.mean(each)))
    assert result.to_arviz(40).posterior["1|g"].shape == (4, 10, 3)
