"""Linear layers for inference on an x86 processor, with their weights laid out once."""

from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn
from torch.nn import functional as F

from .devices import has_onednn, map_rows

# Smaller layers gain nothing. Larger ones take a single row, and packing them would double much memory.
_WORTH_PACKING = range(256 * 256, 4096 * 4096 + 1)
_TYPICAL_ROWS = 200  # frames in four seconds; a hint for the layout, not a limit
# Without VNNI, a processor adds two products in 16 bits, and saturates unless 2 * 255 * weight fits.
# One limit for all processors gives the same integers on each.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255
_ROWS_AT_ONCE = 512  # so that they stay in the cache between the steps


def linear_layer(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> nn.Module:
    """The fastest layer for these weights in this precision."""
    if has_onednn() and weight.numel() in _WORTH_PACKING:
        if dtype == torch.int8:
            return Int8Linear(weight, bias)
        if dtype == torch.float32:
            return RuntimeLinear(weight, bias)
        if torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return Bfloat16Linear(weight, bias)
    return PlainLinear(weight, bias)


class PlainLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)


class Float32Linear(PlainLinear):
    """Stays in float32 under autocast."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.weight, layer.bias)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())


class RuntimeLinear(nn.Module):
    """One product in ONNX Runtime, whose float32 kernel is a third faster than torch's on AVX2."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        given = {"weight": weight} if bias is None else {"weight": weight, "bias": bias}
        arrays = {name: np.ascontiguousarray(tensor.detach().float()) for name, tensor in given.items()}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        # The session copies these as it starts. Inside the model's bytes, it would keep a second copy.
        options.add_external_initializers(
            list(arrays), [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in arrays.values()]
        )
        self._session = onnxruntime.InferenceSession(
            _product_model(arrays), options, ["CPUExecutionProvider"]
        )

    def forward(self, features: Tensor) -> Tensor:
        rows = features.detach().float().reshape(-1, features.shape[-1]).contiguous().numpy()
        product = map_rows(lambda part: self._session.run(["product"], {"rows": part})[0], rows)
        return torch.from_numpy(product).view(*features.shape[:-1], -1)


def _product_model(arrays: dict[str, Any]) -> bytes:
    tensors = [
        TensorProto(
            name=name,
            dims=array.shape,
            data_type=TensorProto.FLOAT,
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": "location", "value": name}],
        )
        for name, array in arrays.items()
    ]
    rows, product = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("rows", "product"))
    node = helper.make_node("Gemm", ["rows", *arrays], ["product"], transB=1)
    graph = helper.make_graph([node], "linear", rows, product, tensors)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


class Bfloat16Linear(nn.Module):
    """On the oneDNN operators that `torch.compile` emits."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16().contiguous(), _TYPICAL_ROWS)
        self._bias = None if bias is None else bias.data.bfloat16()

    def forward(self, features: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(
            features.bfloat16().contiguous(), self._packed, self._bias, "none", [], ""
        )


class Int8Linear(nn.Module):
    """On the oneDNN operators that torchao compiles to; its own layers need a C++ compiler to be fast.

    Each frame is rounded within its own range, so no frame or clip bears on another's result.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._steps = _nonzero(weight.abs().amax(1) / _LARGEST_WEIGHT)
        rounded = (weight / self._steps[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8).contiguous(), None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)
        # What a frame's lowest value adds to each output, and the bias.
        sums = rounded.sum(1) * self._steps
        self._offsets = torch.stack([sums, torch.zeros_like(sums) if bias is None else bias])

    def forward(self, features: Tensor) -> Tensor:
        rows = features.reshape(-1, features.shape[-1])
        parts = [self._product(part) for part in rows.tensor_split(-(-len(rows) // _ROWS_AT_ONCE))]
        return (parts[0] if len(parts) == 1 else torch.cat(parts)).view(*features.shape[:-1], -1)

    def _product(self, rows: Tensor) -> Tensor:
        low, high = rows.amin(1, keepdim=True).clamp_(max=0), rows.amax(1, keepdim=True).clamp_(min=0)
        step = _nonzero((high - low) / (_LARGEST_INPUT - 1))
        low = (low / step).floor_().mul_(step)  # so that zero, the commonest value after a GELU, is exact
        # Torch has no vector code for the direct conversion to bytes.
        levels = (rows - (low - step / 2)).mul_(1 / step).to(torch.int16).to(torch.uint8).contiguous()
        weights = self._packed, self._steps, self._zero_points
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).addmm_(torch.cat([low, torch.ones_like(low)], dim=1), self._offsets)


def _nonzero(steps: Tensor) -> Tensor:
    return steps.clamp(min=1e-30)
