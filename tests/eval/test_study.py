import json
import shutil

import numpy as np
import pandas as pd
import pytest
from support import speech

from foice_dataset import build
from foice_eval.report.verdict import verdicts
from foice_eval.results.comparing.changes import Variant, mean_changes, with_changes
from foice_eval.results.rows import Measuring, Threshold, result_rows
from foice_eval.runs import Run


def changed_cells(**means):
    """The cells of a study in which each generator's mean score is as given, before and after."""
    noise = np.random.default_rng(0).normal(0, 0.5, 100)
    scores = pd.concat(
        pd.DataFrame(
            {
                "detector": name,
                "generator": generator,
                "label": int(generator != "real"),
                "score": mean[after] + noise,
            }
        ).assign(id=[f"{generator}{row}" for row in range(100)], condition="clean", speaker="")
        for after, name in enumerate(("base", "tuned"))
        for generator, mean in means.items()
    ).reset_index(drop=True)
    rows = result_rows(scores, dict.fromkeys(("base", "tuned"), Threshold()), Measuring())
    variants = [Variant("base", "base"), Variant("tuned", "base", "plain", 0)]
    return mean_changes(with_changes(rows, scores, variants, ["target"], {"base": ["LOST"], "tuned": []}))


def test_a_shifted_threshold_is_told_from_lost_separation():
    cells = changed_cells(real=(-6, -6), target=(-6, 6), shifted=(6, -0.5), lost=(6, -6), same=(6, 6))
    assert {cell["generator"]: (cell["role"], cell["outcome"]) for cell in cells} == {
        "target": ("target", "gained"),
        "shifted": ("unseen", "shifted threshold"),
        "lost": ("seen", "lost separation"),
        "same": ("unseen", "within noise"),
    }
    (words,) = map(str, verdicts(cells))
    assert "Gained: target (clean: EER 50% to 0%)" in words and "Within noise: same (clean)" in words
    assert "Traded" not in words


def test_fewer_misses_at_the_cost_of_more_rejections_is_not_forgetting():
    (words,) = map(str, verdicts(changed_cells(real=(-3, 0.5), traded=(-0.5, 3), worse=(3, 6.5))))
    _, _, forgotten, traded, _ = words.splitlines()
    assert forgotten.startswith("Forgotten: worse (clean: shifted threshold, real clips rejected 0% to")
    assert traded.startswith("Traded one error for the other: traded (clean: shifted threshold, fakes missed")


def test_seeds_and_methods_in_one_run_that_resumes(foice, tiny, small_data, source, tmp_path):
    shutil.move(source / "fake/world", source / "fake/other")
    extra = build(source, tmp_path / "extra", conditions=["clean"], workers=1)
    command = ["study", tiny, "--data", small_data, "--on", "piper", "--seen", "world", "--seeds", "0,1"]
    command += ["--also-test", extra, "--steps", 2, "--batch-size", 4, "--out", tmp_path / "run"]
    assert "tiny after retain fine-tuning" in foice(*command)
    run = Run.open(tmp_path / "run")
    assert list(run.scores.detector.unique()) == [
        "tiny",
        *(f"tiny+{m}-seed{s}" for m in ("plain", "retain") for s in (0, 1)),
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
    monkeypatch.setattr("foice_eval.demo._STEPS", 1)
    monkeypatch.setattr("foice_eval.demo.SAMPLE", small_data.parent / "source")
    assert str(tmp_path / "report.html") in foice("demo", "--out", tmp_path)
    run = Run.open(tmp_path)
    assert len(run.results) == 27 and set(run.scores.speaker) == {"june"}
    assert (tmp_path / "data/README.md").exists()
