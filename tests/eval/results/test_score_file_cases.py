"""Score files and keys as people in this field have them, through the command line."""

import json
import re
import shlex

import numpy as np
import pytest
from support import ROOT

CASES = ROOT / "tests/cases"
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
        ("repeated-real-rows", "cm.txt --higher-is real"),
    ],
)
def test_the_usual_result(metrics, case, arguments):
    assert figures(metrics(case, arguments)) == USUAL


@pytest.mark.parametrize(
    ("case", "arguments"),
    [
        ("one-means-real", "named.csv"),
        ("one-means-real", "pred.csv --real-label 1"),
        ("one-means-real", "pred.csv --higher-is real"),
        ("log-probability", "scores.txt --key key.txt"),
        ("log-probability", "scores.txt --key key.txt --higher-is real"),
        ("label-column-names", "scores.txt --key key.csv --higher-is real"),
        ("repeated-real-rows", "cm.txt"),
    ],
)
def test_following_the_warnings_leads_to_the_right_result(metrics, case, arguments):
    misread = metrics(case, arguments)
    assert figures(misread) != USUAL
    advice = [found[1] for each in misread["warnings"] if (found := re.search(r"pass (--\S+ \w+)", each))]
    assert figures(metrics(case, " ".join([arguments, *advice]))) == USUAL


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
    printed = metrics("one-means-real", "pred.csv", as_json=False)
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
    assert "4 row(s) of cm.txt repeat a clip" in metrics("repeated-real-rows", "cm.txt", as_json=False)
    (tmp_path / "cm.txt").write_text(
        (CASES / "repeated-real-rows/cm.txt").read_text() + "c01 - bonafide 0.8\n"
    )
    assert "1 duplicate id(s): c01" in metrics(tmp_path, "cm.txt", fails=1)


@pytest.mark.parametrize(
    ("score_type", "written"),
    [
        ("log_odds", lambda x: x),
        ("probability", lambda x: np.exp(-30 + x)),
        ("log_probability", lambda x: np.minimum(x - 3, 0)),
        ("log_probability", lambda x: x - 900),
    ],
)
def test_a_printed_threshold_gives_its_operating_point(metrics, tmp_path, score_type, written):
    labels = np.repeat(["real", "fake"], 40)
    scores = written(np.random.default_rng(0).normal(2 * (labels == "real")))
    (tmp_path / "s.txt").write_text("".join(f"c{row} {labels[row]} {scores[row]}\n" for row in range(80)))
    arguments = f"s.txt --higher-is real --score-type {score_type}"
    result, printed = metrics(tmp_path, arguments), metrics(tmp_path, arguments, as_json=False)
    point = result["operating_points"][-1]
    assert (scores[40:] > point["file_threshold"]).mean() == point["miss_rate"] < 0.5
    assert (
        "min Cllr" in printed
        and "Fake at or below" in printed
        and "file's score" in result["threshold_scale"]
    )
    again = metrics(tmp_path, f"{arguments} --threshold={printed.split()[-1]}")
    assert (again["far"], again["frr"]) == (point["miss_rate"], 0.1)


@pytest.mark.parametrize(("name", "flags"), [("is_fake", "0011"), ("isReal", "1100"), ("deepfake", "0011")])
def test_labels_that_may_be_the_detectors_own_decisions(foice, tmp_path, name, flags):
    def measured(flags, *options):
        rows = "".join(f"c{row},0.{2 * row + 1},{flag}\n" for row, flag in enumerate(flags))
        (tmp_path / "scores.csv").write_text(f"id,score,{name}\n{rows}")
        result = json.loads(foice("metrics", tmp_path / "scores.csv", *options, "--json"))
        return result["eer"], any("own decision" in warning for warning in result["warnings"])

    (tmp_path / "key.txt").write_text("c0 real\nc1 fake\nc2 real\nc3 fake\n")
    assert measured("0101") == (0.5, False)
    assert measured(flags) == (0, True)
    assert "own decision" in foice("metrics", tmp_path / "scores.csv")
    assert measured(flags, "--columns", f"label={name}") == (0, False)
    assert measured(flags, "--key", tmp_path / "key.txt", "--columns", "label=") == (0.5, False)
