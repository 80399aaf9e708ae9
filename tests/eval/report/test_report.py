import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from simulation import simulated, simulated_run
from support import Loudness

from foice_dataset import build
from foice_eval import evaluate
from foice_eval.cli.results import show_results, show_slices
from foice_eval.report.cautions import cautions, grouped_findings
from foice_eval.report.figures.galleries import further_galleries
from foice_eval.report.figures.recordings import waveforms_with_scores
from foice_eval.report.page import render
from foice_eval.report.sentences import conclusion
from foice_eval.report.tables.formats import to_csv, to_latex, to_markdown
from foice_eval.report.tables.results import results_table
from foice_eval.results.mistakes import worst_mistakes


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


def test_a_million_trials_stay_small():
    assert len(render(simulated(1_000_000)).encode()) < 500_000


def test_a_sweep_is_drawn_against_snr(source, tmp_path):
    run = evaluate(Loudness(), build(source, tmp_path, conditions=["noisy"], snr_db=[0, 20], workers=1))
    (sweep,) = (each for each in further_galleries(run) if each.title == "EER against SNR")
    assert "SNR, dB" in dict(sweep.svgs())["world, noisy"]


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


@pytest.fixture(scope="module")
def large():
    detectors = {"good": 4, "twin": 3.95, "poor": 1}
    run = simulated_run(detectors, {"zoo": 14, "dev": 2}, calibrated={"twin": 1.5})
    run.provenance.update(
        {"limit": 300, "failed": {"broken": "It raised ValueError."}, "reading": ["1 means fake."]}
    )
    run.provenance["detectors"]["good"].update(
        {"parameters": 297_866, "speed": {"times_real_time": 12.5, "this_machine": "an old laptop"}}
    )
    moves = {"real_shift": 3.0, "fake_shift": 0.0, "mean_move": 1.5, "relative_move": 0.9, "flipped": 0.4}
    shortcut = {"detector": "poor", "dataset": "dev", "cue": "silence", "change": "trimmed", "clips": 50}
    return replace(run, shortcuts=[{**shortcut, **moves, "eer_before": 0.1, "eer_after": 0.3, "taken": True}])


def test_the_terminal_has_pooled_rows_first_and_only_the_worst_of_many_generators(large, capsys):
    show_results(large)
    show_slices(large)
    printed = capsys.readouterr().out
    pooled, generators = printed.split("worst generators")
    assert all(f"{100 * row['eer']:.{2 if 0 < row['eer'] < 0.1 else 1}f} (" in pooled for row in large.pooled)
    own = [row for row in large.results if (row["detector"], row["dataset"]) == ("poor", "zoo")]
    worst = max(own, key=lambda row: row["eer"])
    assert re.search(rf"zoo +poor +{worst['generator']} ", generators)
    assert len(re.findall(r"zoo +poor +g", generators)) == 3
    assert (
        "Of the generators' 48 rows" in printed and "tied with the best" in printed and "takes it" in printed
    )
    assert (
        "1.5 (calibrated for 5 % false alarms on the validation split of calls, in clean audio) for twin"
        in pooled
    )


def test_the_terminal_shows_slices_and_says_which_are_too_small(capsys):
    run = simulated_run({"d": 2}, {"zoo": 4}, by="generator", cross="corpus")
    show_slices(run)
    printed = capsys.readouterr().out
    assert re.search(r"g0 .* 60 +5 +too few clips", printed) and not re.search(r"g1 .*too few", printed)
    meeting, studio = (100 * row["eer"] for row in run.cross if row["generator"] == "g1")
    assert re.search(rf"g1 +20 +{meeting:.1f} \(\S+\) +{studio:.1f} \(", printed)
    assert re.search(rf"studio +30 +{100 * run.cross_summary[1]['mean_eer']:.1f} ", printed)
    assert "the real clips of its own corpus" in printed


def test_a_large_report_opens_on_little_and_folds_the_rest(large):
    page = render(large)
    in_view = re.sub(r"<details>.*?</details>", "", page, flags=re.DOTALL)
    assert in_view.count("<tr") < 50 and page.count("<tr") > 150
    assert re.findall("<figcaption>(.*?)<", in_view) == [
        "Equal error rate (EER)",
        "Fakes missed",
        "Real clips rejected",
    ]
    for words in (
        "Trial: ",
        "broken failed",
        "1 means fake.",
        "297,866",
        "an old laptop",
        "poor lean on silence",
    ):
        assert words in in_view
    assert "min Cllr" in page and page.count("too few real clips to resolve a false-alarm rate") == 1
    best, second, _ = (row["detector"] for row in large.leaderboard)
    assert re.match(
        f"{best} is (ahead of|level with) {second}: its mean .* over 2 datasets .* no clear difference.$",
        conclusion(large)[0],
    )
    assert len(cautions(large)) < 5


def test_mistakes_are_at_each_detectors_own_threshold(large):
    twin = large.scores[large.scores.detector == "twin"]
    wrong = twin[(twin.score >= 1.5) != twin.label]
    found = worst_mistakes(large).query("detector == 'twin'")
    assert sorted(found.index) == sorted(wrong.index)
    assert found.index[0] == (wrong.score - 1.5).abs().idxmax()


def test_findings_are_grouped_by_cue():
    loud = {"kind": "loudness", "cue": "loudness", "message": "Loud.", "remedy": "Normalise."}
    findings = [{**loud, "generator": f"g{at}", "eer": at / 100} for at in range(5)]
    leak = {"kind": "duplicate", "generator": None, "message": "Copies."}
    assert grouped_findings({"findings": [*findings, leak]}) == [
        "Loudness alone tells 5 generator(s) from real speech (g0, g1, g2 and 2 more), with a median EER of "
        "2.0%. Normalise.",
        "Copies.",
    ]


def test_with_no_fakes_recall_and_its_kin_are_undefined():
    run = simulated(1)
    (row,) = csv.DictReader(io.StringIO(to_csv(results_table(run))))
    assert [row[key] for key in ("recall", "precision", "f1", "f1_low")] == [""] * 4
    assert (row["frr"], run.results[0]["recall"]) == ("0.0", 0)
    assert "| n/a | n/a | n/a | n/a | 0.0 |" in to_markdown(results_table(run))
