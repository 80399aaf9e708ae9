"""The page as text. Set UPDATE_GOLDEN=1 to rewrite the golden pages, and read the difference."""

import base64
import html
import io
import os
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulation import run_of_means, selected_run, simulated, simulated_run, study_of_means

from foice_eval.report import page
from foice_eval.report.exports import table_text
from foice_eval.report.tables.builders import table_names
from foice_eval.report.terminal import show_run
from foice_eval.results.thresholds import Scale, Threshold

GOLDEN = Path(__file__).parent / "golden"
APART, NEAR = {"real": -3, "voicer": 3, "reader": 2}, {"real": -0.5, "voicer": 0.5, "reader": 1}
BASE, TUNED = {"real": -1, "target": -0.8, "other": 0}, {"real": -1, "target": 3, "other": -0.5}


def text_of(markup):
    """A line for each paragraph, item or row."""
    markup = re.sub(r"<(style|svg)\b.*?</\1>", "", markup, flags=re.DOTALL)
    lines = (re.sub(r"<[^>]+>", " ", line) for line in re.split(r"</(?:p|li|tr|h\d|summary)>", markup))
    return "".join(f"{line}\n" for each in lines if (line := " ".join(html.unescape(each).split())))


def study():
    means = {"base": BASE, "plain": TUNED, "expert": TUNED | {"other": 0}}
    return study_of_means({name: dict.fromkeys(("clean", "noisy"), own) for name, own in means.items()})


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("detector", lambda: run_of_means({"small": {"clean": APART, "noisy": NEAR}})),
        ("detectors", lambda: run_of_means({"small": {"clean": NEAR}, "large": {"clean": APART}})),
        ("cross", lambda: simulated_run({"large": 3}, {"data": 3}, cross="corpus")),
        ("study", study),
    ],
)
def test_the_wording_of_the_first_screen(name, make):
    text, golden = text_of(page.opening(make())), GOLDEN / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text, "utf-8")
    assert text == golden.read_text("utf-8")


@pytest.fixture(scope="module")
def large():
    run = simulated_run({"good": 4, "twin": 3.9}, {"zoo": 9}, calibrated={"good": 1.5}, cross="corpus")
    run.provenance["detectors"]["good"].update(
        {"parameters": 297_866, "speed": {"times_real_time": 12.5, "this_machine": "an old laptop"}}
    )
    return run, page.render(run)


def test_a_large_report_opens_on_little_and_says_each_thing_once(large):
    _, markup = large
    in_view = text_of(re.sub(r"</summary>.*?</details>", "</summary>", markup, flags=re.DOTALL))
    assert len(in_view.split()) < 300 and markup.count("<i style") == 4
    whole = text_of(markup)
    assert whole.count("are called fake") == 1 and whole.count("is unknown") == 1
    assert "(s)" not in whole and not re.search(r"\b1 (rows|clips|generators)\b", whole)


def test_how_it_was_made_is_no_raw_dump(large):
    made = text_of(page.details(large[0]))
    assert "297,866" in made and "an old laptop" in made
    assert not re.search(r"fingerprint|weights|[a-z]_[a-z]|None|nan|[{}]", made)


def test_the_downloads_hold_the_slices(large):
    run, markup = large
    files = dict(re.findall(r'download="(.*?)" href="data:[^,]*,(.*?)"', markup))
    cross = pd.read_csv(io.BytesIO(base64.b64decode(files["cross.csv"])))
    assert cross.eer.tolist() == pytest.approx([row["eer"] for row in run.cross]) and len(cross) == 36


def test_no_absolute_path_and_no_credential_is_shown():
    scores = simulated_run({"d": 1}).scores
    run = selected_run(scores.assign(id="/home/june/My calls/" + scores.id), {"d": Threshold()}, {}, {})
    skipped = [{"id": "/home/june/My calls/a.wav", "reason": "https://june:secret@host/a?key=secret failed"}]
    run = replace(run, skipped=skipped)
    shown = page.opening(run) + page.tables(run) + page.details(run)
    assert "a.wav" in shown and "clip " in shown and not re.search("june|My calls|secret", shown)


def test_the_parts_that_do_not_depend_on_the_threshold_stay_the_same():
    run = simulated_run({"d": 2})
    moved = run.at(1.25)
    assert page.charts(moved) == page.charts(run) and "Threshold 1.25" in page.distribution(moved)


def test_a_notebook_gets_the_opening_and_the_tables_with_styles_of_its_own():
    run = simulated_run({"d": 2})
    view = run._repr_html_()
    assert page.opening(run) in view and len(view) < 30_000
    selectors = re.findall(r"^\s*([^@/\s}].*?) \{", page.stylesheet(), re.MULTILINE)
    assert len(selectors) > 50 and all(".foice" in each for each in selectors)


def test_many_clips_stay_small_and_one_class_still_gives_a_report():
    assert len(page.render(simulated(50_000)).encode()) < 100_000
    assert "no fake clips" in page.render(simulated(1))


def odd_run(seed):
    """Any mix of detectors, datasets, conditions and generators, with a class or a part missing at random."""
    rng = np.random.default_rng(seed)

    def names(prefix):
        return [f"{prefix}{at}" for at in range(rng.integers(1, 3))]

    detectors, generators = names("d"), rng.permutation(["real", "real", *names("g")])[: rng.integers(1, 5)]
    parts = [
        pd.DataFrame(
            {"id": [f"{generator}{at}" for at in range(size)], "score": rng.normal(size=size).round(1)}
        ).assign(detector=detector, dataset=dataset, condition=condition, generator=generator)
        for dataset, condition, generator in product(names("x"), names("c"), dict.fromkeys(generators))
        for size in [rng.choice([1, 3, 12])]
        for detector in detectors
    ]
    scores = pd.concat(
        [part for at, part in enumerate(parts) if not at or rng.random() > 0.2], ignore_index=True
    )
    scores = scores.assign(
        label=(scores.generator != "real").astype(int),
        speaker=rng.choice(["", "june"]),
        corpus=scores.id.str[-1].astype(int).mod(2).map({0: "studio", 1: "meeting"}),
    )
    threshold = Threshold() if rng.random() > 0.3 else Threshold(None, scale=Scale("unknown"))
    asked = {key: "corpus" for key in ("by", "cross") if rng.random() > 0.6}
    return selected_run(scores, dict.fromkeys(scores.detector, threshold), {}, asked)


@pytest.mark.parametrize("seed", [0, 3, 6, 19])
def test_any_run_can_be_shown_and_no_gap_reads_as_a_figure(seed, capsys):
    show_run(run := odd_run(seed))
    tables = [table_text(run, name, "markdown") for name in table_names(run)]
    shown = " ".join([capsys.readouterr().out, text_of(page.opening(run, False)), *tables])
    assert not re.search(r"\b(nan|None)\b", shown, re.IGNORECASE) and "EER" in shown
