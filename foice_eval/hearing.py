"""Calling any detector, ours or a user's, and checking what comes back."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from foice_dataset.audio import RATE, Waveform
from foice_eer_metric import InputError

from .detectors import Detector
from .windows import window_samples

T = TypeVar("T")


def name_of(detector: Detector) -> str:
    return str(getattr(detector, "name", type(detector).__name__))


def rate_of(detector: Detector) -> int:
    return getattr(detector, "sampling_rate", RATE)


def batch_size_of(detector: Detector) -> int:
    """How many clips to hand over at once: enough for an accelerator to find some of equal length."""
    return max(4, 4 * getattr(detector, "batch_size", 1))


def window_of(detector: Detector, seconds: float) -> int:
    return window_samples(seconds, rate_of(detector), getattr(detector, "input_samples", None))


def checked_scores(detector: Detector, waveforms: Sequence[Waveform], names: Sequence[str]) -> list[float]:
    if not waveforms:
        return []
    scores = np.asarray(detector.score(waveforms, sampling_rate=rate_of(detector)), np.float64)
    if scores.shape != (len(waveforms),):
        raise InputError(
            f"{name_of(detector)} returned shape {scores.shape} for {len(waveforms)} clips, "
            f"starting with {names[0]}; expected one score for each."
        )
    for index in np.flatnonzero(~np.isfinite(scores)).tolist():
        raise InputError(f"{name_of(detector)} scored {names[index]} as {scores[index]}; expected a number.")
    return scores.tolist()


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
