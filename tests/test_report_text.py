"""What `print` shows, and how numbers are written."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayescomp as bc
from bayescomp.reports.numbers import factor_text, measured_text, odds_text, prior_text
from tests import studies

examples = settings(derandomize=True, max_examples=200, deadline=None)


@examples
@given(st.floats(-1e5, 1e5))
def test_a_factor_reads_back_as_its_logarithm(log_value):
    mantissa, _, exponent = factor_text(log_value).replace(",", "").partition(" × 10^")
    read = math.log(float(mantissa)) + int(exponent or 0) * math.log(10)
    assert read == pytest.approx(log_value, abs=0.05)


@examples
@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e3), st.integers(-30, 30))
def test_a_value_keeps_the_digits_that_its_spread_supports(value, spread, power):
    value, spread = value * 10.0**power, spread * 10.0**power
    assert float(measured_text(value, spread)) == pytest.approx(value, abs=spread / 50, rel=0)


def test_odds_and_priors_are_never_rounded_to_certainty():
    assert odds_text(-math.log(9)) == "1 to 9"
    assert odds_text(400 * math.log(10)) == "1.0 × 10^400 to 1"
    assert [prior_text(p) for p in (1 / 3, 0.99, 1 - 1e-6)] == ["0.333", "0.99", "0.999999"]


def test_a_factor_past_the_largest_float_is_printed():
    y = math.sqrt(800 * math.log(10))
    text = str(bc.compare([studies.point("null", y), studies.point("there", y, y)]))
    assert "favour there over null: B = 1.0 × 10^400" in text
    assert "1.0 × 10^-400" in text and "> 0.999" in text


def test_the_summary_is_short_and_starts_with_the_verdict():
    lines = str(studies.robust()).splitlines()
    assert lines[0].startswith("The data favour line over flat")
    assert len(lines) <= 24 and max(map(len, lines)) <= 100


def test_a_poor_fit_is_said_beside_the_verdict():
    result = bc.compare([studies.point("a", 30), studies.point("b", 30, 1)], seed=1)
    assert "But even b fits poorly" in str(result).partition("\n\n")[0]


def test_an_unreliable_run_has_no_verdict_in_any_view():
    result = studies.unreliable()
    for text in (str(result), result._repr_html_()):
        assert "No verdict" in text and "max_calls=" in text
        assert not any(word in text for word in ("favour", "odds", "Robust", "decisive"))
    table = result.table()
    assert list(table.index) == ["flat", "line"]
    assert table[["probability", "log_bayes_factor"]].isna().all(axis=None)


def test_the_table_holds_the_exact_probabilities():
    table = studies.impossible().table()
    assert list(table.index) == ["one", "any", "zero"]
    assert list(table.probability) == pytest.approx([6 / 7, 1 / 7, 0], abs=0.005)
    assert table.log_bayes_factor["zero"] == -math.inf
