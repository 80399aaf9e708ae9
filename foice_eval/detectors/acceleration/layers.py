"""Swapping a model's layers for equivalents that serve inference only, wherever in it they are."""

import ctypes
import platform

import torch
from torch import nn
from torch.nn.utils import parametrize

from foice_dataset.support.progress import note

from ...models.aasist import Encoder
from .devices import is_thread_safe
from .linear import Float32Linear, Int8Linear, PlainLinear, linear_layer
from .tiled_aasist import TiledEncoder
from .wav2vec2 import replace_convolutions


@torch.no_grad()
def accelerate(
    model: nn.Module,
    device: torch.device,
    dtype: torch.dtype,
    output_layer: tuple[str, nn.Linear] | None = None,
    own_code: bool = False,
) -> None:
    """Rework the model for inference. It can then not be trained or saved.

    A user's `own_code` keeps its layers, unless int8 is asked for.
    """
    model.eval().requires_grad_(False).to(device)
    if dtype != torch.float32 and output_layer:  # logits in bfloat16 have so few values that clips would tie
        name, layer = output_layer
        model.set_submodule(name, Float32Linear(layer))
    is_known_code = not own_code and is_thread_safe(model)
    if not own_code:
        _fix_weight_norms(model)
    if not own_code and device.type == "cpu":
        for name, module in list(model.named_modules()):
            if type(module) is Encoder:
                model.set_submodule(
                    name, TiledEncoder(module, dtype if dtype.is_floating_point else torch.float32)
                )
        replace_convolutions(model, dtype)
    if device.type == "cpu" and (not own_code or dtype == torch.int8):
        _pack_linear_layers(model, dtype, keep_weights=not is_known_code)
    if dtype == torch.int8 and Int8Linear not in map(type, model.modules()):
        note("This detector has no layers that int8 would speed up, so it runs in float32.")


def _fix_weight_norms(model: nn.Module) -> None:
    """They would otherwise be worked out again for each clip."""
    for module in [module for module in model.modules() if parametrize.is_parametrized(module, "weight")]:
        parametrize.remove_parametrizations(module, "weight")


def _pack_linear_layers(model: nn.Module, dtype: torch.dtype, keep_weights: bool) -> None:
    """Each layer's weights are freed as it is packed, unless unknown code may read them."""
    for name in [name for name, layer in model.named_modules() if name and type(layer) is nn.Linear]:
        layer, parent = model.get_submodule(name), model.get_submodule(name.rpartition(".")[0])
        # A new layer would lack the hooks, and WavLM's attention reads the weights without calling the layer.
        if layer._forward_hooks or layer._forward_pre_hooks or type(parent).__name__ == "WavLMAttention":
            continue
        assert isinstance(layer, nn.Linear)
        packed = linear_layer(layer.weight, layer.bias, dtype)
        if keep_weights:
            packed.weight, packed.bias = layer.weight, layer.bias
        if type(packed) is not PlainLinear:
            model.set_submodule(name, packed)
            _release_freed_memory()


def _release_freed_memory() -> None:
    """Packed weights do not fit the holes that the originals leave, and glibc would keep those resident."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
