"""A verdict for one whole recording, window by window."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, TypedDict

from foice_eer_metric import ScoreWarning

from ..detectors.protocol import Calibration, Detector, ResolvedDetector
from .streaming import ScoredRecording, ScoredWindow, scored_recordings

Verdict = Literal["real", "partly fake", "fake", "no speech"]


class RecordingResult(TypedDict):
    """The verdict on one recording, with the scores behind it."""

    detector: str
    verdict: Verdict
    score: float | None  # the mean log-odds of the windows that are not silent
    threshold: float
    threshold_source: Literal["default", "given", "calibrated"]
    calibration: Calibration | None
    seconds: float
    fake_spans: list[list[float]]  # the start and the end of each
    windows: list[ScoredWindow]
    warnings: list[str]
    provenance: dict[str, Any] | None  # the detector's own


def score_recording(
    detector: Detector,
    audio: str | Path | bytes,
    *,
    window: float | None = None,
    threshold: float | None = None,
    max_seconds: float | None = None,
) -> RecordingResult:
    """Score a whole recording as it is decoded, so that its length costs no memory.

    Args:
        detector: From `load_detector`, or any object with `score`.
        audio: A file, or its bytes.
        window: In seconds. By default the one that it was calibrated with, its input length, or 4.
        threshold: In log-odds. By default a calibrated detector's own, and otherwise 0.
        max_seconds: A longer recording is refused.

    Returns:
        The verdict is "fake" when the mean score reaches the threshold, "partly fake" when only some
        windows do, and otherwise "real" or "no speech".

    Raises:
        InputError: The audio does not decode, or the detector gives no number for it.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> class Loudness:
        ...     output = "log_odds"
        ...
        ...     def score(self, waveforms, sampling_rate):
        ...         return [100 * waveform.std() - 5 for waveform in waveforms]
        >>> clip = SAMPLE / "test/real/june/fr-vm-repeat.wav"
        >>> len(score_recording(Loudness(), clip)["windows"])
        1
    """
    resolved = ResolvedDetector.of(detector)
    source = audio if isinstance(audio, bytes) else Path(audio)
    (scored,) = scored_recordings(resolved, [source], window, max_seconds)
    if isinstance(scored, Exception):
        raise scored
    result = judged(resolved, scored, threshold)
    warn_of_scale(resolved, [result])
    return result


def judged(
    detector: ResolvedDetector, recording: ScoredRecording, threshold: float | None
) -> RecordingResult:
    scored = recording["windows"]
    source: Literal["default", "given", "calibrated"] = "given"
    if threshold is None:
        threshold, source = (
            (detector.calibration["threshold"], "calibrated") if detector.calibration else (0.0, "default")
        )
    scores = [each["score"] for each in scored if each["score"] is not None]
    score, spans = fmean(scores) if scores else None, _fake_spans(scored, threshold)
    return {
        "detector": detector.name,
        "verdict": _verdict(score, threshold, spans),
        "score": score,
        "threshold": threshold,
        "threshold_source": source,
        "calibration": detector.calibration,
        "seconds": scored[-1]["end"],
        "fake_spans": spans,
        "windows": scored,
        "warnings": recording["warnings"],
        "provenance": detector.provenance,
    }


def warn_of_scale(detector: ResolvedDetector, results: Iterable[RecordingResult]) -> None:
    scores = [each["score"] for result in results for each in result["windows"] if each["score"] is not None]
    if scores and (warning := detector.scale_warning(scores)):
        warnings.warn(warning, ScoreWarning, stacklevel=3)


def _verdict(score: float | None, threshold: float, fake_spans: list[list[float]]) -> Verdict:
    if score is None:
        return "no speech"
    if score >= threshold:
        return "fake"
    return "partly fake" if fake_spans else "real"


def _fake_spans(scored: list[ScoredWindow], threshold: float) -> list[list[float]]:
    spans: list[list[float]] = []
    for window in scored:
        if window["score"] is None or window["score"] < threshold:
            continue
        if spans and window["start"] <= spans[-1][1]:
            spans[-1][1] = window["end"]
        else:
            spans.append([window["start"], window["end"]])
    return spans
