"""RNNoise (Jean-Marc Valin, Xiph.Org), computed for whole clips instead of 10 ms at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...audio import RATE, Waveform, fit_length, resample, to_pcm16
from .library import DELAY, FRAME, LIBRARY_RATE, exports_weights, frame_by_frame


def precision() -> str:
    """Of the weights that `suppress` runs here."""
    return "int8" if exports_weights() else "float32"


def suppress(waveforms: Sequence[Waveform]) -> list[Waveform]:
    """What RNNoise leaves of each clip, without its delay. No clip changes a bit of another."""
    if not exports_weights():
        return [by_the_library(waveform) for waveform in waveforms]
    from .network import band_gains
    from .spectra import analyse, synthesise

    analyses, scales = [], []
    for pcm, scale in map(_library_input, waveforms):
        analyses.append(analyse(pcm))
        scales.append(scale)
    gains = band_gains([each.features[each.is_heard] for each in analyses])
    return [
        synthesise(analysis, gain)[: len(waveform)] / scale
        for waveform, analysis, gain, scale in zip(waveforms, analyses, gains, scales, strict=True)
    ]


def by_the_library(waveform: Waveform) -> Waveform:
    pcm, scale = _library_input(waveform)
    output = frame_by_frame(pcm)[DELAY:].astype(np.float32) / scale
    return fit_length(resample(output, LIBRARY_RATE, RATE), len(waveform))


def _library_input(waveform: Waveform) -> tuple[NDArray[np.int16], float]:
    """Whole frames at 48 kHz, with silence to outlast the delay, and what the samples were multiplied by."""
    upsampled = resample(waveform, RATE, LIBRARY_RATE)
    # Headroom, because the library wraps a sample that leaves the 16-bit range.
    gain = min(1.0, 0.7 / max(float(np.abs(upsampled).max()), 1e-9))
    return to_pcm16(np.pad(gain * upsampled, (0, DELAY + -len(upsampled) % FRAME))), 32768 * gain
