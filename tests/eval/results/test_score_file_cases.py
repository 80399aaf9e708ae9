"""Score files and keys as people in this field have them, through the command line."""

import json
import re
import shlex

import numpy as np
import pytest
from support import ROOT

CASES = ROOT / "tests/cases"
CONFIDENCES = "--columns score_real=confidence_real,score_fake=confidence_fake"
USUAL = {"n_real": 4, "n_fake": 8, "eer": 0.25, "far": 0.125, "frr": 0.25}


@pytest.fixture
def metrics(foice, monkeypatch):
    def run(case, arguments, fails=0, as_json=True):
        monkeypatch.chdir(CASES / case)
        printed = foice("metrics", *shlex.split(arguments), *(["--json"] if as_json else []), fails=fails)
        return json.loads(printed) if as_json and not fails else printed

    return run


def figures(result, names=USUAL):
    return pytest.approx({name: result[name] for name in names})


@pytest.mark.parametrize(
    ("case", "arguments"),
    [
        ("one-means-real", "pred.csv --real-label 1 --higher-is real"),
        ("one-means-real", "named.csv --real-label 1 --higher-is real"),
        ("one-means-real", "named.csv --fake-label 0"),
        ("log-probability", "scores.txt --key key.txt --higher-is real --score-type log_probability"),
        ("two-score-columns", "probs.csv"),
        ("two-score-columns", "probs.csv --higher-is real"),
        ("two-score-columns", "logits.txt --key key.txt --columns score_fake=2 --columns score_real=3"),
        ("two-score-columns", "logits.txt --key key.txt --columns score_real=3 --score-type log_probability"),
        ("two-score-columns", "list_cell.csv --columns score_fake=Score,score_real=Score --real-label 1"),
        ("score-beside-decision", "pred.csv"),
        (
            "score-beside-decision",
            "headerless.txt --key key.txt --higher-is real --score-type log_probability",
        ),
        ("label-column-names", "label_int.csv"),
        ("label-column-names", "scores.txt --key key.csv"),
        ("label-column-names", "scores.txt --key key.csv --key-columns id=2,label=is_bonafide"),
        ("repeated-real-rows", "cm.txt"),
        ("decision-named-label", f"pred.csv {CONFIDENCES} --key key.csv"),
        ("decision-named-label", f"pred.csv {CONFIDENCES},decision=label --key key.csv"),
        (
            "audio-visual-key",
            "scores.csv --key meta_data.csv --key-columns label=type "
            "--real-label RealVideo-RealAudio,FakeVideo-RealAudio",
        ),
    ],
)
def test_the_usual_result(metrics, case, arguments):
    assert figures(metrics(case, arguments)) == USUAL


@pytest.mark.parametrize("name", ["asvspoof_style.txt", "logprob_named.csv", "percent_named.csv"])
def test_the_format_or_the_name_settles_the_scale(metrics, name):
    expected = {"n_real": 30, "n_fake": 30, "eer": 1 / 30, "accuracy": 59 / 60}
    result = metrics("score-scales", name)
    assert figures(result, expected) == expected and result["warnings"] == []


def test_an_unclear_scale_gives_the_eer_alone_until_it_is_named(metrics):
    result = metrics("score-scales", "logprob.csv")
    assert result["eer"] == pytest.approx(1 / 30)
    undecided = {"threshold", "accuracy", "precision", "recall", "f1", "far", "frr", "cllr", "act_dcf"}
    assert {result[name] for name in undecided} == {None}
    printed = metrics("score-scales", "logprob.csv", as_json=False)
    assert "--score-type" in printed and "50.0" not in printed
    for option in ("--score-type log_probability", "--threshold=-0.6931"):
        assert metrics("score-scales", f"logprob.csv {option}")["accuracy"] == pytest.approx(59 / 60)


@pytest.mark.parametrize(
    ("case", "arguments", "column"),
    [
        ("score-scales", "is_fake.csv", "is_fake"),
        ("decision-named-label", f"pred.csv {CONFIDENCES}", "label"),
    ],
)
def test_a_label_that_is_the_score_thresholded_must_be_confirmed(metrics, case, arguments, column):
    refusal = metrics(case, arguments, fails=1)
    assert "--key" in refusal and f"--columns label={column}" in refusal
    assert metrics(case, f"{arguments} --columns label={column}")["eer"] == 0


def test_no_figure_pools_detectors(metrics):
    result = metrics("score-scales", "two_detectors.csv")
    assert {"eer", "accuracy", "by_generator"}.isdisjoint(result)
    assert [(row["detector"], row["eer"]) for row in result["pooled"]] == [("a", 0), ("b", 0)]
    assert [row["accuracy"] for row in result["pooled"]] == [1, None]  # b's scores lie from 7 to 13
    assert metrics("score-scales", "two_detectors.csv --detector b")["eer"] == 0


def test_deep_json_is_refused(metrics):
    assert "200 levels" in metrics("deep-files", "nested.json", fails=1)


@pytest.mark.parametrize(
    ("case", "arguments"),
    [
        ("one-means-real", "named.csv"),
        ("one-means-real", "pred.csv --real-label 1"),
    ],
)
def test_following_the_stop_leads_to_the_right_result(metrics, case, arguments):
    advice = re.search(r"Say which with (--\S+ \w+)", metrics(case, arguments, fails=1))[1]
    assert figures(metrics(case, f"{arguments} {advice}")) == USUAL


