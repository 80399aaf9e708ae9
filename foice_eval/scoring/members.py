"""The cached scores of one detector. Those of a combined detector are its members', joined."""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from foice_dataset.audio import Waveform, resample
from foice_dataset.support import processes
from foice_dataset.support.files import digest
from foice_eer_metric.inputs import Scores

from ..detectors.calibrated import CombinedDetector
from ..detectors.protocol import ResolvedDetector
from .cache import ScoreCache


class WindowScores:
    """A score for each window of each clip, by audio hash. The rule `max` needs more than their mean."""

    def __init__(self, detector: ResolvedDetector, window: int | None, stored: bool) -> None:
        """`window` is in samples at the detector's rate."""
        self._detector = detector
        cut = window and [window, detector.sampling_rate]
        self._members = {_key(each): _Member(each, cut, stored) for each in _innermost(detector)}
        self._keys = {id(each): _key(each) for each in _innermost(detector)}

    def __contains__(self, audio: str) -> bool:
        return all(audio in member.scores.entries for member in self._members.values())

    def mean(self, audio: str) -> float:
        return fmean(self._joined(self._detector, audio))

    def fill(self, clips: Mapping[str, list[Waveform]], subject: str) -> None:
        """Each member scores the clips that it lacks. `subject` says in an error what they are."""
        for member in self._members.values():
            member.fill(clips, self._detector.sampling_rate, subject)

    def save(self) -> None:
        for member in self._members.values():
            member.scores.save()

    def times_real_time(self) -> float | None:
        """Seconds of audio scored in a second, were none of it cached."""
        speeds = [member.times_real_time() for member in self._members.values()]
        return 1 / sum(1 / speed for speed in speeds if speed) if all(speeds) else None

    def _joined(self, detector: ResolvedDetector, audio: str) -> Sequence[float] | Scores:
        if isinstance(combined := detector.detector, CombinedDetector):
            return combined.join([self._joined(member, audio) for member in combined.members])
        return self._members[self._keys[id(detector)]].scores.entries[audio]


class _Member:
    """A detector that is made of no others."""

    def __init__(self, detector: ResolvedDetector, cut: object, stored: bool) -> None:
        self._detector = detector
        self.scores: ScoreCache[list[float]] = ScoreCache(detector, ["windows", cut], stored)
        self._speeds: ScoreCache[float] = ScoreCache(detector, ["speed", cut], stored)
        self._audio_seconds = self._busy_seconds = 0.0

    def fill(self, clips: Mapping[str, list[Waveform]], rate: int, subject: str) -> None:
        lacking = {audio: own for audio, own in clips.items() if audio not in self.scores.entries}
        if not lacking:
            return
        windows = [window for own in lacking.values() for window in own]
        started = time.perf_counter()
        heard = [resample(window, rate, self._detector.sampling_rate) for window in windows]
        scores = self._detector.scores(heard, subject)
        self._busy_seconds += time.perf_counter() - started
        self._audio_seconds += sum(map(len, windows)) / rate
        by_clip = np.split(scores, np.cumsum([len(own) for own in lacking.values()])[:-1])
        self.scores.add({audio: own.tolist() for audio, own in zip(lacking, by_clip, strict=True)})

    def times_real_time(self) -> float | None:
        """Where all was cached, as last measured on this machine."""
        if not self._busy_seconds:
            return self._speeds.entries.get(processes.machine())
        speed = self._audio_seconds / self._busy_seconds
        if processes.machine() not in self._speeds.entries:
            self._speeds.add({processes.machine(): speed})
            self._speeds.save()
        return speed


def _innermost(detector: ResolvedDetector) -> list[ResolvedDetector]:
    if isinstance(detector.detector, CombinedDetector):
        return [inner for member in detector.detector.members for inner in _innermost(member)]
    return [detector]


def _key(detector: ResolvedDetector) -> str:
    """The same for two copies of one detector."""
    return digest([detector.identity or id(detector), detector.output])
