"""The wav2vec2 encoder that most families put a head on. Its depth and width come from the checkpoint."""

import re
from typing import Any, ClassVar

import torch
from torch import nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from .base import WaveformClassifier, WaveformConfig
from .state_dicts import StateDict, count_layers

_DROPOUTS = ("hidden_dropout", "activation_dropout", "attention_dropout", "feat_proj_dropout", "layerdrop")
XLSR_300M: dict[str, Any] = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
    "feat_extract_norm": "layer",
    "conv_bias": True,
    "do_stable_layer_norm": True,
    "apply_spec_augment": False,
    "mask_time_prob": 0.0,
    **dict.fromkeys(_DROPOUTS, 0.0),
}
_PRETRAINING_ONLY = r"xlsr\.(mask_emb$|masked_spec_embed$|quantizer\.|project_q\.|final_proj\.)"
# From fairseq's names, and the older spelling of weight norm. Those of `transformers` pass through.
_FAIRSEQ_RENAMES = {
    r"^xlsr\.layer_norm": "xlsr.feature_projection.layer_norm",
    r"post_extract_proj": "feature_projection.projection",
    r"(conv_layers\.\d+)\.0": r"\1.conv",
    r"(conv_layers\.\d+)\.2(\.1)?": r"\1.layer_norm",
    r"pos_conv\.0": "pos_conv_embed.conv",
    r"weight_g$": "parametrizations.weight.original0",
    r"weight_v$": "parametrizations.weight.original1",
    r"self_attn_layer_norm": "layer_norm",
    r"self_attn": "attention",
    r"\.fc1\.": ".feed_forward.intermediate_dense.",
    r"\.fc2\.": ".feed_forward.output_dense.",
}


class EncoderConfig(WaveformConfig):
    encoder_settings: dict[str, Any] | None = None  # Wav2Vec2Config values that differ from XLS-R 300M


class EncoderClassifier(WaveformClassifier):
    """A family adds its head. `author_renames` and `author_unused` cover the head alone."""

    author_encoder: ClassVar[str] = "ssl_model.model."  # the encoder's prefix in the authors' file
    # Training and `load_model` change the linear layer that gives the logits. A network that ends otherwise
    # gets an `identity_layer`.
    ends_in_linear: ClassVar[bool] = True
    learning_rate = 1e-6
    encoder_name = "xlsr"

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        self.xlsr = Wav2Vec2Model(Wav2Vec2Config(**XLSR_300M | (config.encoder_settings or {})))
        self.width: int = self.xlsr.config.hidden_size

    @classmethod
    def translate(cls, authors: StateDict) -> StateDict:
        head = {key: tensor for key, tensor in authors.items() if not key.startswith(cls.author_encoder)}
        ours = super().translate(head)
        for key in authors.keys() - head.keys():
            name = f"xlsr.{key.removeprefix(cls.author_encoder)}"
            for pattern, replacement in _FAIRSEQ_RENAMES.items():
                name = re.sub(pattern, replacement, name)
            if not re.match(_PRETRAINING_ONLY, name):
                ours[name] = authors[key]
        identity = {"classifier.weight": torch.eye(2), "classifier.bias": torch.zeros(2)}
        return ours if cls.ends_in_linear else identity | ours

    @classmethod
    def settings_of(cls, state: StateDict) -> dict[str, Any]:
        convolutions = range(count_layers(state, "xlsr.feature_extractor.conv_layers."))
        try:
            inner, width = state["xlsr.encoder.layers.0.feed_forward.intermediate_dense.weight"].shape
            _, group, taps = state["xlsr.encoder.pos_conv_embed.conv.parametrizations.weight.original1"].shape
            channels = [
                len(state[f"xlsr.feature_extractor.conv_layers.{n}.conv.weight"]) for n in convolutions
            ]
            is_large = "xlsr.feature_extractor.conv_layers.1.layer_norm.weight" in state
            found = {
                "hidden_size": width,
                "num_hidden_layers": count_layers(state, "xlsr.encoder.layers."),
                "num_attention_heads": 12 if width == 768 else 16,  # no shape reveals it
                "intermediate_size": inner,
                "feat_extract_norm": "layer" if is_large else "group",
                "conv_bias": "xlsr.feature_extractor.conv_layers.0.conv.bias" in state,
                "do_stable_layer_norm": is_large,
                "conv_dim": channels,
                "num_conv_pos_embeddings": taps,
                "num_conv_pos_embedding_groups": width // group,
            }
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            return {}  # not such an encoder, as the comparison of keys goes on to say
        is_buildable = len(channels) == 7 and width % 16 == 0 and width % group == 0
        return {"encoder_settings": found} if is_buildable else {}


def identity_layer() -> nn.Linear:
    layer = nn.Linear(2, 2)
    nn.init.eye_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
