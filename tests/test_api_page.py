import bayescomp as bc
from docs.make_api import PAGE, page


def test_the_page_is_current():
    assert PAGE.read_text("utf-8") == page(), "run python docs/make_api.py"


def test_the_page_has_every_public_name_and_inherited_methods():
    text = page()
    assert all(f"### {name}\n" in text for name in bc.__all__)
    assert "Comparison.log_bayes_factor(a, b)" in text
