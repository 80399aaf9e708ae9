import json
import shutil

import numpy as np
import pytest
from support import speech, write

import foice_eval
from foice_dataset import build
from foice_dataset.audio import decode
from foice_eer_metric import InputError, ScoreWarning
from foice_eval import calibrate, evaluate, load_detector, score_recording

CUES = """
import numpy as np

class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [100 + 7 * np.log(np.std(waveform)) for waveform in waveforms]

class Length(Level):
    def score(self, waveforms, sampling_rate):
        return [len(waveform) / sampling_rate for waveform in waveforms]

class Backwards(Level):
    def score(self, waveforms, sampling_rate):
        return -np.array(super().score(waveforms, sampling_rate))
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Fakes are louder and longer, each by 1.5 standard deviations. So the true log-odds are known."""
    root, rng, words = tmp_path_factory.mktemp("cues"), np.random.default_rng(0), decode(speech()[0])[8000:]
    for split in ("dev", "test"):
        for row in range(300):
            level, length = rng.normal(1.5 * (row % 2), 1, 2)
            clip = words[: int(4000 + 300 * length)]
            path = root / f"source/{split}/{'fake' if row % 2 else 'real'}/{row}.flac"
            write(path, clip / clip.std() * 0.01 * np.exp(0.3 * level))
    (root / "cues.py").write_text(CUES)
    build(root / "source", root / "data", conditions=["clean"], workers=1)
    return root


@pytest.fixture(scope="module")
def calibrated(root):
    return calibrate(f"{root}/cues.py:Level", root / "data", root / "calibrated", false_alarm_rate=0.1)


def test_the_order_stays_and_the_threshold_holds_on_new_clips(root, calibrated):
    raw, fitted = evaluate([f"{root}/cues.py:Level", calibrated], root / "data").results
    assert (raw["frr"], raw["threshold_source"], fitted["threshold_source"]) == (1, "default", "calibrated")
    assert (fitted["eer"], fitted["min_cllr"]) == pytest.approx((raw["eer"], raw["min_cllr"]))
    assert (
        fitted["frr"] == pytest.approx(0.1, abs=0.06)
        and fitted["cllr"] < fitted["min_cllr"] + 0.1 < raw["cllr"]
    )
    assert evaluate(calibrated, root / "data", split="dev").results[0]["frr"] == pytest.approx(0.1, abs=0.007)
    (member,) = json.loads((calibrated / "detector.json").read_text())["members"]
    assert member["scale"] * 7 * 0.3 == pytest.approx(1.5, abs=0.35)


def test_its_threshold_is_used_and_explained_unless_another_is_given(root, calibrated, foice, tmp_path):
    moved = shutil.copytree(calibrated, tmp_path / "moved")
    threshold = json.loads((moved / "detector.json").read_text())["calibration"]["threshold"]
    own, given = (score_recording(load_detector(moved), speech()[0], threshold=each) for each in (None, 9))
    assert (own["threshold"], own["threshold_source"]) == (threshold, "calibrated")
    assert (given["threshold"], given["threshold_source"]) == (9, "given")
    assert evaluate(moved, root / "data", threshold=1).results[0]["threshold"] == 1
    assert "10 % false alarms" in foice("evaluate", moved, "--data", root / "data", "--out", tmp_path / "run")
    assert json.loads(foice("score", moved, *speech(), "--json"))["results"][0]["threshold"] == threshold


def test_fusing_beats_each_member_and_a_second_fit_keeps_the_first(root, calibrated, foice, tmp_path):
    members = [f"{root}/cues.py:{name}" for name in ("Level", "Length")]
    out = shutil.copytree(calibrated, tmp_path / "fused")
    assert " x Level + " in foice("calibrate", *members, "--data", root / "data", "--out", out)
    fused, *alone = (row["eer"] for row in evaluate([out, *members], root / "data").results)
    assert fused < min(alone) - 0.04
    clips = [decode(speech()[0])]
    assert load_detector(out / "previous").score(clips) == load_detector(calibrated).score(clips)

    record = json.loads((out / "detector.json").read_text())
    (out / "detector.json").write_text(json.dumps({**record, "rule": "max"}))
    each = [
        member["scale"] * load_detector(source).score(clips, 16_000)[0] + member["offset"]
        for member, source in zip(record["members"], members, strict=True)
    ]
    assert load_detector(out).score(clips) == pytest.approx([max(each)])


