"""Scoring a dataset: find the unscored clips, share them out, write atomic shards, merge by audio hash."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from foice_dataset.audio import UnreadableAudio, Waveform, decode
from foice_dataset.built import BuiltDataset, StoredClip, count_clips
from foice_dataset.files import digest
from foice_dataset.progress import note, track

from . import processes
from .detectors import Detector
from .hearing import batch_size_of, checked_scores, in_batches, name_of, rate_of, window_of
from .score_cache import ScoreCache
from .windows import windows


@dataclass(frozen=True)
class Scored:
    table: pd.DataFrame  # condition, id, label, generator, speaker, score
    skipped: list[dict[str, str]]


class Scorer:
    """One detector with its window and its cache. Every process of a run makes the same calls."""

    def __init__(self, detector: Detector, window: float | None, cache: bool) -> None:
        self.detector = detector
        self.window = None if window is None else window_of(detector, window)
        provenance = getattr(detector, "provenance", None)
        self._cache = ScoreCache([provenance, self.window] if cache and provenance else None)

    def score(self, dataset: BuiltDataset, shards: Sequence[dict[str, Any]]) -> Scored:
        rows: list[tuple[Any, ...]] = []
        mine: set[str] = set()
        unreadable: dict[str, str] = {}

        def unscored() -> Iterator[tuple[str, StoredClip]]:
            for clip in track(
                dataset.clips(shards), f"Scoring {name_of(self.detector)}", count_clips(shards)
            ):
                key = digest(clip.audio)
                rows.append((clip.condition, clip.id, clip.label, clip.generator, clip.speaker, key))
                # The hash says whose clip it is, so the processes need not talk until the end.
                if int(key, 16) % processes.count() == processes.rank() and key not in mine:
                    mine.add(key)
                    if key not in self._cache.scores:
                        yield key, clip

        try:
            for heard in self._decoded_ahead(unscored(), unreadable):
                self._score_batch(heard)
        finally:
            self._cache.save()
        shares = processes.gather({key: unreadable.get(key, self._cache.scores.get(key)) for key in mine})
        return _merged(rows, {key: outcome for share in shares for key, outcome in share.items()})

    def _decoded_ahead(
        self, clips: Iterable[tuple[str, StoredClip]], unreadable: dict[str, str]
    ) -> Iterator[list[tuple[str, str, Waveform]]]:
        """Batches of (hash, clip id, window), each decoded while the one before is being scored."""

        def hear(batch: list[tuple[str, StoredClip]]) -> list[tuple[str, str, Waveform]]:
            heard = []
            for key, clip in batch:
                try:
                    waveform = decode(clip.audio, rate_of(self.detector))
                except UnreadableAudio as error:
                    unreadable[key] = str(error)
                    continue
                heard += [
                    (key, clip.id, part) for _, part in windows([waveform], self.window or len(waveform))
                ]
            return heard

        with ThreadPoolExecutor(1) as decoder:
            ready = decoder.submit(hear, [])
            for batch in in_batches(clips, batch_size_of(self.detector)):
                current, ready = ready, decoder.submit(hear, batch)
                yield current.result()
            yield ready.result()

    def _score_batch(self, heard: list[tuple[str, str, Waveform]]) -> None:
        if heard:
            keys, ids, parts = zip(*heard, strict=True)
            scores, owners = np.array(checked_scores(self.detector, list(parts), ids)), np.array(keys)
            self._cache.add({key: float(scores[owners == key].mean()) for key in set(keys)})


def _merged(rows: list[tuple[Any, ...]], outcomes: dict[str, Any]) -> Scored:
    """An outcome is a score, or the reason that there is none."""
    scored, skipped = [], []
    for *described, key in rows:
        if isinstance(outcomes[key], str):
            skipped.append({"id": described[1], "reason": f"{outcomes[key]}, in {described[0]}"})
            note(f"Skipped {described[1]}: {skipped[-1]['reason']}")
        else:
            scored.append((*described, outcomes[key]))
    columns = ["condition", "id", "label", "generator", "speaker", "score"]
    return Scored(pd.DataFrame(scored, columns=columns), skipped)
