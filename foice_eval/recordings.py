"""A verdict for one whole recording, window by window."""

from pathlib import Path
from statistics import fmean
from typing import Any

from foice_dataset.audio import stream
from foice_dataset.levels import is_silent
from foice_dataset.progress import track

from .detectors import Detector
from .hearing import batch_size_of, checked_scores, in_batches, name_of, rate_of, window_of
from .windows import LONGEST_WINDOW_SECONDS, windows

DEFAULT_WINDOW_SECONDS = 4.0


def score_recording(
    detector: Detector,
    audio: str | Path | bytes,
    *,
    window: float | None = None,
    threshold: float = 0.0,
    max_seconds: float | None = None,
) -> dict[str, Any]:
    """Score a file, or its bytes, as it is decoded.

    `score` is the mean log-odds of the windows that are not silent. The verdict is "fake" when that
    reaches the threshold, "partly fake" when only some windows do, and otherwise "real" or "no speech".
    """
    if window is None:
        window = (
            LONGEST_WINDOW_SECONDS if getattr(detector, "input_samples", None) else DEFAULT_WINDOW_SECONDS
        )
    rate, length = rate_of(detector), window_of(detector, window)
    pieces = stream(audio if isinstance(audio, bytes) else Path(audio), rate, max_seconds)
    scored = []
    for batch in in_batches(
        track(windows(pieces, length), "Scoring", unit="window"), batch_size_of(detector)
    ):
        audible = {start: samples for start, samples in batch if not is_silent(samples)}
        names = [f"the window at {start / rate:.1f} s" for start in audible]
        scores = dict(zip(audible, checked_scores(detector, list(audible.values()), names), strict=True))
        scored += [
            {"start": start / rate, "end": (start + len(samples)) / rate, "score": scores.get(start)}
            for start, samples in batch
        ]
    heard = [each["score"] for each in scored if each["score"] is not None]
    spans = _fake_spans(scored, threshold)
    score = fmean(heard) if heard else None
    verdict = (
        "no speech" if score is None else "fake" if score >= threshold else "partly fake" if spans else "real"
    )
    return {
        "detector": name_of(detector),
        "verdict": verdict,
        "score": score,
        "threshold": threshold,
        "seconds": scored[-1]["end"],
        "fake_spans": spans,
        "windows": scored,
        "provenance": getattr(detector, "provenance", None),
    }


def _fake_spans(scored: list[dict[str, Any]], threshold: float) -> list[list[float]]:
    spans: list[list[float]] = []
    for window in (each for each in scored if each["score"] is not None and each["score"] >= threshold):
        if spans and window["start"] <= spans[-1][1]:
            spans[-1][1] = window["end"]
        else:
            spans.append([window["start"], window["end"]])
    return spans
