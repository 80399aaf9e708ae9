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
from foice_eer_metric import InputError
from foice_eval import evaluate, finetune, load_detector, load_model, study
from foice_eval.detectors.loading import build_detector
from foice_eval.detectors.spec import DetectorSpec
from foice_eval.detectors.starter.loading import assemble, read_encoder
from foice_eval.models.probe import LogMel, PooledEncoder
from foice_eval.training import ridge
from foice_eval.training.data import augmentations, read_training_data
from foice_eval.training.probing import _fit_heads
from foice_eval.training.trainer import Draws
from foice_eval.workflows.finetune import training_settings

WHISPER = "openai/whisper-tiny"


def record(folder, name="training.json"):
    return json.loads((folder / name).read_text())


def silenced(waveform, rng):
    return waveform * 0


@pytest.fixture(scope="module")
def probe(small_data, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("probe")
    return finetune([WHISPER, tiny], small_data, out, on="all", method="probe", layers=1)


def test_a_probe_on_two_encoders_learns_and_opens_in_the_pipeline(probe, small_data):
    real = waveforms(count=2)
    clips = [*real, np.tile(real[0], 16)[: 29 * 16_000], real[0][:500]]
    assert load_detector(probe).score(clips) == pytest.approx(pipeline_log_odds(probe, clips), abs=2e-3)
    rows = evaluate(probe, small_data, split="train", where="condition=clean").results
    assert len(rows) == 3 and max(row["eer"] for row in rows) < 0.2
    assert record(probe)["generators_seen"] == ["griffinlim", "piper", "world"]
    assert [len(each.network.state_dict()) < 40 for each in load_model(probe).encoders] == [True, True]
    assert record(probe)["settings"]["augment"] == []
    for condition in ("clean", "noisy"):
        real = [decode(clip.audio) for clip in stored(small_data, "validation", condition) if not clip.label]
        assert load_detector(probe).score(real).max() < 0
    card = (probe / "README.md").read_text()
    assert "import foice_eval.models" in card and f"A probe on {WHISPER} and tiny" in card


def test_neither_loudness_nor_length_nor_silence_nor_padding_moves_a_score(probe):
    second = waveforms()[0][:16_000] + np.random.default_rng(0).normal(0, 0.01, 16_000).astype(np.float32)
    scores = load_detector(probe).score([second, second / 10, np.tile(second, 3), np.pad(second, 8000)])
    assert scores == pytest.approx([scores[0]] * 4, abs=2e-3)
    padded, mask = torch.tensor(np.pad(second, (0, 900)))[None], (torch.arange(16_900) < 16_000)[None]
    logits = load_model(probe)(padded, mask).logits[0].detach()
    assert float(logits[1] - logits[0]) == pytest.approx(scores[0], abs=2e-3)


def test_fakes_that_differ_only_in_length_are_not_told_apart(tiny, tmp_path, caplog):
    rng = np.random.default_rng(0)
    for split, count in (("train", 40), ("test", 60)):
        for number in range(count):
            kind, seconds = ("fake/cut", rng.uniform(1, 1.6)) if number % 2 else ("real", rng.uniform(2, 3))
            noise = rng.normal(0, 0.1, round(16_000 * seconds))
            write(tmp_path / "source" / split / kind / f"{split}{number}" / f"{number}.flac", noise)
    write(tmp_path / "source/train/fake/cut/brief/brief.flac", rng.normal(0, 0.1, 8000))
    data = build(tmp_path / "source", tmp_path / "data", conditions=["clean"], workers=1)
    made = finetune(tiny, data, tmp_path / "probe", on="cut", method="probe")
    assert "brief.flac" in caplog.text
    assert 0.35 < evaluate(made, data).results[0]["eer"] < 0.65


def test_other_seeds_and_targets_encode_nothing(probe, small_data, tiny, tmp_path, foice, monkeypatch):
    monkeypatch.setattr(PooledEncoder, "forward", lambda *_: pytest.fail("encoded again"))
    options = ["--method", "probe", "--layers", 1, "--seed", 3, "--on", "world"]
    foice("finetune", tiny, WHISPER, "--data", small_data, "--out", tmp_path, *options)
    assert record(tmp_path)["settings"]["encoder"] == ["tiny", WHISPER]


@pytest.mark.parametrize("family, settings", [("Wav2Vec2", {"do_stable_layer_norm": True}), ("WavLM", {})])
def test_dropping_layers_leaves_the_earlier_ones_as_they_are(tmp_path, family, settings):
    save_tiny_classifier(tmp_path, family=family, num_hidden_layers=3, **settings)
    encoder = read_encoder(DetectorSpec(tmp_path), 3)
    windows = torch.randn(2, 16_000, generator=torch.Generator().manual_seed(0))
    deep, shallow = (assemble([encoder.first(layers)]).encoders[0](windows) for layers in (3, 1))
    assert len(shallow) == 2 and torch.equal(shallow, deep[:2])


def test_the_mel_spectrogram_is_whispers():
    second = waveforms()[0][:16_000]
    theirs = WhisperFeatureExtractor(chunk_length=1)(second, sampling_rate=16_000).input_features
    assert LogMel(80, 16_000)(torch.tensor(second)[None]).numpy() == pytest.approx(theirs, abs=1e-4)


def simulated(seed, clips=120):
    """Layer 1 holds each generator's own trace, and layer 3 one that all generators share."""
    rng, number = np.random.default_rng(seed), np.arange(clips)
    label, generator, corpus = number % 2, number // 2 % 3, number // 40
    rows = pd.DataFrame({"id": number, "speaker": number // 4, "corpus": corpus}).astype(str)
    rows = rows.assign(label=label, generator=np.where(label, generator.astype(str), "real"))
    features = rng.normal(size=(clips, 6, 8)).astype(np.float32)
    features[number, 1, generator] += 20 * label
    features[:, 3, 0] += 6 * label
    return features, rows


@pytest.mark.parametrize("seed", range(3))
def test_the_depth_is_the_one_that_serves_other_generators(seed):
    features, rows = simulated(seed)
    choices = ridge.cross_validate([features], rows, seed)
    assert {choice.layers for choice in choices} == {(depth,) for depth in range(1, 6)}
    assert choices[0].layers[0] >= 3
    # Were the generators not told apart, their own traces would seem to be enough.
    blind = ridge.cross_validate([features], rows.assign(generator=rows.label.astype(str)), seed)
    shallow = [min(each.loss for each in own if each.layers == (1,)) for own in (blind, choices)]
    assert shallow[0] < shallow[1] / 3


def test_held_out_errors_are_those_of_fitting_again():
    table, targets = np.random.default_rng(0).normal(size=(30, 8)), np.resize([1.0, -1.0], 30)
    inverse, fold = np.linalg.inv(table @ table.T + np.eye(30)), np.arange(5)
    refitted = Ridge(1, fit_intercept=False).fit(table[5:], targets[5:])
    errors = ridge.held_out_errors(inverse, targets, [fold], np.zeros(30))
    assert errors[:5] == pytest.approx(targets[:5] - refitted.predict(table[:5]))


def test_held_out_heads_score_training_clips_as_the_final_head_scores_new_speakers():
    """With more features than clips, a head's own scores for them would be perfect and tell nothing."""
    rng, number = np.random.default_rng(0), np.arange(400)
    rows = pd.DataFrame(
        {"id": number.astype(str), "label": number // 4 % 2, "speaker": (number // 4).astype(str)}
    )
    features = rng.normal(size=(100, 2, 300)).repeat(4, axis=0) + 0.3 * rng.normal(size=(400, 2, 300))
    by_row = [[each] for each in features.astype(np.float32)]
    speakers = dict(zip(rows.id, rows.speaker, strict=True))
    head, heads = _fit_heads(by_row, rows[:200], ridge.Choice((1,), 1e-4, 0), speakers, 0)
    real = np.flatnonzero(rows.label == 0)
    own, held_out = (
        [fit(row)(by_row[row]) for row in real] for fit in (lambda _: head, lambda row: heads[str(row)])
    )
    assert own[100:] == held_out[100:] and np.mean(own[:100]) < -0.9
    assert np.mean(held_out[:100]) == pytest.approx(np.mean(own[100:]), abs=0.2)


def test_augmentation_is_fresh_and_alike_for_both_classes(small_data, tiny):
    dataset, network = BuiltDataset.open(small_data), build_detector(tiny)
    pools = read_training_data(dataset, ["world"], training_settings(dataset, "world", "plain", 0, {})).train
    draws = Draws(pools, {"world": 1.0}, network, 30, 0, augmentations([f"{__name__}:silenced"]))
    assert {tuple(clip.any() for clip, _ in draws[index]) for index in range(30)} == {
        (True,) * 2,
        (False,) * 2,
    }
    one = {name: clips[:1] for name, clips in pools.items()}
    draws = Draws(one, {"world": 1.0}, network, 30, 0, augmentations(["noisy"]))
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
    assert load_detector(second).score(real).max() < 0
    # The first probe was fitted on the train split, so only the 3 validation recordings are new to all.
    calibrations = [load_detector(each).calibration for each in (first, second)]
    assert [(each["n_real"], each["false_alarm_rate"]) for each in calibrations] == [(9, 0.34), (3, 0.75)]
    assert calibrations[0]["conditions"] == ["clean", "noisy"] and calibrations[0]["recordings"]
    assert load_detector(second).generators_seen == ["world", "piper"]
    clips = [*real, *waveforms("fake/piper", 2)]
    own = [Loudness(), *(load_detector(second / each["path"]) for each in members[1:])]
    mapped = [
        m["scale"] * np.array(d.score(clips), float) + m["offset"] for m, d in zip(members, own, strict=True)
    ]
    assert load_detector(second).score(clips) == pytest.approx(np.max(mapped, axis=0))


def test_a_study_gives_such_a_base_an_expert_and_a_recalibration(small_data, tiny, tmp_path):
    options = {"on": "world", "encoder": str(tiny), "false_alarm_rate": 0.34}
    run = study("support:Loudness", small_data, tmp_path, **options)
    rows = {
        row["training"]: row
        for row in run.results
        if (row["generator"], row["condition"]) == ("world", "clean")
    }
    assert list(rows) == ["base", "recalibrated", "expert"]
    assert rows["recalibrated"]["eer"] == rows["base"]["eer"]
    assert rows["recalibrated"]["threshold"] != rows["base"]["threshold"]
    with pytest.raises(InputError) as raised:
        study("support:Loudness", small_data, tmp_path, methods=["plain"], **options)
    assert raised.value.code == "not_trainable"


@pytest.mark.parametrize("seen, n_real, rate", [((), 9, 0.2), ("piper", 3, 0.5)])
def test_an_expert_states_the_rate_that_its_unseen_recordings_support(
    small_data, tiny, tmp_path, seen, n_real, rate
):
    """There is no validation split, so a base that knows this data leaves only the held-out speakers."""
    for split in ("train", "validation"):
        shutil.copytree(small_data.parent / "source" / split, tmp_path / "source/train", dirs_exist_ok=True)
    data = build(tmp_path / "source", tmp_path / "data", conditions=["clean", "noisy"], workers=1)
    made = finetune(tiny, data, tmp_path / "out", on="world", method="expert", encoder=tiny, seen=seen)
    calibration = record(made, "detector.json")["calibration"]
    assert (calibration["n_real"], calibration["false_alarm_rate"]) == (n_real, rate)
    assert record(made)["settings"]["false_alarm_rate"] == rate


def test_mistakes_are_named(foice, probe, small_data, tiny, tmp_path):
    def refusal(*arguments):
        options = ["--data", small_data, "--on", "world", "--out", tmp_path]
        return foice("finetune", *arguments, *options, fails=1)

    assert "--method expert" in refusal(probe)
    assert "--method expert" in refusal(probe, "--method", "probe")
    assert "--method probe" in refusal(tiny, probe)
    assert "--encoder" in refusal(tiny, "--encoder", WHISPER)
    assert "'nosy'" in refusal(tiny, "--augment", "nosy")
    with pytest.raises(InputError, match="false_alarm_rate"):
        finetune(tiny, small_data, tmp_path, on="world", method="expert", false_alarm_rate=1)
