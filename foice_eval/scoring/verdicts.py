"""One verdict for a recording, whatever its length."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from statistics import fmean, median_low
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np

from foice_dataset.support.options import Number, Option, Positive, command
from foice_dataset.support.progress import examples
from foice_eer_metric.problems import InputError, option

from ..detectors.base import Detector
from ..detectors.calibrated import Calibration, RecordingRule, changed_members
from ..detectors.loading import open_detector
from ..detectors.spec import OneDetector
from ..results.thresholds import Threshold, ThresholdSource, choose_threshold
from ..text import joined
from .recordings import Channel, Recording, speech_stream, speech_window
from .speech import SHORTEST_SPEECH_SECONDS, Span
from .stream import ScoredAudio
from .windows import WindowSeconds

# From the most suspicious to the least. A recording gets the first that any of its channels has.
Verdict = Literal["fake", "partly fake", "unsure", "real", "too short", "no speech"]

SpeechWindow = Annotated[
    WindowSeconds | None,
    Option(
        "The length of the windows of speech. By default the one that the detector was calibrated with, "
        "its input length, or 4.",
        "SECONDS",
    ),
]
GivenThreshold = Annotated[
    Number | None, Option("In log-odds. By default a calibrated detector's own, and otherwise 0.", "T")
]

UNSURE_WITHIN = 1.0  # in log-odds, so odds of about 3 to 1
_LONGEST_PAUSE_IN_A_SPAN = 2.0  # in seconds


class ScoredWindow(TypedDict):
    start: float  # in seconds
    end: float
    score: float
    channel: int | None


class ChannelResult(TypedDict):
    """The verdict on one party to a call."""

    verdict: Verdict
    reason: str
    channel: int | None  # from 1; None if the recording has one channel, or copies of one
    score: float | None  # the mean log-odds of its windows
    peak_score: float | None  # the highest
    speech_seconds: float
    fake_seconds: float
    fake_spans: list[list[float]]  # the start and the end of each


class RecordingResult(ChannelResult):
    """The verdict on one recording, from its most suspicious channel, with the scores behind it."""

    detector: str
    threshold: float  # for `score`
    peak_threshold: float  # for `peak_score`; it rises with the number of windows
    threshold_source: ThresholdSource
    false_alarm_rate: float | None  # for each recording; None where no rate is known
    calibration: Calibration | None
    seconds: float
    channels: list[ChannelResult]
    windows: list[ScoredWindow]  # of speech, in all channels
    warnings: list[str]
    provenance: dict[str, Any] | None  # the detector's own


class _Limits(NamedTuple):
    """The thresholds for one recording."""

    mean: float
    peak: float
    doubt: float  # how far above `mean` a score is still unsure


@command
def score_recording(
    detector: OneDetector,
    audio: Annotated[str | Path | bytes, Option("A file, or its bytes.", python_only=True)],
    *,
    window: SpeechWindow = None,
    threshold: GivenThreshold = None,
    max_seconds: Annotated[Positive | None, Option("Refuse a recording that is longer.")] = None,
) -> RecordingResult:
    """Judge the speech in one recording. Its length costs no memory.

    Returns:
        The verdict: "fake", "partly fake", "unsure", "real", "too short" or "no speech", with its reason
        and the scores behind it.

    Raises:
        InputError: The audio does not decode, the detector fails on it, or its calibration is outdated.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> class Loudness:
        ...     output = "log_odds"
        ...
        ...     def score(self, waveforms, sampling_rate):
        ...         return [waveform.std() - 5 for waveform in waveforms]
        >>> score_recording(Loudness(), SAMPLE / "test/real/june/fr-vm-repeat.wav")["verdict"]
        'real'
    """
    judge = Judge.of(open_detector(detector), window, threshold)
    stream = speech_stream(judge.detector, judge.window, False, max_seconds)
    ((_, outcome),) = stream.score([("", audio if isinstance(audio, bytes) else Path(audio))])
    if isinstance(outcome, Exception):
        raise outcome
    return judge.decide(outcome)


@dataclass(frozen=True)
class Judge:
    """Turns the scores of a recording's windows into a verdict."""

    detector: Detector
    window: int  # in samples
    threshold: Threshold
    rule: RecordingRule | None  # only if its rate holds here

    @classmethod
    def of(cls, detector: Detector, window: float | None = None, given: float | None = None) -> "Judge":
        samples, calibration = speech_window(detector, window), detector.calibration
        threshold = choose_threshold(given, calibration, samples == speech_window(detector))
        if given is None and (changed := changed_members(detector)):
            raise InputError(
                f"The calibration of {detector.name} does not hold: the scores of {joined(changed)} have "
                f"changed since it was made. Calibrate again, or pass {option('threshold')}.",
                "outdated_calibration",
                members=changed,
            )
        rule = calibration["recordings"] if threshold.source == "calibrated" else None
        return cls(detector, samples, threshold, rule)

    def decide(self, scored: ScoredAudio) -> RecordingResult:
        recording: Recording = scored.description
        channels, remaining = recording["channels"], iter(scored.scores.tolist())
        scores = [list(islice(remaining, len(channel["windows"]))) for channel in channels]
        limits = self._limits(max(1, sum(map(bool, scores))), max(1, len(scored.scores)))
        results = [
            _judge_channel(channel, own, limits, recording["seconds"])
            for channel, own in zip(channels, scores, strict=True)
        ]
        worst = min(
            results, key=lambda each: (get_args(Verdict).index(each["verdict"]), -(each["peak_score"] or 0))
        )
        return {
            **worst,
            "detector": self.detector.name,
            "threshold": limits.mean,
            "peak_threshold": limits.peak,
            "threshold_source": self.threshold.source,
            "false_alarm_rate": self.rule["false_alarm_rate"] if self.rule else None,
            "calibration": self.detector.calibration if self.threshold.source == "calibrated" else None,
            "seconds": recording["seconds"],
            "channels": results,
            "windows": [
                {"start": spans[0][0], "end": spans[-1][1], "score": score, "channel": channel["number"]}
                for channel, own in zip(channels, scores, strict=True)
                for spans, score in zip(channel["windows"], own, strict=True)
            ],
            "warnings": recording["warnings"],
            "provenance": self.detector.provenance,
        }

    def _limits(self, channels: int, windows: int) -> _Limits:
        """Each channel and each window is one more chance of a false alarm.

        The threshold for the mean does not fall with length, since one speaker's windows are alike.
        """
        if self.rule is None:
            # The default threshold rests on no data, so a score has to clear it by a margin.
            doubt = UNSURE_WITHIN if self.threshold.source == "default" else 0.0
            value = self.threshold.value or 0.0
            return _Limits(value, value + max(doubt, math.log(windows)), doubt)
        if windows == 1:
            return _Limits(self.rule["threshold"], self.rule["threshold"], 0.0)
        thresholds = self.rule["thresholds"]
        # The peak gets half of the rate. The mean of several windows needs less than the rest.
        counts = np.emath.logn(4, [channels, 2 * windows])
        mean, peak = np.interp(counts, range(len(thresholds)), thresholds).tolist()
        # One window among several never flags a recording while its own odds favour real.
        return _Limits(mean, max(peak, 0.0) if windows > channels else mean, 0.0)


