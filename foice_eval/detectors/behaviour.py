"""Telling whether a detector still behaves as it did, by its scores on two fixed clips.

Reading a detector's code cannot show what it takes from a config file, the environment or a server.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from foice_dataset.audio import RATE, Waveform, decode
from foice_dataset.clips import SAMPLE

from .base import Detector, ScoringFailure

ROUNDING = 1e-4  # in log-odds


class Behaviour(NamedTuple):
    scores: list[float]  # of the reference clips
    is_repeatable: bool


def observe(detector: Detector) -> Behaviour | None:
    """None if the detector fails on the reference clips. One that is not repeatable is marked as random."""
    try:
        scores = reference_scores(detector)
        is_repeatable = abs(_score(detector, reference_clips()[0]) - scores[0]) <= ROUNDING
    except ScoringFailure:
        return None
    detector.is_random |= not is_repeatable
    return Behaviour(scores, is_repeatable)


def reference_scores(detector: Detector) -> list[float]:
    return [_score(detector, clip) for clip in reference_clips()]


@cache
def reference_clips() -> tuple[Waveform, Waveform]:
    """A short real clip and a long fake one. Stored calibrations depend on them, so they never change."""
    real = decode(SAMPLE / "test/real/june/fr-vm-repeat.wav")
    fake = decode(SAMPLE / "test/fake/world/june/fr-auth-incorrect.wav")
    return real, np.resize(fake, 6 * RATE)


def _score(detector: Detector, clip: Waveform) -> float:
    """Alone, since a batch rounds differently, and on a copy, since a user's code may write to it."""
    return float(detector.score([clip.copy()])[0])
