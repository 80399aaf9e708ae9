"""Noise added and then removed."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform
from . import rnnoise
from .noise import DEFAULT_SNR_DB, noisy

_FLOOR_DB = -40
AFFTDN_OPTIONS = f"noise_reduction=20:noise_floor={_FLOOR_DB}"
_AFFTDN_DELAY = 400
_FRAME = RATE // 50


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


def denoised_fft(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """The very audio of `noisy`, through FFmpeg's `afftdn`: a classical spectral filter, with no network.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Draws the noise.
        snr_db: The signal-to-noise ratio, taken over the whole clip.
        recordings: Files of noise, of which one is drawn. By default the noise is white.

    Returns:
        What the filter leaves, with its delay removed.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> denoised_fft(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return afftdn(noisy(waveform, rng, snr_db, recordings), rng)


def afftdn(waveform: Waveform, rng: Generator) -> Waveform:
    # The filter must be told how loud the noise is. So the clip's quietest tenth is brought to that level.
    frames = np.resize(waveform, (max(1, len(waveform) // _FRAME), _FRAME))
    powers = np.square(frames, dtype=np.float64).mean(axis=1)
    if not powers.any():
        return waveform
    gain = 10 ** (_FLOOR_DB / 20) / max(float(np.quantile(powers[powers > 0], 0.1)), 1e-16) ** 0.5
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("abuffer", f"sample_fmt=fltp:sample_rate={RATE}:channel_layout=mono"),
        graph.add("afftdn", AFFTDN_OPTIONS),
        graph.add("abuffersink"),
    ).configure()
    padded = np.pad(gain * waveform, (0, _AFFTDN_DELAY)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(padded[None], "fltp", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    graph.push(frame)
    graph.push(None)
    pieces = []
    with suppress(av.EOFError):
        while True:
            pieces.append(graph.pull().to_ndarray()[0])
    return np.concatenate(pieces, dtype=np.float32)[_AFFTDN_DELAY : len(padded)] / gain
