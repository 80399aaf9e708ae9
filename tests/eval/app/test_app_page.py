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
    page.get_by_role("option", name=option).click()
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
    press(page, "Real speech")
    expect(page.locator("#recording-file .file-preview")).to_be_visible()
    press(page, "Check")
    announced = page.get_by_role("status").filter(has=page.locator(".verdict"))
    expect(announced).to_contain_text("Sounds fake Strong signal")
    expect(announced).to_contain_text("Nothing is known here of its errors")
    expect(announced).to_contain_text(re.compile(r"real\.flac.*The threshold is 0 \(the default\)", re.S))
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)  # and there is only one
    expect(page.locator(".stress")).to_contain_text("is no second opinion")
    wait_until(lambda: page.locator("audio[src*=denoised]").evaluate("(player) => player.duration > 1"), page)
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
    assert (steered.scored, space.jobs.unfinished) == (1, 1)

    upload(page, "recording-file", write(tmp_path / "second.caf", sound, RATE, "caf", "pcm_s16le"))
    press(page, "Check")
    wait_until(lambda: steered.scored == 2, page)
    steered.value = 0.3
    steered.gate.set()
    expect(headline).to_contain_text(re.compile(r"Unsure.*second\.caf", re.S))
    assert steered.scored == 1 + 3  # the first file never reached its stress test

    choose(page, "Detector", "broken")
    expect(headline).to_contain_text("The files or settings have changed")
    expect(page.locator(".stress")).to_have_count(0)
    press(page, "Check")
    expect(headline).to_contain_text("No result. broken could not be loaded")


def test_a_recording_stops_at_the_limit(page, steered):
    headline = open_tab(page, "Check a recording")
    page.get_by_role("button", name="Record with the microphone").click()
    page.locator("#microphone .record-button").click()
    expect(page.locator("#recording-file .file-preview")).to_contain_text(".wav")
    press(page, "Check")
    expect(headline).to_contain_text("No speech")
    assert steered.scored == 0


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
    press(page, "Evaluate")

    expect(headline).to_contain_text("8 real and 6 fake")
    expect(headline.locator(".conclusion")).to_contain_text(
        re.compile("sharp is better than backward.*is real")
    )
    expect(headline).to_contain_text("real/notes.wav: not audio")
    expect(headline).to_contain_text("real/huge.wav: larger than the limit of 20 MB")
    rows = pd.read_csv(io.StringIO(downloaded(page, "CSV"))).query("detector == 'sharp'")
    assert dict(zip(rows.generator, rows.n_fake, strict=True)) == {"foice": 3, "speecht5": 2, "<b>x</b>": 1}

    mistakes = page.locator(".mistakes:visible")
    expect(mistakes).to_contain_text("3.75.flac: <b>x</b> called real by backward")
    page.locator(".threshold:visible input[type=number]").fill("-7.5")
    expect(headline).to_contain_text("-7.5 (moved by hand")
    expect(mistakes).not_to_contain_text("called real")
    expect(mistakes.locator("audio")).to_have_count(3)
    assert json.loads(downloaded(page, "JSON"))["provenance"]["detectors"]["sharp"]["threshold"] == -7.5
    assert faint_text(page) == []


def test_everything_follows_the_threshold(page, tmp_path):
    headline = open_tab(page, "Score file")
    # Higher means real: twenty real clips from 1 to 20, and twenty fakes from -13 to 6.
    (tmp_path / "scores.txt").write_text("".join(f"r{n} {n + 1}\nf{n} {n - 13}\n" for n in range(20)))
    (tmp_path / "key.txt").write_text("".join(f"r{n} bonafide\nf{n} spoof\n" for n in range(21)))
    upload(page, "scores-file", tmp_path / "scores.txt")
    upload(page, "key-file", tmp_path / "key.txt")
    page.get_by_role("radio", name="real").check()
    press(page, "Compute")
    expect(headline).to_contain_text('use "Go on past missing ids"')
    page.get_by_role("button", name="How to read the files").click()
    page.get_by_label("Go on past missing ids").check()
    press(page, "Compute")
    expect(headline).to_contain_text(re.compile(r"scores\.txt with key\.txt.*20 real and 20 fake", re.S))
    before = json.loads(downloaded(page, "JSON"))["pooled"][0]
    assert (before["far"], before["frr"]) == (0.3, 0)
    charts = page.locator(".block.details:visible figure").evaluate_all(
        "(all) => all.map((each) => each.innerHTML)"
    )

    expect(page.locator(".threshold:visible")).to_contain_text("Scores at or below it are called fake")
    page.locator(".threshold:visible input[type=number]").fill("4")
    expect(headline).to_contain_text("the threshold of 4 on the file's scale")
    after = json.loads(downloaded(page, "JSON"))["pooled"][0]
    assert (after["far"], after["frr"], after["eer_interval"]) == (0.1, 0.2, before["eer_interval"])
    expect(headline.locator(".conclusion")).to_contain_text(re.compile(r"\b20(\.0)? ?%"))
    expect(page.locator(".mistakes:visible")).to_contain_text("r0: real called fake")
    assert charts != page.locator(".block.details:visible figure").evaluate_all(
        "(all) => all.map((each) => each.innerHTML)"
    )
    assert "the threshold of 4 on the file" in downloaded(page, "Report")
    assert pd.read_csv(io.StringIO(downloaded(page, "CSV"))).frr.tolist() == [0.2]
    assert all("moved by hand" in downloaded(page, title) for title in ("Markdown", "LaTeX"))

    press(page, "EER point")
    expect(headline).to_contain_text("the threshold of 3.5 on the file's scale")
    expect(page.locator(".threshold:visible input[type=number]")).to_have_value("3.5")
    page.locator(".threshold:visible input[type=range]").press("End")
    expect(headline).to_contain_text("the threshold of 20 on the file's scale")

    press(page, "Simulated scores")
    expect(page.locator("#key-file .file-preview")).to_have_count(0)
    expect(page.get_by_role("radio", name="auto")).to_be_checked()
    expect(headline).to_contain_text("The files or settings have changed")
    expect(page.locator(".threshold:visible, .files:visible")).to_have_count(0)


def test_what_has_expired_says_so_and_the_examples_still_work(page, space):
    headline = open_tab(page, "Score file")
    for _ in range(2):
        press(page, "Simulated scores")
        expect(page.locator("#scores-file .file-preview")).to_contain_text("simulated_scores")
        press(page, "Compute")
        expect(headline).to_contain_text("60 real and 120 fake")
        for path in space.store.served.rglob("*"):
            os.utime(path, (0, time.time() - 60 * limits.KEEP_MINUTES - 1))
        space.sweep()
        assert [path.name for path in space.store.served.iterdir()] == ["examples"]
        press(page, "EER point")
        expect(headline).to_contain_text("This has expired")
        expect(page.locator(".threshold:visible, .files:visible")).to_have_count(0)


def test_cancelling_or_leaving_stops_the_work(page, space, steered):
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
