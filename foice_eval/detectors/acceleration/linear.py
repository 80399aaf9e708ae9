"""Linear layers for inference."""

import platform

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .int8 import Int8Linear

_TYPICAL_ROWS = 200  # frames in four seconds; a hint for the layout, not a limit
_WORTH_PACKING = 256 * 256


class Float32Linear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return F.linear(features.float(), self.weight, self.bias)


class PackedLinear(nn.Module):
    """Runs on oneDNN with the weights laid out once, by the operators that `torch.compile` itself emits."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        # Some models, such as WavLM, read these directly.
        self.weight, self.bias = layer.weight, layer.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.to(dtype), _TYPICAL_ROWS)
        self._bias = None if layer.bias is None else layer.bias.data.to(dtype)

    def forward(self, features: Tensor) -> Tensor:
        features = features.to(self._packed.dtype)
        return torch.ops.mkldnn._linear_pointwise(features, self._packed, self._bias, "none", [], "")


def has_onednn() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def pack_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    if not has_onednn() or (dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return
    for name, layer in list(model.named_modules()):
        has_hooks = layer._forward_hooks or layer._forward_pre_hooks  # which a new layer would lack
        if type(layer) is nn.Linear and layer.weight.numel() >= _WORTH_PACKING and not has_hooks:
            packed = (
                Int8Linear(layer.weight, layer.bias) if dtype == torch.int8 else PackedLinear(layer, dtype)
            )
            model.set_submodule(name, packed)
