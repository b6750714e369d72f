"""An evidence is only as right as the proposal's density, so each part is checked on its own."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bayescomp as bc
from bayescomp.declare.charts import Chart, charts
from bayescomp.declare.prior import joint_prior
from bayescomp.engine.cloud import Cloud
from bayescomp.engine.fitting import fit_mixture
from bayescomp.engine.mixture import TAIL_DEGREES, TAIL_SCALE, Mixture
from bayescomp.engine.moves import POSTERIOR, Walkers, blind_step, ridge_step, slide
from bayescomp.engine.proposal import fit_shapes
from bayescomp.engine.symmetry import Relabelling
from bayescomp.engine.target import Meter, Target
from bayescomp.engine.warps import Bend, Marginals, Turn
from bayescomp.engine.weighing import pareto_k
from bayescomp.numerics import log_mean, log_standard_normal, resample


def banana(z):
    return np.c_[z[:, 0], 0.4 * z[:, 0] ** 2 + 0.05 * z[:, 1], z[:, 2]]


def funnel(z):
    return np.c_[z[:, 0], 0.2 * np.exp(z[:, :1]) * z[:, 1:]]


def skewed(z):
    return np.exp(0.6 * z) - 1


def straight_in_the_cube(z):
    u = 0.001 + 0.6 * special.ndtr(z[:, 0])
    return np.c_[special.ndtri(u), special.ndtri(0.602 - u + 1e-4 * z[:, 1]), z[:, 2]]


def product_in_the_cube(z):
    u = 0.2 + 0.6 * special.ndtr(z[:, :2])
    return special.ndtri(np.c_[u, 0.03 / u.prod(axis=1) * (1 + 1e-3 * z[:, 2])])


def well_measured(z):
    tau = np.exp(0.5 * z[:, :1])
    return np.c_[np.log(tau), (np.array([1, -2]) + 1e-4 * z[:, 1:]) / tau]


def across_the_seam(z):
    return np.c_[special.ndtri(0.05 * z[:, 0] % 1), z[:, 1:]]


def fitted(make, rng, **target):
    z = make(rng.standard_normal((4000, 3)))
    meter = Meter(Target(3, lambda z: np.zeros(len(z)), **target), 1 << 30)
    meter.symmetry = next(iter(target.get("relabellings", ())), None)
    return fit_shapes(Cloud.even(z, np.zeros(len(z))), meter, rng, warp=True).best, meter


CUBE = joint_prior({"x": bc.Uniform(0, 1, shape=3)})
HIERARCHY = joint_prior({"tau": bc.LogNormal(0, 1), "x": lambda tau: bc.Normal(0, tau, shape=2)})
SWAPS = (Relabelling(np.arange(3)[:, None]),)
SHAPES = {
    "banana": (banana, {}, Bend),
    "funnel": (funnel, {}, Bend),
    "skewed": (skewed, {}, Marginals),
    "bounded ridge": (straight_in_the_cube, {"charts": charts(CUBE)}, Chart),
    "product": (product_in_the_cube, {"charts": charts(CUBE)}, Chart),
    "centred": (well_measured, {"charts": charts(HIERARCHY)}, Chart),
    "seam": (across_the_seam, {"periodic": (0,)}, Turn),
    "labels": (lambda z: 0.3 * z + [-1, 0, 1], {"relabellings": SWAPS}, None),
}


@pytest.mark.parametrize("case", SHAPES)
def test_a_shapes_density_is_that_of_its_draws(case):
    make, target, warp = SHAPES[case]
    rng = np.random.default_rng(0)
    shape = fitted(make, rng, **target)[0]
    assert any(isinstance(w, warp) for w in shape.warps) if warp else shape.fold
    # Half the draws come from the prior, which bounds the weights; their mean must be one.
    shape = replace(shape, tails=0.3)
    z = np.concatenate([shape.draw(40_000, rng), rng.standard_normal((40_000, 3))])
    prior = log_standard_normal(z)
    mass = log_mean(prior - np.logaddexp(prior, shape.log_density(z)) + np.log(2))
    assert abs(mass.value) < 4 * mass.error
    # Near the shape, where the prior's draws are rare, its own draws must weigh right too.
    inner = replace(shape, tails=0.0)
    z = shape.draw(40_000, rng)
    inside = np.abs(z).max(axis=1) < 1e3
    ratio = np.exp(inner.log_density(z) - shape.log_density(z)) * inside
    share = (np.abs(inner.draw(40_000, rng)).max(axis=1) < 1e3).mean()
    assert abs(ratio.mean() - share) < 4 * np.hypot(ratio.std(), (share - share**2) ** 0.5) / 200


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 40), st.integers(1, 20), st.sampled_from([0, 0.15, 1]), st.integers(0, 2**32))
def test_a_mixtures_density_is_scipys(dims, count, tails, seed):
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-4, 1, (count, 1, 1))
    factors = scales * (np.eye(dims) + np.tril(rng.normal(0, 0.1, (count, dims, dims)), -1))
    mixture = Mixture(rng.dirichlet(np.ones(count)), rng.normal(size=(count, dims)), factors)
    x = np.concatenate([mixture.draw(20, rng, tails), rng.normal(0, 100, (5, dims))])
    logs, shares = [], []
    for weight, mean, factor in zip(mixture.weights, mixture.means, factors, strict=True):
        shape = factor @ factor.T
        heavy = stats.multivariate_t(mean, TAIL_SCALE**2 * shape, TAIL_DEGREES)
        logs += [stats.multivariate_normal(mean, shape).logpdf(x), heavy.logpdf(x)]
        shares += [weight * (1 - tails), weight * tails]
    exact = special.logsumexp(logs, b=np.array(shares)[:, None], axis=0)
    np.testing.assert_allclose(mixture.log_density(x, tails), exact, rtol=1e-7, atol=1e-6)


def test_independent_ridges_are_straightened_one_by_one_and_not_folded():
    rng = np.random.default_rng(0)
    x = rng.normal(0.5, 0.4, (3000, 3))
    z = np.c_[x, x**2 + 0.02 * rng.standard_normal(x.shape)]
    meter = Meter(Target(6, lambda z: np.zeros(len(z))), 0)
    meter.symmetry = Relabelling(np.arange(6).reshape(2, 3).T)
    shape = fit_shapes(Cloud.even(z, np.zeros(len(z))), meter, rng, warp=True).best
    entropy = 3 * (stats.norm(0, 0.4).entropy() + stats.norm(0, 0.02).entropy())
    assert shape.fold is None and shape.drivers == [0, 1, 2]
    assert shape.log_density(z).mean() > -entropy - 0.15


def test_a_lattice_of_modes_under_a_normal_envelope_is_parted():
    rng = np.random.default_rng(0)
    u = (rng.integers(40, size=(3000, 1)) + rng.normal(0.5, 0.03, (3000, 1))) / 40
    z = special.ndtri(u)
    exact = log_standard_normal(z).mean() - stats.norm(0, 0.03).entropy()  # one Gaussian: 2.1 less
    assert fit_mixture(z, np.ones(3000))[0].log_density(z).mean() > exact - 0.1


@pytest.mark.parametrize("move", ["blind", "ridge", "slide"])
def test_moves_leave_their_target_unchanged(move):
    rng = np.random.default_rng(0)
    shape, meter = fitted(funnel, rng)
    walkers = Walkers(rng.standard_normal((6000, 3)), np.zeros(6000), POSTERIOR, meter)
    others, moved = rng.standard_normal((500, 3)), 0.0
    for _ in range(15):
        if move == "blind":
            trial, log_hastings = blind_step(walkers.z, others, (1,), rng)
        elif move == "ridge":
            trial, log_hastings = ridge_step(shape, walkers.z, np.eye(3) / 4, rng)
        else:
            trial = slide(shape, walkers.z, 0.3, rng)
            log_hastings = shape.log_density(walkers.z) - shape.log_density(trial)
        moved += walkers.consider(trial, log_hastings, rng).mean()
    assert moved > 3
    assert min(stats.kstest(column, "norm").pvalue for column in walkers.z.T) > 1e-4


@pytest.mark.parametrize("k", [0.1, 0.5, 0.9])
def test_pareto_k_recovers_the_tails_shape(k):
    weights = stats.genpareto(k).rvs(100_000, random_state=0)
    assert pareto_k(weights) == pytest.approx(k, abs=4 * (1 + k) / 948**0.5)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0, 1), min_size=1).filter(lambda w: sum(w) > 1e-6), st.integers(1, 300))
def test_resampling_gives_each_point_its_share_to_within_one(weights, count):
    weights = np.array(weights)
    counts = np.bincount(resample(weights, count, np.random.default_rng(0)), minlength=len(weights))
    assert (np.abs(counts - count * weights / weights.sum()) < 1 + 1e-9).all()
    assert not counts[weights == 0].any()


def test_a_chain_of_bends_has_a_finite_density_everywhere():
    rng = np.random.default_rng(0)
    shape = fitted(banana, rng)[0]
    first = next(warp for warp in shape.warps if isinstance(warp, Bend))
    back = replace(
        first, driver=1, shifts=first.shifts[:, [1, 0, 2]], log_scales=0 * first.log_scales
    )
    chain = replace(shape, warps=(first, back) * 8, tails=0.2)
    assert np.isfinite(chain.log_density(1e3 * rng.standard_normal((100, 3)))).all()
