"""The page, in a real browser."""

import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from bisect_env.reports import plain, render
from tests.machine import require
from tests.reports import samples
from tests.reports.readers import Page

pytestmark = pytest.mark.slow

# Each element that holds text, with its colour and the background that it lies on.
COLOURS = """
return [...document.querySelectorAll('main *')]
  .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
  .map(e => {
    let under = e;
    while (getComputedStyle(under).backgroundColor == 'rgba(0, 0, 0, 0)') under = under.parentElement;
    return [e.textContent, getComputedStyle(e).color, getComputedStyle(under).backgroundColor];
  });
"""


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium") and shutil.which("chromedriver"), "chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, Service(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_page(report, scheme="light", width=1200):
        (tmp_path / "report.html").write_text(render(report, "html"), encoding="utf-8")
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    return open_page


def luminance(colour):
    parts = (int(part) / 255 for part in re.findall(r"\d+", colour))
    red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_the_finding_comes_first_then_a_strip_with_every_value(show):
    find = show(samples.b70())
    assert find("h1")[0].text == "matrix-aspect: libsycl decides it. Fails up to 2025.3.3, passes from 2026.0.0."
    assert find(".answer .warning")[0].text.startswith("virtual:b70 is a virtual GPU")
    tiles = dict(tile.text.split("\n") for tile in find(".strip li") if tile.is_displayed())
    assert list(tiles) == samples.SYCL
    assert [tiles[value] for value in samples.SYCL[-4:]] == [
        "fail 2/2",
        "pass 3/3",
        "not tried",
        "pass in other stacks",
    ]


@pytest.mark.parametrize("report", [samples.b70(), samples.crowd(count=160)], ids=["few", "many"])
def test_other_factors_fold_away_and_are_never_red(show, report):
    find = show(report)
    red, other = find(".strip li.fail")[0].value_of_css_property("color"), find(".aside li.fail")[0]
    assert not other.is_displayed()
    assert other.value_of_css_property("color") != red
    causes = {change.factor for cause in report.probes[0].causes for change in cause.changes}
    assert {cell.text for cell in find("tr:has(td.fail) td:first-child") if cell.text} <= {"(start)", *causes}


def test_a_tile_opens_its_trial_with_the_output_and_the_witness(show):
    find = show(samples.b70())
    (trial,) = find("#trial-1")
    assert not trial.is_displayed()
    find(".strip li a")[0].click()
    assert "no matrix hardware on the target device" in trial.text
    assert samples.sha("2025.0.0") in trial.text


def test_a_metric_is_plotted_with_an_interval_around_each_mean(show):
    find = show(samples.sweep())
    bars, means = find(".strip .interval"), [line.rect["x"] for line in find(".strip .centre")]
    assert len(bars) == len(samples.SYCL)
    assert all(bar.rect["x"] < mean < bar.rect["x"] + bar.rect["width"] for bar, mean in zip(bars, means, strict=True))
    assert max(means[:4] + means[8:]) < min(means[4:8])
    assert all(bar.rect["x"] > find(".answer .mark")[0].rect["x"] for bar in find(".answer .interval"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks(show, browser, scheme):
    for report in (samples.b70(), samples.sweep(), samples.inconclusive()):
        find = show(report, scheme)
        assert (luminance(browser.execute_script("return getComputedStyle(document.body).backgroundColor")) < 0.5) == (
            scheme == "dark"
        )
        assert find("h1")
        for text, *colours in browser.execute_script(COLOURS):
            dark, light = sorted(map(luminance, colours))
            assert (light + 0.05) / (dark + 0.05) >= 4.5, text


def test_hostile_text_stays_text_and_the_page_fetches_nothing_and_fits_a_phone(show, browser):
    find = show(samples.tainted(samples.HOSTILE), width=390)
    assert find("h1")[0].text.startswith(plain(samples.HOSTILE))
    assert find("script, img, iframe, link") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390


def test_trials_with_one_witness_share_it_and_every_link_leads_somewhere():
    text = render(samples.long_run(1000), "html")
    assert text.count('class="libraries"') == 21
    attributes = Page(text).attributes
    anchors = [f"#{value}" for name, value in attributes if name == "id"]
    assert len(anchors) == len(set(anchors)) == 1000
    assert {value for name, value in attributes if name == "href"} <= set(anchors)
