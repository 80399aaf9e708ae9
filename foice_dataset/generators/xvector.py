"""SpeechBrain's x-vector network, whose speaker vectors SpeechT5 was trained on.

The `speechbrain` package imports torchaudio, and PyPI's torchaudio does not load beside a CPU build of
torch. So the network of speechbrain/spkrec-xvect-voxceleb is written out here, to load that checkpoint.
"""

import re
from itertools import pairwise
from pathlib import Path
from pickle import UnpicklingError

import torch
from torch import nn

from ..audio import RATE

CHECKPOINT = "embedding_model.ckpt"
_MEL_BANDS = 24
_WINDOW, _HOP = 400, 160
_RANGE_DB = 80
_CHANNELS = (_MEL_BANDS, 512, 512, 512, 512, 1500)
_KERNELS = (5, 3, 3, 1, 1)
_DILATIONS = (1, 2, 3, 1, 1)


class XVector(nn.Module):
    """A waveform to 512 values."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential()
        for (before, after), kernel, dilation in zip(pairwise(_CHANNELS), _KERNELS, _DILATIONS, strict=True):
            self.blocks.append(nn.Conv1d(before, after, kernel, 1, "same", dilation, padding_mode="reflect"))
            self.blocks.append(nn.LeakyReLU())
            self.blocks.append(nn.BatchNorm1d(after))
        self.blocks.append(_MeanAndDeviation())
        self.blocks.append(nn.Linear(2 * _CHANNELS[-1], 512))

    @classmethod
    def load(cls, checkpoint: Path) -> "XVector":
        network = cls()
        try:
            weights = torch.load(checkpoint, "cpu", weights_only=True)
            # SpeechBrain wraps each torch layer in one of its own.
            network.load_state_dict({re.sub(r"\.(conv|norm|w)\.", ".", key): weights[key] for key in weights})
        except (RuntimeError, EOFError, UnpicklingError):
            raise ValueError(
                f"{checkpoint} is damaged, or is not the network of speechbrain/spkrec-xvect-voxceleb."
            ) from None
        return network.eval()

    def forward(self, waveform: torch.Tensor) -> torch.Tensor:
        return self.blocks(_log_mel(waveform)[None])[0]


class _MeanAndDeviation(nn.Module):
    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        # SpeechBrain adds 1e-5 to the deviation, and to the mean a random amount of about 5e-5.
        return torch.cat([frames.mean(dim=-1) + 5e-5, frames.std(dim=-1) + 1e-5], dim=-1)


def _log_mel(waveform: torch.Tensor) -> torch.Tensor:
    """(bands, frames) in dB, less each band's mean."""
    window = torch.hamming_window(_WINDOW, device=waveform.device)
    spectrum = torch.stft(waveform, _WINDOW, _HOP, window=window, pad_mode="constant", return_complex=True)
    levels = 10 * (_mel_filters().to(waveform.device) @ spectrum.abs().square()).clamp(min=1e-10).log10()
    levels = levels.clamp(min=levels.max() - _RANGE_DB)
    return levels - levels.mean(dim=1, keepdim=True)


def _mel_filters() -> torch.Tensor:
    """Unlike the usual triangles, SpeechBrain's are symmetric in hertz."""
    edges = 700 * (torch.logspace(0, 1, _MEL_BANDS + 2, base=1 + RATE / 2 / 700) - 1)
    centres, half_widths = edges[1:-1, None], edges.diff()[:-1, None]
    frequencies = torch.linspace(0, RATE / 2, _WINDOW // 2 + 1)
    return (1 - (frequencies - centres).abs() / half_widths).clamp(min=0)
