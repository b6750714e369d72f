"""What the default sweeps conclude, and how they end."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

import bayescomp as bc
from bayescomp.sensitivity import variations

from .known import assert_agrees, assert_calibrated, log_normal, one_datum


def null(y, name="null"):
    return bc.Hypothesis(name, {}, model=lambda: bc.Normal(0, 1), observed=y)


def swept(result, kind, parameter):
    curves = result.sensitivity.curves
    return next(c for c in curves if (c.kind, c.parameter) == (kind, parameter))


def point_at(curve, factor):
    return next(point for point in curve.points if math.isclose(point.factor, factor))


def test_widening_a_range_that_the_posterior_is_pressed_against():
    result = bc.compare([one_datum(y=3, prior=bc.Uniform(-2, 2)), null(3)], seed=1)
    assert_agrees(result["free"].log_evidence, -3.227318)
    assert_agrees(result.with_priors({"mu": bc.Uniform(-8, 8)})["free"].log_evidence, -2.772589)
    (caution,) = result.sensitivity.cautions
    assert (caution.kind, caution.detail) == ("pressed", "upper bound, 2")
    assert "pressed against a bound of mu" in str(result)


def two_modes():
    def log_likelihood(mu):
        return np.logaddexp(log_normal(mu, 0, 0.1), math.log(99) + log_normal(mu, 6, 0.1))

    free = bc.Hypothesis("free", {"mu": bc.Uniform(-1, 1)}, log_likelihood=log_likelihood)
    return [free, bc.Hypothesis("point", {}, log_likelihood=lambda: 0.0)]


def test_a_new_mode_appears_and_the_errors_are_the_right_size():
    results = [bc.compare(two_modes(), seed=seed) for seed in range(8)]
    widest = [point_at(swept(r, "width", "mu"), 10).log_evidences["free"] for r in results]
    assert_calibrated(widest, 1.609438)
    wide = results[0].with_priors({"mu": bc.Uniform(-10, 10)})
    assert_agrees(wide["free"].log_evidence, 1.609438)
    assert_agrees(wide.with_priors({"mu": bc.Uniform(-1, 1)})["free"].log_evidence, -0.693147)
    assert not results[0].sensitivity.robust


BEST = {"a": 10.0, "b": 20.0, "c": 4.0}


def within(f):
    return {name: bc.Uniform(best * (1 - f), best * (1 + f)) for name, best in BEST.items()}


@pytest.fixture(scope="module")
def tuned():
    """Three extra parameters whose ranges were set from their fit, and a shared one."""

    def extra(shared, a, b, c):
        own = log_normal(a, 10, 0.4) + log_normal(b, 20, 0.8) + log_normal(c, 4, 0.16)
        return own + log_normal(shared, 1, 0.1)

    def plain(shared):
        return log_normal(shared, 1, 0.1) - 6.5

    shared = {"shared": bc.Uniform(-5, 5)}
    signal = bc.Hypothesis("signal", shared | within(0.25), log_likelihood=extra)
    return bc.compare([signal, bc.Hypothesis("background", shared, log_likelihood=plain)], seed=1)


LEAD = 6.5 - math.log(5 * 10 * 2)


def test_ranges_set_from_the_fit_cost_a_cube(tuned):
    first, last = (p.lead("signal") for p in tuned.sweep(within, [0.25, 0.75]).curves[0].points)
    assert_agrees(first - last, 3.295837)
    assert_agrees(first, LEAD)
    assert {c.parameter for c in tuned.sensitivity.cautions if c.kind == "hugging"} == set(BEST)


def test_slopes_are_minus_one_for_an_extra_parameter_and_zero_for_a_shared_one(tuned):
    expected = {"a": -1, "b": -1, "c": -1, "shared": 0, "a, b, c": -3}
    slopes = {name: slope.value for name, slope in tuned.sensitivity.slopes.items()}
    assert slopes == pytest.approx(expected, abs=0.01)
    assert list(tuned.sensitivity.influence)[-1] == "shared"


def test_tipping_points_come_nearest_first(tuned):
    first, *rest = tuned.sensitivity.tipping_points
    assert (first.kind, first.winner) == ("joint", "background")
    assert rest[0].factor == pytest.approx(math.exp(LEAD), rel=0.03)
    assert first.factor == pytest.approx(math.exp(LEAD / 3), rel=0.02)
    assert not tuned.sensitivity.robust
    assert tuned.sensitivity.turning_odds == pytest.approx(math.exp(-LEAD), rel=0.04)


def test_the_ceiling_integrates_out_a_shared_parameter(tuned):
    (ceiling,) = tuned.sensitivity.ceilings
    assert (ceiling.hypothesis, ceiling.parameters) == ("signal", ("a", "b", "c"))
    exact = 6.5 + sum(log_normal(0, 0, sd) for sd in (0.4, 0.8, 0.16))
    assert_agrees(ceiling.log_bayes_factor, exact, 0.01)


def test_the_ceiling_is_not_the_best_fit():
    # The best fit has a large tau, but the evidence is greatest at the value that matches y.
    y = np.array([2.0, -2, 2, -2, 2])
    priors = {"tau": bc.HalfNormal(3), "theta": lambda tau: bc.Normal(0, tau, shape=5)}
    free = bc.Hypothesis("free", priors, model=lambda theta: bc.Normal(theta, 1), observed=y)
    (ceiling,) = bc.compare([free, null(y)], seed=1).sensitivity.ceilings
    exact = (log_normal(y, 0, 2) - log_normal(y, 0, 1)).sum()
    assert_agrees(ceiling.log_bayes_factor, exact, 0.02)


def test_the_summary_is_short_and_names_what_was_held_back(tuned):
    verdict = tuned.sensitivity.verdict
    assert "a (only 7 times wider: kept on one side of zero)" in verdict and "limits=" in verdict
    priors = next(part for part in str(tuned).split("\n\n") if part.startswith("Priors."))
    assert len(priors.splitlines()) <= 13


def test_the_table_has_every_kind_and_both_ends(tuned):
    table = tuned.sensitivity.table()
    assert set(table.kind) == {"width", "lower", "upper", "joint", "location", "family"}
    shared = table[(table.kind == "width") & (table.parameter == "shared")]
    assert shared.factor.max() == pytest.approx(10)
    assert set(shared.hypothesis) == {"signal", "background"}
    assert table[table.conflict].factor.max() <= 1 and table.conflict.any()


def test_a_slope_that_the_prior_shapes():
    result = bc.compare([one_datum(y=3), null(3)], seed=1)
    assert_agrees(result.sensitivity.slopes["mu"], -1 / 2 + 9 / 4, 0.02)


def test_one_name_with_two_priors_is_swept_apart_and_pointed_out():
    rivals = [one_datum("narrow", prior=bc.Normal(0, 3)), one_datum("wide", prior=bc.Normal(0, 9))]
    found = bc.compare(rivals, seed=1).sensitivity
    assert [(c.kind, c.parameter) for c in found.cautions] == [("different", "mu")]
    assert set(found.slopes) == {"mu in narrow", "mu in wide"}
    assert "wide wins once the prior of mu in" in found.notes[0]


def test_many_hypotheses_share_one_sweep():
    def shifted(k):
        priors = {"mu": bc.Normal(0, 1), "k": k}
        return bc.Hypothesis(
            f"h{k}", priors, model=lambda mu, k: bc.Normal(mu + k, 1), observed=0.2
        )

    result = bc.compare([shifted(k) for k in range(5)], seed=1)
    widest = point_at(swept(result, "width", "mu"), 10)
    for k in range(5):
        assert_agrees(widest.log_evidences[f"h{k}"], log_normal(0.2, k, math.sqrt(101)))
    assert result.sensitivity.not_swept == {"k": "fixed"}


def test_impossible_and_point_rivals():
    def coin(name, p):
        return bc.Hypothesis(name, {"p": p}, model=lambda p: bc.Binomial(5, p), observed=5)

    result = bc.compare([coin("never", 0), coin("any", bc.Uniform(0, 1))], seed=1)
    assert result.sensitivity.robust and "infinite" in str(result) and "nan" not in str(result)
    result = bc.compare([coin("never", 0), coin("any", bc.Uniform(0, 1)), coin("sure", 1)], seed=1)
    assert result.sensitivity.robust and "p (not widened" in result.sensitivity.verdict
    assert result.sensitivity.ceilings[0].log_bayes_factor.value == pytest.approx(0, abs=0.01)
    assert "no continuous prior" in str(bc.compare([coin("half", 0.5), coin("sure", 1)], seed=1))


@pytest.mark.parametrize("fault", ["nan", "raise"])
def test_a_failing_likelihood_ends_only_the_curves_that_reach_it(fault):
    def log_likelihood(mu, b):
        if fault == "raise" and np.any(mu > 5):
            raise ValueError("off the table")
        return np.where(mu > 5, np.nan, log_normal(mu, 1, 2) + log_normal(b, 0, 0.2))

    priors = {"mu": bc.Uniform(-2, 2), "b": bc.Uniform(-1, 1)}
    free = bc.Hypothesis("free", priors, log_likelihood=log_likelihood)
    result = bc.compare([free, bc.Hypothesis("point", {}, log_likelihood=lambda: -9.0)], seed=1)
    width = swept(result, "width", "mu")
    assert 2 < width.points[-1].factor < 2.5
    assert ("NaN" if fault == "nan" else "off the table") in width.ended[0]
    assert not swept(result, "lower", "mu").ended and not swept(result, "width", "b").ended
    assert not any("StudentT" in point.prior for point in swept(result, "family", "mu").points)
    exact = math.log(quad(lambda mu: np.exp(log_normal(mu, 1, 2)), -38, 2)[0] / 80)
    assert_agrees(swept(result, "lower", "mu").points[-1].log_evidences["free"], exact)
    assert "ended early" in str(result) and result.sensitivity.robust


def test_a_spent_budget_is_never_called_robust():
    rivals = [one_datum(y=5, prior=bc.Uniform(-2, 2)), null(5)]
    result = bc.compare(rivals, seed=1, max_calls=12_000, tolerance=0.05)
    assert result.reliable and result["free"].live().evaluator.calls <= 12_000
    assert not result.sensitivity.robust and "raise max_calls" in " ".join(result.sensitivity.notes)


def test_another_family_never_cuts_off_the_posterior():
    free = bc.Hypothesis(
        "free", {"mu": bc.Normal(0, 1)}, model=lambda mu: bc.Normal(mu, 0.1), observed=3
    )
    result = bc.compare([free, null(3.0)], seed=1)
    assert [point.prior[:8] for point in swept(result, "family", "mu").points] == ["StudentT"]


def test_one_seed_fixes_the_sweeps():
    first, second = (
        bc.compare([one_datum(), null(1)], seed=3).sensitivity.table() for _ in range(2)
    )
    assert first.equals(second)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(-50, 50), st.floats(0.01, 100), st.floats(0.1, 10))
def test_a_swept_range_stays_physical(low, width, factor):
    declared = bc.Uniform(low, low + width)
    new = variations.widened_range(declared, factor)
    assert 0 < new.high - new.low <= factor * width * (1 + 1e-9)
    assert new.low >= 0 or low < 0
    assert new.high <= 0 or low + width > 0
    assert new.high <= 1 or not 0 <= low < low + width <= 1


def test_mass_that_the_first_run_missed_is_reported():
    hidden = {"weight": -np.inf}  # stands in for a mode that a search fails to see

    def log_likelihood(mu):
        return np.logaddexp(log_normal(mu, 0, 0.02), hidden["weight"] + log_normal(mu, 0.9, 0.01))

    free = bc.Hypothesis("free", {"mu": bc.Uniform(-1, 1)}, log_likelihood=log_likelihood)
    point = bc.Hypothesis("point", {}, log_likelihood=lambda: -9.0)
    result = bc.compare([free, point], seed=1, sensitivity=False)
    hidden["weight"] = 1.0
    assert not result.sensitivity.robust and "too low for free" in result.sensitivity.verdict
    assert not result.reliable and "No verdict" in str(result)
    found = result["free"].log_evidence
    assert abs(found.value - np.log((1 + np.e) / 2)) < found.error


def test_compare_searches_again_for_mass_that_its_sweeps_find():
    hidden = {"weight": -np.inf}

    def log_likelihood(mu):
        if np.abs(mu).max() > 1:  # only the sweeps go there, so the first run never sees the mode
            hidden["weight"] = 1.0
        return np.logaddexp(log_normal(mu, 0, 0.02), hidden["weight"] + log_normal(mu, 0.9, 0.01))

    free = bc.Hypothesis("free", {"mu": bc.Uniform(-1, 1)}, log_likelihood=log_likelihood)
    result = bc.compare([free, bc.Hypothesis("point", {}, log_likelihood=lambda: -9.0)], seed=1)
    assert result.reliable and result.sensitivity.robust
    assert_agrees(result["free"].log_evidence, np.log((1 + np.e) / 2))
