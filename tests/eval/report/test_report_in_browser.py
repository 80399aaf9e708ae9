"""A report on a phone, in the dark, on paper and to a screen reader."""

import base64
import io

import pypdf
import pytest
from simulation import run_of_means, simulated, study_of_means
from support import browser_page

from foice_eval.report.page import opening, render, stylesheet

CONDITIONS = ("clean", "noisy", "denoised")
# The lowest WCAG contrast ratio of any text against what lies behind it, the page's luminance, and that
# of the lightest area in a chart and of the real clips' area.
CONTRAST = """() => {
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(value => value / 255)
    .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
    .reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0);
  const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour == "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : luminance(colour);
  };
  const ratios = [...document.querySelectorAll(".foice :not(style, [aria-hidden])")]
    .filter(element => [...element.childNodes].some(node => node.nodeType == 3 && node.data.trim()))
    .map(element => {
      const ink = getComputedStyle(element)[element instanceof SVGElement ? "fill" : "color"];
      const pair = [luminance(ink) + 0.05, behind(element) + 0.05];
      return Math.max(...pair) / Math.min(...pair);
    });
  const areas = [...document.querySelectorAll("svg path")].map(path => getComputedStyle(path).fill);
  const fills = areas.filter(fill => fill != "none").map(luminance);
  const real = luminance(getComputedStyle(document.querySelector("path[style*='fill: var(--shade']")).fill);
  return [Math.min(...ratios), behind(document.querySelector("h1")), Math.max(...fills), real];
}"""
BROKEN_WORDS = """() => [...document.querySelectorAll("td, th")].flatMap(cell => [...cell.childNodes])
  .filter(node => node.nodeType == 3).flatMap(node => [...node.data.matchAll(/[a-z]+/gi)].filter(word => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(word => word[0]))"""
SMALLEST_POINTS = """() => Math.min(...[...document.querySelectorAll("svg text, td, th, small")].map(each =>
  0.75 * parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM
    ? Math.hypot(each.getScreenCTM().a, each.getScreenCTM().b) : 1)))"""


@pytest.fixture(scope="module")
def report():
    means = {
        "base": {"real": -3, "target": -3, "griffinlim": 3},
        "plain": {"real": 0.5, "target": 3, "griffinlim": 3},
    }
    run = study_of_means({name: dict.fromkeys(CONDITIONS, own) for name, own in means.items()})
    run.provenance["notice"] = "These scores are simulated."
    return render(run)


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page


@pytest.fixture
def page(browser, report):
    browser.set_viewport_size({"width": 390, "height": 664})
    browser.emulate_media(media="screen", color_scheme="light")
    browser.set_content(report)
    return browser


def test_a_phone_shows_the_finding_and_every_method_at_once(page):
    picture = page.locator(".picture").bounding_box()
    assert page.locator(".finding").bounding_box()["y"] < picture["y"] < 664 - picture["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".picture :is(th, td)").evaluate_all(
        "cells => cells.every(each => each.scrollWidth <= each.clientWidth)"
    )
    assert page.locator("table:visible").count() == 1 and page.locator("svg:visible").count() == 0


def test_a_gain_and_a_loss_differ_in_words_and_in_colour(page):
    gain, loss = (page.locator(f"[data-direction={word}] small") for word in ("better", "worse"))
    assert (gain.inner_text(), loss.inner_text()) == ("better", "worse")
    assert len({each.evaluate("tag => getComputedStyle(tag).backgroundColor") for each in (gain, loss)}) == 2


@pytest.mark.parametrize("width", [390, 1100])
def test_all_bars_have_one_scale(page, width):
    means = {"clean": {"real": 0, "a": 1, "b": 0}, "a much longer name": {"real": 0, "a": 0, "b": 1}}
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(f'<style>{stylesheet()}</style><div class="foice">{opening(run_of_means({"d": means}))}')
    widths = [bar.bounding_box()["width"] for bar in page.locator(".track i").all()]
    assert [each / max(widths) for each in widths] == pytest.approx([1, 0.5, 0.5, 1], abs=0.02)


@pytest.mark.parametrize(
    ("system", "ancestor", "is_dark"),
    [
        ("light", None, False),
        ("dark", None, True),
        ("light", 'class="dark" style="background: #0f0f11"', True),
        ("dark", 'class="gradio-container" style="background: white"', False),
    ],
)
def test_contrast_meets_wcag_aa_and_the_dark_has_no_white_panel(page, system, ancestor, is_dark):
    page.emulate_media(color_scheme=system)
    if ancestor:
        fragment = f'<div class="foice">{page.locator("main").inner_html()}</div>'
        page.set_content(f"<style>{stylesheet()}</style><div {ancestor}>{fragment}</div>")
    contrast, paper, lightest_area, real_area = page.evaluate(CONTRAST)
    assert contrast >= 4.5 and lightest_area < 0.7 and (paper < 0.1) == (real_area < 0.3) == is_dark


def test_a_screen_reader_gets_names_and_the_picture_s_figures(page):
    assert page.locator("figure > svg:not([role=img][aria-label]), table:not([aria-label])").count() == 0
    assert page.locator("th:not([scope]), th:empty").count() == 0
    assert page.get_by_role("cell", name="0% \u2192 75% worse").count() == 1


def test_in_print_no_word_breaks_and_the_paper_is_white(page):
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert page.evaluate(BROKEN_WORDS) == [] and page.evaluate(CONTRAST)[1] == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 700


def test_in_print_every_label_is_at_least_seven_points(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    assert page.locator("svg text:visible").count() > 50 and page.evaluate(SMALLEST_POINTS) >= 7


def test_in_print_a_heading_stays_with_its_chart(page):
    page.emulate_media(media="print")
    printed = page.pdf(width="21cm", height="16cm")  # short pages, for many breaks
    sheets = [sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(printed)).pages]
    axes = {"Score distributions": "Log-odds", "DET curves": "(FRR) %"}
    for heading, axis in axes.items():
        assert all(axis in sheet.partition(heading)[2] for sheet in sheets if heading in sheet)
        assert any(heading in sheet for sheet in sheets)


def test_on_a_phone_names_stay_text_and_nothing_is_fetched(page, tmp_path, foice):
    simulated(40, "<b>x</b>", "a_b&c|$\\", "=1+1").save(tmp_path)
    page.set_viewport_size({"width": 375, "height": 700})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert len(fetched) == 1 and page.locator("b, img, script").count() == 0
    assert page.locator(".finding").inner_text().startswith("<b>x</b> has an equal error rate")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    results = page.get_by_role("link", name="results.csv").get_attribute("href").partition("base64,")[2]
    assert base64.b64decode(results).decode() == foice("export", tmp_path)
