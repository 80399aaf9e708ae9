"""The page, in a browser."""

import io
import json
import os
import re
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from support import browser_page, speech, waveforms, write
from visiting import PATIENCE, wait_until

from foice_dataset.audio import RATE
from foice_eval.app import limits

# Stands in for a microphone, and lets the long timer that limits a recording run thirty times as fast.
MICROPHONE = """
navigator.mediaDevices.getUserMedia = async () => {
  const context = new AudioContext(), tone = context.createOscillator();
  const output = tone.connect(context.createMediaStreamDestination());
  tone.start();
  return output.stream;
};
const later = window.setTimeout;
window.setTimeout = (run, ms, ...rest) => later(run, ms > 50000 && ms < 60000 ? ms / 30 : ms, ...rest);
"""
# The visible text whose contrast with what lies behind it is under WCAG AA.
FAINT_TEXT = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of ["white", ...colours]) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b;
  };
  const behind = (at) => at ? [...behind(at.parentElement), getComputedStyle(at).backgroundColor] : [];
  return [...document.querySelectorAll("body *")].filter((each) => {
    const hasText = [...each.childNodes].some((node) => node.nodeType == 3 && node.data.trim());
    const isShown = each.checkVisibility({ opacityProperty: true }) && !each.closest("[aria-hidden=true]");
    if (!hasText || !isShown) return false;
    const ink = getComputedStyle(each)[each instanceof SVGElement ? "fill" : "color"];
    const [a, b] = [luminance(behind(each)), luminance([...behind(each), ink])];
    return (Math.max(a, b) + .05) / (Math.min(a, b) + .05) < 4.5;
  }).map((each) => each.textContent.trim());
}"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE)
    with browser_page() as page:
        page.set_default_timeout(1000 * PATIENCE)
        page.add_init_script(MICROPHONE)
        yield page


@pytest.fixture
def page(browser, address):
    browser.set_viewport_size({"width": 1280, "height": 800})
    browser.context.set_offline(False)
    browser.goto(address)
    return browser


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.locator(".block.headline:visible")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, box, *files):
    clear = page.locator(f"#{box}").get_by_role("button", name="Clear")
    if clear.count():
        clear.click()
    page.locator(f"#{box} input[type=file]").set_input_files(files)
    expect(page.locator(f"#{box} .file-preview tr")).to_have_count(len(files))


def choose(page, menu, option):
    page.get_by_label(menu, exact=True).click()
    page.get_by_role("option", name=f"{option} ·").click()
    page.get_by_label(menu, exact=True).blur()


def downloaded(page, title):
    with page.expect_download() as download:
        page.locator(".block.details:visible").get_by_role("link", name=title, exact=True).click()
    return Path(download.value.path()).read_text("utf-8")


def clips(folder, *seconds):
    sound = np.concatenate(waveforms(count=4))
    return [write(folder / f"{length}.flac", sound[: int(length * RATE)]) for length in seconds]


def faint_text(page):
    """In light mode and in dark."""
    found = []
    page.add_style_tag(content="* { transition: none !important; }")
    for _ in range(2):
        found += page.evaluate(FAINT_TEXT)
        page.evaluate("document.body.classList.toggle('dark')")
    return found


