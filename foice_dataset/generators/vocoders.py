"""Resynthesis: a real clip analysed and rebuilt, which leaves a vocoder's residue in it."""

import warnings

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.signal import ShortTimeFFT, get_window

from ..audio import RATE, Waveform, fit_length


def world(waveform: Waveform) -> Waveform:
    with warnings.catch_warnings(action="ignore"):  # it imports the deprecated pkg_resources
        import pyworld

    features = pyworld.wav2world(waveform.astype(np.float64), RATE)
    return fit_length(pyworld.synthesize(*features, RATE).astype(np.float32), len(waveform))


def griffin_lim(
    waveform: Waveform, seed: int, mel_bands: int = 80, n_fft: int = 1024, iterations: int = 32
) -> Waveform:
    """From a mel spectrogram back to sound, with the phase guessed by the fast Griffin-Lim algorithm."""
    import torch
    from transformers.audio_utils import mel_filter_bank

    signal = torch.from_numpy(fit_length(waveform, max(len(waveform), n_fft)))
    hop, window = n_fft // 4, torch.hann_window(n_fft)

    def analyse(samples: torch.Tensor) -> torch.Tensor:
        return torch.stft(samples, n_fft, hop, window=window, return_complex=True)

    def rebuild(phases: torch.Tensor) -> torch.Tensor:
        return torch.istft(magnitudes * phases.sgn(), n_fft, hop, window=window, length=len(signal))

    filters = mel_filter_bank(n_fft // 2 + 1, mel_bands, 0, RATE / 2, RATE, "slaney", "slaney")
    to_mel = torch.from_numpy(filters).float().T
    magnitudes = (torch.linalg.pinv(to_mel) @ (to_mel @ analyse(signal).abs())).clamp(min=0)
    guess = torch.randn(
        magnitudes.shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed)
    )
    previous = torch.zeros_like(guess)
    for _ in range(iterations):
        consistent = analyse(rebuild(guess))
        guess, previous = consistent + 0.99 * (consistent - previous), consistent
    return rebuild(guess).numpy()[: len(waveform)]


def linear_prediction(waveform: Waveform, seed: int, order: int = 24, breath: float = 0.1) -> Waveform:
    """A classic LPC vocoder: pulses or noise through an all-pole filter fitted to each frame."""
    size, hop = 640, 80
    signal = fit_length(waveform, max(len(waveform), size)).astype(np.float64)
    window = get_window("hann", size)
    transform = ShortTimeFFT(window, hop, RATE, mfft=2048, phase_shift=None)
    correlations = np.fft.irfft(np.abs(transform.stft(signal)) ** 2, axis=0).T
    correlations[:, 0] = correlations[:, 0] * (1 + 1e-6) + 1e-12  # keeps silent frames solvable

    lags = np.arange(RATE // 400, RATE // 70)
    periodicity = correlations[:, lags] / correlations[:, :1]
    frame_centres, samples = transform.t(len(signal)) * RATE, np.arange(len(signal))
    period = np.interp(samples, frame_centres, lags[periodicity.argmax(axis=1)])
    voicing = np.interp(samples, frame_centres, periodicity.max(axis=1) > 0.35) * (1 - breath)
    pulses = np.diff(np.cumsum(1 / period) // 1, prepend=0) * np.sqrt(period) - period**-0.5
    noise = np.random.default_rng(seed).standard_normal(len(signal))
    excitation = np.sqrt(voicing) * pulses + np.sqrt(1 - voicing) * noise

    filters = np.array([[1, *-solve_toeplitz(each[:order], each[1 : order + 1])] for each in correlations])
    gains = np.sqrt((filters * correlations[:, : order + 1]).sum(axis=1).clip(0) / np.square(window).sum())
    envelopes = gains / np.fft.rfft(filters, transform.mfft).T
    rebuilt = transform.istft(transform.stft(excitation) * envelopes, k1=len(signal))
    return rebuilt[: len(waveform)].astype(np.float32)
