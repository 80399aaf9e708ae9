import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import ROOT, Loudness, save_tiny_classifier, stored

from foice_dataset import build
from foice_dataset.audio import decode
from foice_eer_metric import InputError, measure
from foice_eval import Run, evaluate

TEST_CLIPS = 64  # 8 real and 3 x 8 fake, in two conditions
CHECKED = 10  # at most this many more are scored, to see that the detector has not changed


class Oracle:
    """Knows the labels, and is wrong by `shift`."""

    name, output = "oracle", "log_odds"

    def __init__(self, data, shift=0.0):
        self.scores = {
            decode(clip.audio).tobytes(): 4 * clip.label - 2 + shift + row / 1000
            for row, clip in enumerate(stored(data))
        }

    def score(self, waveforms, sampling_rate):
        return [self.scores.get(waveform.tobytes(), 0) for waveform in waveforms]


def test_a_run_agrees_with_scikit_learn_and_with_foice_metrics(foice, tiny, small_data, tmp_path):
    printed = foice("evaluate", tiny, "--data", small_data, "--out", tmp_path)
    assert "EER" in printed and "report.html" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "report.html",
        "results.json",
        "scores.parquet",
    ]
    scores, record = (
        pd.read_parquet(tmp_path / "scores.parquet"),
        json.loads((tmp_path / "results.json").read_text()),
    )
    assert list(scores)[:8] == [
        "detector",
        "condition",
        "id",
        "label",
        "generator",
        "speaker",
        "score",
        "dataset",
    ]
    assert (record["format"], len(record["results"]), len(scores)) == (3, 6, TEST_CLIPS)
    assert {"weights", "precision", "window_seconds", "threshold"} <= set(
        record["provenance"]["detectors"]["tiny"]
    )
    for row in record["results"]:
        clips = scores[
            (scores.condition == row["condition"]) & scores.generator.isin(["real", row["generator"]])
        ]
        frr, caught, _ = metrics.roc_curve(clips.label, clips.score)
        assert (row["n_real"], row["n_fake"]) == (8, 8)
        assert row["eer"] == pytest.approx(np.interp(0, frr + caught - 1, frr))
        assert row["f1"] == pytest.approx(metrics.f1_score(clips.label, clips.score >= 0))
    assert json.loads(foice("metrics", tmp_path / "scores.parquet", "--json"))["results"] == record["results"]
    noisy = json.loads(foice("metrics", tmp_path, "--condition", "noisy", "--json"))
    assert noisy["by_generator"]["world"]["eer"] == record["results"][-1]["eer"]
    compared = json.loads(foice("compare", tmp_path, tmp_path, "--json"))["comparisons"]
    assert [row["eer"]["difference"] for row in compared] == [0] * 6


