import base64
import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from support import Loudness, browser_page

from foice_dataset import build
from foice_eval import evaluate
from foice_eval.report.figures import waveforms_with_scores
from foice_eval.report.page import render
from foice_eval.report.tables.formats import to_csv, to_latex, to_markdown
from foice_eval.report.tables.results import results_table
from foice_eval.results.rows import Measuring, Threshold, result_rows
from foice_eval.runs import Run


def simulated(clips, detector="model", generator="g", condition="clean"):
    labels = np.arange(clips) % 2
    score = np.random.default_rng(0).normal(2 * labels - 1, 1)
    names = {"detector": detector, "condition": condition, "id": "", "speaker": "", "dataset": "data"}
    scores = pd.DataFrame(
        {"label": labels, "generator": np.where(labels, generator, "real"), "score": score, **names}
    )
    skipped = [{"id": "<img src=x>", "reason": "empty"}]
    return Run(
        scores,
        result_rows(scores, {detector: Threshold()}, Measuring()),
        {"command": detector, "method": "interpolated"},
        skipped,
    )


@pytest.fixture(scope="module")
def awkward():
    return simulated(40, "<b>x</b>", "a_b&c|$\\", "=1+1")


def test_names_stay_text_in_exports(awkward):
    row = next(csv.DictReader(io.StringIO(to_csv(results_table(awkward)))))
    assert (row["detector"], row["condition"], float(row["eer"])) == (
        "<b>x</b>",
        "'=1+1",
        awkward.results[0]["eer"],
    )
    assert r"\textless{}b\textgreater{}x" in to_latex(results_table(awkward))
    assert r"a\_b\&c\textbar{}\$\textbackslash{}" in to_latex(results_table(awkward))
    assert r"| \<b\>x\</b\> | a\_b\&c\|\$\\ |" in to_markdown(results_table(awkward))


def test_in_a_phones_browser_names_stay_text_and_nothing_is_fetched(awkward, tmp_path, foice):
    awkward.save(tmp_path)
    with browser_page(viewport={"width": 375, "height": 700}) as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(fetched) == 1 and page.locator("b, img, script").count() == 0
        assert page.locator(".conclusion").inner_text().startswith("<b>x</b> has an EER of")
        assert page.locator("figure svg").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        last_rate = page.locator(".results td.number").last.bounding_box()
        assert last_rate["x"] + last_rate["width"] <= 375
        latex = page.get_by_role("link", name="LaTeX").get_attribute("href").partition("base64,")[2]
    assert base64.b64decode(latex).decode() == foice("export", tmp_path, "--format", "latex")


def test_a_million_trials_stay_small():
    assert len(render(simulated(1_000_000)).encode()) < 500_000


def test_a_sweep_is_drawn_against_snr(source, tmp_path):
    run = evaluate(Loudness(), build(source, tmp_path, conditions=["noisy"], snr_db=[0, 20], workers=1))
    assert "EER against SNR" in render(run) and "world, noisy</figcaption>" in render(run)


def test_one_class_still_gives_a_report():
    assert "there are no fake clips" in render(simulated(1))


def test_recordings_shown_side_by_side_share_one_scale():
    def tick_labels(*scores):
        results = [
            {"seconds": 1, "threshold": 0, "windows": [{"start": 0, "end": 1, "score": score}]}
            for score in scores
        ]
        charts = waveforms_with_scores([np.ones(16000, np.float32)] * len(scores), results)
        return [re.findall(r">([^<>]+)</text>", chart) for chart in charts]

    assert tick_labels(1, 30) == tick_labels(30) * 2 != tick_labels(1) * 2
