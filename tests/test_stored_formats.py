"""What a released version wrote must open for good. The files under stored/ are never made again."""

import json
import shutil

import datasets
import pytest
from support import ROOT

from foice_dataset import waveform
from foice_eval import Run, evaluate
from foice_eval.report.page import render

FORMAT_1, FORMAT_2 = ROOT / "tests/stored/format-1", ROOT / "tests/stored/format-2"


def test_a_dataset_and_a_checkpoint_give_the_stored_run():
    stored, again = Run.open(FORMAT_1 / "run"), evaluate(FORMAT_1 / "checkpoint", FORMAT_1 / "data")
    assert again.scores.id.tolist() == stored.scores.id.tolist()
    assert again.scores.score.tolist() == pytest.approx(stored.scores.score.tolist(), abs=1e-4)
    assert again.results[0]["eer"] == stored.results[0]["eer"]
    assert again.provenance["detectors"]["checkpoint"]["generators_seen"] == ["world"]


def test_a_dataset_opens_in_datasets():
    rows = datasets.load_dataset(str(FORMAT_1 / "data"), "world_clean", split="test")
    assert [len(waveform(row)) for row in rows] == [4000] * 4


def test_a_run_is_reported_and_exported(foice):
    assert "DET curves" in render(Run.open(FORMAT_1 / "run"))
    assert foice("export", FORMAT_1 / "run").splitlines()[1].startswith("checkpoint,world,clean,2,2")


def test_own_code_and_a_calibrated_detector_give_the_stored_run(monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_2)
    stored = Run.open(FORMAT_2 / "run")
    again = evaluate([FORMAT_2 / "checkpoint", FORMAT_2 / "calibrated"], FORMAT_2 / "data", by="duration")
    assert again.scores.score.tolist() == pytest.approx(stored.scores.score.tolist(), abs=1e-4)
    assert again.thresholds == stored.thresholds and stored.thresholds["calibrated"].source == "calibrated"
    assert [row["value"] for row in again.by] == [row["value"] for row in stored.by] != []
    assert "DET curves" in render(stored)


def test_an_expert_and_its_probe_give_the_scores_that_they_gave():
    expert, probe = (
        evaluate(FORMAT_2 / path, FORMAT_2 / "data").scores.score.tolist()
        for path in ("expert", "expert/members/2")
    )
    assert expert == pytest.approx([3.4698, 4.6471, 4.2563], abs=2e-3)
    assert probe == pytest.approx([2.0707, 2.6134, 2.4333], abs=1e-3)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/stored/*/*/results.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_a_run_opens_whole_and_saves_again(path, tmp_path):
    stored, run = json.loads(path.read_text()), Run.open(path.parent)
    for name in ("results", "pooled", "by", "cross", "own_corpus"):
        assert all(
            old.items() <= new.items()
            for old, new in zip(stored.get(name, ()), getattr(run, name), strict=False)
        )
        assert len(getattr(run, name)) >= len(stored.get(name, ()))
    assert run.skipped == stored["skipped"] and run.audit == stored["audit"]
    run.save(shutil.copytree(path.parent, tmp_path / "run"))
    assert Run.open(tmp_path / "run").record == run.record


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_appending_knows_a_detector_of_an_earlier_release(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("foice_eval.report.page.render", repr)  # the tests above draw these reports
    monkeypatch.syspath_prepend(FORMAT_2)
    stored = Run.open(shutil.copytree(folder / "run", tmp_path / "run"))
    run = evaluate(
        [folder / name for name in stored.thresholds], folder / "data", tmp_path / "run", append=True
    )
    assert run.thresholds == stored.thresholds and len(run.scores) == len(stored.scores)


def test_a_study_gains_its_findings():
    run = Run.open(FORMAT_2 / "study")
    (finding,), cells = run.study["findings"], {cell["role"]: cell for cell in run.study["cells"]}
    assert (finding["target"]["b"], finding["unseen"]["b"]) == (
        cells["target"]["eer"]["b"],
        cells["unseen"]["eer"]["b"],
    )


@pytest.mark.parametrize(("folder", "text"), [("format-2/score-file", "0.7"), ("format-3/score-file", "70")])
def test_a_score_file_keeps_its_own_scale(folder, text):
    run = Run.open(ROOT / "tests/stored" / folder)
    (threshold,) = run.thresholds.values()
    assert (threshold.text, threshold.scale.higher_is, run.is_score_file) == (text, "real", True)
    real = run.written_scores[run.scores.label == 0]
    assert (real <= threshold.written).mean() == run.pooled[0]["frr"]
