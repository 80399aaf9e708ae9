"""Matrix products in 8-bit integers, on the oneDNN operators that torchao's x86 backend compiles to.

Torchao's own layers need `torch.compile`, and so a C++ compiler, to be fast on a CPU.
"""

from typing import Any

import torch
from torch import Tensor, nn

# Without VNNI, a processor adds two products in 16 bits, and saturates unless 2 * 255 * weight fits.
# One limit for all processors gives the same integers on each.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255
_ROWS_AT_ONCE = 512  # so that they stay in the cache between the steps


class Int8Linear(nn.Module):
    """Each frame is rounded within its own range, so no frame or clip bears on another's result."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias  # some models, such as WavLM, read these directly
        self._steps = _nonzero(weight.abs().amax(1) / _LARGEST_WEIGHT)
        rounded = (weight / self._steps[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)
        # What a frame's lowest value adds to each output, and the bias.
        sums = rounded.sum(1) * self._steps
        self._offsets = torch.stack([sums, torch.zeros_like(sums) if bias is None else bias])

    def forward(self, features: Tensor) -> Tensor:
        parts = [
            self._product(rows) for rows in features.reshape(-1, features.shape[-1]).split(_ROWS_AT_ONCE)
        ]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).view(*features.shape[:-1], -1)

    def _product(self, rows: Tensor) -> Tensor:
        low, high = rows.amin(1, keepdim=True).clamp_(max=0), rows.amax(1, keepdim=True).clamp_(min=0)
        step = _nonzero((high - low) / (_LARGEST_INPUT - 1))
        low = (low / step).floor_().mul_(step)  # so that zero, the commonest value after a GELU, is exact
        levels = (rows - (low - step / 2)).mul_(1 / step).to(torch.uint8).contiguous()
        weights = self._packed, self._steps, self._zero_points
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).addmm_(torch.cat([low, torch.ones_like(low)], dim=1), self._offsets)


class Int8Conv(nn.Module):
    """A Conv1d with no padding, as a product with the frames under its kernel."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.linear = Int8Linear(conv.weight.mT.flatten(1), conv.bias)
        self._span, self._hop = (conv.in_channels * each[0] for each in (conv.kernel_size, conv.stride))

    def forward(self, frames: Tensor) -> Tensor:
        return self.linear(frames.mT.flatten(1).unfold(1, self._span, self._hop)).mT


def _nonzero(steps: Tensor) -> Tensor:
    return steps.clamp(min=1e-30)
