"""The convolutions of wav2vec2 and its relatives, with time as the outer axis, as oneDNN prefers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .int8 import Int8Conv
from .padding import can_pad as can_pad
from .padding import mask_front_end as mask_front_end

_FRONT_ENDS = {"Wav2Vec2FeatureEncoder", "HubertFeatureEncoder", "WavLMFeatureEncoder"}


class TimeMajorConv(nn.Module):
    """A Conv1d whose input and output, though shaped (clips, channels, time), are stored frame by frame."""

    def __init__(self, conv: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight = conv.weight.data[:, :, None].to(dtype, memory_format=torch.channels_last)
        self._bias = None if conv.bias is None else conv.bias.data.to(dtype)
        self._geometry = {"stride": (1, *conv.stride), "padding": (0, *conv.padding), "groups": conv.groups}

    def forward(self, frames: Tensor) -> Tensor:
        image = frames.mT.to(self._weight.dtype).contiguous()[:, None].permute(0, 3, 1, 2)
        return F.conv2d(image, self._weight, self._bias, **self._geometry)[:, :, 0]


class NormalisedFirstLayer(nn.Module):
    """The first convolution with its group norm folded in.

    The norm needs each channel's mean and variance over time. Both follow from the mean and covariance of
    the ten samples under the kernel, so the largest tensor of the model is written once and not thrice.
    """

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.conv, self.norm, self.activation = layer.conv, layer.layer_norm, layer.activation
        self._dtype = dtype

    def forward(self, waveforms: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            patches = waveforms[:, 0].double().unfold(1, *self.conv.kernel_size, *self.conv.stride)
            patches = patches - patches.mean(dim=1, keepdim=True)
            kernels = self.conv.weight[:, 0].double()
            variance = (kernels @ (patches.mT @ patches / patches.shape[1]) * kernels).sum(dim=-1)
            scaled = kernels.T * (self.norm.weight / (variance + self.norm.eps).sqrt())[:, None]
            frames = torch.baddbmm(self.norm.bias, patches.float(), scaled.float())
        return self.activation(frames.to(self._dtype)).mT


def replace_convolutions(model: nn.Module, dtype: torch.dtype, in_int8: bool) -> None:
    module: Any
    for module in list(model.modules()):
        if type(module).__name__ in _FRONT_ENDS:
            first, *rest = module.conv_layers
            if isinstance(first.layer_norm, nn.GroupNorm):
                module.conv_layers[0] = NormalisedFirstLayer(first, dtype)
            # With the second layer in int8, the features of wav2vec2-base would move by a quarter.
            for number, layer in enumerate(rest, 2):
                is_int8 = in_int8 and number > 2
                layer.conv = Int8Conv(layer.conv) if is_int8 else TimeMajorConv(layer.conv, dtype)
        elif type(module).__name__ == "Wav2Vec2PositionalConvEmbedding":
            module.conv = TimeMajorConv(module.conv, dtype)
