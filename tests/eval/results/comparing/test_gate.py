import numpy as np
import pytest
from simulation import run_of_means

from foice_eer_metric import InputError
from foice_eval.report.verdict import gate_lines
from foice_eval.results.comparing.gate import check_gate
from foice_eval.results.run import Run

GOOD = {"clean": {"real": -3, "tts": 3}}


@pytest.fixture(scope="module")
def baseline():
    return run_of_means({"model": GOOD})


def failures(gate):
    return [(each["code"], each["data"]["rate"], each["data"]["value"]) for each in gate["failures"]]


@pytest.mark.parametrize("n_speakers", [0, 1, 2, 20])
@pytest.mark.parametrize(("threshold", "rate"), [(9, "far"), (-9, "frr")])
def test_a_moved_threshold_fails_and_is_named(baseline, threshold, rate, n_speakers):
    speakers = (np.arange(200) % n_speakers).astype(str) if n_speakers else ""
    before = Run.from_scores(baseline.scores.assign(speaker=speakers), baseline.thresholds)
    gate = check_gate(before.at(threshold), before, {})
    assert not gate["passed"] and failures(gate) == [("moved_threshold", rate, 1)]
    assert f"threshold, moved from 0 to {threshold}" in gate_lines(gate)[0]


def test_a_harmless_move_and_a_better_detector_pass(baseline):
    worse = run_of_means({"other": {"clean": {"real": -3, "tts": -3}}})
    assert check_gate(baseline.at(1), baseline, {})["passed"] and check_gate(baseline, worse, {})["passed"]
    assert failures(check_gate(worse, baseline, {})) == [("regression", "far", 1), ("regression", "eer", 0.5)]
    assert check_gate(baseline, None, {"eer": None}) is None


def test_limits_are_named_in_words(baseline):
    gate = check_gate(baseline.at(3), None, {"eer": 0, "far": 0.1, "frr": 0.1})
    assert failures(gate) == [("past_limit", "far", 0.5)] and "missed fakes" in gate_lines(gate)[0]
    only_real = run_of_means({"model": {"clean": {"real": -3}}})
    assert failures(check_gate(only_real, None, {"eer": 0.5, "frr": 0.5})) == [("past_limit", "eer", None)]


def test_several_detectors_are_paired_by_name():
    bad = {"clean": {"real": 3, "tts": 9}}
    before, now = run_of_means({"a": GOOD, "b": bad}), run_of_means({"b": bad, "a": bad})
    assert [each["data"]["detector"] for each in check_gate(now, before, {})["failures"]] == ["a"]
    with pytest.raises(InputError) as raised:
        check_gate(run_of_means({"a": GOOD, "c": GOOD}), before, {})
    assert raised.value.code == "other_detectors"
