"""The head of TCM and DF Arena: Conformer blocks with head tokens, read at a class token."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .speech_encoder import EncoderClassifier, EncoderConfig
from .state_dicts import StateDict, count_layers

_HEADS = 4


class ConformerConfig(EncoderConfig):
    blocks: int = 4


class HeadTokenAttention(nn.Module):
    """Self-attention with one extra token for each head's channels, all fed back to the class token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.head_projection = nn.Linear(width // _HEADS, width)
        self.head_norm = nn.LayerNorm(width // _HEADS)
        self.head_positions = nn.Parameter(torch.zeros(1, _HEADS, width))
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.proj = nn.Linear(width, width)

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
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ff1, self.ff2 = _feed_forward(width), _feed_forward(width)
        self.attention = HeadTokenAttention(width)
        self.conv_norm = nn.LayerNorm(width)
        self.conv = nn.Sequential(
            nn.Conv1d(width, 4 * width, 1),
            nn.GLU(dim=1),
            nn.Conv1d(2 * width, 2 * width, 31, padding=15, groups=2 * width),
            nn.BatchNorm1d(2 * width),
            nn.SiLU(),
            nn.Conv1d(2 * width, width, 1),
        )
        self.post_norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.ff1(tokens) / 2
        tokens = tokens + self.attention(tokens)
        tokens = tokens + self.conv(self.conv_norm(tokens).mT).mT
        return self.post_norm(tokens + self.ff2(tokens) / 2)


class ConformerClassifier(EncoderClassifier):
    author_key = "conformer.fc5.weight"
    author_renames: ClassVar[dict[str, str]] = {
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

    @classmethod
    def settings_of(cls, state: StateDict) -> dict[str, Any]:
        return super().settings_of(state) | {"blocks": count_layers(state, "blocks.")}

    def add_conformer(self, width: int) -> None:
        self.norm = nn.BatchNorm2d(1)
        self.positions: Tensor
        self.register_buffer("positions", _sinusoids(10_000, width))  # stored, as in the authors' file
        self.class_token = nn.Parameter(torch.rand(1, width))
        self.blocks = nn.Sequential(*(ConformerBlock(width) for _ in range(self.config.blocks)))
        self.classifier = nn.Linear(width, 2)

    def classify_frames(self, frames: Tensor) -> Tensor:
        frames = F.selu(self.norm(frames[:, None]))[:, 0] + self.positions[:, : frames.shape[1]]
        tokens = torch.cat([self.class_token.expand(len(frames), 1, -1), frames], dim=1)
        return self.classifier(self.blocks(tokens)[:, 0])


def _feed_forward(width: int) -> nn.Sequential:
    widen, narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    return nn.Sequential(nn.LayerNorm(width), widen, nn.SiLU(), narrow)


def _sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[None]
