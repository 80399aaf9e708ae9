import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge
from support import Loudness, pipeline_log_odds, save_tiny_classifier, stored, waveforms, write
from transformers import WhisperFeatureExtractor

from foice_dataset import build
from foice_dataset.audio import decode
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError, measure
from foice_eval import evaluate, finetune, load_detector, load_model, study
from foice_eval.detectors.classifiers.encoders import assemble, read_encoder
from foice_eval.detectors.options import LoadOptions
from foice_eval.models.probe import LogMel, PooledEncoder
from foice_eval.training.augmenting import augmentations
from foice_eval.training.base_model import load_classifier
from foice_eval.training.data import read_training_data
from foice_eval.training.gradients.batches import Draws
from foice_eval.training.probes import head

WHISPER = "openai/whisper-tiny"


def record(folder, name="training.json"):
    return json.loads((folder / name).read_text())


def silenced(waveform, rng):
    return waveform * 0


@pytest.fixture(scope="module")
def probe(small_data, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("probe")
    return finetune([WHISPER, tiny], small_data, out, on="all", method="probe", layers=1, augment="none")


def test_a_probe_on_two_encoders_learns_and_opens_in_the_pipeline(probe, small_data):
    real = waveforms(count=2)
    clips = [*real, np.tile(real[0], 16)[: 29 * 16_000], real[0][:500]]
    assert load_detector(probe).score(clips) == pytest.approx(pipeline_log_odds(probe, clips), abs=2e-3)
    rows = evaluate(probe, small_data, split="train", where="condition=clean").results
    assert len(rows) == 3 and max(row["eer"] for row in rows) < 0.2
    assert record(probe)["generators_seen"] == ["griffinlim", "piper", "world"]
    assert [len(each.network.state_dict()) < 40 for each in load_model(probe).encoders] == [True, True]
    card = (probe / "README.md").read_text()
    assert "import foice_eval.models" in card and f"A probe on {WHISPER} and tiny" in card


def test_neither_loudness_nor_length_nor_silence_nor_padding_moves_a_score(probe):
    second = waveforms()[0][:16_000] + np.random.default_rng(0).normal(0, 0.01, 16_000).astype(np.float32)
    scores = load_detector(probe).score([second, second / 10, np.tile(second, 3), np.pad(second, 8000)])
    assert scores == pytest.approx([scores[0]] * 4, abs=2e-3)
    padded, mask = torch.tensor(np.pad(second, (0, 900)))[None], (torch.arange(16_900) < 16_000)[None]
    logits = load_model(probe)(padded, mask).logits[0].detach()
    assert float(logits[1] - logits[0]) == pytest.approx(scores[0], abs=2e-3)


def test_fakes_that_differ_only_in_length_are_not_told_apart(tiny, tmp_path, capsys):
    rng = np.random.default_rng(0)
    for split, count in (("train", 40), ("test", 60)):
        for number in range(count):
            kind, seconds = ("fake/cut", rng.uniform(1, 1.6)) if number % 2 else ("real", rng.uniform(2, 3))
            noise = rng.normal(0, 0.1, round(16_000 * seconds))
            write(tmp_path / "source" / split / kind / f"{split}{number}" / f"{number}.flac", noise)
    write(tmp_path / "source/train/fake/cut/brief/brief.flac", rng.normal(0, 0.1, 8000))
    data = build(tmp_path / "source", tmp_path / "data", conditions=["clean"], workers=1)
    made = finetune(tiny, data, tmp_path / "probe", on="cut", method="probe", augment="none")
    assert "brief.flac" in capsys.readouterr().err
    assert 0.35 < evaluate(made, data).results[0]["eer"] < 0.65


def test_other_seeds_and_targets_encode_nothing(probe, small_data, tiny, tmp_path, foice, monkeypatch):
    monkeypatch.setattr(PooledEncoder, "forward", lambda *_: pytest.fail("encoded again"))
    options = ["--method", "probe", "--layers", 1, "--augment", "none", "--seed", 3, "--on", "world"]
    foice("finetune", tiny, WHISPER, "--data", small_data, "--out", tmp_path, *options)
    assert record(tmp_path)["settings"]["encoder"] == ["tiny", WHISPER]


@pytest.mark.parametrize("family, settings", [("Wav2Vec2", {"do_stable_layer_norm": True}), ("WavLM", {})])
def test_dropping_layers_leaves_the_earlier_ones_as_they_are(tmp_path, family, settings):
    save_tiny_classifier(tmp_path, family=family, num_hidden_layers=3, **settings)
    encoder = read_encoder(str(tmp_path), "tiny", 3, LoadOptions())
    windows = torch.randn(2, 16_000, generator=torch.Generator().manual_seed(0))
    deep, shallow = (assemble([encoder.first(layers)]).encoders[0](windows) for layers in (3, 1))
    assert len(shallow) == 2 and torch.equal(shallow, deep[:2])


def test_the_mel_spectrogram_is_whispers():
    second = waveforms()[0][:16_000]
    theirs = WhisperFeatureExtractor(chunk_length=1)(second, sampling_rate=16_000).input_features
    assert LogMel(80, 16_000)(torch.tensor(second)[None]).numpy() == pytest.approx(theirs, abs=1e-4)


def simulated(seed, clips=60):
    """Layer 2 alone tells the classes apart, and in copies by another of its units."""
    rng = np.random.default_rng(seed)
    number = np.arange(clips).repeat(2)
    rows = pd.DataFrame({"id": number.astype(str), "label": number % 2, "speaker": (number // 4).astype(str)})
    rows = rows.assign(corpus=(number // 20).astype(str), is_copy=np.tile([False, True], clips))
    features = rng.normal(size=(2 * clips, 5, 8)).astype(np.float32)
    features[:, 2, 0] += 6 * rows.label * ~rows.is_copy
    features[:, 2, 1] += 6 * rows.label * rows.is_copy
    return features, rows


@pytest.mark.parametrize("seed", range(3))
def test_cross_validation_finds_the_layer_and_the_use_of_copies(seed):
    features, rows = simulated(seed)
    best = head.cross_validate([features], rows, [False, True], seed)[0]
    assert best.choice.is_augmented and best.choice.layers[0] >= 2
    assert measure(best.scores, rows.label, score_type="log_odds", warn=False)["eer"] < 0.1
    # The closed form is what refitting without the fold gives.
    table = np.concatenate([(x - x.mean(0)) * head._scales(x) for x in features.swapaxes(0, 1)], axis=1)
    table = table[:, : 8 * (best.choice.layers[0] + 1)] / np.sqrt(best.choice.layers[0] + 1)
    fold = head._folds(rows, "speaker", seed)[0]
    rest = rows.index.difference(fold)
    refitted = Ridge(best.choice.penalty).fit(table[rest], 2.0 * rows.label[rest] - 1, 1 / len(rows))
    assert best.scores[fold] == pytest.approx(refitted.predict(table[fold]), abs=1e-3)


def test_augmentation_is_fresh_and_alike_for_both_classes(small_data, tiny):
    pools = read_training_data(BuiltDataset.open(small_data), ["world"], ["clean"]).train
    classifier = load_classifier(tiny, LoadOptions())
    draws = Draws(pools, {"world": 1.0}, classifier, 30, 0, augmentations([f"{__name__}:silenced"]))
    assert {tuple(clip.any() for clip, _ in draws[index]) for index in range(30)} == {
        (True,) * 2,
        (False,) * 2,
    }
    one = {name: clips[:1] for name, clips in pools.items()}
    draws = Draws(one, {"world": 1.0}, classifier, 30, 0, augmentations(["noisy"]))
    assert 8 < len({draws[index][0][0].tobytes() for index in range(30)}) < 24


def test_experts_stack_on_a_base_that_cannot_be_trained(small_data, tiny, tmp_path):
    options = {"method": "expert", "encoder": str(tiny), "augment": "noisy", "false_alarm_rate": 0.34}
    first = finetune("support:Loudness", small_data, tmp_path / "first", on="world", **options)
    before = {path: path.read_bytes() for path in first.rglob("*") if path.is_file()}
    second = finetune(first, small_data, tmp_path / "second", on="piper", **options)
    assert before == {path: path.read_bytes() for path in before}
    members = record(second, "detector.json")["members"]
    assert [each["name"] for each in members] == ["Loudness", "world probe", "piper probe"]
    weights = "members/2/model.safetensors"
    assert (second / weights).read_bytes() == before[first / weights]
    assert "with an expert for piper" in (second / "README.md").read_text()

    real = [decode(clip.audio) for clip in stored(small_data, "validation") if not clip.label]
    assert 0 < (load_detector(second).score(real) >= 0).mean() <= 0.34
    clips = [*real, *waveforms("fake/piper", 2)]
    own = [Loudness(), *(load_detector(second / each["path"]) for each in members[1:])]
    mapped = [
        m["scale"] * np.array(d.score(clips), float) + m["offset"] for m, d in zip(members, own, strict=True)
    ]
    assert load_detector(second).score(clips) == pytest.approx(np.max(mapped, axis=0))


def test_a_study_gives_such_a_base_an_expert_and_a_recalibration(small_data, tiny, tmp_path):
    options = {"on": "world", "encoder": str(tiny), "augment": "none", "false_alarm_rate": 0.34}
    run = study("support:Loudness", small_data, tmp_path, **options)
    rows = {
        row["training"]: row
        for row in run.results
        if (row["generator"], row["condition"]) == ("world", "clean")
    }
    assert list(rows) == ["base", "recalibrated", "expert"]
    assert rows["recalibrated"]["eer"] == rows["base"]["eer"]
    assert rows["recalibrated"]["threshold"] != rows["base"]["threshold"]
    with pytest.raises(InputError, match="--method expert"):
        study("support:Loudness", small_data, tmp_path, methods=["plain"], **options)


def test_an_expert_without_a_validation_split_sets_its_threshold_on_held_out_speakers(
    small_data, tiny, tmp_path
):
    shutil.copytree(small_data.parent / "source/train", tmp_path / "source/train")
    data = build(tmp_path / "source", tmp_path / "data", conditions=["clean"], workers=1)
    made = finetune(
        tiny, data, tmp_path / "out", on="world", method="expert", encoder=str(tiny), augment="none"
    )
    assert record(made, "detector.json")["calibration"]["n_real"] == 3


def test_mistakes_are_named(foice, probe, small_data, tiny, tmp_path):
    def refusal(*arguments):
        return foice(
            "finetune", *arguments, "--data", small_data, "--on", "world", "--out", tmp_path, fails=1
        )

    assert "--method expert" in refusal(probe)
    assert "--method expert" in refusal(probe, "--method", "probe")
    assert "only --method probe" in refusal(tiny, tiny)
    assert "--encoder is for" in refusal(tiny, "--encoder", WHISPER)
    assert "No condition 'nosy'" in refusal(tiny, "--augment", "nosy")
    assert "expected a fraction" in refusal(tiny, "--method", "expert", "--false-alarm-rate", 1)
    (tmp_path / "README.md").write_text("mine")
    assert "README.md" in refusal(tiny, "--method", "expert", "--encoder", tiny)
    assert (tmp_path / "README.md").read_text() == "mine"
