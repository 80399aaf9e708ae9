import json
import shutil

import pytest
from support import TINY_WAV2VEC2, Loudness, speech
from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2Model

from foice_dataset import build
from foice_eer_metric import InputError
from foice_eval import Run, study
from foice_eval.results.comparing.study import added_to_study


def test_seeds_and_methods_in_one_run_that_resumes(foice, tiny, small_data, source, tmp_path):
    shutil.move(source / "fake/world", source / "fake/other")
    extra, out = build(source, tmp_path / "extra", conditions=["clean"], workers=1), tmp_path / "run"
    command = ["study", tiny, "--data", small_data, "--on", "piper", "--seen", "world", "--seeds", "0,1"]
    command += [
        "--methods",
        "plain,retain",
        "--also-test",
        extra,
        "--steps",
        1,
        "--batch-size",
        2,
        "--out",
        out,
    ]
    foice(*command)
    run = Run.open(out)
    assert list(run.thresholds) == [
        "tiny",
        *(f"tiny+{m}-seed{s}" for m in ("plain", "retain") for s in (0, 1)),
    ]
    plain, retain, *_ = run.study["findings"]
    assert plain["generators"] == {"target": ["piper"], "seen": ["world"], "unseen": ["griffinlim", "other"]}
    assert (retain["generators"]["seen"], retain["seeds"]) == (["griffinlim", "world"], 2)
    base, tuned = (next(row for row in run.results if row["training"] == name) for name in ("base", "plain"))
    assert tuned["change"]["eer"]["difference"] == pytest.approx(tuned["eer"] - base["eer"])
    assert {row["n_real"] for row in run.results if row["condition"] == "clean@extra"} == {2}
    assert added_to_study(run.results, run.scores)["findings"] == run.study["findings"]

    kept = out / "checkpoints/tiny-plain-seed0/model.safetensors"
    written = kept.stat().st_mtime_ns
    shutil.rmtree(out / "checkpoints/tiny-retain-seed1")
    assert json.loads(foice(*command, "--json"))["results"] == run.results
    assert kept.stat().st_mtime_ns == written


def test_earlier_runs_and_checkpoints_are_kept_unless_overwritten(tiny, small_data, tmp_path):
    def steps_in(pattern):
        return sorted(json.loads(path.read_text())["settings"]["steps"] for path in tmp_path.rglob(pattern))

    options = {"on": "piper", "methods": "plain", "batch_size": 2, "where": "condition=clean"}
    for steps in (1, 2, 3):
        study(tiny, small_data, tmp_path, steps=steps, **options)
    assert steps_in("training.json") == [1, 2, 3] and len(list(tmp_path.rglob("results.json"))) == 3
    study(tiny, small_data, tmp_path, steps=4, overwrite=True, **options)
    assert steps_in("training.json") == [1, 2, 4] and len(list(tmp_path.rglob("results.json"))) == 3


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"methods": ["plian"]}, "bad_option"),
        ({"methods": []}, "bad_option"),
        ({"seeds": [-1]}, "bad_option"),
        ({"where": "accent=x"}, "unknown_column"),
        ({"methods": ["expert", "plain"]}, "not_trainable"),
    ],
)
def test_a_mistake_stops_it_before_any_training(small_data, tmp_path, options, code):
    with pytest.raises(InputError) as raised:
        study(Loudness(), small_data, tmp_path / "run", on="piper", **options)
    assert raised.value.code == code and not (tmp_path / "run").exists()


def test_data_that_cannot_support_a_study(foice, tiny, source, tmp_path):
    def refusal(name):
        data = build(source, tmp_path / name, conditions=["clean"], workers=1)
        return foice("study", tiny, "--data", data, "--on", "piper", "--out", tmp_path / "run", fails=1)

    assert "--splits" in refusal("test-only")
    for kind in ("real", "fake/piper"):
        (source / "train" / kind / "june").mkdir(parents=True)
        shutil.copy(speech(kind, 5)[-1], source / "train" / kind / "june")
    assert "leak" in refusal("leaking")


def test_a_further_dataset_may_not_hold_training_audio(small_data, source, tmp_path):
    copied = sorted((small_data.parent / "source/train/real").rglob("*.wav"))[0]
    shutil.copy(copied, source / "real/june/renamed.wav")
    extra = build(source, tmp_path / "extra", conditions=["clean"], workers=1)
    with pytest.raises(InputError, match="renamed") as raised:
        study(Loudness(), small_data, tmp_path / "run", on="piper", also_test=extra)
    assert raised.value.code == "copies_between_splits"


def test_the_demo(foice, small_data, tmp_path, tmp_path_factory, monkeypatch):
    encoder = tmp_path_factory.mktemp("encoder")
    Wav2Vec2Model(Wav2Vec2Config(**TINY_WAV2VEC2 | {"num_hidden_layers": 2})).save_pretrained(encoder)
    Wav2Vec2FeatureExtractor().save_pretrained(encoder)
    monkeypatch.setattr("foice_eval.workflows.demo.ENCODER", str(encoder))
    monkeypatch.setattr("foice_eval.workflows.demo._STEPS", 1)
    monkeypatch.setattr("foice_eval.workflows.demo.SAMPLE", small_data.parent / "source")
    shown = foice("demo", "--out", tmp_path)
    run = Run.open(tmp_path)
    assert " ".join(shown.split()).count(run.study["verdict"][0]) == 1 and len(shown.splitlines()) <= 30
    assert len(run.results) == 36 and set(run.scores.speaker) == {"june"}
    assert run.study["findings"][0]["generators"]["seen"] == ["world"]
