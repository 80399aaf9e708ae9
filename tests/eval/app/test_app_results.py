"""Headlines, the slider and the menu of detectors, without a browser."""

import json
import shutil

import numpy as np
import pytest
from local_hub import local_hub, publish
from scipy.io import wavfile
from simulation import simulated_run
from support import waveforms

from foice_eer_metric import InputError
from foice_eval.app import DEFAULT_DETECTORS, limits
from foice_eval.app.menu import SAMPLE_DETECTOR, About, Menu
from foice_eval.app.slider import Slider
from foice_eval.app.tabs.score_file import measure_upload
from foice_eval.app.verdict_card import headline, show_verdict
from foice_eval.report.page import distribution


@pytest.mark.parametrize(
    ("verdict", "score", "catches_modern_fakes", "expected"),
    [
        ("fake", 6, False, ("Sounds fake", "Strong signal", True)),
        ("fake", 3.5, True, ("Sounds fake", "Moderate signal", True)),
        ("partly fake", -6, True, ("Parts sound fake", "Moderate signal", True)),
        ("real", -6, True, ("Sounds real", "Strong signal", False)),
        ("real", -6, None, ("Sounds real", "Weak evidence", False)),
        ("real", -6, False, ("No sign of a fake", "Weak evidence", False)),
    ],
)
def test_a_headline_claims_no_more_than_the_detector_can(verdict, score, catches_modern_fakes, expected):
    result = {"verdict": verdict, "score": score, "threshold": 2, "peak_score": 7, "peak_threshold": 5}
    title, strength, needle = headline(result, About("", catches_modern_fakes=catches_modern_fakes))
    assert (title, strength, needle > 0.5) == expected


@pytest.mark.parametrize(("left", "named"), [(0, "on channel 2 sounds"), (1, "on channels 1 and 2 sounds")])
def test_the_card_names_every_flagged_channel(space, steered, tmp_path, left, named):
    first, second = (np.resize(sound, 32_000) for sound in waveforms(count=2))
    wavfile.write(tmp_path / "call.wav", 16_000, np.stack([left * first, second], axis=1))
    assert named in show_verdict(space, str(tmp_path / "call.wav"), "steered").headline


def test_every_default_detector_is_described():
    menu = Menu(DEFAULT_DETECTORS, allow_any_hub_model=False)
    assert menu.names[:3] == ["starter", "antideepfake-small", "spectra-aasist3"]
    assert len({menu.about(name).description for name in menu.names}) == len(DEFAULT_DETECTORS)
    assert [name for name in menu.names if menu.about(name).catches_modern_fakes] == menu.names[1:3]


def rates(slider, key):
    return [row[key] for row in slider.run.at(slider.thresholds).pooled]


def test_detectors_with_their_own_thresholds_are_shifted_together():
    run = simulated_run(detectors={"plain": 2, "tuned": 2}, calibrated={"tuned": 1.25})
    slider = Slider(run, run.thresholds)
    assert slider.control.value == 0 and run.at(slider.thresholds) is run
    assert rates(slider.move_to(1), "threshold") == [1, 2.25]
    assert rates(slider.choose_preset("1% false alarms"), "frr") == [0, 0]
    at_eer = slider.choose_preset("EER point")
    assert rates(at_eer, "far") == pytest.approx(rates(at_eer, "frr"), abs=0.03)
    assert rates(at_eer, "threshold_source") == ["eer_point"] * 2


def test_the_slider_is_on_a_score_files_own_scale_and_stays_within_it(tmp_path):
    (tmp_path / "s.csv").write_text("id,label,score\na,real,0.9\nb,real,0.7\nc,fake,0.6\nd,fake,0.2\n")
    run = measure_upload(str(tmp_path / "s.csv"), higher_is="real")
    slider = Slider(run, run.thresholds)
    assert slider.control[:3] == (0, 1, 0.5)
    assert rates(slider.move_to(0.7), "far") + rates(slider.move_to(0.7), "frr") == [0, 0.5]
    assert (slider.move_to(3).control.value, rates(slider.move_to(3), "frr")) == (1, [1])


def test_constant_scores_are_drawn_at_a_preset(tmp_path):
    (tmp_path / "s.csv").write_text("id,label,score\na,real,1650\nb,fake,1650\n")
    run = measure_upload(str(tmp_path / "s.csv"), score_type="log_odds")
    assert "<svg" in distribution(run.at(Slider(run, run.thresholds).choose_preset("EER point").thresholds))
    assert run.at(2000, "slider").thresholds["s"].text == "2000"


def test_any_hub_id_never_means_a_path(tiny, monkeypatch):
    monkeypatch.chdir(tiny.parents[1])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    menu = Menu(["aasist"], allow_any_hub_model=True)
    for name in (str(tiny), f"./{tiny.parent.name}/tiny", "../x", "aasist:x.pth"):
        with pytest.raises(InputError, match="not offered"):
            menu.get(name)
    with pytest.raises(InputError, match="could not be loaded"):
        menu.get(f"{tiny.parent.name}/tiny")


def test_a_visitors_hub_model_is_limited_by_its_files_and_by_its_settings(tiny, tmp_path, monkeypatch):
    inflated = shutil.copytree(tiny, tmp_path / "inflated")
    settings = json.loads((inflated / "config.json").read_text())
    (inflated / "config.json").write_text(json.dumps(settings | {"intermediate_size": 10**9}))
    heavy = shutil.copytree(tiny, tmp_path / "heavy")
    (heavy / "model.safetensors").write_bytes(bytes(6 * limits.MEGABYTE))
    monkeypatch.setattr(limits, "HUB_MODEL_MEGABYTES", 5)
    menu = Menu(["aasist"], allow_any_hub_model=True)
    with local_hub(tmp_path, monkeypatch) as hub:
        for folder in (tiny, inflated, heavy):
            publish(hub, f"a/{folder.name}", folder)
        with pytest.raises(InputError, match="takes 6 MB, and the limit is 5 MB"):
            menu.get("a/heavy")
        assert hub.downloads == 0
        assert menu.get("a/tiny").score(waveforms()).shape == (1,) and menu.get("a/tiny").name == "a/tiny"
        with pytest.raises(InputError, match="the limit is 5 MB"):
            menu.get("a/inflated")


def test_the_sample_detector_is_made_on_first_use_and_models_are_limited(tiny, small_data, monkeypatch):
    monkeypatch.setattr("foice_dataset.SAMPLE", small_data.parent / "source")
    monkeypatch.setattr("foice_eval.workflows.demo._STEPS", 1)
    monkeypatch.setattr(limits, "LOADED_MODELS", 1)
    menu = Menu([str(tiny), SAMPLE_DETECTOR], allow_any_hub_model=False)
    first = menu.get("tiny")
    assert menu.get("tiny") is first
    assert set(menu.get(SAMPLE_DETECTOR).generators_seen) == {"world", "piper", "griffinlim"}
    assert menu.get("tiny") is not first
