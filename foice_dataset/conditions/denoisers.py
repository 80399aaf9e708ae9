"""Noise added and then removed."""

from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.random import Generator

from foice_eer_metric import InputError

from ..audio import RATE, Waveform, fit_length, resample, to_pcm16
from .noise import DEFAULT_SNR_DB, noisy

_RNNOISE_RATE = 48_000
_RNNOISE_DELAY = 960  # two of its frames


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
    return without_noise(noisy(waveform, rng, snr_db, recordings), rng)


def without_noise(waveform: Waveform, rng: Generator) -> Waveform:
    rnnoise = _rnnoise()
    upsampled = resample(waveform, RATE, _RNNOISE_RATE)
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


@cache
def _rnnoise() -> ModuleType:
    """The binding alone. The rest of pyrnnoise 0.3.8, all that macOS 14 can have, no longer imports."""
    package = find_spec("pyrnnoise")
    spec = package and PathFinder.find_spec("pyrnnoise.rnnoise", package.submodule_search_locations)
    if not spec or not spec.loader:
        raise InputError("The denoised condition needs RNNoise; run: pip install pyrnnoise")
    binding = module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding
