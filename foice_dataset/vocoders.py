"""Resynthesis: a real clip analysed and rebuilt, which leaves a vocoder's residue in it."""

import numpy as np
import torch
from transformers.audio_utils import mel_filter_bank

from .audio import RATE, Waveform, fit_length


def world(waveform: Waveform) -> Waveform:
    import warnings

    with warnings.catch_warnings(action="ignore"):  # it imports the deprecated pkg_resources
        import pyworld

    features = pyworld.wav2world(waveform.astype(np.float64), RATE)
    return fit_length(pyworld.synthesize(*features, RATE).astype(np.float32), len(waveform))


def griffin_lim(
    waveform: Waveform, seed: int, mel_bands: int = 80, n_fft: int = 1024, iterations: int = 32
) -> Waveform:
    """From a mel spectrogram back to sound, with the phase guessed by the fast Griffin-Lim algorithm."""
    signal = torch.from_numpy(fit_length(waveform, max(len(waveform), n_fft)))
    hop, window = n_fft // 4, torch.hann_window(n_fft)

    def analyse(samples: torch.Tensor) -> torch.Tensor:
        return torch.stft(samples, n_fft, hop, window=window, return_complex=True)

    def rebuild(phases: torch.Tensor) -> torch.Tensor:
        return torch.istft(magnitudes * phases.sgn(), n_fft, hop, window=window, length=len(signal))

    filters = mel_filter_bank(n_fft // 2 + 1, mel_bands, 0, RATE / 2, RATE, "slaney", "slaney")
    to_mel = torch.from_numpy(filters).float().T
    magnitudes = (torch.linalg.pinv(to_mel) @ (to_mel @ analyse(signal).abs())).clamp(min=0)
    guess = torch.randn(magnitudes.shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))
    previous = torch.zeros_like(guess)
    for _ in range(iterations):
        consistent = analyse(rebuild(guess))
        guess, previous = consistent + 0.99 * (consistent - previous), consistent
    return rebuild(guess).numpy()[: len(waveform)]
