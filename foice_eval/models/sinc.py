"""The fixed band-pass filter bank at the front of AASIST and RawNet2."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class SincBank:
    """Not a module: it has no weights, and `from_pretrained` would leave a buffer unfilled."""

    filters: int
    taps: int
    rate: int
    mel_points: int  # spread up to half the rate; the first `filters + 1` are the band edges

    @cached_property
    def kernels(self) -> NDArray[np.float32]:
        mels = np.linspace(0, 2595 * np.log10(1 + self.rate / 2 / 700), self.mel_points)
        cutoffs = 2 * 700 * (10 ** (mels[: self.filters + 1, None] / 2595) - 1) / self.rate
        low_passes = cutoffs * np.sinc(cutoffs * (np.arange(self.taps) - self.taps // 2))
        return (np.diff(low_passes, axis=0) * np.hamming(self.taps)).astype(np.float32)

    def __call__(self, waveforms: Tensor) -> Tensor:
        """The magnitude in each band, (clips, filters, time). Always float32: most bands are faint."""
        kernels = torch.from_numpy(self.kernels).to(waveforms.device)
        with torch.autocast(waveforms.device.type, enabled=False):
            return torch.conv1d(waveforms.float()[:, None], kernels[:, None]).abs_()
