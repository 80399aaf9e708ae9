"""AASIST (Jung et al., ICASSP 2022, arXiv:2110.01200): a filter bank, residual blocks and graph attention."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .base import WaveformClassifier, WaveformConfig
from .graph import CHANNELS, GRAPH_RENAMES, SUMMARY_WIDTH, Branch, ResidualBlock, pooled_graph, summarise
from .sinc import SincBank

_BANDS = 70


class AasistConfig(WaveformConfig):
    model_type = "aasist"

    channels: Sequence[int] = CHANNELS
    pool_ratios: Sequence[float] = (0.5, 0.7, 0.5)  # spectral, temporal, and within the branches


class Encoder(nn.Module):
    """A waveform to (clips, channels, 23 bands, time). Nearly all of AASIST's work is here."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.bank = SincBank(_BANDS, taps=129, rate=16_000, mel_points=_BANDS + 1)
        self.norm = nn.BatchNorm2d(1)
        self.blocks = nn.ModuleList(ResidualBlock(*pair) for pair in pairwise([1, *channels]))

    def forward(self, waveforms: Tensor) -> Tensor:
        image = F.selu(self.norm(F.max_pool2d(self.bank(waveforms)[:, None], 3)))
        for block in self.blocks:
            image = F.max_pool2d(block(image), (1, 3))
        return image


class AasistForAudioClassification(WaveformClassifier):
    config_class = AasistConfig

    author_key = "out_layer.weight"
    author_unused = r"encoder\.\d\.0\.bn1\."  # the authors' blocks discard its output
    author_renames: ClassVar[dict[str, str]] = {
        r"^encoder\.(\d)\.0\.": r"encoder.blocks.\1.",
        r"^first_bn": "encoder.norm",
        r"^out_layer": "classifier",
        **GRAPH_RENAMES,
    }

    def __init__(self, config: AasistConfig) -> None:
        super().__init__(config)
        width = config.channels[-1]
        spectral_ratio, temporal_ratio, branch_ratio = config.pool_ratios
        self.encoder: nn.Module = Encoder(config.channels)
        self.band_embedding = nn.Parameter(torch.randn(1, _BANDS // 3, width))
        self.spectral, self.temporal = (
            pooled_graph(width, spectral_ratio),
            pooled_graph(width, temporal_ratio),
        )
        self.branch1, self.branch2 = Branch(width, branch_ratio), Branch(width, branch_ratio)
        self.classifier = nn.Linear(SUMMARY_WIDTH, 2)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        image = self.encoder(waveforms).float().abs()
        # The graphs cost little, and rounding would change which nodes their pools keep.
        with torch.autocast(image.device.type, enabled=False):
            nodes = self.temporal(image.amax(2).mT), self.spectral(image.amax(3).mT + self.band_embedding)
            return self.classifier(summarise([self.branch1, self.branch2], *nodes, self.training))
