import json
import shutil

import pytest
from support import speech

from foice_dataset import build
from foice_eval.runs import Run


def test_seeds_and_methods_in_one_run_that_resumes(foice, tiny, small_data, source, tmp_path):
    shutil.move(source / "fake/world", source / "fake/other")
    extra = build(source, tmp_path / "extra", conditions=["clean"], workers=1)
    command = ["study", tiny, "--data", small_data, "--on", "piper", "--seen", "world", "--seeds", "0,1"]
    command += ["--encoder", tiny, "--augment", "none"]
    command += ["--also-test", extra, "--steps", 2, "--batch-size", 4, "--out", tmp_path / "run"]
    assert "tiny after retain fine-tuning" in foice(*command)
    run = Run.open(tmp_path / "run")
    assert list(run.scores.detector.unique()) == [
        "tiny",
        "tiny+recalibrated",
        *(f"tiny+{m}-seed{s}" for m in ("plain", "retain", "expert") for s in (0, 1)),
    ]
    assert {
        row["role"] for row in run.results if "retain" in row["detector"] and row["generator"] == "griffinlim"
    } == {"seen"}
    assert {(row["generator"], row["role"]) for row in run.results if row["training"] != "retain"} == {
        ("piper", "target"),
        ("world", "seen"),
        ("griffinlim", "unseen"),
        ("other", "unseen"),
    }
    base, tuned = (next(row for row in run.results if row["training"] == name) for name in ("base", "plain"))
    assert tuned["change"]["eer"]["difference"] == pytest.approx(tuned["eer"] - base["eer"])
    assert {row["n_real"] for row in run.results if row["condition"] == "clean@extra"} == {2}
    assert "mean of 2 seeds" in (tmp_path / "run/report.html").read_text()
    retained = tmp_path / "run/checkpoints/tiny-retain-seed1"
    assert json.loads((retained / "training.json").read_text())["settings"]["replay"] == ["world"]

    kept = tmp_path / "run/checkpoints/tiny-plain-seed0/model.safetensors"
    written = kept.stat().st_mtime_ns
    shutil.rmtree(retained)
    assert json.loads(foice(*command, "--json"))["results"] == run.results
    assert kept.stat().st_mtime_ns == written


def test_data_that_cannot_support_a_study(foice, tiny, source, tmp_path):
    def refusal():
        data = build(source, tmp_path / "data", conditions=["clean"], workers=1)
        return foice("study", tiny, "--data", data, "--on", "piper", "--out", tmp_path / "run", fails=1)

    assert "--splits" in refusal()
    for kind in ("real", "fake/piper"):
        (source / "train" / kind / "june").mkdir(parents=True)
        shutil.copy(speech(kind, 5)[-1], source / "train" / kind / "june")
    assert "leak" in refusal()


def test_the_demo(foice, small_data, tmp_path, monkeypatch):
    monkeypatch.setattr("foice_eval.workflows.demo._STEPS", 1)
    monkeypatch.setattr("foice_eval.workflows.demo.SAMPLE", small_data.parent / "source")
    *summary, last = foice("demo", "--out", tmp_path).splitlines()
    assert last == f"Report: {tmp_path / 'report.html'}" and len(summary) < 24
    assert max(map(len, summary)) <= 100
    run = Run.open(tmp_path)
    assert len(run.results) == 36 and set(run.scores.speaker) == {"june"}
    assert (tmp_path / "data/README.md").exists()
