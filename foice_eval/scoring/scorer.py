"""Scoring clips: find the unscored ones, share them out, cache their scores, merge by audio hash."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from foice_dataset.audio import UnreadableAudio, Waveform, decode
from foice_dataset.clips import Skipped, StoredClip
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest
from foice_dataset.support.progress import note, track

from ..detectors.protocol import ResolvedDetector, ScoringFailure
from ..detectors.windows import windows
from .batches import in_batches, one_ahead
from .members import WindowScores

ClipKey = tuple[str, str]  # the condition and the id

_ADVICE = "To leave such clips out and count them, pass --skip-failures (skip_failures=True in Python)."


@dataclass(frozen=True)
class Scored:
    scores: dict[ClipKey, float]
    unreadable: list[Skipped]
    failed: list[Skipped]  # by the detector

    def joined(self, clips: pd.DataFrame) -> pd.DataFrame:
        """Those of the clips that have a score, with it."""
        scores = [self.scores.get(key, np.nan) for key in zip(clips.condition, clips.id, strict=True)]
        return clips.assign(score=np.array(scores, float)).dropna(subset="score")


@dataclass(frozen=True)
class _Batch:
    """Some clips, of which this process has decoded those that it must score. Texts are audio hashes."""

    clips: dict[ClipKey, str] = field(default_factory=dict)
    windows: dict[str, list[Waveform]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)  # the reason for each


class Scorer:
    """One detector with its window and its cache. Every process of a run makes the same calls."""

    def __init__(
        self, detector: ResolvedDetector, window: float | None, cache: bool, skip_failures: bool = False
    ) -> None:
        self.detector = detector
        seconds = detector.calibrated_window if window is None else window
        self.window = None if seconds is None else detector.window_samples(seconds)
        self._skip_failures = skip_failures
        self._scores = WindowScores(detector, self.window, cache)

    def score_dataset(self, dataset: BuiltDataset, clips: pd.DataFrame) -> Scored:
        """`clips` are rows of the dataset's `describe`."""
        wanted = set(zip(clips.condition, clips.id, strict=True))
        places = set(zip(clips.split, clips.condition, clips.generator, strict=True))
        shards = [
            each for each in dataset.shards if (each["split"], each["condition"], each["generator"]) in places
        ]
        return self.score(
            (clip for clip in dataset.clips(shards) if (clip.condition, clip.id) in wanted), len(wanted)
        )

    def score(self, clips: Iterable[StoredClip], total: int) -> Scored:
        """Raises ScoringFailure at the first clip that the detector fails on, unless those are skipped."""
        tracked = track(clips, f"Scoring {self.detector.name}", total)
        hashes: dict[ClipKey, str] = {}
        unreadable: dict[str, str] = {}
        failures: dict[str, ScoringFailure] = {}
        try:
            for batch in one_ahead(
                self._decoded, in_batches(tracked, self.detector.clips_at_once * processes.count())
            ):
                hashes |= batch.clips
                unreadable |= batch.unreadable
                failures |= self._score_batch(batch)
                if failures and not self._skip_failures:
                    break
        finally:
            self._scores.save()
        # Also after a failure, since the other processes wait here.
        failed = processes.merge({key: str(failure) for key, failure in failures.items()})
        if failed and not self._skip_failures:
            cause = next((failure.__cause__ for failure in failures.values()), None)
            raise ScoringFailure(f"{next(iter(failed.values()))}\n{_ADVICE}") from cause
        scores = processes.merge(
            {key: self._scores.mean(key) for key in hashes.values() if key in self._scores}
        )
        return Scored(
            {clip: scores[key] for clip, key in hashes.items() if key in scores},
            _skipped(hashes, processes.merge(unreadable)),
            _skipped(hashes, failed),
        )

    def times_real_time(self) -> float | None:
        """Seconds of audio scored in a second. Where all was cached, as last measured on this machine."""
        return self._scores.times_real_time()

    def _decoded(self, clips: list[StoredClip]) -> _Batch:
        batch = _Batch()
        for clip in clips:
            key = batch.clips[clip.condition, clip.id] = digest(clip.audio)
            if not processes.is_mine(key) or key in self._scores:
                continue
            try:
                waveform = decode(clip.audio, self.detector.sampling_rate)
                batch.windows[key] = [part for _, part in windows([waveform], self.window or len(waveform))]
            except UnreadableAudio as error:
                batch.unreadable[key] = str(error)
        return batch

    def _score_batch(self, batch: _Batch) -> dict[str, ScoringFailure]:
        try:
            self._scores.fill(batch.windows, "a batch")
            return {}
        except ScoringFailure:
            names = {key: f"{clip_id} ({condition})" for (condition, clip_id), key in batch.clips.items()}
        failures = {}
        for key, parts in batch.windows.items():  # one by one, to find which it was
            try:
                self._scores.fill({key: parts}, names[key])
            except ScoringFailure as failure:
                failures[key] = failure
        return failures


def _skipped(hashes: dict[ClipKey, str], reasons: dict[str, str]) -> list[Skipped]:
    skipped = [
        Skipped(id=clip_id, reason=f"{reasons[key].rstrip('.')}, in {condition}")
        for (condition, clip_id), key in hashes.items()
        if key in reasons
    ]
    for clip in skipped:
        note(f"Skipped {clip['id']}: {clip['reason']}")
    return skipped
