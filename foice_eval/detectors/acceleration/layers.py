"""Swapping a model's layers for equivalents that serve inference only, wherever in it they are."""

import torch
from torch import nn
from torch.nn.utils import parametrize

from foice_dataset.support.progress import note

from ...models.aasist import Encoder
from .int8 import Int8Linear
from .linear import Float32Linear, pack_linear_layers
from .tiled_aasist import TiledEncoder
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


def accelerate(
    model: nn.Module,
    device: torch.device,
    dtype: torch.dtype,
    output_layer: tuple[str, nn.Linear] | None = None,
    own_code: bool = False,
) -> None:
    """Rework the model for inference. It can then no longer be trained or saved."""
    model.eval().requires_grad_(False).to(device)
    if dtype != torch.float32 and output_layer:  # logits in bfloat16 have so few values that clips would tie
        model.set_submodule(output_layer[0], Float32Linear(output_layer[1]))
    if not own_code:
        replace_layers(model, device, dtype)
    elif dtype == torch.int8:
        pack_linear_layers(model, dtype)
    if dtype == torch.int8 and Int8Linear not in map(type, model.modules()):
        note("This detector has no layers that int8 would speed up, so it runs in float32.")