def test_each_clip_is_scored_once_and_a_rerun_scores_nothing(small_data):
    first, again, windowed, unnamed = Loudness({"v": 1}), Loudness({"v": 1}), Loudness({"v": 1}), Loudness()
    assert evaluate(first, small_data).scores.equals(evaluate(again, small_data).scores)
    evaluate(windowed, small_data, window=1)
    evaluate([unnamed, unnamed], small_data)
    n_windows = sum(-(-len(decode(clip.audio)) // 16_000) for clip in stored(small_data, "test"))
    expected = {first: TEST_CLIPS, again: 0, unnamed: 2 * TEST_CLIPS, windowed: n_windows}
    assert all(0 <= detector.scored - count <= CHECKED for detector, count in expected.items())


def test_new_weights_or_precision_at_the_same_path_are_rescored(small_data, tmp_path):
    before = evaluate(save_tiny_classifier(tmp_path, seed=1), small_data).scores.score
    after = evaluate(save_tiny_classifier(tmp_path, seed=2), small_data).scores.score
    reduced = evaluate(tmp_path, small_data, precision="bfloat16")
    assert (
        (before != after).all() and (after != reduced.scores.score).all() and reduced.scores.score.is_unique
    )
    assert reduced.provenance["detectors"][tmp_path.name]["precision"] == "bfloat16"


def test_the_threshold_can_be_fixed_on_clean_validation_audio(small_data):
    run = evaluate(Oracle(small_data, shift=5), small_data, threshold="validation")
    validation = evaluate(Oracle(small_data, shift=5), small_data, split="dev").scores.query(
        "condition == 'clean'"
    )
    assert {row["threshold"] for row in run.results} == {
        measure(validation.score, validation.label, warn=False)["eer_threshold"]
    }
    assert {(row["threshold_source"], row["far"], row["frr"]) for row in run.results} == {
        ("validation", 0, 0)
    }


def test_skipped_clips_reach_the_results(source, tmp_path):
    (source / "real/broken.wav").write_text("no audio")
    evaluate(Loudness(), build(source, tmp_path / "data", conditions=["clean"], workers=1), tmp_path / "run")
    assert Run.open(tmp_path / "run").skipped[0]["id"] == "real/broken.wav"
    assert "real/broken.wav" in (tmp_path / "run/report.html").read_text()


def test_mistakes(small_data, source, tmp_path, foice):
    broken = Loudness()
    broken.score = lambda waveforms, sampling_rate: [np.nan] * len(waveforms)
    with pytest.raises(InputError, match="nan"):
        evaluate(broken, small_data)
    assert "foice build" in foice("evaluate", "aasist", "--data", source, "--out", tmp_path / "run", fails=1)
    (tmp_path / "results.json").write_text('{"mine": 1}')
    assert "would be lost" in foice("evaluate", "aasist", "--data", small_data, "--out", tmp_path, fails=1)


def test_a_significantly_worse_detector_fails_the_job(foice, tiny, small_data, tmp_path, monkeypatch):
    monkeypatch.setattr("foice_eval.report.page.render", repr)  # drawing four reports is slow
    evaluate(Oracle(small_data), small_data, tmp_path / "good")
    command = ["evaluate", tiny, "--data", small_data, "--out"]
    assert "tiny" in foice(*command, tmp_path / "new", "--baseline", tmp_path / "good", fails=3)
    foice(*command, tmp_path / "same", "--baseline", tmp_path / "new")
    assert "other clips" in foice(
        *command, tmp_path / "dev", "--split=dev", "--baseline", tmp_path / "new", fails=1
    )


SCRIPT = """
import os, signal, sys
import foice_eval, foice_eval.scoring.cache
from support import Loudness

class Logged(Loudness):
    def score(self, waveforms, sampling_rate):
        if self.scored >= int(os.environ.get("DIE_AFTER", 999)):
            os.kill(os.getpid(), signal.SIGKILL)
        with open(f"{sys.argv[2]}/{os.getpid()}.log", "a") as log:
            log.write("." * len(waveforms))
        return super().score(waveforms)

foice_eval.scoring.cache.SAVE_EVERY_SECONDS = 0
foice_eval.evaluate(Logged({"folder": sys.argv[2]}), sys.argv[1], sys.argv[2])
"""


@pytest.fixture
def job(small_data, tmp_path):
    """A script's arguments, and afterwards a check that its processes scored each clip once between them."""
    (tmp_path / "job.py").write_text(SCRIPT)
    shutil.copy(ROOT / "tests/support.py", tmp_path)

    def check():
        counts = [len(path.read_text()) for path in tmp_path.glob("*.log")]
        assert len(counts) == 2 and 0 <= sum(counts) - TEST_CLIPS <= CHECKED
        run, alone = Run.open(tmp_path), evaluate(Loudness(), small_data)
        assert run.scores.score.equals(alone.scores.score) and run.scores.id.equals(alone.scores.id)

    return [tmp_path / "job.py", small_data, tmp_path], check


def test_resumes_after_kill_9(job):
    arguments, check = job
    killed = subprocess.run([sys.executable, *arguments], env={**os.environ, "DIE_AFTER": "20"}, timeout=280)
    assert killed.returncode == -signal.SIGKILL
    subprocess.run([sys.executable, *arguments], check=True, timeout=280)
    check()


def test_a_dataset_and_a_model_in_memory(tiny, small_data):
    from datasets import load_dataset
    from transformers import pipeline

    rows = load_dataset(str(small_data), "world_clean", split="test")
    classify = pipeline("audio-classification", str(tiny), device="cpu")
    run = evaluate([classify, (classify.model, classify.feature_extractor)], rows)
    expected = evaluate(tiny, small_data, where=["generator=world", "condition=clean"]).scores.set_index("id")
    assert len(run.thresholds) == 2 and len(run.scores) == 2 * len(expected)
    assert run.scores.score.tolist() == pytest.approx(expected.score[run.scores.id].tolist(), abs=1e-4)
