"""AASIST's encoder for a CPU.

Run layer by layer, it spends most of its time moving 60 MB activations through memory. Here each block
works on tiles of time that stay in the cache, with batch norm folded into the convolution before it.
Convolutions of one channel, at which oneDNN is slow, are matrix products.
"""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

_POOL = 3
_TILE = 768  # frames; a multiple of the pooling. With fewer, the cores queue for the interpreter.
_REACH = 2  # frames that a block's two convolutions see on either side
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class TiledEncoder(nn.Module):
    def __init__(self, encoder: Any, dtype: torch.dtype) -> None:
        super().__init__()
        first, *rest = encoder.blocks
        self.bank, self.norm, self._dtype = PooledBank(encoder.bank), encoder.norm, dtype
        self.blocks = nn.Sequential(
            FirstBlock(first, dtype) if first.skip else Block(first, dtype),
            *(Block(block, dtype) for block in rest),
        )

    def forward(self, waveforms: Tensor) -> Tensor:
        images = (F.selu(self.norm(self.bank(waveform))).to(self._dtype) for waveform in waveforms)
        return torch.cat([self.blocks(image) for image in images])


class PooledBank(nn.Module):
    """The filter bank and its pooling. One product gives all nine values that a maximum is taken of."""

    def __init__(self, bank: Any) -> None:
        super().__init__()
        self._bands = bank.filters // _POOL
        kernels = torch.from_numpy(bank.kernels)[: self._bands * _POOL]
        delayed = [F.pad(kernels, (delay, _POOL - 1 - delay)) for delay in range(_POOL)]
        self._kernels = torch.stack(delayed, dim=1).flatten(0, 1)

    def forward(self, waveform: Tensor) -> Tensor:
        frames = waveform.float().unfold(0, self._kernels.shape[1], _POOL)
        with torch.autocast("cpu", enabled=False):  # most bands are faint
            products = (self._kernels @ tile.contiguous().T for tile in frames.split(_TILE))
            pooled = [each.abs_().unflatten(0, (self._bands, -1)).amax(1) for each in products]
        return torch.cat(pooled, dim=1)[None, None]


class Block(nn.Module):
    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.conv1, self.conv2 = fuse_conv_bn_eval(block.conv1, block.norm), deepcopy(block.conv2)
        self.conv2.weight.data *= _SELU_SCALE
        self.skip = block.skip or nn.Identity()
        self.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> Tensor:
        usable = image.shape[3] // _POOL * _POOL
        pooled = image.new_empty(image.shape[2], usable // _POOL, self.conv2.out_channels)
        for start in range(0, usable, _TILE):
            end, margin = min(start + _TILE, usable), min(start, _REACH)
            # The frames near a cut come out wrong, and are dropped.
            output = self._residual(image[..., start - margin : end + _REACH])[
                :, margin : margin + end - start
            ]
            # The library's own pooling also works out where each maximum was.
            first, second, third = output.unflatten(1, (-1, _POOL)).unbind(2)
            torch.maximum(first, second, out=pooled[:, start // _POOL : end // _POOL]).clamp_min_(third)
        return _as_image(pooled)

    def _residual(self, tile: Tensor) -> Tensor:
        """(bands, time, channels)"""
        tile = tile.contiguous(memory_format=torch.channels_last)
        return self.conv2(_unscaled_selu(self.conv1(tile))).add_(self.skip(tile))[0].permute(1, 2, 0)


class FirstBlock(Block):
    """Its input has one channel."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__(block, dtype)
        self._main = torch.cat([self.conv1.weight.flatten(1).T, self.conv1.bias[None]])
        self._skip = torch.cat([block.skip.weight.flatten(1).T, block.skip.bias[None]])

    def _residual(self, tile: Tensor) -> Tensor:
        bands, frames = tile.shape[2:]
        # What each of the 2 x 3 taps sees, and ones for the bias. The skip's taps are the lower three.
        taps = tile.new_ones(7, bands + 1, frames)
        taps[:6].unflatten(0, (2, 3)).copy_(
            F.pad(tile[0, 0], [1] * 4).unfold(0, bands + 1, 1).unfold(1, frames, 1)
        )
        hidden = _unscaled_selu(taps.flatten(1).T @ self._main).view(bands + 1, frames, -1)
        output = self.conv2(_as_image(hidden))[0].permute(1, 2, 0)
        output.view(bands * frames, -1).addmm_(taps[3:, :bands].flatten(1).T, self._skip)
        return output


def _as_image(values: Tensor) -> Tensor:
    return values[None].permute(0, 3, 1, 2)


def _unscaled_selu(values: Tensor) -> Tensor:
    """In place. The library's own calls `expm1`, which takes four times as long as `exp`."""
    curve = values.exp()
    torch.add(values.new_tensor(-_SELU_ALPHA), curve, alpha=_SELU_ALPHA, out=curve)
    return values.clamp_(values.new_zeros(()), curve)  # the curve lies below only where values are negative
