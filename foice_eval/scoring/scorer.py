"""Scoring the clips of a dataset: share them out among the processes, and merge by audio hash."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Annotated

import numpy as np
import pandas as pd

from foice_dataset.audio import UnreadableAudio, Waveform, decode
from foice_dataset.clips import Skipped, StoredClip
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest
from foice_dataset.support.options import Option
from foice_dataset.support.progress import note, track
from foice_eer_metric.problems import option

from ..detectors.base import Detector, ScoringFailure
from ..detectors.calibrated import changed_members
from .stream import Audio, Outcome, ScoredAudio, Stream
from .windows import WindowSeconds, window_samples, windows

Window = Annotated[
    WindowSeconds | None,
    Option(
        "Score each clip as the mean of windows of this length. By default a detector gets its published "
        "input, or the window that it was calibrated with.",
        "SECONDS",
    ),
]
Cache = Annotated[bool, Option("Use the cache of scores.")]
SkipFailures = Annotated[bool, Option("Leave out and count the clips that a detector fails on.")]

ClipKey = tuple[str, str]  # the condition and the id


@dataclass(frozen=True)
class Scored:
    windows: dict[ClipKey, list[float]]  # the score of each
    unreadable: list[Skipped]
    failed: list[Skipped]  # by the detector

    @property
    def scores(self) -> dict[ClipKey, float]:
        return {clip: fmean(own) for clip, own in self.windows.items()}

    def joined(self, clips: pd.DataFrame) -> pd.DataFrame:
        """Those of the clips that have a score, with it."""
        scores = self.scores
        found = [scores.get(key, np.nan) for key in zip(clips.condition, clips.id, strict=True)]
        return clips.assign(score=np.array(found, float)).dropna(subset="score")


class Scorer:
    """One detector with its window and its cache. Every process of a run makes the same calls."""

    def __init__(
        self, detector: Detector, window: float | None = None, cache: bool = True, skip_failures: bool = False
    ) -> None:
        self.detector, self._skip_failures = detector, skip_failures
        calibrated = detector.calibration and detector.calibration["window_seconds"]
        self._calibrated_window = window_samples(detector, calibrated) if calibrated else None
        self.window = window_samples(detector, window) if window else self._calibrated_window
        use = ["clips", self.window and [self.window, detector.sampling_rate]]
        self._stream = Stream(detector, self._cut, use, cache)
        # Also without a cache, since this is what finds a random detector.
        own = list(self._stream.references.values())
        self.reference_scores = [score for scores in own for score in scores or ()] if all(own) else None

    @cached_property
    def calibration_holds(self) -> bool:
        """Whether the detector has the window and gives the scores that it was calibrated with."""
        return self.window == self._calibrated_window and not changed_members(self.detector)

    def score_dataset(self, dataset: BuiltDataset, clips: pd.DataFrame) -> Scored:
        """`clips` are rows of the dataset's `describe`."""
        return self.score(stored_clips(dataset, clips), len(clips))

    def score(self, clips: Iterable[StoredClip], total: int) -> Scored:
        return score_clips(self._stream, clips, total, self._skip_failures)

    def times_real_time(self) -> float | None:
        return self._stream.times_real_time()

    def _cut(self, audio: Audio) -> tuple[None, list[Waveform]]:
        waveform = decode(audio, self.detector.sampling_rate)
        return None, [window for _, window in windows([waveform], self.window or len(waveform))]


def stored_clips(dataset: BuiltDataset, clips: pd.DataFrame) -> Iterator[StoredClip]:
    """Those with these rows of the dataset's `describe`."""
    wanted = set(zip(clips.condition, clips.id, strict=True))
    places = set(zip(clips.split, clips.condition, clips.generator, strict=True))
    shards = [
        each for each in dataset.shards if (each["split"], each["condition"], each["generator"]) in places
    ]
    return (clip for clip in dataset.clips(shards) if (clip.condition, clip.id) in wanted)


def score_clips(stream: Stream, clips: Iterable[StoredClip], total: int, skip_failures: bool) -> Scored:
    """Raises ScoringFailure at the first clip that the detector fails on, unless those are skipped."""
    hashes: dict[ClipKey, str] = {}

    def my_share() -> Iterator[tuple[str, bytes]]:
        for clip in track(clips, f"Scoring {stream.detector.name}", total):
            key = hashes[clip.condition, clip.id] = digest(audio := clip.audio)
            if processes.is_mine(key):
                yield key, audio

    outcomes: dict[str, Outcome] = {}
    failure = None
    with closing(stream.score(my_share())) as arriving:
        for key, outcome in arriving:
            outcomes[key] = outcome
            if isinstance(outcome, ScoringFailure) and not skip_failures:
                failure = _failure_on(next(clip for clip, own in list(hashes.items()) if own == key), outcome)
                break
    # Also after a failure, since the other processes wait here.
    if first := next(filter(None, [failure, *processes.gather(failure)]), None):
        raise first
    scores = processes.merge(
        {key: each.scores.tolist() for key, each in outcomes.items() if isinstance(each, ScoredAudio)}
    )
    return Scored(
        {clip: scores[key] for clip, key in hashes.items() if key in scores},
        _skipped(hashes, outcomes, UnreadableAudio),
        _skipped(hashes, outcomes, ScoringFailure),
    )


def shareable_reason(error: Exception) -> str:
    """Why audio has no score. The text of a user's exception may hold a secret, so it is left out."""
    return f"the detector {error.reason}" if isinstance(error, ScoringFailure) else str(error)


def _failure_on(clip: ClipKey, failure: ScoringFailure) -> ScoringFailure:
    name = f"{clip[1]} ({clip[0]})"
    advice = f"To leave such clips out and count them, pass {option('skip_failures', True)}."
    named = ScoringFailure(f"On {name}, {failure}\n{advice}", f"{failure.reason} on {name}")
    named.__cause__ = failure.__cause__
    return named


def _skipped(
    hashes: dict[ClipKey, str], outcomes: dict[str, Outcome], kind: type[Exception]
) -> list[Skipped]:
    reasons = processes.merge(
        {key: shareable_reason(each) for key, each in outcomes.items() if isinstance(each, kind)}
    )
    skipped = [
        Skipped(id=clip_id, reason=f"{reasons[key].rstrip('.')}, in {condition}")
        for (condition, clip_id), key in hashes.items()
        if key in reasons
    ]
    for clip in skipped:
        note(f"Skipped {clip['id']}: {clip['reason']}")
    return skipped
