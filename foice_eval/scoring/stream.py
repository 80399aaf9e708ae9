"""The one stream of windows, for datasets and recordings: cut, batch, score and cache."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foice_dataset.audio import UnreadableAudio, Waveform
from foice_dataset.support import processes
from foice_eer_metric.inputs import Scores

from ..detectors.base import Detector, ScoringFailure
from ..detectors.behaviour import observe
from ..detectors.calibrated import Combination
from .cache import ScoreCache, cache_folder

T = TypeVar("T")

Audio = Path | bytes
# Gives a description that JSON can hold, which is whole once the windows have been read, and the windows.
Cut = Callable[[Audio], tuple[Any, Iterable[Waveform]]]

_RESCORED = 2  # how many of the first pieces of audio are scored again, if they are cached
_MOST_WAITING = 256  # cached results that wait for a batch to fill


class ScoredAudio(NamedTuple):
    description: Any  # as the cut gave it
    scores: Scores  # of its windows


Outcome = ScoredAudio | UnreadableAudio | ScoringFailure


@dataclass(eq=False)
class _Member:
    """A detector that is made of no others. A combination reads and fills the caches of its members."""

    detector: Detector
    cache: ScoreCache
    audio_seconds: float = 0.0
    busy_seconds: float = 0.0

    def times_real_time(self) -> float | None:
        key = f"speed on {processes.machine()}"
        if not self.busy_seconds:
            return self.cache.entries.get(key)
        speed = self.audio_seconds / self.busy_seconds
        if key not in self.cache.entries:
            self.cache.add(key, speed)
            self.cache.save()
        return speed


@dataclass(eq=False)
class _Job:
    """One piece of audio on its way through the stream."""

    key: str
    scores: dict[_Member, list[float]] = field(default_factory=dict)  # of those that have none cached
    description: Any = None
    error: UnreadableAudio | ScoringFailure | None = None


_Batch = list[tuple[_Job, Waveform]]


class Stream:
    """One detector with one way of cutting audio. Memory holds two batches, however long the audio is."""

    def __init__(self, detector: Detector, cut: Cut, use: Any, cache: bool) -> None:
        """`use` tells this way of cutting from others in the cache."""
        self.detector, self._cut, self._use, self._is_cached = detector, cut, use, cache
        self._is_checked = False

    def score(self, audios: Iterable[tuple[str, Audio]]) -> Generator[tuple[str, Outcome], None, None]:
        """Takes and gives each piece of audio under its hash, in order."""
        remaining = iter(audios)
        first = list(islice(remaining, _RESCORED))
        members = list(self._members.values())
        if not self._is_checked:
            self._is_checked = self._drop_stale_scores(first)
        try:
            for batch, ended in _one_ahead(self._batches(chain(first, remaining))):
                self._score_batch(batch)
                yield from [(job.key, self._finish(job)) for job in ended]
        finally:
            for member in members:
                member.cache.save()

    def times_real_time(self) -> float | None:
        """Seconds of audio scored in a second. Where all was cached, as last measured on this machine."""
        speeds = [member.times_real_time() for member in self._members.values()]
        return 1 / sum(1 / speed for speed in speeds if speed) if all(speeds) else None

    @cached_property
    def references(self) -> dict[object, list[float] | None]:
        """The reference scores of each member; None for one whose scores cannot be checked or repeated."""
        seen = {key: observe(each) for key, each in _innermost(self.detector).items()}
        return {key: own.scores if own and own.is_repeatable else None for key, own in seen.items()}

    @cached_property
    def _members(self) -> dict[object, _Member]:
        references = self.references if self._is_cached else {}
        return {
            key: _Member(each, ScoreCache(cache_folder(each, references.get(key), self._use)))
            for key, each in _innermost(self.detector).items()
        }

    def _drop_stale_scores(self, audios: list[tuple[str, Audio]]) -> bool:
        """A change may show on the user's audio and not on the reference clips. Says if any was cached."""
        cached = [
            (member, audio, entry["scores"][0])
            for member in self._members.values()
            for key, audio in audios
            if (entry := member.cache.entries.get(key)) and entry["scores"]
        ]
        for member, audio, before in cached:
            # Reduced precision rounds differently in another batch.
            is_exact = (member.detector.provenance or {}).get("precision", "float32") == "float32"
            with suppress(UnreadableAudio, ScoringFailure):
                window = next(iter(self._cut(audio)[1]))
                (score,) = member.detector.score([window], self.detector.sampling_rate)
                if abs(score - before) > (0.01 if is_exact else 0.5):
                    member.cache.clear()
        return bool(cached)

    def _batches(self, audios: Iterable[tuple[str, Audio]]) -> Iterator[tuple[_Batch, list[_Job]]]:
        """Each batch, with the jobs that are complete once it is scored. Short clips share a batch."""
        batch: _Batch = []
        ended: list[_Job] = []
        for key, audio in audios:
            job = _Job(key, {each: [] for each in self._members.values() if key not in each.cache.entries})
            try:
                job.description, windows = self._cut(audio) if job.scores else (None, ())
                for window in windows:
                    if len(batch) >= self.detector.clips_at_once:
                        yield batch, ended
                        batch, ended = [], []
                    if job.error:
                        break
                    batch.append((job, window))
            except UnreadableAudio as error:
                job.error = error
            ended.append(job)
            if len(ended) >= _MOST_WAITING:
                yield batch, ended
                batch, ended = [], []
        yield batch, ended

    def _score_batch(self, batch: _Batch) -> None:
        for member in self._members.values():
            self._score_with(
                member, [each for each in batch if member in each[0].scores and not each[0].error]
            )

    def _score_with(self, member: _Member, batch: _Batch) -> None:
        if not batch:
            return
        rate, started = self.detector.sampling_rate, time.perf_counter()
        try:
            scores = member.detector.score([window for _, window in batch], rate)
        except ScoringFailure as failure:
            if batch[0][0] is batch[-1][0]:
                batch[0][0].error = failure
            else:  # job by job, to find which it was
                for _, own in groupby(batch, lambda each: each[0]):
                    self._score_with(member, list(own))
            return
        member.busy_seconds += time.perf_counter() - started
        for (job, window), score in zip(batch, scores.tolist(), strict=True):
            member.audio_seconds += len(window) / rate
            job.scores[member].append(score)

    def _finish(self, job: _Job) -> Outcome:
        if job.error:
            return job.error
        for member, scores in job.scores.items():
            member.cache.add(job.key, {"scores": scores, "description": job.description})
        entry = next(iter(self._members.values())).cache.entries[job.key]
        return ScoredAudio(entry["description"], self._joined_scores(self.detector, job.key))

    def _joined_scores(self, detector: Detector, key: str) -> Scores:
        if isinstance(detector, Combination):
            return detector.join([self._joined_scores(member, key) for member in detector.members])
        return np.array(self._members[_identity(detector)].cache.entries[key]["scores"], float)


def _innermost(detector: Detector) -> dict[object, Detector]:
    """The distinct detectors within this one that are made of no others."""
    inner = {key: each for member in detector.members for key, each in _innermost(member).items()}
    return inner or {_identity(detector): detector}


def _identity(detector: Detector) -> object:
    """The same for two copies of one detector."""
    return detector.identity or id(detector)


def _one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The next item is made in a thread while the caller works on this one."""
    context = copy_context()  # which holds the listener for progress

    def advance() -> T | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(advance)
        while (item := coming.result()) is not None:
            coming = thread.submit(advance)
            yield item
