import json
from dataclasses import replace

import pytest
from simulation import study_of_means

from foice_eval.cli.results import show_run, show_summary
from foice_eval.report.sentences import conclusion
from foice_eval.report.verdict import verdicts
from foice_eval.results.rows import Threshold
from foice_eval.runs import Run


def before_and_after(where=None, **conditions):
    """For each condition, each generator's mean score before and after plain fine-tuning."""
    means = {
        training: {
            condition: {generator: pair[at] for generator, pair in generators.items()}
            for condition, generators in conditions.items()
        }
        for at, training in enumerate(("base", "plain"))
    }
    return study_of_means(means, where=where)


def points(run):
    return {verdict.effects[0].training: verdict.points for verdict in verdicts(run.study["cells"])}


def test_the_stored_outcomes_keep_their_meaning_beside_the_two_findings():
    means = {"real": (-6, -6), "target": (-6, 6), "shifted": (6, -2), "known": (6, -6), "same": (6, 6)}
    cells = before_and_after(clean=means).study["cells"]
    keys = ("role", "outcome", "separation", "operating_point")
    assert {cell["generator"]: tuple(map(cell.get, keys)) for cell in cells} == {
        "target": ("target", "gained", "better", "better"),
        "shifted": ("unseen", "shifted threshold", "no clear change", "worse"),
        "known": ("seen", "lost separation", "worse", "worse"),
        "same": ("unseen", "within noise", "no clear change", "no clear change"),
    }


@pytest.fixture(scope="module")
def traded():
    """In noise the target is separated better, but most real speech is rejected. Denoised, the reverse."""
    return before_and_after(
        noisy={"real": (-3, 0.5), "target": (-3, 3), "known": (3, 6)},
        denoised={"real": (3, -3), "target": (6, -0.5), "known": (6, 3)},
    )


def test_any_clear_rise_is_a_loss_and_opposite_changes_have_their_own_words(traded):
    assert list(points(traded)["plain"].items()) == [
        (
            "Lost at the threshold",
            [
                "real clips rejected in noisy audio rose from 0% to 75%",
                "target fakes missed in denoised audio rose from 0% to 75%",
            ],
        ),
        ("Gained in separation", ["EER on target in noisy audio fell from 50% to 0%"]),
        (
            "Gained at the threshold",
            [
                "target fakes missed in noisy audio fell from 100% to 0% "
                "(at the cost of more real clips rejected)",
                "real clips rejected in denoised audio fell from 100% to 0% "
                "(at the cost of more fakes missed)",
            ],
        ),
    ]
    (cell,) = (
        each
        for each in traded.study["cells"]
        if (each["generator"], each["condition"]) == ("target", "noisy")
    )
    assert (cell["separation"], cell["operating_point"]) == ("better", "worse")


def test_the_worst_loss_comes_first_whichever_finding_it_is():
    run = before_and_after(clean={"real": (-3, -0.5), "known": (3, 0), "target": (0.5, 9)})
    assert list(points(run)["plain"])[:2] == ["Lost at the threshold", "Lost in separation"]
    assert points(run)["plain"]["Lost at the threshold"][0].startswith("known fakes missed")
    run = before_and_after(clean={"real": (-9, -9), "known": (-6, -9), "target": (3, 0.5)})
    assert list(points(run)["plain"])[:2] == ["Lost in separation", "Lost at the threshold"]


def test_an_earlier_release_s_study_opens_as_stored_and_is_shown_honestly(traded, tmp_path, capsys):
    added = ("separation", "operating_point")
    cells = [
        {key: value for key, value in cell.items() if key not in added} for cell in traded.study["cells"]
    ]
    stored = {"on": ["target"], "verdict": ["Forgotten: nothing."], "cells": cells}
    traded.scores.to_parquet(tmp_path / "scores.parquet")
    (tmp_path / "results.json").write_text(json.dumps(traded.record | {"format": 1, "study": stored}))
    run = Run.open(tmp_path)
    assert run.study == stored and conclusion(run) == conclusion(traded)
    show_run(run, tmp_path)
    shown = capsys.readouterr().out
    assert "rose from 0% to 75%" in shown and "Forgotten" not in shown and "within noise" not in shown.lower()


