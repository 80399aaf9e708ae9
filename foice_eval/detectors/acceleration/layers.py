"""Swapping a model's layers for equivalents that serve inference only."""

from typing import Any

import torch
from torch.nn.utils import parametrize

from ...models.aasist import AasistForAudioClassification
from .aasist import TiledEncoder
from .linear import pack_linear_layers
from .wav2vec2 import replace_convolutions


@torch.no_grad()
def replace_layers(model: Any, device: torch.device, dtype: torch.dtype) -> None:
    for module in [module for module in model.modules() if parametrize.is_parametrized(module, "weight")]:
        parametrize.remove_parametrizations(module, "weight")  # weight norm, otherwise redone for each clip
    if device.type != "cpu":
        return
    if isinstance(model, AasistForAudioClassification):
        model.encoder = TiledEncoder(model.encoder, dtype)
    else:
        replace_convolutions(model, dtype)
        pack_linear_layers(model, dtype)