def test_following_the_refusals_leads_to_the_right_result(metrics):
    refusal = metrics("two-score-columns", "list_cell.csv --real-label 1", fails=1)
    advice = re.search(r"If fake comes first, pass (--columns \S+);", refusal)[1]
    assert figures(metrics("two-score-columns", f"list_cell.csv --real-label 1 {advice}")) == USUAL
    refusal = metrics("two-score-columns", "logits.txt --key key.txt", fails=1)
    assert "--columns" in refusal and "score_real=COLUMN,score_fake=COLUMN" in refusal
    assert "file_name, label, duration" in re.sub(
        r"\d+ | \(\d+\)", "", metrics("tables", "no-score.csv", fails=1)
    )
    assert "line 1" in metrics(
        "log-probability", "scores.txt --key key.txt --score-type probability", fails=1
    )


def test_every_guess_is_shown(metrics):
    printed = " ".join(metrics("one-means-real", "pred.csv", as_json=False).split())
    for guess in (
        "score = y_score",
        "y_pred",
        "1.0 as fake",
        "probabilities (guessed",
        "fake (assumed)",
        "8 real",
    ):
        assert guess in printed
    result = metrics("one-means-real", "named.csv --real-label 1")
    (record,) = result["read_as"]
    assert (record["higher_is"], record["higher_is_source"]) == ("real", "columns")
    assert (record["labels"], record["n_real"], record["n_fake"]) == ({"1": "real", "0": "fake"}, 4, 8)
    assert result["provenance"]["read_as"] == [record] and "p_bonafide" in result["provenance"]["reading"][0]


@pytest.mark.parametrize(
    ("case", "arguments", "expected"),
    [
        ("json-of-columns", "pred.json", {"n_real": 4, "accuracy": 10 / 12}),
        ("json-of-columns", "pred.json --real-label 1 --higher-is real", {"n_real": 8, "accuracy": 10 / 12}),
        ("id-and-path-protocol", "scores.csv --key protocol.csv", {"n_real": 3, "n_fake": 3, "eer": 0}),
        ("id-and-path-protocol", "scores.csv --key protocol.csv --where split=test", {"n_real": 1, "eer": 0}),
        ("tables", "r-write-table.txt", {"n_real": 2, "n_fake": 2, "eer": 0}),
    ],
)
def test_other_results(metrics, case, arguments, expected):
    result = metrics(case, arguments)
    assert figures(result, expected) == expected
    assert any("coarse" in each for each in result["warnings"]) == (case == "json-of-columns")


def test_an_asvspoof_2021_key_is_its_eval_phase(metrics, tmp_path):
    def result(more="", scores="scores.txt"):
        return metrics("asvspoof2021-phase", f"{scores} --key trial_metadata.txt --higher-is real {more}")

    default = result()
    assert (default["n_real"], default["n_fake"], default["eer"], default["skipped"]) == (4, 4, 0, [])
    assert any("eval phase" in sentence for sentence in default["provenance"]["reading"])
    assert result("--where phase=eval,progress,hidden")["eer"] == pytest.approx(2 / 7)
    assert {row["value"]: row["eer"] for row in result("--by phase")["by"]} == {
        "eval": 0,
        "hidden": 1,
        "progress": 0,
    }
    (tmp_path / "progress.txt").write_text("LA_E_9000008 2.5\nLA_E_9000009 -2.5\n")
    assert result("--where phase=progress", tmp_path / "progress.txt")["n_real"] == 1


def test_repeats_are_noted_and_must_agree(metrics, tmp_path):
    assert metrics("repeated-real-rows", "cm.txt")["read_as"][0]["repeated_rows"] == 4
    (tmp_path / "cm.txt").write_text(
        (CASES / "repeated-real-rows/cm.txt").read_text() + "c01 - bonafide 0.8\n"
    )
    assert "disagree: c01" in metrics(tmp_path, "cm.txt", fails=1)


@pytest.mark.parametrize(
    ("score_type", "written"),
    [
        ("log_odds", lambda x: x),
        ("probability", lambda x: np.exp(-30 + x)),
        ("log_probability", lambda x: np.minimum(x - 3, 0)),
        ("log_probability", lambda x: x - 900),
    ],
)
def test_a_threshold_on_the_files_scale_gives_its_operating_point(metrics, tmp_path, score_type, written):
    labels = np.repeat(["real", "fake"], 40)
    scores = written(np.random.default_rng(0).normal(2 * (labels == "real")))
    (tmp_path / "s.txt").write_text("".join(f"c{row} {labels[row]} {scores[row]}\n" for row in range(80)))
    arguments = f"s.txt --higher-is real --score-type {score_type}"
    result = metrics(tmp_path, arguments)
    point = result["operating_points"][-1]
    assert (scores[40:] > point["file_threshold"]).mean() == point["miss_rate"] < 0.5
    assert "file's score" in result["threshold_scale"]
    again = metrics(tmp_path, f"{arguments} --threshold={point['file_threshold']}")
    assert (again["far"], again["frr"]) == (point["miss_rate"], 0.1)
