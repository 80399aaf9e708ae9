"""From a caller's waveforms to what a model takes at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foice_dataset.audio import Waveform, resample
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from .windows import LONGEST_WINDOW_SECONDS, window_samples, windows

_SHORTEST_INPUT = 400  # one frame of wav2vec2, and of a filter bank


def at_rate(waveforms: Sequence[Any], rate: int, wanted: int) -> list[Waveform]:
    return [resample(_checked(waveform, index), rate, wanted) for index, waveform in enumerate(waveforms)]


def fitted(waveform: Waveform, input_samples: int | None) -> Waveform:
    """Cut, or repeated end to end, to a fixed length. Without one, only too short a clip changes."""
    return np.resize(waveform, input_samples or max(len(waveform), _SHORTEST_INPUT))


def mean_over_windows(
    score: Callable[[list[Waveform]], Scores], waveforms: list[Waveform], rate: int, input_samples: int | None
) -> Scores:
    """A clip that is too long to take whole gets the mean score of its windows."""
    length = window_samples(LONGEST_WINDOW_SECONDS, rate, input_samples)
    pieces, owners = [], []
    for index, waveform in enumerate(waveforms):
        is_long = len(waveform) > LONGEST_WINDOW_SECONDS * rate
        own = [window for _, window in windows([waveform], length)] if is_long else [waveform]
        pieces += own
        owners += [index] * len(own)
    return np.bincount(owners, score(pieces)) / np.bincount(owners) if pieces else np.empty(0)


def trial_signal(rate: int, input_samples: int | None) -> Waveform:
    """Noise, always the same, on which a model shows what kind of output it has."""
    return np.random.default_rng(0).normal(0, 0.1, input_samples or 4 * rate).astype(np.float32)


def _checked(waveform: Any, index: int) -> Waveform:
    samples = np.asarray(waveform)
    if samples.ndim != 1 or not samples.size or not np.isfinite(samples).all():
        raise InputError(
            f"waveforms[{index}] has shape {samples.shape} or holds NaN; "
            "expected a list of mono arrays of finite samples."
        )
    if samples.dtype in (np.int16, np.int32):  # PCM, as scipy's WAV reader returns it
        samples = samples / -float(np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False)
