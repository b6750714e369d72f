"""The HTML report, in a real browser."""

import shutil

import pytest

from tests import studies

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium")
_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


@pytest.mark.parametrize(
    ("case", "status"),
    [
        ("robust", "Robust"),
        ("fragile", "Fragile"),
        ("unreliable", "Not reliable"),
        ("six", "not examined"),
    ],
)
def test_the_page_works_on_a_desktop_and_a_phone(browser, tmp_path, case, status):
    result = getattr(studies, case)()
    address = result.report(tmp_path / "report.html").as_uri()
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address]
    assert status in page.inner_text(".status")
    names = page.locator("#s0 td:first-child").all_inner_texts()
    assert sorted(names) == sorted(result)
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        widths = page.evaluate("[...document.images].map(i => i.naturalWidth && i.width)")
        assert len(widths) >= 4 and min(widths) > 300
    page.click("nav >> text=Methods")
    assert -1 < page.locator("h2:text('Methods')").bounding_box()["y"] < 700
    page.close()
