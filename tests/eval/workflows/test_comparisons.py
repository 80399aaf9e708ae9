"""`compare`, and `metrics` with slices, on score files and on runs."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

from foice_eval import compare
from foice_eval.results.run import Run
from foice_eval.results.thresholds import Threshold


def eer(clips, method="interpolated"):
    frr, caught, _ = roc_curve(clips.label, clips.score, drop_intermediate=False)
    far = 1 - caught
    closest = np.round(np.abs(far - frr), 12).argmin()
    return pytest.approx(
        np.interp(0, frr - far, frr) if method == "interpolated" else (far + frr)[closest] / 2
    )


@pytest.fixture
def printed(foice):
    return lambda *arguments: json.loads(foice(*arguments, "--json"))


@pytest.fixture(scope="module")
def scores():
    """Two detectors, datasets and conditions. The datasets have the same ids."""
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 20)
    clips = pd.DataFrame({"id": [f"c{row}" for row in range(40)], "label": labels, "speaker": ""})
    clips = clips.assign(generator=np.where(labels, "tts", "real"), gender=np.repeat(["f", "m"], 20))
    return pd.concat(
        [
            clips.assign(
                detector=name, dataset=data, condition=condition, score=rng.normal(gap * (labels - 0.5))
            )
            for name, gap in (("weak", 1), ("strong", 3))
            for data in ("one", "two")
            for condition in ("clean", "noisy")
        ],
        ignore_index=True,
    )


@pytest.fixture(scope="module")
def run(scores, tmp_path_factory):
    thresholds = {"weak": Threshold(), "strong": Threshold(100, "given")}
    detectors = {name: {"source": f"models/{name}.onnx"} for name in thresholds}
    folder = tmp_path_factory.mktemp("run")
    Run.from_scores(scores, thresholds, {"detectors": detectors}).save(folder)
    return folder


def part(scores, detector="weak", dataset="one", condition="clean"):
    return scores[
        (scores.detector == detector) & (scores.dataset == dataset) & (scores.condition == condition)
    ]


def saved(clips, path, sign=1):
    clips.assign(score=sign * clips.score)[["id", "label", "score"]].to_csv(path, index=False)
    return path


@pytest.mark.parametrize("inside", ["", "scores.parquet"])
def test_a_run_is_never_flipped_or_retyped(printed, scores, run, tmp_path, inside):
    other = saved(part(scores), tmp_path / "other.csv", -1)
    chosen = ["--detector", "weak", "--condition", "clean", "--where", "dataset=one", "--higher-is", "real"]
    result = printed("compare", run / inside, other, *chosen)
    assert result["eer"]["a"] == result["eer"]["b"] == eer(part(scores))
    alone = printed("metrics", run / inside, *chosen, "--score-type", "probability")
    assert (alone["eer"], alone["score_type"]) == (eer(part(scores)), "log_odds")
    women = printed("compare", run / inside, other, *chosen, "--where", "gender=f")
    assert women["eer"]["b"] == eer(part(scores).query("gender == 'f'"))


def test_two_files_have_options_each(printed, foice, scores, tmp_path):
    clips = part(scores, "strong")
    a, b = saved(clips, tmp_path / "a.csv", -1), saved(clips, tmp_path / "b.csv")
    for flags in (["--higher-is", "real,fake"], ["--higher-is", "real", "--higher-is", "fake"]):
        result = printed("compare", a, b, *flags)
        assert result["eer"]["a"] == result["eer"]["b"] == eer(clips) and not result["warnings"]
    assert "a.csv is unclear" in foice("compare", a, b, fails=1)
    assert "3 values" in foice("compare", a, b, "--higher-is", "real,fake,real", fails=1)
    assert "no column 'codec'" in foice("compare", b, b, "--where", "codec=gsm", fails=1)
    assert "'x'" in foice("compare", b, b, "--detector", "x", fails=1)
    assert "second file" in foice("compare", b, fails=1)
    clips.assign(logs=-np.logaddexp(0, -clips.score))[["id", "label", "score", "logs"]].to_csv(a, index=False)
    each = ["--columns", "score=score", "--columns", "score=logs", "--score-type", "log_odds,log_probability"]
    result = printed("compare", a, *each)
    assert (
        result["eer"]["b"] == eer(clips) and result["far"]["difference"] == result["frr"]["difference"] == 0
    )


def test_files_pair_by_id_or_path(printed, scores, tmp_path):
    clips, (a, b) = part(scores), (tmp_path / "a.csv", tmp_path / "b.csv")
    clips = clips.assign(path=[f"audio/{40 - row}.wav" for row in range(40)])
    clips[["id", "path", "label", "score"]].to_csv(a, index=False)
    clips[["path", "label", "score"]][::-1].to_csv(b, index=False)
    assert printed("compare", a, b)["eer"]["p_value"] == 1


def test_two_detectors_of_one_run(printed, scores, run):
    both = ["--detector", "weak", "--detector", "models/strong.onnx"]
    for arguments in ([run, run, *both], [run, *both], [run]):
        rows = printed("compare", *arguments)["comparisons"]
        assert [(row["a"], row["b"]) for row in rows] == [("weak", "strong")] * 4
    for row in rows:
        assert row["eer"]["a"] == eer(part(scores, "weak", row["dataset"], row["condition"]))
        assert row["eer"]["b"] == eer(part(scores, "strong", row["dataset"], row["condition"]))
        assert row["far"]["a"] < row["far"]["b"] == 1  # each at its own threshold


def test_two_conditions_of_one_run(printed, scores, run):
    chosen = ["--detector", "weak", "--where", "dataset=two"]
    result = printed("compare", run, *chosen, "--condition", "clean", "--condition", "noisy")
    assert [result["eer"][side] for side in "ab"] == [
        eer(part(scores, "weak", "two", each)) for each in ("clean", "noisy")
    ]


def test_metrics_of_a_run_takes_every_name_and_slices(printed, foice, scores, run):
    result = printed(
        "metrics", run, "--detector", "weak", "--detector", "strong", "--condition", "noisy", "--by", "gender"
    )
    assert (len(result["pooled"]), len(result["by"])) == (4, 8)
    for row in result["by"]:
        clips = part(scores, row["detector"], row["dataset"], "noisy")
        assert row["eer"] == eer(clips[clips.gender == row["value"]])
    assert "it has weak, strong" in foice("metrics", run, "--detector", "weak", "--detector", "x", fails=1)


def test_columns_of_both_the_key_and_the_scores(printed, scores, tmp_path):
    clips = part(scores).assign(dataset=lambda clips: np.where(clips.label, "mlaad", "vctk"))
    clips[["id", "score", "gender"]].to_csv(tmp_path / "scores.csv", index=False)
    clips[["id", "label", "dataset"]].to_csv(tmp_path / "key.csv", index=False)
    files = [tmp_path / "scores.csv", "--key", tmp_path / "key.csv"]
    result = printed("metrics", *files, "--where", "gender=m", "--cross", "dataset")
    (row,) = result["cross"]
    assert row["real"] == "vctk" and row["eer"] == result["eer"] == eer(clips[clips.gender == "m"])


def test_detectors_that_share_no_clips(printed, scores, tmp_path):
    clips = pd.concat([part(scores), part(scores, "strong")])
    clips[["detector", "label", "score"]].to_csv(tmp_path / "scores.csv", index=False)
    rows = printed("metrics", tmp_path / "scores.csv")["results"]
    assert [row["eer"] for row in rows] == [eer(part(scores)), eer(part(scores, "strong"))]


def test_by_codec_is_the_official_scorers(printed, tmp_path):
    rng, size = np.random.default_rng(1), 600
    clips = pd.DataFrame({"id": [f"LA_E_{row}" for row in range(size)], "label": rng.integers(0, 2, size)})
    clips = clips.assign(
        codec=rng.choice(["none", "alaw", "gsm"], size), phase=rng.choice(["eval", "progress"], size)
    )
    clips["score"] = rng.normal(clips.label * clips.codec.str.len() / 2)
    kinds = {0: "bonafide bonafide", 1: "A07 spoof"}
    lines = [
        f"LA_1 {each.id} {each.codec} - {kinds[each.label]} notrim {each.phase}\n"
        for each in clips.itertuples()
    ]
    (tmp_path / "key.txt").write_text("".join(lines))
    (tmp_path / "cm.txt").write_text("".join(f"{each.id} {-each.score}\n" for each in clips.itertuples()))
    options = ["--key", tmp_path / "key.txt", "--higher-is", "real", "--method", "nearest", "--by", "codec"]
    rows = printed("metrics", tmp_path / "cm.txt", *options)["by"]
    expected = {codec: eer(own, "nearest") for codec, own in clips[clips.phase == "eval"].groupby("codec")}
    assert {row["value"]: row["eer"] for row in rows} == expected


def test_the_published_table_of_real_corpora(printed, shared):
    folder = shared / "data/cross_testing"
    result = printed(
        "metrics", folder / "tcm.txt", "--key", folder / "key.csv", "--higher-is", "real", "--cross", "corpus"
    )
    speecht5 = {
        row["real"]: row["eer"] for row in result["cross"] if row["generator"] == "microsoft_speecht5_tts"
    }
    table = {
        row["real"]: [
            round(100 * each, 3) for each in (speecht5[row["real"]], row["mean_eer"], row["worst_eer"])
        ]
        for row in result["cross_summary"]
    }
    assert round(100 * result["eer"], 3) == 23.581
    assert table == {
        "vctk": [1.5, 0.868, 2.5],
        "librispeech_test_clean": [9, 8.711, 20.333],
        "librispeech_test_other": [15.333, 15.895, 30.333],
        "ami_sdm": [28.596, 32.015, 53.899],
        "ami_ihm": [30.833, 35.684, 64.167],
    }


def test_one_key_serves_a_run_and_a_file_without_labels(printed, scores, run, tmp_path):
    clips = part(scores).assign(id=lambda clips: clips.id + ".wav", score=lambda clips: -clips.score)
    clips[["id", "score"]].to_csv(tmp_path / "other.csv", index=False)
    clips[["id", "label"]].to_csv(tmp_path / "key.csv", index=False)
    options = ["--key", tmp_path / "key.csv", "--higher-is", "real", "--condition", "clean"]
    rows = printed("compare", run, tmp_path / "other.csv", *options, "--where", "dataset=one")["comparisons"]
    assert [(row["a"], row["eer"]["a"], row["eer"]["b"]) for row in rows] == [
        (name, eer(part(scores, name)), eer(part(scores))) for name in ("weak", "strong")
    ]


def test_runs_and_tables_in_memory(scores, run):
    stored = Run.open(run)
    assert compare(stored)["comparisons"] == compare(run)["comparisons"]
    assert compare(stored)["training_data"]["weak"] == {"generators_seen": [], "training_data_known": False}
    own = part(scores)[["id", "label", "score"]]
    chosen = {"detector": "strong", "condition": "clean", "where": {"dataset": "one"}}
    result = compare(stored, own.assign(score=-own.score), higher_is=("fake", "real"), **chosen)
    assert (result["eer"]["a"], result["eer"]["b"]) == (eer(part(scores, "strong")), eer(own))


def test_sides_on_an_unclear_scale_compare_their_eers_alone(scores):
    own = part(scores)[["id", "label", "score"]]
    result = compare(own, own.assign(score=own.score - 100))
    assert result["eer"]["difference"] == 0 and "far" not in result
    assert [each["data"]["file"] for each in result["problems"] if each["code"] == "unknown_scale"] == ["B"]
