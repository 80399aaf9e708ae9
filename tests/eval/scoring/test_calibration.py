import json
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, speech, write

import foice_eval
from foice_dataset import SAMPLE, build
from foice_dataset.audio import decode
from foice_eer_metric import InputError, ScoreWarning
from foice_eval import calibrate, evaluate, load_detector, score_recording
from foice_eval.training.calibration import fit_threshold, supported_rate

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


pytestmark = pytest.mark.filterwarnings("ignore:.*calibration does not hold")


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


def test_its_threshold_is_used_unless_another_is_given(root, calibrated, foice, tmp_path):
    moved = shutil.copytree(calibrated, tmp_path / "moved")
    threshold = json.loads((moved / "detector.json").read_text())["calibration"]["threshold"]
    own, given = (score_recording(load_detector(moved), speech()[0], threshold=each) for each in (None, 9))
    assert (own["threshold"], own["threshold_source"]) == (threshold, "calibrated")
    assert (given["threshold"], given["threshold_source"]) == (9, "given")
    assert evaluate(moved, root / "data", threshold=1).results[0]["threshold"] == 1
    assert own["false_alarm_rate"] is None  # these clips are too short for a verdict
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


@pytest.mark.filterwarnings("ignore:Higher scores")
def test_a_transformers_classifier_is_copied_in(tiny, small_data, tmp_path):
    base = shutil.copytree(tiny, tmp_path / "base")
    out = calibrate(base, small_data, tmp_path / "out", conditions="Noisy", false_alarm_rate=0.25)
    shutil.rmtree(base)
    run = evaluate([out, tiny], small_data)
    assert run.provenance["detectors"]["out"]["calibration"]["conditions"] == ["noisy"]
    ours, theirs = (own.score.to_numpy() for _, own in run.scores.groupby("detector"))
    assert np.corrcoef(ours, theirs)[0, 1] == pytest.approx(1)


def test_a_detector_that_is_backwards_is_never_inverted(root, tmp_path):
    with pytest.warns(ScoreWarning, match="no sign of a fake"):
        out = calibrate(f"{root}/cues.py:Backwards", root / "data", tmp_path, false_alarm_rate=0.1)
    assert evaluate(out, root / "data").results[0]["eer"] > 0.7


def test_mistakes(root, tiny, source, tmp_path):
    level, data = f"{root}/cues.py:Level", root / "data"
    for arguments, options, code in [
        ((level, data, tmp_path), {"false_alarm_rate": 5}, "bad_option"),
        ((level, data, tmp_path), {"conditions": "opus"}, "unknown_condition"),
        ((level, data, tiny), {}, "foreign_output"),
    ]:
        with pytest.raises(InputError) as raised:
            calibrate(*arguments, **options)
        assert raised.value.code == code
    with pytest.raises(InputError, match="no validation"):
        calibrate(level, build(source, tmp_path / "data", conditions=["clean"], workers=1), tmp_path)


def test_too_few_recordings_are_refused_with_the_rate_that_they_support(root, small_data, tmp_path):
    arguments = f"{root}/cues.py:Length", small_data, tmp_path / "out"
    with pytest.raises(InputError) as raised:
        calibrate(*arguments, false_alarm_rate=0.2)  # which their six copies would support
    assert raised.value.data == {"n_real": 3, "supported_rate": 0.25} and not (tmp_path / "out").exists()


@pytest.mark.parametrize("n", [1, 2, 6, 18, 19, 99, 100, 1234])
def test_the_rate_that_is_named_is_accepted(n):
    real = pd.DataFrame({"id": np.arange(n).astype(str), "speaker": "", "score": np.arange(n, dtype=float)})
    threshold, rate = fit_threshold(real, 1e-6)
    assert 1 / (n + 1) <= rate == supported_rate(n) < 1.1 / (n + 1)
    assert threshold > n - 1 and fit_threshold(real, rate) == (threshold, rate)


def test_the_rate_holds_in_each_condition():
    clean = pd.DataFrame({"id": np.arange(99).astype(str), "speaker": "", "score": np.arange(99.0)})
    real = pd.concat(
        [clean.assign(condition="clean"), clean.assign(condition="noisy", score=clean.score + 50)]
    )
    assert fit_threshold(real, 0.1) == (139.5, 0.1)


def test_audio_that_is_also_in_the_test_split_is_left_out(root, tmp_path):
    source = shutil.copytree(
        root / "source/dev", tmp_path / "source/dev", ignore=shutil.ignore_patterns("??[0-9].flac")
    )
    real = sorted((source / "real").iterdir())
    for number, (copied, expected) in enumerate([(real[:20], 30), (real, None)]):
        (source.parent / "test/real").mkdir(parents=True, exist_ok=True)
        for path in copied:
            shutil.copy(path, source.parent / "test/real")
        data = build(source.parent, tmp_path / f"data{number}", conditions=["clean"], workers=1)
        arguments = f"{root}/cues.py:Level", data, tmp_path / "out"
        if expected:
            assert (
                load_detector(calibrate(*arguments, false_alarm_rate=0.1)).calibration["n_real"] == expected
            )
        else:
            with pytest.raises(InputError) as raised:
                calibrate(*arguments, false_alarm_rate=0.1)
            assert raised.value.code == "nothing_left"


