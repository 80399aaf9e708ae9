"""TCM (Truong et al., Interspeech 2024, arXiv:2406.17376): XLS-R, then Conformer blocks with head tokens."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Wav2Vec2Config, Wav2Vec2Model

from .base import WaveformClassifier, WaveformConfig

_WIDTH = 144
_HEADS = 4
_DROPOUTS = ("hidden_dropout", "activation_dropout", "attention_dropout", "feat_proj_dropout", "layerdrop")
_XLSR_300M: dict[str, Any] = {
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


class TcmConfig(WaveformConfig):
    model_type = "tcm"

    input_samples: int = 66_800
    encoder_settings: dict[str, Any] | None = None  # Wav2Vec2Config values that differ from XLS-R 300M
    blocks: int = 4


class HeadTokenAttention(nn.Module):
    """Self-attention with one extra token for each head's channels, all fed back to the class token."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.head_projection = nn.Linear(_WIDTH // _HEADS, _WIDTH)
        self.head_norm = nn.LayerNorm(_WIDTH // _HEADS)
        self.head_positions = nn.Parameter(torch.zeros(1, _HEADS, _WIDTH))
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH, bias=False)
        self.proj = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.norm(tokens)
        heads = self.head_projection(tokens.mean(dim=1).unflatten(1, (_HEADS, -1)))
        heads = F.gelu(self.head_norm(heads.unflatten(2, (_HEADS, -1)))).flatten(2) + self.head_positions
        projected = self.qkv(torch.cat([tokens, heads], dim=1)).unflatten(2, (3, _HEADS, -1))
        attended = F.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4))
        output = self.proj(attended.transpose(1, 2).flatten(2))
        summary, frames, heads = output[:, :1], output[:, 1:-_HEADS], output[:, -_HEADS:]
        return torch.cat(
            [summary + heads.mean(1, keepdim=True) + frames.mean(1, keepdim=True), frames], dim=1
        )


class ConformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ff1, self.ff2 = _feed_forward(), _feed_forward()
        self.attention = HeadTokenAttention()
        self.conv_norm = nn.LayerNorm(_WIDTH)
        self.conv = nn.Sequential(
            nn.Conv1d(_WIDTH, 4 * _WIDTH, 1),
            nn.GLU(dim=1),
            nn.Conv1d(2 * _WIDTH, 2 * _WIDTH, 31, padding=15, groups=2 * _WIDTH),
            nn.BatchNorm1d(2 * _WIDTH),
            nn.SiLU(),
            nn.Conv1d(2 * _WIDTH, _WIDTH, 1),
        )
        self.post_norm = nn.LayerNorm(_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.ff1(tokens) / 2
        tokens = tokens + self.attention(tokens)
        tokens = tokens + self.conv(self.conv_norm(tokens).mT).mT
        return self.post_norm(tokens + self.ff2(tokens) / 2)


class TcmForAudioClassification(WaveformClassifier):
    config_class = TcmConfig

    encoder_name = "xlsr"
    learning_rate = 1e-6
    author_unused = r"ssl_model\.model\.(mask_emb|quantizer\.|project_q\.|final_proj\.)"  # pre-training only
    author_renames: ClassVar[dict[str, str]] = {
        r"^ssl_model\.model\.layer_norm": "xlsr.feature_projection.layer_norm",
        r"^ssl_model\.model": "xlsr",
        r"post_extract_proj": "feature_projection.projection",
        r"(conv_layers\.\d+)\.0": r"\1.conv",
        r"(conv_layers\.\d+)\.2\.1": r"\1.layer_norm",
        r"pos_conv\.0": "pos_conv_embed.conv",
        r"weight_g": "parametrizations.weight.original0",
        r"weight_v": "parametrizations.weight.original1",
        r"self_attn_layer_norm": "layer_norm",
        r"self_attn": "attention",
        r"\.fc1\.": ".feed_forward.intermediate_dense.",
        r"\.fc2\.": ".feed_forward.output_dense.",
        r"^LL": "projection",
        r"^first_bn": "norm",
        r"^conformer\.positional_emb": "positions",
        r"^conformer\.class_token": "class_token",
        r"^conformer\.fc5": "classifier",
        r"^conformer\.encoder_blocks": "blocks",
        r"fn\.norm": "0",
        r"fn\.fn\.net\.0": "1",
        r"fn\.fn\.net\.3": "3",
        r"\.attn(\.fn)?\.": ".attention.",
        r"ht_proj": "head_projection",
        r"ht_norm": "head_norm",
        r"pos_embed$": "head_positions",
        r"conv\.net\.0": "conv_norm",
        r"net\.2": "0",
        r"net\.4\.conv": "2",
        r"net\.5": "3",
        r"net\.7": "5",
    }

    def __init__(self, config: TcmConfig) -> None:
        super().__init__(config)
        self.xlsr = Wav2Vec2Model(Wav2Vec2Config(**_XLSR_300M | (config.encoder_settings or {})))
        self.projection = nn.Linear(self.xlsr.config.hidden_size, _WIDTH)
        self.norm = nn.BatchNorm2d(1)
        self.positions: Tensor
        self.register_buffer("positions", _sinusoids(10_000))  # stored, because the authors' file stores it
        self.class_token = nn.Parameter(torch.rand(1, _WIDTH))
        self.blocks = nn.Sequential(*(ConformerBlock() for _ in range(config.blocks)))
        self.classifier = nn.Linear(_WIDTH, 2)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        frames = self.projection(self.xlsr(waveforms).last_hidden_state)
        frames = F.selu(self.norm(frames[:, None]))[:, 0] + self.positions[:, : frames.shape[1]]
        tokens = torch.cat([self.class_token.expand(len(frames), 1, -1), frames], dim=1)
        return self.classifier(self.blocks(tokens)[:, 0])


def _feed_forward() -> nn.Sequential:
    widen, narrow = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)
    return nn.Sequential(nn.LayerNorm(_WIDTH), widen, nn.SiLU(), narrow)


def _sinusoids(length: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, _WIDTH, 2) / _WIDTH)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[None]