def test_a_long_list_of_gains_is_cut_short_but_keeps_the_target():
    others = {f"g{at}": (-3, 3) for at in range(5)}
    listed = points(before_and_after(clean={"real": (-9, -9), "target": (0, 3), **others}))["plain"]
    first, *_, last = listed["Gained at the threshold"]
    assert (first, last) == ("target fakes missed in clean audio fell from 50% to 0%", "and 2 more")


def test_a_target_that_was_left_out_is_not_called_no_gain():
    run = before_and_after("generator=known", clean={"real": (-3, -3), "target": (-3, 3), "known": (3, 3)})
    assert points(run)["plain"] == {
        "Lost": ["no error rose clearly"],
        "No clear change": ["in separation or at the threshold"],
        "Not measured": ["the gain on the target, since none of its clips were tested"],
    }
    assert conclusion(run)[0].startswith("No clip of target was tested")


@pytest.fixture(scope="module")
def recalibrated():
    """The base rejects all real speech, and cannot tell the target from it. Only the expert learns that."""
    base = {"real": 3, "target": 3, "known": 9}
    means = {
        "base": base,
        "recalibrated": base,
        "plain": {"real": -3, "target": -3, "known": 3},
        "expert": {"real": -3, "target": 3, "known": 3},
    }
    conditions = ("clean", "noisy", "denoised")
    means = {name: dict.fromkeys(conditions, own) for name, own in means.items()}
    return study_of_means(means, {"recalibrated": Threshold(5, "calibrated")})


def test_a_gain_that_recalibration_gives_is_credited_to_it(recalibrated):
    found, gain = points(recalibrated), "real clips rejected in clean audio fell from 100% to 0%"
    assert {name: own["Gained at the threshold"][0] for name, own in found.items()} == {
        "recalibrated": f"{gain} (at the cost of more fakes missed)",
        "plain": f"{gain} (at the cost of more fakes missed; recalibration alone already gives 0%)",
        "expert": f"{gain} (recalibration alone already gives 0%, but with more fakes missed)",
    }
    assert found["recalibrated"]["No clear change"] == ["in separation"]
    assert conclusion(recalibrated) == [
        "Training on target helped with expert, but not clearly with plain: at best, after expert, the equal "
        "error rate (EER) on target in clean audio fell from 50% to 0%.",
        "The worst of 3 clear losses is that after plain, target fakes missed in clean audio rose from 0% to "
        "100%; after expert, no error rose clearly.",
        "This rests on 100 real and 200 fake clips in each of 3 conditions, "
        "at each detector's own threshold.",
    ]


@pytest.mark.parametrize(
    ("threshold", "credit", "opening"),
    [
        (-5, "already gives 0%", "did not clearly separate it better"),
        (-3, "gives part of that, reaching 50%", "helped"),
    ],
)
def test_a_method_earns_only_what_goes_beyond_recalibration(threshold, credit, opening):
    base, tuned = {"clean": {"real": -9, "target": -3}}, {"clean": {"real": -3, "target": 3}}
    means = {"base": base, "recalibrated": base, "probe": tuned}
    run = study_of_means(means, {"recalibrated": Threshold(threshold, "calibrated")})
    assert points(run)["probe"]["Gained at the threshold"] == [
        f"target fakes missed in clean audio fell from 100% to 0% (recalibration alone {credit})"
    ]
    assert conclusion(run)[0].startswith(f"Training on target {opening}") and credit in conclusion(run)[0]


def test_the_demo_s_summary_fits_one_screen(recalibrated, tmp_path, capsys):
    notice = "This is the bundled sample, not a benchmark. " * 3
    show_summary(replace(recalibrated, provenance={"notice": notice}), tmp_path)
    *lines, last = capsys.readouterr().out.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 100 and last == f"Report: {tmp_path / 'report.html'}"
    assert " ".join(lines).endswith(notice.strip())
    table = {cells[0].strip(): cells[1:] for cells in (line.split("|") for line in lines) if cells[1:]}
    in_clean_audio = {title: [cell.split()[0] for cell in cells] for title, cells in table.items()}
    assert in_clean_audio == {
        "": ["base", "recalibrated", "plain", "expert"],
        "EER, target": ["50", "50", "50", "0*"],
        "EER, known": ["0", "0", "0", "0"],
        "Missed, target": ["0", "100!", "100!", "0"],
        "Missed, known": ["0", "0", "0", "0"],
        "Real clips rejected": ["100", "0*", "0=", "0="],
    }
