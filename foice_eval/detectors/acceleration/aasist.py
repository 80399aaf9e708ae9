"""AASIST's encoder for a CPU.

Run layer by layer, it spends most of its time moving 60 MB activations through memory. Here each block
works on tiles of time that stay in the cache, with batch norm folded into the convolution before it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

_TILE = 1536  # frames; a multiple of the pooling's 3
_REACH = 2  # frames that a block's two convolutions see on either side


class TiledBlock(nn.Module):
    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.conv1, self.conv2 = fuse_conv_bn_eval(block.conv1, block.norm), block.conv2
        self.skip = block.skip or nn.Identity()
        self.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> Tensor:
        usable = image.shape[3] // 3 * 3
        pooled = []
        for start in range(0, usable, _TILE):
            end, margin = min(start + _TILE, usable), min(start, _REACH)
            tile = image[..., start - margin : end + _REACH].contiguous(memory_format=torch.channels_last)
            output = self.conv2(F.selu(self.conv1(tile), inplace=True)).add_(self.skip(tile))
            pooled.append(_pooled_in_time(output[..., margin : margin + end - start]))
        return torch.cat(pooled, dim=3)


class TiledEncoder(nn.Module):
    def __init__(self, encoder: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.bank, self.norm, self._dtype = encoder.bank, encoder.norm, dtype
        self.blocks = nn.Sequential(*(TiledBlock(block, dtype) for block in encoder.blocks))

    def forward(self, waveforms: Tensor) -> Tensor:
        bands = self.bank(waveforms)[:, None]
        image = _pooled_in_time(_pooled_in_time(bands.mT).mT)
        return self.blocks(F.selu(self.norm(image)).to(self._dtype))


def _pooled_in_time(image: Tensor) -> Tensor:
    """Max pooling by 3 along the last axis. The library's own also works out where each maximum was."""
    end = image.shape[-1] // 3 * 3
    return torch.maximum(torch.maximum(image[..., 0:end:3], image[..., 1:end:3]), image[..., 2:end:3])
