"""The same logits sooner: layers swapped for equivalents that serve inference only."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.utils import parametrize

from ...models.aasist import AasistForAudioClassification
from ..classifiers import Classifier
from .aasist import TiledEncoder
from .linear import Float32Linear, pack_linear_layers
from .wav2vec2 import replace_convolutions

__all__ = ["accelerate", "has_fast_bfloat16"]


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type != "cpu" or any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@torch.no_grad()
def accelerate(
    classifier: Classifier, device: torch.device, dtype: torch.dtype
) -> Callable[[dict[str, Tensor]], Tensor]:
    """Rework the model in place, and return the function from its inputs to its logits."""
    model = classifier.model.eval().requires_grad_(False).to(device)
    on_cpu, is_reduced = device.type == "cpu", dtype != torch.float32
    for module in [module for module in model.modules() if parametrize.is_parametrized(module, "weight")]:
        parametrize.remove_parametrizations(module, "weight")  # weight norm, otherwise redone for each clip
    if is_reduced:
        # Logits in bfloat16 have so few values that clips would tie.
        name, layer = classifier.output_layer
        model.set_submodule(name, Float32Linear(layer))
    if on_cpu and isinstance(model, AasistForAudioClassification):
        model.encoder = TiledEncoder(model.encoder, dtype)
    elif on_cpu:
        replace_convolutions(model, dtype)
        pack_linear_layers(model, dtype)

    def logits(inputs: dict[str, Tensor]) -> Tensor:
        # cuDNN would otherwise round float32 to TF32.
        exact = (
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
            if device.type == "cuda"
            else nullcontext()
        )
        with torch.inference_mode(), exact, torch.autocast(device.type, torch.bfloat16, enabled=is_reduced):
            return model(**{name: tensor.to(device) for name, tensor in inputs.items()}).logits

    return logits
