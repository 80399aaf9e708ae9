"""What RNNoise does around its network: a clip to features, and the network's gains to audio."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, sparse

from ...audio import RATE, Waveform, resample
from . import pitch
from .library import FRAME, LIBRARY_RATE, high_passed
from .pitch import Floats

Spectra = NDArray[np.complexfloating]

_BLOCK = 512  # frames at a time, which bounds the memory that a long clip takes
_HOP = FRAME * RATE // LIBRARY_RATE
# In bins of 50 Hz. Each band is a triangle, from the peak before its own to the one after.
_PEAKS = (
    *(2, 4, 6, 8, 10, 12, 15, 18, 21, 24, 28, 32, 36, 41, 47, 53),
    *(60, 68, 77, 87, 98, 110, 124, 140, 157, 176, 198, 223, 251, 282, 317, 356),
)
_BINS = 400
_KEPT = 198  # the bins of every band that reaches below 8 kHz

_TRIANGLES = np.array([np.interp(np.arange(_BINS), _PEAKS, row) for row in np.eye(len(_PEAKS))], np.float32)
_SHARES = np.array([2 / 3, *np.ones(len(_PEAKS) - 2), 2 / 3], np.float32)  # the outer bands are wider
# Sparse products are summed in one order, whereas BLAS's depends on the number of threads.
_TO_BANDS = {bins: sparse.csr_array(_SHARES[:, None] * _TRIANGLES[:, :bins]) for bins in (_BINS, _KEPT)}
_TO_BINS = sparse.csr_array(_TRIANGLES.T[:_KEPT])

_WINDOW = np.sin(
    np.pi / 2 * np.sin(np.pi * (np.arange(2 * FRAME) + 0.5) / (2 * FRAME)) ** 2, dtype=np.float32
)


class Analysis(NamedTuple):
    """A row for each frame. `echo` is the audio of one pitch period earlier."""

    spectrum: Spectra
    echo: Spectra
    energy: Floats  # this and the next two are by band
    echo_energy: Floats
    correlation: Floats
    features: Floats

    @property
    def is_heard(self) -> NDArray[np.bool_]:
        """The network never sees a silent frame."""
        return self.energy.sum(axis=1) >= 0.04


def analyse(pcm: NDArray[np.int16]) -> Analysis:
    samples = np.pad(high_passed(pcm), (pitch.HISTORY, 0))
    blocks, last = [], (0, 0.0)
    for start in range(0, len(pcm), _BLOCK * FRAME):
        block = samples[start : start + pitch.HISTORY + _BLOCK * FRAME]
        periods, last = pitch.track(block, last)
        windows = sliding_window_view(block, 2 * FRAME)
        starts = pitch.HISTORY + FRAME * np.arange(-1, len(periods) - 1)
        spectrum, echo = _spectra(windows[starts]), _spectra(windows[starts - periods])
        energy, echo_energy = _by_band(spectrum, spectrum), _by_band(echo, echo)
        correlation = _by_band(spectrum, echo) / np.sqrt(0.001 + energy * echo_energy)
        kept = spectrum[:, :_KEPT].copy("F"), echo[:, :_KEPT].copy("F")
        blocks.append((*kept, energy, echo_energy, correlation, periods))
    spectrum, echo, energy, echo_energy, correlation, periods = map(np.concatenate, zip(*blocks, strict=True))
    return Analysis(spectrum, echo, energy, echo_energy, correlation, _features(energy, correlation, periods))


def synthesise(analysis: Analysis, gains: Floats) -> Waveform:
    """The audio at 16 kHz, without delay, given the gains of the frames that were heard."""
    is_heard = analysis.is_heard
    # The network looks one frame ahead, so a frame's gains are for the one before.
    fall = (np.pad(analysis.energy[:-1], ((1, 0), (0, 0))) + 1e-3) / (analysis.energy + 1e-3)
    # Gains of 1, with no echo, leave the frame before a silent one as it is.
    wanted, held = np.ones((2, *fall.shape), np.float32)
    wanted[is_heard], held[is_heard] = gains, _decaying(gains, fall[is_heard])
    blocks = []
    for start in range(0, len(fall) - 1, _BLOCK):
        block = slice(start, start + _BLOCK)
        frames = Analysis._make(part[:-1][block] for part in analysis)
        spectrum = _filtered(frames, wanted[1:][block], held[1:][block])[:, : _HOP + 1] * _roll_off()
        # Nothing above 8 kHz is wanted, so a shorter transform takes the place of resampling.
        blocks.append(fft.irfft(spectrum, norm="forward") * _WINDOW[:: FRAME // _HOP])
    windows = np.concatenate(blocks)
    return (windows[:-1, _HOP:] + windows[1:, :_HOP]).ravel()


@cache
def _roll_off() -> Floats:
    """What resampling to 16 kHz does to each bin."""
    click = np.zeros(2 * FRAME, np.float32)
    click[FRAME] = LIBRARY_RATE / RATE
    return np.abs(fft.rfft(resample(click, LIBRARY_RATE, RATE)))


def _spectra(windows: Floats) -> Spectra:
    """A row for each window, but laid out bin by bin, as the sparse products want it."""
    windows *= _WINDOW
    return fft.rfft(windows.T, axis=0, norm="forward")[:_BINS].T


def _by_band(first: Spectra, second: Spectra) -> Floats:
    return (_TO_BANDS[first.shape[1]] @ (first * second.conj()).real.T).T


def _by_bin(bands: Floats) -> Floats:
    return (_TO_BINS @ bands.T).T


def _features(energy: Floats, correlation: Floats, periods: pitch.Integers) -> Floats:
    """The cepstrum, the same transform of the pitch correlation, and the period."""
    levels = np.log10(0.01 + energy)
    # A band counts as at most 15 dB below the one before, and 70 dB below any before.
    slope = 1.5 * np.arange(len(_PEAKS), dtype=np.float32)
    levels = np.maximum.accumulate(levels + slope, axis=1) - slope
    levels = np.maximum(levels, np.maximum.accumulate(levels, axis=1) - 7)
    scale = (len(_PEAKS) / 22) ** 0.5  # RNNoise once had 22 bands
    cepstrum, periodicity = (scale * fft.dct(each, norm="ortho") for each in (levels, correlation))
    cepstrum[:, :2] -= (12, 4)
    return np.column_stack([cepstrum, periodicity, 0.01 * (periods - 300)]).astype(np.float32)


def _filtered(frames: Analysis, gains: Floats, held: Floats) -> Spectra:
    """Adds as much of the echo as weakens the noise between harmonics, and then applies the held gains."""
    periodic, passed = frames.correlation**2, gains**2
    share = (periodic * (1 - passed) / (0.001 + passed * (1 - periodic))).clip(0, 1)
    share[frames.correlation > gains] = 1
    weight = np.sqrt(share * frames.energy / (1e-8 + frames.echo_energy))
    combed = frames.spectrum + _by_bin(weight) * frames.echo
    combed *= _by_bin(np.sqrt(frames.energy / (1e-8 + _by_band(combed, combed)))) * _by_bin(held)
    return combed


def _decaying(gains: Floats, fall: Floats) -> Floats:
    """Gains that drop no faster than a room's echo. `fall` is each frame's energy over the next one's."""
    held = gains.copy()
    while True:
        floor = 0.6 * np.minimum(held[:-1] * fall[:-1], 1)
        if (floor <= held[1:]).all():
            return held
        np.maximum(held[1:], floor, out=held[1:])
