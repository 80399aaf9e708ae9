"""RawNet2, the encoder of Sun et al. and of Ren et al."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .sinc import SincBank

RAWNET_RENAMES = {
    r"block(\d)\.0\.": r"blocks.\1.",
    r"fc_attention(\d)\.0": r"blocks.\1.gate",
    r"\.bn(\d)": r".norm\1",
    r"conv_downsample": "skip",
    r"first_bn": "input_norm",
    r"bn_before_gru": "output_norm",
}
_SLOPE = 0.3


class GatedBlock(nn.Module):
    def __init__(self, channels: int, out_channels: int, normalise_input: bool) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm1d(channels) if normalise_input else None
        self.conv1 = nn.Conv1d(channels, out_channels, 3, padding=1)
        self.norm2 = nn.BatchNorm1d(out_channels)
        self.conv2 = nn.Conv1d(out_channels, out_channels, 3, padding=1)
        self.skip = nn.Conv1d(channels, out_channels, 1) if channels != out_channels else nn.Identity()
        self.gate = nn.Linear(out_channels, out_channels)

    def forward(self, frames: Tensor) -> Tensor:
        main = F.leaky_relu(self.norm1(frames), _SLOPE) if self.norm1 else frames
        main = self.conv2(F.leaky_relu(self.norm2(self.conv1(main)), _SLOPE))
        pooled = F.max_pool1d(main + self.skip(frames), 3)
        gate = self.gate(pooled.mean(dim=-1)).sigmoid()[..., None]
        return pooled * gate + gate


class RawNet2(nn.Module):
    """A waveform to the last state of a GRU."""

    def __init__(self, bank: SincBank, channels: Sequence[int], width: int, normalise_blocks: bool) -> None:
        super().__init__()
        self.bank = bank
        self.input_norm = nn.BatchNorm1d(bank.filters)
        pairs = enumerate(pairwise([bank.filters, *channels]))
        self.blocks = nn.Sequential(
            *(GatedBlock(*pair, normalise_blocks and index > 0) for index, pair in pairs)
        )
        self.output_norm = nn.BatchNorm1d(channels[-1])
        self.gru = nn.GRU(channels[-1], width, num_layers=3, batch_first=True)

    def forward(self, waveforms: Tensor) -> Tensor:
        frames = self.blocks(F.selu(self.input_norm(F.max_pool1d(self.bank(waveforms), 3))))
        frames = F.selu(self.output_norm(frames)).mT.float()
        # Under autocast, cuDNN would run it in float16, whichever type was asked for.
        with torch.autocast(frames.device.type, enabled=False):
            return self.gru(frames)[0][:, -1]