def _judge_channel(channel: Channel, scores: list[float], limits: _Limits, seconds: float) -> ChannelResult:
    verdict = _verdict(scores, limits) if scores else _unjudged(channel, seconds)
    spans: list[Span] = []
    if verdict in ("fake", "partly fake"):
        pairs = zip(channel["windows"], scores, strict=True)
        for is_high, run in groupby(pairs, lambda pair: pair[1] >= limits.mean):
            places, own = zip(*run, strict=True)
            if is_high and (verdict == "fake" or max(own) >= limits.peak):
                spans += [span for place in places for span in place]
    merged = _merge(spans)
    result: ChannelResult = {
        "verdict": verdict,
        "reason": "",
        "channel": channel["number"],
        "score": fmean(scores) if scores else None,
        "peak_score": max(scores, default=None),
        "speech_seconds": channel["speech_seconds"],
        "fake_seconds": round(sum(end - start for start, end in merged), 3),
        "fake_spans": merged,
    }
    return {**result, "reason": _reason(result, limits)}


def _verdict(scores: Sequence[float], limits: _Limits) -> Verdict:
    mean = fmean(scores)
    # A few extreme windows can lift the mean, so most windows must agree with it.
    if mean >= limits.mean + limits.doubt and median_low(scores) >= limits.mean:
        return "fake"
    if max(scores) >= limits.peak:
        return "partly fake"
    return "unsure" if mean > max(limits.mean, 0) - UNSURE_WITHIN else "real"


def _unjudged(channel: Channel, seconds: float) -> Verdict:
    return "too short" if channel["speech_seconds"] or seconds < SHORTEST_SPEECH_SECONDS else "no speech"


def _merge(spans: Iterable[Span]) -> list[list[float]]:
    merged: list[list[float]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= _LONGEST_PAUSE_IN_A_SPAN:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    return merged


def _reason(result: ChannelResult, limits: _Limits) -> str:
    verdict, score = result["verdict"], result["score"]
    if verdict == "no speech":
        return "No speech was found."
    if verdict == "too short":
        return f"A verdict needs at least {SHORTEST_SPEECH_SECONDS:g} s of speech."
    speech = f"The speech on channel {result['channel']}" if result["channel"] else "The speech"
    if verdict == "partly fake":
        places = examples(f"{start:.0f} to {end:.0f} s" for start, end in result["fake_spans"])
        return (
            f"{speech} at {places} scores up to {result['peak_score']:.2f}, above the threshold of "
            f"{limits.peak:.2f} for a recording of this length."
        )
    if verdict == "unsure":
        return f"{speech} scores {score:.2f}, too close to the threshold of {limits.mean:.2f} to decide."
    if verdict == "real" and score is not None and score >= limits.mean:
        return f"{speech} scores below the threshold of {limits.mean:.2f} in at least half of its windows."
    side = "above" if verdict == "fake" else "below"
    return f"{speech} scores {score:.2f}, {side} the threshold of {limits.mean:.2f}."
