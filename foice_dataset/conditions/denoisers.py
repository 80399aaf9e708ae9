"""Noise added and then removed."""

from collections.abc import Sequence
from pathlib import Path

from numpy.random import Generator

from ..audio import Waveform
from . import rnnoise
from .noise import DEFAULT_SNR_DB, noisy


def denoised(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """The very audio of `noisy`, through RNNoise.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Draws the noise.
        snr_db: The signal-to-noise ratio, taken over the whole clip.
        recordings: Files of noise, of which one is drawn. By default the noise is white.

    Returns:
        What RNNoise leaves, with its delay removed.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> denoised(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return rnnoise.suppress([noisy(waveform, rng, snr_db, recordings)])[0]
