import json
import wave

import numpy as np
import pandas as pd
import pytest
from support import Loudness, waveforms, write

from foice_dataset.audio import RATE, encode, to_pcm16
from foice_dataset.support.progress import reported_to
from foice_eval import InputError, score, score_recording
from foice_eval.detectors.loading import open_detector
from foice_eval.scoring.stream import ScoredAudio
from foice_eval.scoring.verdicts import Judge
from foice_eval.training.calibration import fit_recording_rule

FLAGGED = ("fake", "partly fake")


class Offset:
    """Reads the score that `talk` hid in the audio."""

    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [1000 * each.mean() for each in waveforms]


def talk(seconds, score, first=0):
    sentences = np.concatenate([each - each.mean() for each in waveforms(count=first + 8)[first:]])
    return np.resize(sentences, round(seconds * RATE)) + np.float32(score / 1000)


def stereo(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, RATE, 0, "NONE", ""))
        file.writeframes(to_pcm16(np.array(channels)).T.tobytes())
    return path


def judge(real=None, given=None):
    """With the rule that these real clips give for 5%."""
    detector = open_detector(Offset())
    if real is not None:
        rule = fit_recording_rule(real, 0.05)
        detector.calibration = {
            "threshold": rule["thresholds"][0],
            "window_seconds": None,
            "recordings": rule,
        }
    return Judge.of(detector, given=given)


def decide(judge, *channels):
    described = [
        {
            "number": number,
            "speech_seconds": 4 * len(own),
            "windows": [[(4 * n, 4 * n + 4)] for n in range(len(own))],
        }
        for number, own in enumerate(channels, 1)
    ]
    return judge.decide(
        ScoredAudio({"seconds": 9, "channels": described, "warnings": []}, np.concatenate(channels))
    )


def simulated(rng, speakers, each, alike):
    """Standard normal scores, of whose variance the share `alike` is the speaker's."""
    return alike**0.5 * rng.normal(size=(speakers, 1)) + (1 - alike) ** 0.5 * rng.normal(
        size=(speakers, each)
    )


def as_clips(scores):
    speakers = np.repeat(range(len(scores)), scores.shape[1]).astype(str)
    return pd.DataFrame(
        {"id": np.arange(scores.size).astype(str), "speaker": speakers, "score": scores.ravel()}
    )


@pytest.mark.parametrize("skew", [0, 0.3])
@pytest.mark.parametrize("alike", [0, 0.5, 0.95])
def test_the_rate_holds_for_any_length_and_for_two_parties(alike, skew):
    def draw(speakers, each):
        scores = simulated(rng, speakers, each, alike)
        return np.expm1(skew * scores) / skew if skew else scores

    rng, flagged = np.random.default_rng(0), []
    for _ in range(20):
        own = judge(as_clips(draw(30, 5)))
        flagged += [
            [
                decide(own, *draw(channels, windows))["verdict"] in FLAGGED
                for channels, windows in ((1, 1), (1, 3), (1, 15), (1, 150), (2, 1), (2, 15))
            ]
            for _ in range(25)
        ]
    assert np.mean(flagged, axis=0).max() < 0.075  # 5%, and the noise of 500 calls


def test_a_few_extreme_windows_do_not_make_a_whole_recording_fake():
    real = simulated(np.random.default_rng(0), 200, 1, 0) / 4 - 6
    real[:6] += 12  # as from a detector that is sure of itself, and wrong about 3% of real speech
    assert decide(judge(as_clips(real)), [-6] * 9 + [6])["verdict"] == "real"


def test_a_short_fake_in_a_long_call_is_found():
    rng, found = np.random.default_rng(0), []
    for _ in range(20):
        own = judge(as_clips(simulated(rng, 30, 5, 0.5)))
        for call, fake in zip(simulated(rng, 10, 30, 0.5), simulated(rng, 10, 2, 0.5) + 5, strict=True):
            call[10:12] = fake
            found.append(any(start < 48 and end > 40 for start, end in decide(own, call)["fake_spans"]))
    assert np.mean(found) > 0.8