VENDOR = """
import os
import numpy as np

class Vendor:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [np.log(np.std(each)) + float(os.environ.get("VENDOR_BIAS", 0)) for each in waveforms]
"""


@pytest.mark.filterwarnings("ignore:Higher scores")
def test_a_calibration_sets_a_rate_for_recordings_while_it_holds(tmp_path, monkeypatch, foice):
    (tmp_path / "vendor.py").write_text(VENDOR)
    shutil.copytree(SAMPLE / "validation", tmp_path / "source/validation")
    data, out = (
        build(tmp_path / "source", tmp_path / "data", conditions=["clean"], workers=1),
        tmp_path / "out",
    )
    command = (
        "calibrate",
        f"{tmp_path}/vendor.py:Vendor",
        "--data",
        data,
        "--out",
        out,
        "--false-alarm-rate",
        0.1,
    )
    rule = json.loads(foice(*command, "--json"))["calibration"]["recordings"]
    result = score_recording(out, speech()[0])
    assert (result["false_alarm_rate"], result["threshold"]) == (0.1, rule["threshold"])
    other = score_recording(out, speech()[0], window=1)
    assert (other["false_alarm_rate"], other["threshold_source"]) == (None, "outdated")

    monkeypatch.setenv("VENDOR_BIAS", "0.5")
    with pytest.raises(InputError) as raised:
        score_recording(out, speech()[0])
    assert (raised.value.code, raised.value.data) == ("outdated_calibration", {"members": ["Vendor"]})
    given = score_recording(out, speech()[0], threshold=0)
    assert given["false_alarm_rate"] is given["calibration"] is None
    assert evaluate(out, data, split="validation", limit=8).results[0]["threshold_source"] == "outdated"
    assert "this one voice" in foice(*command)
    assert score_recording(out, speech()[0])["false_alarm_rate"] == 0.1


@pytest.mark.parametrize(("folder", "rate"), [("format-2", None), ("format-3", 0.1)])
def test_stored_detectors_give_verdicts(monkeypatch, folder, rate):
    monkeypatch.syspath_prepend(ROOT / "tests/stored/format-2")
    result = score_recording(ROOT / "tests/stored" / folder / "calibrated", speech()[0])
    assert (result["threshold_source"], result["false_alarm_rate"]) == ("calibrated", rate)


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


@pytest.mark.filterwarnings("ignore:Higher scores")
@pytest.mark.parametrize("window", [None, 0.2])
def test_the_folder_scores_as_it_was_fitted_whatever_its_members_take(few, tmp_path, window):
    (tmp_path / "members.py").write_text(MEMBERS)
    sources = [f"{tmp_path}/members.py:{name}" for name in ("Treble", "Level")]
    out = calibrate(sources, few, tmp_path / "out", false_alarm_rate=0.5, window=window)
    run = evaluate(out, few, split="dev", limit=40)
    assert run.results[0]["frr"] == 0.4  # 4 of 10, which leaves room for a new clip
    assert run.provenance["detectors"]["out"]["window_seconds"] == (window and 0.15)
    assert evaluate(out, few, window=0.1, limit=4).results[0]["threshold_source"] == "outdated"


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
    for skip, message in ((False, "skip_failures=True"), (True, "that could be scored")):
        with pytest.raises(InputError, match=message):
            calibrate(
                f"{tmp_path}/members.py:Fussy",
                few,
                tmp_path / "out",
                false_alarm_rate=0.5,
                skip_failures=skip,
            )


class Killed(BaseException):
    pass


def test_a_kill_at_any_rename_leaves_a_detector_and_the_same_command_goes_on(
    root, few, tmp_path, monkeypatch
):
    def rates(folder):
        found = (json.loads(path.read_text()) for path in folder.rglob("detector.json"))
        return sorted(each["calibration"]["false_alarm_rate"] for each in found)

    def run(folder, rate, **options):
        return calibrate(f"{root}/cues.py:Level", few, folder, false_alarm_rate=rate, **options)

    run(run(tmp_path / "start", 0.2), 0.3)
    replace = Path.replace
    for survived in count():
        out, renames = shutil.copytree(tmp_path / "start", tmp_path / str(survived)), count()

        def dying(source, target, renames=renames, survived=survived):
            if next(renames) == survived:
                raise Killed
            return replace(source, target)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "replace", dying)
            run(out, 0.4)
            break
        if survived % 2:
            assert load_detector(out).calibration["false_alarm_rate"] in (0.3, 0.4)
        assert load_detector(run(out, 0.4)).calibration["false_alarm_rate"] == 0.4
        assert set(rates(out)) == {0.2, 0.3, 0.4}
    assert survived >= 8
    assert rates(run(out, 0.5, overwrite=True)) == [0.2, 0.3, 0.5]


def test_a_calibrated_folder_is_not_trained(calibrated, small_data, tmp_path):
    with pytest.raises(InputError, match="calibrate"):
        foice_eval.finetune(calibrated, small_data, tmp_path, on="piper", steps=1)
