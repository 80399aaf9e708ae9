"""Noise added and then removed."""

from typing import Any

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, fit_length, resample, to_pcm16
from .noise import noisy

_RNNOISE_RATE = 48_000
_RNNOISE_DELAY = 960  # two of its frames


def denoised(waveform: Waveform, rng: Generator, **noise: Any) -> Waveform:
    """The very audio of `noisy`, through RNNoise."""
    from pyrnnoise import rnnoise

    upsampled = resample(noisy(waveform, rng, **noise), RATE, _RNNOISE_RATE)
    # Headroom, because the library wraps a sample that leaves the 16-bit range.
    gain = min(1.0, 0.7 / max(float(np.abs(upsampled).max()), 1e-9))
    pcm = to_pcm16(np.pad(gain * upsampled, (0, _RNNOISE_DELAY + -len(upsampled) % rnnoise.FRAME_SIZE)))
    state = rnnoise.create()
    try:
        frames = [rnnoise.process_mono_frame(state, part)[0] for part in pcm.reshape(-1, rnnoise.FRAME_SIZE)]
    finally:
        rnnoise.destroy(state)
    output = np.concatenate(frames)[_RNNOISE_DELAY:].astype(np.float32) / (32768 * gain)
    return fit_length(resample(output, _RNNOISE_RATE, RATE), len(waveform))
