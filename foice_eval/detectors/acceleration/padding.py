"""Clips of unequal length in one batch, each with the score that it has alone.

The convolutions of wav2vec2 look at no padding, and its transformer and pooling take a mask. Only the group
norm of its first layer would count the padding in, so here that takes the mask too.
"""

from typing import Any

import torch
from torch import Tensor, nn

_FAMILIES = ("Wav2Vec2", "Hubert", "WavLM", "UniSpeech", "UniSpeechSat")


def can_pad(model: Any) -> bool:
    is_stock = type(model).__module__.startswith("transformers.models.")
    is_known = type(model).__name__ in [f"{family}ForSequenceClassification" for family in _FAMILIES]
    # Either would carry values from the padding into a clip's last frames.
    leaks = any(getattr(model.config, name, False) for name in ("add_adapter", "conv_pos_batch_norm"))
    return is_stock and is_known and not leaks


class MaskedEncoder(nn.Module):
    """Stands in for the encoder, whose own front end is never shown the mask."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.first, *rest = encoder.feature_extractor.conv_layers
        self.rest, self.encoder = nn.Sequential(*rest), encoder
        encoder.feature_extractor = nn.Identity()

    def forward(self, samples: Tensor, attention_mask: Tensor, **keywords: Any) -> Any:
        conv, norm = self.first.conv, self.first.layer_norm
        frames = conv(samples[:, None]).float()
        # A frame belongs to the clip if its last sample does.
        is_own = attention_mask[:, None, conv.kernel_size[0] - 1 :: conv.stride[0]]
        weights = (is_own / is_own.sum(dim=2, keepdim=True)).mT
        with torch.autocast(samples.device.type, enabled=False):
            frames -= frames @ weights
            scale = norm.weight[:, None] * (frames.square() @ weights + norm.eps).rsqrt()
        features = self.rest(self.first.activation(torch.addcmul(norm.bias[:, None], frames, scale)))
        return self.encoder(features, attention_mask=attention_mask, **keywords)


def mask_front_end(model: Any) -> None:
    if model.config.feat_extract_norm == "group":
        setattr(model, model.base_model_prefix, MaskedEncoder(model.base_model))
