"""Swapping a model's layers for equivalents that serve inference only, wherever in it they are."""

import torch
from torch import nn
from torch.nn.utils import parametrize

from ...models.aasist import Encoder
from .aasist import TiledEncoder
from .linear import pack_linear_layers
from .wav2vec2 import replace_convolutions


@torch.no_grad()
def replace_layers(model: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    for module in [module for module in model.modules() if parametrize.is_parametrized(module, "weight")]:
        parametrize.remove_parametrizations(module, "weight")  # weight norm, otherwise redone for each clip
    if device.type != "cpu":
        return
    floats = dtype if dtype.is_floating_point else torch.float32
    for name, module in list(model.named_modules()):
        if type(module) is Encoder:
            model.set_submodule(name, TiledEncoder(module, floats))
    replace_convolutions(model, floats, in_int8=dtype == torch.int8)
    pack_linear_layers(model, dtype)
