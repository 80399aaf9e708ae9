"""Headlines, thresholds and the catalogue, without a server."""

import json
import shutil

import numpy as np
import pytest
import torch
from foice_eval.app.inputs.score_files import ScoreForm
from foice_eval.app.inputs.speech import speech_spans
from foice_eval.app.outcomes.headlines import headline, unjudgeable
from foice_eval.app.outcomes.recordings import checked
from foice_eval.app.outcomes.thresholds import Measurement, Moved
from simulation import simulated_run
from support import speech, waveforms, write
from visiting import ByLength, Steered

from foice_dataset.audio import RATE, decode
from foice_eer_metric import InputError
from foice_eval.app import catalogue, hub_models, limits
from foice_eval.app.store import Store
from foice_eval.app.tabs.score_file import measurement
from foice_eval.detectors.protocol import ResolvedDetector
from foice_eval.results.rows import Measuring
from foice_eval.scoring.recordings import judged


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([6], "Sounds fake. Strong"),
        ([3.5], "Sounds fake. Moderate"),
        ([2.9], "Unsure"),
        ([1.1], "Unsure"),
        ([0.5], "Sounds real. Moderate"),
        ([-6, 2.5], "Sounds real. Strong"),
        ([-6, 4], "Parts sound fake. Moderate"),
    ],
)
def test_the_headline_follows_the_distance_from_the_threshold(scores, expected):
    windows = [{"start": 4 * at, "end": 4 * at + 4, "score": score} for at, score in enumerate(scores)]
    said = headline(judged(ResolvedDetector.of(Steered()), {"windows": windows, "warnings": []}, 2))
    assert f"{said.title}. {said.strength}".startswith(expected)


def refusal(waveform):
    waveform = np.asarray(waveform, np.float32)
    found = unjudgeable(len(waveform) / RATE, speech_spans(waveform))
    return found and found.kind


def test_only_speech_gets_a_verdict():
    seconds, threads, (voice,) = np.arange(3 * RATE) / RATE, torch.get_num_threads(), waveforms()
    hiss = np.random.default_rng(0).normal(0, 0.1, len(seconds))
    beeps = 0.3 * np.sin(2 * np.pi * 880 * seconds) * (seconds % 0.5 < 0.25)
    assert [refusal(each) for each in (hiss, beeps, 0 * hiss)] == ["no speech"] * 3
    assert refusal(voice[8000:8800]) == "too short"
    assert [refusal(each) for each in (voice, voice / 30, *waveforms("fake/griffinlim"))] == [None] * 3
    assert torch.get_num_threads() == threads


def test_rain_is_no_speech(shared):
    rain = sorted(path for path in (shared / "data/noise").glob("rain/*"))[:3]
    assert {refusal(decode(path)) for path in rain} == {"no speech"}


def test_a_window_without_speech_is_left_out_and_known_errors_are_told(tmp_path, monkeypatch):
    hiss = np.random.default_rng(0).normal(0, 0.02, 5 * RATE)
    audio = write(
        tmp_path / "pause.webm", np.concatenate([waveforms()[0][: 3 * RATE], hiss]), RATE, "webm", "libopus"
    )
    offered = catalogue.Catalogue([ByLength("sharp", 4), "aasist"], allow_any_hub_model=False)
    assert "two in three real clips fake" in offered.known_errors("aasist")
    monkeypatch.setattr(offered, "known_errors", {"sharp": "It hears only length."}.get)
    said = checked(offered, Store(tmp_path / "store"), str(audio), "sharp").headline
    assert "Only 1 of 2 windows" in said and "It hears only length." in said


def test_detectors_with_their_own_thresholds_are_shifted_together():
    run = simulated_run(detectors={"plain": 2, "tuned": 2}, calibrated={"tuned": 1.25})
    moved = Moved.of(Measurement(run, Measuring(), "simulated"))
    assert (moved.slider.label, moved.run) == ("Shift the thresholds", run)
    assert [row["threshold"] for row in moved.to_position(1).run.pooled] == [1, 2.25]
    assert [row["frr"] for row in moved.to_preset("1 % false alarms").run.pooled] == [0, 0]
    for row in moved.to_preset("EER point").run.pooled:
        assert row["far"] == pytest.approx(row["frr"], abs=0.03)


def test_a_moved_threshold_keeps_a_score_files_scale_and_advice(tmp_path):
    (tmp_path / "s.csv").write_text("id,label,score\na,real,0.9\nb,real,0.7\nc,fake,0.6\nd,fake,0.2\n")
    moved = Moved.of(measurement(ScoreForm(str(tmp_path / "s.csv"), higher_is="real")))
    assert moved.slider[:3] == (0, 1, 0.5)
    (row,) = moved.to_position(0.7).run.pooled
    assert (row["far"], row["frr"]) == (0, 0.5)
    (row,) = moved.to_position(3).run.pooled
    assert "that of fake clips. Move the Threshold slider" in " ".join(row["warnings"])
    assert "calibrate" not in " ".join(row["warnings"])


def test_any_hub_id_never_means_a_path(tiny, monkeypatch):
    monkeypatch.chdir(tiny.parents[1])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    offered = catalogue.Catalogue(["aasist"], allow_any_hub_model=True)
    for name in (str(tiny), f"./{tiny.parent.name}/tiny", "../x", "aasist:x.pth"):
        with pytest.raises(InputError, match="not offered"):
            offered.get(name)
    with pytest.raises(InputError, match="could not be loaded"):
        offered.get(f"{tiny.parent.name}/tiny")


def test_a_visitors_hub_model_is_limited_by_its_files_and_by_its_settings(tiny, tmp_path, monkeypatch):
    offered = catalogue.Catalogue(["aasist"], allow_any_hub_model=True)
    monkeypatch.setattr(limits, "HUB_MODEL_MEGABYTES", 100)
    with pytest.raises(InputError, match="takes 144 MB, and the limit is 100 MB"):
        offered.get("openai/whisper-tiny")
    inflated = shutil.copytree(tiny, tmp_path / "inflated")
    settings = json.loads((inflated / "config.json").read_text())
    (inflated / "config.json").write_text(json.dumps(settings | {"intermediate_size": 10**9}))
    monkeypatch.setattr(hub_models, "_snapshot", {"a/tiny": str(tiny), "a/inflated": str(inflated)}.get)
    assert offered.get("a/tiny").score([decode(speech()[0])]).shape == (1,)
    with pytest.raises(InputError, match="the limit is 100 MB"):
        offered.get("a/inflated")


def test_the_sample_detector_is_made_on_first_use_and_models_are_limited(tiny, small_data, monkeypatch):
    monkeypatch.setattr("foice_dataset.SAMPLE", small_data.parent / "source")
    monkeypatch.setattr("foice_eval.workflows.demo._STEPS", 1)
    monkeypatch.setattr(limits, "LOADED_MODELS", 1)
    offered = catalogue.Catalogue([str(tiny), catalogue.SAMPLE_DETECTOR], allow_any_hub_model=False)
    first = offered.get("tiny")
    assert offered.get("tiny") is first
    assert offered.get(catalogue.SAMPLE_DETECTOR).generators_seen == ["world", "piper", "griffinlim"]
    assert offered.get("tiny") is not first
