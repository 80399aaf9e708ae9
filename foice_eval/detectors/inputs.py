"""From a caller's waveforms to what a model takes at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foice_dataset.audio import Waveform
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

LONGEST_INPUT_SECONDS = 30


def mean_over_windows(
    score: Callable[[list[Waveform]], Scores], waveforms: list[Waveform], rate: int, input_samples: int | None
) -> Scores:
    """A clip that is too long to take whole gets the mean score of its windows."""
    longest = LONGEST_INPUT_SECONDS * rate
    pieces, owners = [], []
    for index, waveform in enumerate(waveforms):
        length = min(longest, input_samples or longest) if len(waveform) > longest else len(waveform)
        last = len(waveform) - length  # it reaches back, to be as long as the others
        for start in (*range(0, last, length), last):
            pieces.append(waveform[start : start + length])
            owners.append(index)
    return np.bincount(owners, score(pieces)) / np.bincount(owners) if pieces else np.empty(0)


def trial_signal(rate: int, input_samples: int | None) -> Waveform:
    """Noise, always the same, on which a model shows what kind of output it has."""
    return np.random.default_rng(0).normal(0, 0.1, input_samples or 4 * rate).astype(np.float32)


def probe_signals(rate: int, input_samples: int | None) -> list[Waveform]:
    """Signals so unlike each other that a model's scores for them spread widely."""
    noise = trial_signal(rate, input_samples)
    tone = np.sin(2 * np.pi * 220 / rate * np.arange(len(noise))).astype(np.float32)
    return [noise / 100, (5 * noise).clip(-1, 1), tone / 2]


def as_waveform(waveform: Any, index: int) -> Waveform:
    samples = np.asarray(waveform)
    if samples.ndim != 1 or not samples.size or not np.isfinite(samples).all():
        raise InputError(
            f"waveforms[{index}] has shape {samples.shape} or holds NaN; "
            "expected a list of mono arrays of finite samples."
        )
    if samples.dtype in (np.int16, np.int32):  # PCM, as scipy's WAV reader returns it
        samples = samples / -float(np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False)
