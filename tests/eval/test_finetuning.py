import json

import numpy as np
import pytest
from support import pipeline_log_odds, save_tiny_classifier, stored, two_processes, waveforms

from foice_dataset import build
from foice_dataset.progress import reported_to
from foice_dataset.storage.reader import BuiltDataset
from foice_eer_metric import InputError
from foice_eval import evaluate, finetune, load_detector
from foice_eval.detectors.classifiers import load_classifier
from foice_eval.detectors.options import LoadOptions
from foice_eval.training.data import Draws, read_training_data

QUICK = {"on": "piper", "steps": 6, "batch_size": 4, "learning_rate": 1e-3}


def weights(folder):
    return load_classifier(folder, LoadOptions()).weights_digest()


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
    assert not list(whisper.glob(".training*"))


def test_a_bare_wav2vec2(small_data, tmp_path, foice):
    options = ["--on", "world,PIPER", "--layers", 1, "--steps", 1, "--batch-size", 2]
    foice("finetune", "facebook/wav2vec2-base-960h", "--data", small_data, "--out", tmp_path, *options)
    detector = load_detector(tmp_path)
    assert detector.score(waveforms()) == pytest.approx(pipeline_log_odds(tmp_path, waveforms()), abs=1e-3)
    assert detector.generators_seen == ["world", "piper"]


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
    read = read_training_data(BuiltDataset.open(data), ["world", "piper"], ["clean"])
    train, validation = (
        {clip.speaker for clips in pools.values() for clip in clips}
        for pools in (read.train, read.validation)
    )
    test = {clip.speaker for clip in stored(data, "test")}
    assert train and validation and len(train | validation | test) == len(train) + len(validation) + len(test)
    draws = Draws(read.train, {"world": 0.5, "piper": 0.5}, load_classifier(tiny, LoadOptions()), 20, 0)
    assert {tuple(name for _, name in draws[index]) for index in range(20)} == {
        ("real", "world"),
        ("real", "piper"),
    }


def test_a_named_fake_label_is_kept(small_data, tmp_path):
    base = save_tiny_classifier(tmp_path / "base", ("LABEL_0", "LABEL_1"))
    assert load_classifier(
        finetune(base, small_data, tmp_path / "out", fake_label="LABEL_0", **QUICK), LoadOptions()
    ).fake_classes == (0,)


def test_mistakes(tiny, small_data, tmp_path):
    with pytest.raises(InputError, match="no generator 'foice'"):
        finetune(tiny, small_data, tmp_path, on="foice")
    with pytest.raises(InputError, match="nothing to retain"):
        finetune("openai/whisper-tiny", small_data, tmp_path, on="world", method="retain")
    with pytest.raises(InputError, match="would be lost"):
        finetune(tiny, small_data, save_tiny_classifier(tmp_path), on="world")


def test_a_study_in_two_processes(tiny, small_data, tmp_path):
    options = [
        "--data",
        small_data,
        "--on",
        "piper",
        "--out",
        tmp_path,
        "--steps",
        2,
        "--batch-size",
        4,
        "--json",
    ]
    printed = json.loads(two_processes("-m", "foice_eval", "study", tiny, *options))
    assert {row["training"] for row in printed["results"]} == {"base", "plain", "retain"}
    assert weights(tmp_path / "checkpoints/tiny-retain-seed0") != weights(tiny)
    assert record(tmp_path / "checkpoints/tiny-plain-seed0")["validation"]["piper"]["n_fake"] == 3
