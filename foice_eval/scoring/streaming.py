"""Scoring recordings window by window as they are decoded. Short ones share a batch, to fill the cores."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypedDict

from foice_dataset.audio import UnreadableAudio, Waveform, is_silent, stream
from foice_dataset.support.progress import track

from ..detectors.protocol import ResolvedDetector, ScoringFailure
from ..detectors.windows import LONGEST_WINDOW_SECONDS, windows

DEFAULT_WINDOW_SECONDS = 4.0


class ScoredWindow(TypedDict):
    start: float  # in seconds
    end: float
    score: float | None  # None for silence


class ScoredRecording(TypedDict):
    windows: list[ScoredWindow]
    warnings: list[str]  # about the file, such as that it is cut short


@dataclass
class _Recording:
    windows: list[ScoredWindow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: UnreadableAudio | ScoringFailure | None = None

    def outcome(self) -> ScoredRecording | UnreadableAudio | ScoringFailure:
        return self.error or {"windows": self.windows, "warnings": self.warnings}


class _Waiting(NamedTuple):
    """A window that has no score yet."""

    recording: _Recording
    window: ScoredWindow
    samples: Waveform


def scored_recordings(
    detector: ResolvedDetector,
    audios: Iterable[Path | bytes],
    seconds: float | None,
    max_seconds: float | None = None,
) -> Iterator[ScoredRecording | UnreadableAudio | ScoringFailure]:
    """For each in turn, its windows of `seconds`, or the reason why it has none."""
    if seconds is None:
        usual = LONGEST_WINDOW_SECONDS if detector.input_samples else DEFAULT_WINDOW_SECONDS
        seconds = detector.calibrated_window or usual
    rate, length = detector.sampling_rate, detector.window_samples(seconds)
    batch: list[_Waiting] = []
    decoded: list[_Recording] = []  # to their end; they wait for the batch
    for audio in audios:
        recording = _Recording()
        parts = windows(stream(audio, rate, max_seconds, recording.warnings.append), length)
        try:
            for start, samples in track(parts, "Scoring", unit="window"):
                if len(batch) >= detector.clips_at_once:
                    _score(detector, batch)
                    yield from (each.outcome() for each in decoded)
                    batch, decoded = [], []
                if recording.error:
                    break
                window = ScoredWindow(start=start / rate, end=(start + len(samples)) / rate, score=None)
                recording.windows.append(window)
                if not is_silent(samples):
                    batch.append(_Waiting(recording, window, samples))
        except UnreadableAudio as error:
            recording.error = error
        decoded.append(recording)
    _score(detector, batch)
    yield from (each.outcome() for each in decoded)


def _score(detector: ResolvedDetector, batch: list[_Waiting]) -> None:
    batch = [each for each in batch if not each.recording.error]
    if not batch:
        return
    span = f"the audio from {batch[0].window['start']:.1f} s on"
    try:
        scores = detector.scores([each.samples for each in batch], span)
    except ScoringFailure as failure:
        if batch[0].recording is batch[-1].recording:
            batch[0].recording.error = failure
        else:  # recording by recording, to find which it was
            for _, own in groupby(batch, lambda each: id(each.recording)):
                _score(detector, list(own))
        return
    for each, score in zip(batch, scores.tolist(), strict=True):
        each.window["score"] = score
