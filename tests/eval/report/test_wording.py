"""What limits a figure is said once, travels with it, and gets only advice that leads to the right result."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from simulation import run_of_means, selected_run, simulated_run, study_of_means

from foice_eval.report import page
from foice_eval.report.terminal import show_run
from foice_eval.report.wording import describe_audit, limits
from foice_eval.results.thresholds import Threshold
from foice_eval.workflows.export import export
from foice_eval.workflows.metrics import metrics

APART, INVERTED = {"real": -0.8, "fake": 0.8}, {"real": 0.8, "fake": -0.8}


def described(run, **facts):
    """The run, with these facts about its detector."""
    scores = run.scores.copy()
    return selected_run(scores, run.thresholds, {"detectors": {"d": facts}}, {})


@pytest.fixture
def everywhere(capsys):
    """The opening, the terminal, and the exports in each format."""

    def shown(run):
        show_run(run)
        tables = [
            export(run, table=table, format=form)
            for table in (None, "pooled", "wide", "paper")
            for form in ("csv", "markdown", "latex")
        ]
        return [" ".join(each.split()) for each in (page.opening(run), capsys.readouterr().out, *tables)]

    return shown


def test_every_limit_travels_into_every_view(everywhere):
    scores = simulated_run({"d": 2}, {"data": 3}).scores.assign(speaker="june")
    made = {"limit": 300, "failed": {"broken": "it raised ValueError"}, "notice": "These are simulated."}
    run = selected_run(scores, {"d": Threshold()}, made, {"where": "generator=g1,g2"})
    run = replace(run, skipped=[{"id": "lost.wav", "reason": "it is empty"}])
    facts = ["300", "broken", "simulated", "g1 or g2", "lost.wav", "that voice", "unknown"]
    for text in everywhere(run):
        assert [fact for fact in facts if fact not in text] == []
    assert all(" ".join(limits(run)).count(fact) == 1 for fact in facts)


def test_a_study_names_what_it_could_not_test_even_beside_another_run(everywhere):
    means = {"base": {"real": -3, "target": -3}, "plain": {"real": -3, "target": 3}}
    run = study_of_means({name: {"clean": own} for name, own in means.items()})
    run = replace(run, study=run.study | {"untested": ["absent"]})
    for text in (*everywhere(run), export([run, simulated_run({"d": 2}, {"more": 1})], format="latex")):
        assert "absent" in text and "forgetting was not measured" in text


def test_a_missing_interval_has_its_reason_in_its_own_row():
    scores = simulated_run({"d": 2}, {"data": 3}).scores
    run = selected_run(scores.drop(scores.index[scores.generator == "g0"][1:]), {"d": Threshold()}, {}, {})
    rows = run.table("results").set_index("generator")
    assert pd.isna(rows.eer_low).to_dict() == {"g0": True, "g1": False, "g2": False}
    assert rows.notes.str.contains("no interval").to_dict() == {"g0": True, "g1": False, "g2": False}
    assert re.search(
        r"g0 .*no interval.*No interval: ", export(run, table="results", format="markdown"), re.S
    )


def test_seen_generators_are_marked_and_unknown_training_data_is_said():
    run = simulated_run({"d": 2}, {"data": 3})
    known = described(run, generators_seen=["G1"], training_data_known=True)
    assert known.table("results").seen.tolist() == [False, True, False]
    assert len(limits(known)) == 1 and "g1" in limits(known)[0]
    assert re.search(r"g1 <small>seen</small>", page.opening(known))
    assert run.table("results").seen.isna().all() and "unknown" in limits(run)[0]


@pytest.mark.parametrize(
    ("conditions", "classes_known", "is_advised"),
    [([INVERTED], True, False), ([INVERTED], False, True), ([INVERTED, APART], False, False)],
)
def test_inverting_is_advised_only_where_the_direction_is_unknown(conditions, classes_known, is_advised):
    run = run_of_means({"d": dict(zip(("clean", "noisy"), conditions, strict=False))})
    said = " ".join(limits(described(run, classes_known=classes_known), advise=True))
    assert "worse than chance" in said and ("real_index" in said) == is_advised


def test_a_stated_direction_gets_no_advice_to_change_it(tmp_path):
    run_of_means({"d": {"clean": INVERTED}}).scores[["id", "label", "score"]].to_csv(
        file := tmp_path / "scores.csv", index=False
    )
    said = " ".join(limits(metrics(file, higher_is="fake"), advise=True))
    assert "worse than chance" in said and "higher_is" not in said


def test_scores_on_one_side_get_the_advice_to_calibrate_once():
    timid = {"real": -6, "fake": -3}
    said = " ".join(limits(run_of_means({"d": {"clean": timid, "noisy": timid}}), advise=True))
    assert said.count("Calibrate") == 1 and "output" not in said


@pytest.mark.parametrize("source", ["slider", "given"])
def test_a_threshold_that_was_moved_past_every_score_gets_no_advice(source):
    moved = run_of_means({"d": {"clean": APART}}).at(9, source)
    assert limits(moved, advise=True) == limits(moved) and "Every clip" in limits(moved)[0]


def test_a_lone_condition_is_named_unless_it_is_clean():
    for condition, is_named in (("clean", False), ("noisy", True)):
        assert (condition in page.opening(run_of_means({"d": {condition: APART}}))) == is_named


def test_only_a_rate_that_was_asked_for_is_warned_about(tmp_path, capsys):
    run_of_means({"d": {"clean": APART}}).scores[["id", "label", "score"]][50:].to_csv(
        file := tmp_path / "scores.csv", index=False
    )
    assert "false-alarm rate" not in " ".join(limits(metrics(file)))
    show_run(metrics(file, false_alarm_rate=0.001))
    printed = capsys.readouterr().out
    assert "false-alarm rate of 0.1%" in printed and "at 0.1% false alarms" not in printed


def test_findings_are_grouped_by_cue():
    loud = {"kind": "loudness", "cue": "loudness", "message": "Loud.", "remedy": "Normalise."}
    findings = [{**loud, "generator": f"g{at}", "eer": at / 100} for at in range(5)]
    leak = {"kind": "duplicate", "generator": None, "message": "Copies."}
    cue, copies = describe_audit({"findings": [*findings, leak]})
    assert "5 generators" in cue and "2%" in cue and copies == "Copies."
