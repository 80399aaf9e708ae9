"""Scoring a dataset: find the unscored clips, share them out, cache their scores, merge by audio hash."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from foice_dataset.audio import UnreadableAudio, Waveform, decode
from foice_dataset.clips import Skipped, StoredClip
from foice_dataset.files import digest
from foice_dataset.progress import note, track
from foice_dataset.storage import BuiltDataset, Shard, count_clips

from .. import processes
from ..detectors.protocol import ResolvedDetector
from ..detectors.windows import windows
from .batches import in_batches, one_ahead
from .cache import ScoreCache


@dataclass(frozen=True)
class Scored:
    table: pd.DataFrame  # condition, id, label, generator, speaker, score
    skipped: list[Skipped]


class _Listed(NamedTuple):
    condition: str
    id: str
    label: int
    generator: str
    speaker: str
    audio_hash: str


@dataclass(frozen=True)
class _Batch:
    """Some clips, of which this process has decoded those that it must score. Keys are audio hashes."""

    clips: list[_Listed] = field(default_factory=list)
    windows: dict[str, list[Waveform]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)


class Scorer:
    """One detector with its window and its cache. Every process of a run makes the same calls."""

    def __init__(self, detector: ResolvedDetector, window: float | None, cache: bool) -> None:
        self.detector = detector
        self.window = None if window is None else detector.window_samples(window)
        self._cache = ScoreCache(
            [detector.provenance, self.window] if cache and detector.provenance else None
        )

    def score(self, dataset: BuiltDataset, shards: Sequence[Shard]) -> Scored:
        clips = track(dataset.clips(shards), f"Scoring {self.detector.name}", count_clips(shards))
        batches = in_batches(clips, self.detector.clips_at_once * processes.count())
        listed: list[_Listed] = []
        unreadable: dict[str, str] = {}
        try:
            for batch in one_ahead(self._decoded, batches):
                self._score_batch(batch)
                listed += batch.clips
                unreadable |= batch.unreadable
        finally:
            self._cache.save()
        return _joined(listed, processes.merge(self._cache.scores), processes.merge(unreadable))

    def _decoded(self, clips: list[StoredClip]) -> _Batch:
        batch = _Batch()
        for clip in clips:
            key = digest(clip.audio)
            batch.clips.append(
                _Listed(clip.condition, clip.id, clip.label, clip.generator, clip.speaker, key)
            )
            # The hash says whose clip it is, so the processes need not talk until the end.
            if int(key, 16) % processes.count() != processes.rank() or key in self._cache.scores:
                continue
            try:
                waveform = decode(clip.audio, self.detector.sampling_rate)
                batch.windows[key] = [part for _, part in windows([waveform], self.window or len(waveform))]
            except UnreadableAudio as error:
                batch.unreadable[key] = str(error)
        return batch

    def _score_batch(self, batch: _Batch) -> None:
        ids = {clip.audio_hash: clip.id for clip in batch.clips}
        # The batch before may have held the same audio.
        keys = [key for key in batch.windows if key not in self._cache.scores]
        owners = [key for key in keys for _ in batch.windows[key]]
        parts = [part for key in keys for part in batch.windows[key]]
        scores = self.detector.scores(parts, ids[keys[0]] if keys else "")
        self._cache.add({key: float(scores[np.array(owners) == key].mean()) for key in keys})


def _joined(clips: list[_Listed], scores: dict[str, float], unreadable: dict[str, str]) -> Scored:
    skipped = [
        Skipped(id=clip.id, reason=f"{unreadable[clip.audio_hash]}, in {clip.condition}")
        for clip in clips
        if clip.audio_hash in unreadable
    ]
    for clip in skipped:
        note(f"Skipped {clip['id']}: {clip['reason']}")
    table = pd.DataFrame(
        [clip for clip in clips if clip.audio_hash not in unreadable], columns=_Listed._fields
    )
    table["score"] = table.pop("audio_hash").map(scores)
    return Scored(table, skipped)
