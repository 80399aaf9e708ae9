"""Decoded audio: its type, its loudness and its silences."""

import numpy as np
from numpy.typing import NDArray

Waveform = NDArray[np.float32]

RATE = 16_000
SILENCE_DBFS = -60.0
TARGET_DBFS = -26.0
_PAUSE_BELOW_PEAK_DB = 35.0
_FRAME = RATE // 100
_FULL_SCALE = 32767 / 32768


def power(waveform: Waveform) -> float:
    return float(np.square(waveform).mean(dtype=np.float64))


def decibels(mean_square: float) -> float:
    return float(10 * np.log10(mean_square + 1e-12))


def is_silent(waveform: Waveform) -> bool:
    return bool(frame_levels_db(waveform).max() < SILENCE_DBFS)


def speech_span(waveform: Waveform) -> tuple[int, int]:
    """The first and one past the last sample of the frames that are not far below the loudest."""
    return active_span(frame_levels_db(waveform), len(waveform))


def active_span(levels: Waveform, samples: int) -> tuple[int, int]:
    """`speech_span`, from a recording's `frame_levels_db` and its length."""
    active = np.flatnonzero(levels > levels.max() - _PAUSE_BELOW_PEAK_DB)
    return int(active[0]) * _FRAME, min(samples, (int(active[-1]) + 1) * _FRAME)


def trimmed(waveform: Waveform) -> Waveform:
    return waveform[slice(*speech_span(waveform))]


def normalised(waveform: Waveform) -> Waveform:
    if not waveform.any():
        return waveform
    return unclipped(waveform * np.float32(10 ** ((TARGET_DBFS - decibels(power(waveform))) / 20)))


def unclipped(waveform: Waveform) -> Waveform:
    """The whole clip turned down, only if it would pass full scale. That keeps its SNR."""
    if waveform.max() <= _FULL_SCALE and waveform.min() >= -1:
        return waveform
    return waveform * np.float32(0.99 / np.abs(waveform).max())


def fit_length(waveform: Waveform, length: int) -> Waveform:
    return np.pad(waveform[:length], (0, max(0, length - len(waveform))))


def frame_levels_db(waveform: Waveform) -> Waveform:
    frames = np.pad(waveform, (0, -len(waveform) % _FRAME), "edge").reshape(-1, _FRAME)
    return 10 * np.log10(frames.var(axis=1) + 1e-12)  # the variance ignores a DC offset