@pytest.mark.parametrize(
    ("scores", "given", "verdict"),
    [
        ([-1], None, "real"),
        ([-0.5], None, "unsure"),
        ([0.5], None, "unsure"),
        ([1], None, "fake"),
        ([0.5], 0.5, "fake"),
        ([2.5], 3, "unsure"),
        ([-5.5], -5, "real"),
        ([-5, -5, 2], None, "partly fake"),
        ([-5] * 29 + [2], None, "real"),
        ([-5] * 29 + [4], None, "partly fake"),
    ],
)
def test_an_uncalibrated_detector_allows_for_length_and_claims_no_rate(scores, given, verdict):
    result = decide(judge(given=given), scores)
    assert (result["verdict"], result["false_alarm_rate"]) == (verdict, None)
    if verdict in FLAGGED:
        assert result["peak_score"] >= result["threshold"] and result["fake_seconds"] == 4


def test_a_fake_is_located_after_a_pause_and_a_real_opening():
    call = np.concatenate(
        [talk(12, -6), np.zeros(20 * RATE, np.float32), talk(8, -6), talk(8, 8), talk(8, -6)]
    )
    result = score_recording(Offset(), encode(call))
    assert (result["verdict"], result["channel"], result["seconds"]) == ("partly fake", None, 56)
    assert result["fake_spans"] == [pytest.approx([40, 48], abs=2)]
    assert result["score"] < result["threshold"] < result["peak_threshold"] < result["peak_score"]
    assert result["speech_seconds"] == pytest.approx(36, abs=2)


def test_each_party_is_judged_alone(tmp_path):
    result = score_recording(Offset(), stereo(tmp_path / "call.wav", talk(6, -9), talk(6, 4, first=4)))
    assert (result["verdict"], result["channel"]) == ("fake", 2) and "channel 2" in result["reason"]
    assert [each["verdict"] for each in result["channels"]] == ["real", "fake"]
    assert [each["channel"] for each in result["windows"]] == [1, 1, 2, 2]
    result = score_recording(Offset(), stereo(tmp_path / "call.wav", np.zeros(6 * RATE), talk(6, -9)))
    assert (result["verdict"], result["channel"]) == ("real", 2)
    mono = score_recording(Offset(), encode(talk(6, 4)))
    assert score_recording(Offset(), stereo(tmp_path / "call.wav", talk(6, 4), talk(6, 4))) == mono


def test_what_cannot_be_judged_never_reaches_the_detector():
    detector, word = Loudness(), waveforms()[0][:6000]
    for audio, verdict in [
        (word, "too short"),
        (np.pad(word, RATE), "too short"),
        (np.zeros(100, np.float32), "too short"),
        (0.3 * np.sin(np.arange(3 * RATE, dtype=np.float32) / 5), "no speech"),
    ]:
        result = score_recording(detector, encode(audio))
        assert (result["verdict"], result["score"], result["windows"]) == (verdict, None, [])
    assert detector.scored == 0


def test_every_way_in_gives_the_same_result(tmp_path, foice):
    (tmp_path / "offset.py").write_text(
        "class Offset:\n    def score(self, waveforms, sampling_rate):\n"
        "        return [1000 * each.mean() for each in waveforms]\n"
    )
    detector, path = f"{tmp_path}/offset.py:Offset", write(tmp_path / "call.flac", talk(9, 4))
    expected = {"file": str(path), **score_recording(detector, path)}
    assert score(detector, path)["results"] == [expected]
    assert json.loads(foice("score", detector, path, "--json"))["results"] == [expected]
    assert f"call.flac: fake. {expected['reason']}" in foice("score", detector, path)


def test_a_listener_can_cancel():
    def cancel(description, done, total):
        if total and done == 1:
            raise KeyboardInterrupt

    with reported_to(cancel), pytest.raises(KeyboardInterrupt):
        score_recording(Offset(), encode(talk(9, 0)))


@pytest.mark.parametrize(
    "options", [{"window": 0}, {"window": 31}, {"threshold": np.nan}, {"max_seconds": 1}]
)
def test_mistakes(options):
    with pytest.raises(InputError):
        score_recording(Offset(), encode(talk(2, 0)), **options)