def test_a_transformers_classifier_is_copied_in(tiny, small_data, tmp_path):
    base = shutil.copytree(tiny, tmp_path / "base")
    with pytest.warns(ScoreWarning, match="too few real clips"):
        out = calibrate(base, small_data, tmp_path / "out", conditions="Noisy")
    shutil.rmtree(base)
    run = evaluate([out, tiny], small_data)
    assert run.provenance["detectors"]["out"]["calibration"]["conditions"] == ["noisy"]
    ours, theirs = (own.score.to_numpy() for _, own in run.scores.groupby("detector"))
    assert np.corrcoef(ours, theirs)[0, 1] == pytest.approx(1)


def test_a_detector_that_is_backwards_is_never_turned_round(root, tmp_path):
    with pytest.warns(ScoreWarning, match="--fake-label"):
        out = calibrate(f"{root}/cues.py:Backwards", root / "data", tmp_path, false_alarm_rate=0.1)
    assert evaluate(out, root / "data").results[0]["eer"] > 0.7


def test_mistakes(root, tiny, source, tmp_path):
    level, data = f"{root}/cues.py:Level", root / "data"
    for arguments, options, message in [
        ((level, data, tmp_path), {"false_alarm_rate": 5}, "such as 0.01"),
        ((level, data, tmp_path), {"conditions": "opus"}, "it has clean"),
        ((level, data, tiny), {}, "belongs to something else"),
        (
            (level, build(source, tmp_path / "data", conditions=["clean"], workers=1), tmp_path),
            {},
            "no validation",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            calibrate(*arguments, **options)


MEMBERS = """
import numpy as np

class Treble:
    output, sampling_rate = "log_odds", 16_000

    def score(self, waveforms, sampling_rate):
        return [np.log(np.abs(np.fft.rfft(waveform)[-20:]).mean()) for waveform in waveforms]

class Level:
    output, sampling_rate, input_samples = "log_odds", 24_000, 3600

    def score(self, waveforms, sampling_rate):
        return [np.log(np.std(waveform[:3600])) for waveform in waveforms]

class Fussy:
    def score(self, waveforms, sampling_rate):
        return [np.nan for _ in waveforms]
"""


@pytest.fixture(scope="module")
def few(root):
    return build(root / "source", root / "few", conditions=["clean"], limit=40, workers=1)


@pytest.mark.filterwarnings("ignore:On these validation clips")
@pytest.mark.parametrize("window", [None, 0.2])
def test_the_folder_scores_as_it_was_fitted_whatever_its_members_take(few, tmp_path, window):
    (tmp_path / "members.py").write_text(MEMBERS)
    sources = [f"{tmp_path}/members.py:{name}" for name in ("Treble", "Level")]
    out = calibrate(sources, few, tmp_path / "out", false_alarm_rate=0.5, window=window)
    run = evaluate(out, few, split="dev", limit=40)
    assert run.results[0]["frr"] == pytest.approx(0.5, abs=0.05)
    assert run.provenance["detectors"]["out"]["window_seconds"] == (window and 0.15)
    with pytest.warns(ScoreWarning, match="not calibrated with this window"):
        evaluate(out, few, window=0.1, limit=4)


def test_recordings_are_scored_in_the_calibrated_window(root, few, tmp_path):
    out = calibrate(f"{root}/cues.py:Level", few, tmp_path, false_alarm_rate=0.5, window=0.2)
    assert score_recording(load_detector(out), speech()[0])["windows"][0]["end"] == 0.2


def test_two_thresholds_for_one_detector_stay_apart_in_a_run(root, calibrated, tmp_path):
    lax = calibrate(f"{root}/cues.py:Level", root / "data", tmp_path / "lax", false_alarm_rate=0.3)
    evaluate(calibrated, root / "data", tmp_path / "run", limit=8)
    strict, lax = evaluate(lax, root / "data", tmp_path / "run", limit=8, append=True).results
    assert lax["detector"] == "lax" and lax["threshold"] < strict["threshold"]


def test_a_detector_that_fails_is_explained(few, tmp_path):
    (tmp_path / "members.py").write_text(MEMBERS)
    for skip, message in ((False, "--skip-failures"), (True, "were skipped")):
        with pytest.raises(InputError, match=message):
            calibrate(f"{tmp_path}/members.py:Fussy", few, tmp_path / "out", skip_failures=skip)


def test_a_calibrated_folder_is_neither_relabelled_nor_trained_in_silence(
    calibrated, tiny, small_data, tmp_path, capsys
):
    load_detector(calibrated, fake_label=0)
    assert "keeps the labels" in capsys.readouterr().err
    for base, out, message in (
        (calibrated, tmp_path, "calibrate the result"),
        (tiny, calibrated, "would hide"),
    ):
        with pytest.raises(InputError, match=message):
            foice_eval.finetune(base, small_data, out, on="piper", steps=1)
