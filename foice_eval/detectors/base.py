"""What scores: the base class of every detector, and how waveforms reach it."""

from abc import ABC
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from foice_dataset.audio import RATE, Waveform, resample
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from .seeding import seed_of, seeded
from .spec import DetectorSpec

_LONGEST_INPUT_SECONDS = 30


class ScoringFailure(InputError):
    """A detector raised an error, or gave no usable number.

    Attributes:
        reason: The failure in words that are safe to store. The message may quote a user's exception.
    """

    def __init__(self, message: str, reason: str = "failed") -> None:
        super().__init__(message, "detector_failed", reason=reason)
        self.reason = reason


class UnclearOutput(InputError):
    """A detector's values cannot be read until the user says what they mean. No clip is at fault."""


class Detector(ABC):
    """Turns mono waveforms into the log-odds that each is fake.

    `load_detector` returns one. A detector of your own needs only `score(waveforms, sampling_rate)`, and
    need not inherit from this class.
    """

    spec: DetectorSpec  # what it was loaded from
    name: str
    source: str | None = None  # as the user wrote it, without any absolute path
    sampling_rate: int = RATE
    input_samples: int | None = None  # the most that it takes of a clip
    reads_opening_only: bool = False  # whether its published input is one window, however long the clip
    clips_at_once: int = 4  # how many keep it busy
    parameters: int | None = None
    generators_seen: Sequence[str] = ()
    training_data_known: bool = False  # whether `generators_seen` is complete
    provenance: dict[str, Any] | None = None  # safe to share
    identity: str | None = None  # names its cached scores; a stored copy has the same
    calibration: Any = None
    members: Sequence["Detector"] = ()
    fake_classes: tuple[int, ...] = (0,)  # its outputs that mean fake; a single score of real has none
    classes_known: bool = True  # False for a single score whose direction nobody stated
    is_random: bool = False  # found while scoring

    _runs_foreign_code: bool = False
    _lengths_tried: frozenset[int] = frozenset()

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return True if cls is Detector and callable(getattr(other, "score", None)) else NotImplemented

    def score(self, waveforms: Sequence[Any], sampling_rate: int = RATE) -> Scores:
        """The float64 log-odds of fake for each mono waveform."""
        clips = [
            resample(_as_waveform(waveform, index), sampling_rate, self.sampling_rate)
            for index, waveform in enumerate(waveforms)
        ]
        return self._checked_scores(clips) if clips else np.empty(0)

    def prepare(self) -> Self:
        """Get ready to score. A network can then not be trained or saved."""
        return self

    def make_storable(self, remember: bool) -> None:  # noqa: B027
        """Refuse a model that could not be opened again, or `remember` it for this process."""

    def save(self, folder: Path) -> None:
        """Write a detector that opens with no options."""
        raise NotImplementedError

    def _score(self, clips: list[Waveform]) -> Scores:
        """For at least one clip at the detector's rate. One that is too long gets the mean of its windows."""
        if self.reads_opening_only:
            return self._score_windows(clips)
        longest = _LONGEST_INPUT_SECONDS * self.sampling_rate
        windows, owners = [], []
        for index, clip in enumerate(clips):
            length = min(longest, self.input_samples or longest) if len(clip) > longest else len(clip)
            last = len(clip) - length  # it reaches back, to be as long as the others
            for start in (*range(0, last, length), last):
                windows.append(clip[start : start + length])
                owners.append(index)
        return np.bincount(owners, self._score_windows(windows)) / np.bincount(owners)

    def _score_windows(self, windows: list[Waveform]) -> Scores:
        raise NotImplementedError

    def _checked_scores(self, clips: list[Waveform]) -> Scores:
        try:
            scores = self._repeatable_scores(clips) if self._runs_foreign_code else self._score(clips)
        except (ScoringFailure, UnclearOutput):
            raise
        except (Exception, SystemExit) as error:  # `sys.exit()` in a user's code would pass for success
            reason = f"raised {type(error).__name__}"
            raise ScoringFailure(f"{self.name} {reason}: {error}", reason) from error
        if not np.isfinite(scores).all():
            reason = f"gave the score {scores[~np.isfinite(scores)][0]}"
            raise ScoringFailure(f"{self.name} {reason}; expected a number.", reason)
        return scores

    def _repeatable_scores(self, clips: list[Waveform]) -> Scores:
        """A random model scores each clip alone, with a seed made from that clip."""
        if not self.is_random:
            with seeded(seed_of(clips[0])) as has_drawn:
                scores = self._score(clips)
                self.is_random = has_drawn() and self._depends_on_seed(max(clips, key=len))
            if not self.is_random:
                return scores
        return np.array([self._seeded_score(clip, seed_of(clip)) for clip in clips])

    def _depends_on_seed(self, clip: Waveform) -> bool:
        """wav2vec2 draws numbers that it never uses, and a random crop shows only on long clips."""
        if (length := len(clip).bit_length()) in self._lengths_tried:
            return False
        self._lengths_tried |= {length}
        scores = [self._seeded_score(clip, seed) for seed in range(3)]
        return not np.allclose(scores, scores[0], rtol=1e-5, atol=1e-6)

    def _seeded_score(self, clip: Waveform, seed: int) -> float:
        with seeded(seed):
            return float(self._score([clip])[0])


def _as_waveform(waveform: Any, index: int) -> Waveform:
    samples = np.asarray(waveform)
    if samples.ndim != 1 or not samples.size or not np.isfinite(samples).all():
        raise InputError(
            f"waveforms[{index}] has shape {samples.shape} or holds NaN; "
            "expected a list of mono arrays of finite samples."
        )
    if samples.dtype in (np.int16, np.int32):  # PCM, as scipy's WAV reader returns it
        samples = samples / -float(np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False)