def test_a_verdict_on_a_phone(page, steered):
    page.set_viewport_size({"width": 390, "height": 660})
    for name in ("Check a recording", "Evaluate a detector", "Score file"):
        expect(page.get_by_role("tab", name=name)).to_be_in_viewport(ratio=1)
    expect(cancel := page.get_by_role("button", name="Cancel")).to_be_disabled()
    steered.gate.clear()
    press(page, "Real: a person speaking")
    expect(cancel).to_be_enabled()
    steered.gate.set()
    card = page.get_by_role("status").locator(".answer")
    expect(card).to_have_attribute("data-verdict", "fake")
    expect(cancel).to_be_disabled()
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)  # and there is only one
    assert int(card.get_by_role("meter").get_attribute("aria-valuenow")) > 75
    assert not re.search("log-odds|window", card.inner_text())
    wait_until(lambda: card.locator("audio").evaluate("(player) => player.duration > 1"), page)
    card.locator(".timeline").click()
    assert card.locator("audio").evaluate("(player) => player.currentTime / player.duration") >= 0.45
    page.locator(".stress summary").click()
    expect(page.locator(".stress audio:visible")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert faint_text(page) == []


def test_a_result_belongs_to_the_last_question(page, space, steered, tmp_path):
    headline, (sound,) = open_tab(page, "Check a recording"), waveforms()
    upload(page, "recording-file", write(tmp_path / "first.mp4", sound, RATE, "mp4", "aac"))
    steered.gate.clear()
    page.get_by_role("button", name="Check", exact=True).dblclick()
    wait_until(lambda: steered.scored, page)
    expect(page.locator(".working")).to_contain_text("Scoring")
    bar, footer = (page.locator(each).last.bounding_box() for each in (".working", "#limits"))
    assert bar["y"] + bar["height"] <= footer["y"]
    assert space.jobs.unfinished == 1

    upload(page, "recording-file", write(tmp_path / "second.caf", sound, RATE, "caf", "pcm_s16le"))
    press(page, "Check")
    wait_until(lambda: space.jobs.unfinished == 2, page)
    steered.value = 0.3
    steered.gate.set()
    expect(headline).to_contain_text(re.compile(r"Unsure.*second\.caf", re.S))

    choose(page, "Detector", "broken")
    expect(headline).to_contain_text("The files or settings have changed")
    expect(page.locator(".stress")).to_have_count(0)
    press(page, "Check")
    expect(headline).to_contain_text("No result. broken could not be loaded")


def test_a_recording_stops_at_the_limit_and_clearing_it_leaves_an_upload(page, steered):
    headline = open_tab(page, "Check a recording")
    page.get_by_role("button", name="Record with the microphone").click()
    page.locator("#microphone .record-button").click()
    expect(page.locator("#recording-file .file-preview")).to_contain_text(".wav")
    press(page, "Check")
    expect(headline.locator(".answer")).to_have_attribute("data-verdict", "no speech")
    upload(page, "recording-file", speech()[0])
    page.locator("#microphone").get_by_role("button", name="Clear").click()
    press(page, "Check")
    expect(headline).to_contain_text(speech()[0].name)


def test_uploads_work_and_results_survive_going_offline(page, steered):
    headline = open_tab(page, "Check a recording")
    upload(page, "recording-file", speech()[0])
    page.evaluate("window.sameVisit = true")
    steered.gate.clear()
    press(page, "Check")
    wait_until(lambda: steered.scored, page)
    page.context.set_offline(True)
    expect(page.locator("body.offline")).to_be_attached()
    steered.gate.set()
    page.wait_for_timeout(2500)
    page.context.set_offline(False)
    expect(headline.locator(".answer")).to_have_attribute("data-verdict", "fake")
    page.wait_for_timeout(2500)  # Gradio would reload within this time
    assert page.evaluate("window.sameVisit") and page.locator("body.offline").count() == 0
    expect(page.locator("#recording-file .file-preview")).to_be_visible()


def test_two_detectors_on_two_generators(page, tmp_path):
    headline = open_tab(page, "Evaluate a detector")
    page.get_by_role("button", name="Remove all").or_(page.get_by_title("Clear")).first.click()
    for name in ("sharp", "backward"):
        choose(page, "Detectors", name)
    for name in ("noisy", "denoised"):
        page.get_by_role("checkbox", name=name, exact=True).uncheck()
    page.get_by_label("My own files").check()
    (tmp_path / "notes.wav").write_text("no audio")
    (tmp_path / "huge.wav").write_bytes(bytes((limits.FILE_MEGABYTES + 1) * limits.MEGABYTE))
    real = clips(tmp_path, *(1 + step / 16 for step in range(8)))
    upload(page, "real-files", *real, tmp_path / "notes.wav", tmp_path / "huge.wav")
    upload(page, "foice-files", *clips(tmp_path, 2.25, 2.5, 3))
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        for path in clips(tmp_path, 3.25, 3.5):
            archive.write(path, f"more/fake/SpeechT5/{path.name}")
    upload(page, "zip-file", tmp_path / "more.zip")
    upload(page, "fake-files", *clips(tmp_path, 3.75))
    page.get_by_label("What made the other fakes?").fill("foice, speecht5")
    press(page, "Evaluate")
    expect(headline).to_contain_text("names several generators")
    page.get_by_label("What made the other fakes?").fill("<b>x</b>")
    page.get_by_role("button", name="Slices and preparation").click()
    page.get_by_label("Even out loudness").check()
    press(page, "Evaluate")

    expect(headline).to_contain_text("8 real and 6 fake")
    expect(headline).to_contain_text("loudness evened out")
    expect(headline.locator(".finding")).to_contain_text("sharp")
    expect(headline).to_contain_text("real/notes.wav: not audio")
    expect(headline).to_contain_text("real/huge.wav: larger than the limit of 20 MB")
    rows = pd.read_csv(io.StringIO(downloaded(page, "CSV"))).query("detector == 'sharp'")
    assert dict(zip(rows.generator, rows.n_fake, strict=True)) == {"foice": 3, "speecht5": 2, "<b>x</b>": 1}

    mistakes = page.locator(".mistakes:visible")
    expect(mistakes).to_contain_text("3.75.flac: <b>x</b> called real by backward")
    page.locator(".threshold:visible input[type=number]").fill("-6.5")
    expect(headline).to_contain_text("-6.5")
    expect(mistakes).to_contain_text("real called fake by backward")
    expect(mistakes.locator("audio")).to_have_count(3)
    assert json.loads(downloaded(page, "JSON"))["provenance"]["detectors"]["sharp"]["threshold"] == -6.5
    assert faint_text(page) == []


def test_everything_follows_the_threshold(page, tmp_path):
    headline = open_tab(page, "Score file")
    # Higher means real: twenty real clips from 1 to 20, and twenty fakes from -13 to 6.
    (tmp_path / "scores.txt").write_text("".join(f"r{n} {n + 1}\nf{n} {n - 13}\n" for n in range(20)))
    (tmp_path / "key.txt").write_text("".join(f"r{n} bonafide\nf{n} spoof\n" for n in range(21)))
    upload(page, "scores-file", tmp_path / "scores.txt")
    upload(page, "key-file", tmp_path / "key.txt")
    press(page, "Compute")
    expect(headline).to_contain_text('"Go on past missing ids"')
    page.get_by_role("button", name="How to read the files").click()
    page.get_by_label("Go on past missing ids").check()
    press(page, "Compute")
    expect(page.locator(".offers button:visible")).to_have_count(2)
    page.get_by_role("button", name="Higher means real").click()
    expect(headline).to_contain_text("20 real and 20 fake")
    expect(page.get_by_role("radio", name="real")).to_be_checked()
    before = json.loads(downloaded(page, "JSON"))["pooled"][0]
    assert (before["far"], before["frr"]) == (0.3, 0)
    page.locator(".block.details:visible details:has(figure) summary").first.click()
    picture, box = (
        page.locator(".threshold:visible figure"),
        page.locator(".threshold:visible input[type=number]"),
    )
    drawn = picture.inner_html()

    def move(action):
        link = page.locator(".files:visible a").first
        earlier = link.get_attribute("href")
        action()
        expect(link).not_to_have_attribute("href", earlier)
        return json.loads(downloaded(page, "JSON"))["pooled"][0]

    after = move(lambda: box.fill("4"))
    assert (after["far"], after["frr"], after["eer_interval"]) == (0.1, 0.2, before["eer_interval"])
    assert pd.read_csv(io.StringIO(downloaded(page, "CSV"))).frr.tolist() == [0.2]
    assert picture.inner_html() != drawn
    expect(page.locator(".block.details:visible details[open] figure").first).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()

    assert move(lambda: press(page, "EER point"))["threshold_source"] == "eer_point"
    expect(box).to_have_value("3.5")
    assert move(lambda: box.fill("99"))["threshold"] == -20
    expect(box).to_have_value("20")

    press(page, "Simulated scores")
    expect(headline).to_contain_text("60 real and 120 fake")
    expect(page.locator("#key-file .file-preview")).to_have_count(0)
    expect(page.get_by_role("radio", name="auto")).to_be_checked()


def test_bare_labels_swap_with_one_click(page, tmp_path):
    headline = open_tab(page, "Score file")
    (tmp_path / "s.csv").write_text("id,label,score\na,0,-1\nb,1,1\nc,1,-2\n")
    upload(page, "scores-file", tmp_path / "s.csv")
    press(page, "Compute")
    expect(headline).to_contain_text("1 was taken for fake (2 clips)")
    page.get_by_role("button", name="Swap the labels").click()
    expect(headline).to_contain_text("0 was taken for fake (1 clip)")


def test_one_class_has_a_slider_and_no_presets(page, tmp_path):
    open_tab(page, "Score file")
    (tmp_path / "fakes.csv").write_text("id,label,fake_logit\na,fake,-1\nb,fake,1\n")
    upload(page, "scores-file", tmp_path / "fakes.csv")
    press(page, "Compute")
    expect(page.locator(".threshold:visible input[type=number]")).to_be_visible()
    expect(page.locator(".presets:visible")).to_have_count(0)


def test_what_has_expired_says_so_and_the_examples_still_work(page, space):
    headline = open_tab(page, "Score file")
    for _ in range(2):
        press(page, "Simulated scores")
        expect(headline).to_contain_text("60 real and 120 fake")
        for path in space.store.served.rglob("*"):
            os.utime(path, (0, time.time() - 60 * limits.KEEP_MINUTES - 1))
        space.sweep()
        assert [path.name for path in space.store.served.iterdir()] == ["examples"]
        press(page, "EER point")
        expect(headline).to_contain_text("This has expired")
        expect(page.locator(".threshold:visible, .files:visible")).to_have_count(0)


def test_cancelling_or_leaving_stops_the_work(page, space, steered, monkeypatch):
    monkeypatch.setattr(limits, "OFFLINE_SECONDS", 0.1)
    headline = open_tab(page, "Evaluate a detector")
    for name in ("noisy", "denoised"):
        page.get_by_role("checkbox", name=name, exact=True).uncheck()
    steered.gate.clear()
    press(page, "Evaluate")
    wait_until(lambda: steered.scored, page)
    for name in ("Cancel", "Evaluate"):
        press(page, name)
    expect(page.locator(".working")).to_contain_text("Waiting for earlier work")
    press(page, "Cancel")
    expect(headline).to_contain_text("Cancelled, so there is no result")
    wait_until(lambda: space.jobs.unfinished == 1, page)  # the first is held at the gate
    press(page, "Evaluate")
    wait_until(lambda: space.jobs.unfinished == 2, page)
    page.goto("about:blank")
    wait_until(lambda: space.jobs.unfinished == 1, page)
    steered.gate.set()
    wait_until(lambda: not space.jobs.unfinished)
    assert steered.scored < len(speech(count=100))
