"""report.html in a real Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from gpuconform.judge.verdicts import Verdict
from gpuconform.report import page
from gpuconform_fixtures.history import Journal, read_history

NASTY = '</title></svg></script><img id="planted" src="x"><script>document.title = "ran"</script>\x1b[31m'
# For each visible text, the WCAG contrast with the nearest background behind it.
CONTRASTS = """
const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
  .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
  .reduce((sum, v, n) => sum + v * [0.2126, 0.7152, 0.0722][n], 0.05);
const ratio = (a, b) => Math.max(light(a) / light(b), light(b) / light(a));
const behind = (node) => {
  const colour = getComputedStyle(node).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
};
const texts = [...document.querySelectorAll("body :is(h1, h3, p, a, th, td, dt, mark, .tag, .lines div, label)")];
const bars = [...document.querySelectorAll("svg rect")];
return [
  ...texts.map((node) => ratio(getComputedStyle(node).color, behind(node))),
  ...bars.map((node) => ratio(getComputedStyle(node.ownerSVGElement).fill, getComputedStyle(node).fill)),
];
"""


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (chromium and shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, real, tmp_path):
    """Opens the page alone in a folder, so that it can use no other file. It must not log an error."""

    def open_page(scheme="light", width=1200):
        (tmp_path / "report.html").write_text(page.render(*real), encoding="utf-8")
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get((tmp_path / "report.html").as_uri())

    yield open_page
    assert browser.get_log("browser") == []


def visible(browser, selector):
    return [each for each in browser.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]


def listed(browser):
    return [each.text for each in visible(browser, "tr[data-verdict] th")]


def tab_to(browser, selector):
    for _ in range(60):
        ActionChains(browser).send_keys(Keys.TAB).perform()
        if browser.execute_script("return document.activeElement.matches(arguments[0])", selector):
            assert browser.switch_to.active_element.value_of_css_property("outline-style") == "solid"
            return browser.switch_to.active_element
    pytest.fail(f"the keyboard does not reach {selector}")


def test_failure_has_its_picture_and_its_command_and_nothing_is_fetched(browser, show):
    show()
    assert visible(browser, "header .standing")[0].text.startswith("Not conformant")
    [story] = visible(browser, "#SHARE-04")
    assert visible(story, "svg")[0].size["width"] > 900
    assert visible(story, "circle.offends") and visible(story, "rect.over")
    assert "Pod p2 bound to" in visible(story, "mark")[0].text
    assert visible(story, ".repeat")[0].text == "gpuconform run altered-reference.toml --only SHARE-04"
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_filters_and_log_by_keyboard(browser, show):
    show()
    search = tab_to(browser, "[name=words]")
    search.send_keys("card OVERCOMMITTED", Keys.ENTER)
    assert listed(browser) == [each.get_attribute("id") for each in visible(browser, "article")] == ["SHARE-04"]
    search.send_keys(Keys.ESCAPE)
    tab_to(browser, "[name=area]").send_keys("Gangs")
    assert listed(browser) == ["GANG-01", "TXN-16"]
    tab_to(browser, "[value=passed]").send_keys(Keys.SPACE)
    assert (listed(browser), visible(browser, "#shown")[0].text) == (["TXN-16"], "1 of 4 shown")
    assert visible(browser, ".log mark") == []
    tab_to(browser, ".log summary").send_keys(Keys.ENTER)
    assert visible(browser, ".log mark")[0].text.endswith("TXN-16 is broken here")


def test_link_to_a_failure_that_is_filtered_out_shows_it(browser, show):
    show()
    visible(browser, "[value=failed]")[0].click()
    assert visible(browser, "article, #stories") == []
    visible(browser, "nav [href='#SET-03']")[0].click()
    assert browser.switch_to.active_element == visible(browser, "#SET-03")[0]


@pytest.mark.parametrize(("scheme", "paper"), [("light", "255, 255, 255"), ("dark", "13, 17, 23")])
def test_legible_in_both_schemes_and_on_a_phone(browser, show, real, scheme, paper):
    real[0].stale_expected_failures = ["TXN-13"]
    show(scheme, width=380)
    assert paper in visible(browser, "body")[0].value_of_css_property("background-color")
    assert min(browser.execute_script(CONTRASTS)) >= 4.5
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 380


def test_markup_in_a_name_an_object_or_a_log_stays_text(browser, show, real):
    report, out = real
    result = next(each for each in report.results if each.requirement == "SHARE-04")
    entries = list(read_history(out / result.history))
    journal = Journal(out / result.history)
    for entry in entries[:-1]:
        if entry["type"] == "object" and entry["object"]["metadata"]["name"] == "p2":
            entry["object"]["metadata"]["name"] = NASTY
        journal.note(entry["type"], **{key: value for key, value in entry.items() if key not in ("seq", "type")})
    journal.note("log", when=0, process=NASTY, text=NASTY)
    journal.close()
    report.implementation.name = report.problem = result.message = result.repeat = result.feature = NASTY
    result.finding.writes = [NASTY]
    show()
    assert browser.find_elements(By.CSS_SELECTOR, "#planted, img") == []
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 1
    for selector in ("title", "h1", "#SHARE-04 .message", "#SHARE-04 .log", "#SHARE-04 svg"):
        content = browser.find_element(By.CSS_SELECTOR, selector).get_attribute("textContent")
        assert NASTY.replace("\x1b", "\\x1b") in content


@pytest.mark.parametrize("width", [1200, 360])
def test_a_features_name_stays_whole_beside_four_kinds_of_verdict(browser, show, real, width):
    results, verdicts = real[0].results, ("passed", "inconclusive", "not-run", "expected-failure")
    alike = {"area": "gang", "feature": "victim-gang-integrity", "finding": None}
    results[:] = [results[0].model_copy(update={**alike, "verdict": Verdict(each)}) for each in verdicts]
    show(width=width)
    [name] = visible(browser, ".areas th")
    assert len(visible(browser, ".areas td .tag")) == 4
    lines = "const r = new Range(); r.selectNodeContents(arguments[0]); return r.getClientRects().length"
    assert browser.execute_script(lines, name) == 1
