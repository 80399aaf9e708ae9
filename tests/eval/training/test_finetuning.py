import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from support import pipeline_log_odds, save_tiny_classifier, stored, two_processes, waveforms

from foice_dataset import build
from foice_dataset.storage.reader import BuiltDataset
from foice_dataset.support.progress import reported_to
from foice_eer_metric import InputError, compute_metrics
from foice_eval import evaluate, finetune, load_detector, load_model, models
from foice_eval.detectors.loading import build_detector
from foice_eval.training.data import read_training_data
from foice_eval.training.trainer import Draws
from foice_eval.workflows.finetune import training_settings

QUICK = {"on": "piper", "steps": 6, "batch_size": 4, "learning_rate": 1e-3}


def weights(folder):
    return build_detector(folder).weights_digest()


def record(folder):
    return json.loads((folder / "training.json").read_text())


@pytest.fixture(scope="module")
def whisper(small_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("whisper")
    return finetune("openai/whisper-tiny", small_data, out, on="world", layers=1, steps=12, batch_size=8)


def test_a_bare_whisper_learns_and_opens_in_the_pipeline(whisper, small_data):
    clips = [*waveforms(count=2), np.tile(waveforms()[0], 4)]
    assert load_detector(whisper).score(clips) == pytest.approx(pipeline_log_odds(whisper, clips), abs=1e-3)
    rows = evaluate(whisper, small_data, split="train").results
    assert (
        next(row["eer"] for row in rows if (row["generator"], row["condition"]) == ("world", "clean")) < 0.2
    )
    card = (whisper / "README.md").read_text()
    assert all(
        fact in card
        for fact in ("openai/whisper-tiny", BuiltDataset.open(small_data).fingerprint, "seen: world", "EER")
    )
    assert not list(whisper.glob(".*"))
    assert record(whisper)["clips"] == {"real": 6, "fake": 6}


def test_a_bare_wav2vec2(small_data, tmp_path, foice):
    options = ["--on", "world,PIPER", "--layers", 1, "--steps", 1, "--batch-size", 2]
    foice("finetune", "facebook/wav2vec2-base-960h", "--data", small_data, "--out", tmp_path, *options)
    detector = load_detector(tmp_path)
    assert detector.score(waveforms()) == pytest.approx(pipeline_log_odds(tmp_path, waveforms()), abs=1e-3)
    assert detector.generators_seen == ["world", "piper"] and detector.training_data_known


def test_retain_moves_less_than_plain_on_what_the_base_knew(whisper, small_data, tmp_path):
    clips = waveforms("fake/world", 8) + waveforms("real", 8)
    options = {"on": "piper", "steps": 12, "batch_size": 4, "replay": ["none"]}
    base = load_detector(whisper).score(clips)
    plain, retain = (
        load_detector(finetune(whisper, small_data, tmp_path / method, method=method, **options)).score(clips)
        - base
        for method in ("plain", "retain")
    )
    assert retain.std() < plain.std() / 2
    assert record(tmp_path / "retain")["settings"]["replay"] == []
    assert load_detector(tmp_path / "plain").generators_seen == ["world", "piper"]


@pytest.mark.parametrize("method", ["plain", "retain"])
def test_an_interrupted_run_ends_as_an_unbroken_one(tiny, small_data, tmp_path, method):
    totals = []

    def interrupt(description, done, total):
        if description.startswith("Fine-tuning"):
            totals.append(total)
            if done == 3 and total == 6:
                raise KeyboardInterrupt

    with reported_to(interrupt):
        with pytest.raises(KeyboardInterrupt):
            finetune(tiny, small_data, tmp_path / "broken", method=method, **QUICK)
        finetune(tiny, small_data, tmp_path / "broken", method=method, **QUICK)
    assert totals[-1] == 4
    unbroken, other_seed = (
        finetune(tiny, small_data, tmp_path / str(seed), method=method, seed=seed, **QUICK) for seed in (0, 1)
    )
    assert weights(tmp_path / "broken") == weights(unbroken) != weights(other_seed)


def test_batches_are_balanced_and_a_missing_validation_split_is_held_out(small_data, tiny, tmp_path):
    data = build(
        small_data.parent / "source", tmp_path, splits=(0.75, 0, 0.25), conditions=["clean"], workers=1
    )
    dataset = BuiltDataset.open(data)
    read = read_training_data(dataset, ["world", "piper"], training_settings(dataset, "all", "plain", 0, {}))
    train, validation = (
        {clip.speaker for clips in pools.values() for clip in clips}
        for pools in (read.train, read.validation)
    )
    test = {clip.speaker for clip in stored(data, "test")}
    assert train and validation and len(train | validation | test) == len(train) + len(validation) + len(test)
    draws = Draws(read.train, {"world": 0.5, "piper": 0.5}, build_detector(tiny), 20, 0)
    assert {tuple(name for _, name in draws[index]) for index in range(20)} == {
        ("real", "world"),
        ("real", "piper"),
    }


def test_a_named_fake_label_is_kept(small_data, tmp_path):
    base = save_tiny_classifier(tmp_path / "base", ("LABEL_0", "LABEL_1"))
    tuned = finetune(base, small_data, tmp_path / "out", fake_label="LABEL_0", **QUICK | {"steps": 1})
    assert build_detector(tuned).fake_classes == (0,)


@pytest.mark.parametrize(
    "base, options, code",
    [
        (None, {"batch_size": 3}, "bad_option"),
        (None, {"seed": -1}, "bad_option"),
        (None, {"on": []}, "bad_option"),
        (None, {"precision": "int8"}, "bad_option"),
        (None, {"layers": 1}, "bad_option"),
        (None, {"encoder": "openai/whisper-tiny"}, "bad_option"),
        (None, {"conditions": "studio"}, "unknown_condition"),
        (None, {"learning_rate": 1e30, "steps": 3}, "diverged"),
        ("openai/whisper-tiny", {"method": "retain"}, "bare_encoder"),
        ("support:Loudness", {}, "not_trainable"),
        (["support:Loudness", "starter"], {}, "several_detectors"),
    ],
)
def test_mistakes(tiny, small_data, tmp_path, base, options, code):
    with pytest.raises(InputError) as raised:
        finetune(base or tiny, small_data, tmp_path, **QUICK | options)
    assert raised.value.code == code and not (tmp_path / "training.json").exists()


def test_an_unknown_generator_is_named(tiny, small_data, tmp_path):
    with pytest.raises(InputError, match="'foice'"):
        finetune(tiny, small_data, tmp_path, on="foice")


def test_a_study_in_two_processes(tiny, small_data, tmp_path):
    options = ["--data", small_data, "--on", "piper", "--out", tmp_path, "--steps", 2, "--batch-size", 4]
    options += ["--encoder", tiny, "--methods", "plain,retain,expert", "--json"]
    printed = json.loads(two_processes("-m", "foice_eval", "study", tiny, *options))
    trainings = {row["training"] for row in printed["results"]}
    assert trainings == {"base", "recalibrated", "plain", "retain", "expert"}
    assert weights(tmp_path / "checkpoints/tiny-retain-seed0") != weights(tiny)
    assert record(tmp_path / "checkpoints/tiny-plain-seed0")["validation"]["piper"]["n_fake"] == 3


def test_a_trained_classifier_is_told_by_its_weights(small_data, tmp_path):
    base = save_tiny_classifier(tmp_path / "base", ("fake", "real"))
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps(config | {"architectures": ["MyDetector"]}))
    tuned = finetune(base, small_data, tmp_path / "out", **QUICK | {"steps": 1, "learning_rate": 1e-9})
    assert load_detector(tuned).score(waveforms()) == pytest.approx(
        load_detector(base).score(waveforms()), abs=1e-3
    )


