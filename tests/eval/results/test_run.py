"""A run at other thresholds, merged with others, and shown in a notebook."""

import numpy as np
import pandas as pd
import pytest
from simulation import simulated_run

from foice_eval import InputError, Run, Threshold, metrics
from foice_eval.results.thresholds import Scale


@pytest.fixture(scope="module")
def run():
    return simulated_run({"a": 3, "b": 1}, calibrated={"b": 0.4}, cross="corpus")


def test_at_moves_the_decisions_and_nothing_else(run):
    moved = run.at({"a": 1.0})
    assert [(each.value, each.source) for each in moved.thresholds.values()] == [
        (1, "given"),
        (0.4, "calibrated"),
    ]
    real = run.scores.query("detector == 'a' and label == 0").score
    assert moved.pooled[0]["frr"] == (real >= 1).mean() < run.pooled[0]["frr"]
    assert moved.cross_summary[0]["frr"] < run.cross_summary[0]["frr"]
    assert [row["eer_interval"] for row in moved.results] == [row["eer_interval"] for row in run.results]
    assert moved.pooled[1] == run.pooled[1] and run.at(run.thresholds) is run
    with pytest.raises(InputError, match="no detector 'c'"):
        run.at({"c": 0})


@pytest.mark.parametrize("higher_is", ["fake", "real"])
@pytest.mark.parametrize(
    ("score_type", "write"),
    [
        ("log_odds", lambda x: x),
        ("probability", lambda x: 1 / (1 + np.exp(-20 * x))),
        ("percent", lambda x: (100 / (1 + np.exp(-x))).round()),
        ("log_probability", lambda x: -np.logaddexp(0, -30 * x)),
    ],
)
def test_a_thresholds_text_makes_the_same_decisions_on_the_users_scale(score_type, write, higher_is):
    written = write(np.random.default_rng(0).normal(size=60))
    scores = Scale(score_type, higher_is).as_fake(written)
    scale = Scale(score_type, higher_is).among(written, scores)
    for value in scores:
        typed = float(Threshold(value, "slider", scale).text)
        called = written >= typed if higher_is == "fake" else written <= typed
        assert (called == (scores >= value)).all()
        assert (called == (scores >= scale.threshold_as_fake(typed))).all()


def test_a_threshold_gives_decisions_on_an_unclear_scale():
    run = metrics(pd.DataFrame({"label": [0, 0, 1, 1], "score": [10, 60, 40, 90]}))
    assert run.pooled[0]["accuracy"] is None and run.mistakes.empty
    assert (run.at(30).pooled[0]["accuracy"], run.at(30).mistakes.score.tolist()) == (0.75, [60])


def test_merged_runs_are_the_run_that_was_made_at_once(run, tmp_path):
    a, b = (
        simulated_run({"a": 3}, cross="corpus"),
        simulated_run({"b": 1}, calibrated={"b": 0.4}, cross="corpus"),
    )
    a.merge(b, a).save(tmp_path)
    merged = Run.open(tmp_path)
    assert (merged.results, merged.cross, merged.leaderboard) == (run.results, run.cross, run.leaderboard)
    assert merged.thresholds == run.thresholds and len(merged.scores) == len(run.scores)


def test_what_only_shares_a_name_stays_apart(run):
    merged = run.merge(simulated_run({"a": 2}), simulated_run({"a": 3}, {"data": 3}))
    assert [(row["detector"], row["dataset"]) for row in merged.pooled] == [
        ("a", "data"),
        ("b", "data"),
        ("a (2)", "data"),
        ("a", "data (2)"),
    ]
    with pytest.raises(InputError) as refusal:
        run.merge(simulated_run({"c": 1}, method="nearest"))
    assert refusal.value.code == "mixed_methods"


def test_each_result_says_whether_its_generator_was_seen(run):
    facts = {"a": {"generators_seen": ["G0"], "training_data_known": True}, "b": {"generators_seen": ["g1"]}}
    marked = Run.from_scores(run.scores, run.thresholds, {"detectors": facts, "cross": ["corpus"]})
    expected = {("a", "g0", True), ("a", "g1", False), ("b", "g0", None), ("b", "g1", True)}
    for rows in (marked.results, marked.cross, marked.own_corpus):
        assert {(row["detector"], row["generator"], row["seen"]) for row in rows} == expected


def test_a_run_in_a_notebook(run):
    assert len(repr(run)) < 200 and "detectors=[a, b]" in repr(run)
    assert "<table" in run._repr_html_()
    assert run.table("pooled").eer.tolist() == [row["eer"] for row in run.pooled]
    assert len(run.plot("det").lines) >= 2