@pytest.mark.parametrize("family", ["aasist", "wav2vec2"])
def test_a_model_from_load_model_trains_forwards_in_a_trainer(family, tmp_path):
    torch.manual_seed(0)
    if family == "aasist":
        models.AasistForAudioClassification(
            models.AasistConfig(channels=[4] * 6, input_samples=9000)
        ).save_pretrained(tmp_path / "base")
    else:
        save_tiny_classifier(tmp_path / "base", ("fake", "real"), mask_time_prob=0.0)
    clips = [
        *(np.resize(clip, 9000) for clip in waveforms(count=2)),
        *(np.sin(np.arange(9000, dtype=np.float32) * pitch) for pitch in (1, 1.1)),
    ]
    rows = [{"input_values": clip, "label": label} for clip, label in zip(clips, (0, 0, 1, 1), strict=True)]
    model = load_model(tmp_path / "base")
    model.save_pretrained(shutil.copytree(tmp_path / "base", tmp_path / "same"))
    assert load_detector(tmp_path / "same").score(clips) == pytest.approx(
        load_detector(tmp_path / "base").score(clips), abs=1e-5
    )
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=25, learning_rate=5e-3, save_strategy="no", report_to="none", use_cpu=True
    )
    trainer = transformers.Trainer(
        model, arguments, None, rows, rows, compute_metrics=partial(compute_metrics, warn=False)
    )
    trainer.train()
    assert trainer.evaluate()["eval_EER"] == 0
    model.save_pretrained(tmp_path / "base")
    scores = load_detector(tmp_path / "base").score(clips)
    assert scores[:2].max() < scores[2:].min()


def test_several_gpus_and_no_launcher_train_as_one_does(tiny, small_data, tmp_path, monkeypatch):
    quick = QUICK | {"steps": 1}
    one = finetune(tiny, small_data, tmp_path / "one", **quick)
    with pytest.raises(InputError, match="device 'cuda:99' is not available"):
        finetune(tiny, small_data, tmp_path / "none", device="cuda:99", **quick)
    monkeypatch.setattr(transformers.TrainingArguments, "n_gpu", property(lambda arguments: 2))
    assert weights(finetune(tiny, small_data, tmp_path / "two", device="cpu", **quick)) == weights(one)
