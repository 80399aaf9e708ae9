"""AASIST (Jung et al., ICASSP 2022, arXiv:2110.01200) and its light variant."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .base import WaveformClassifier, WaveformConfig
from .graph import Branch, GraphLayer, GraphPool
from .sinc import SincBank

_BANDS = 70
_BRANCH_WIDTH = 32


class AasistConfig(WaveformConfig):
    model_type = "aasist"

    channels: Sequence[int] = (32, 32, 64, 64, 64, 64)
    pool_ratios: Sequence[float] = (0.5, 0.7, 0.5)  # spectral, temporal, and within the branches

    @classmethod
    def light(cls) -> "AasistConfig":
        return cls(channels=(32, 32, 24, 24, 24, 24), pool_ratios=(0.4, 0.5, 0.7))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, out_channels, (2, 3), padding=(1, 1))
        self.norm = nn.BatchNorm2d(out_channels)
        self.conv2 = nn.Conv2d(out_channels, out_channels, (2, 3), padding=(0, 1))
        self.skip = (
            nn.Conv2d(channels, out_channels, (1, 3), padding=(0, 1)) if channels != out_channels else None
        )

    def forward(self, image: Tensor) -> Tensor:
        main = self.conv2(F.selu(self.norm(self.conv1(image))))
        return F.max_pool2d(main + (self.skip(image) if self.skip else image), (1, 3))


class Encoder(nn.Module):
    """A waveform to (clips, channels, 23 bands, time). Nearly all of AASIST's work is here."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.bank = SincBank(_BANDS, taps=129, rate=16_000, mel_points=_BANDS + 1)
        self.norm = nn.BatchNorm2d(1)
        self.blocks = nn.Sequential(*(ResidualBlock(*pair) for pair in pairwise([1, *channels])))

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.blocks(F.selu(self.norm(F.max_pool2d(self.bank(waveforms)[:, None], 3))))


class AasistForAudioClassification(WaveformClassifier):
    config_class = AasistConfig

    author_unused = r"encoder\.\d\.0\.bn1\."  # the authors' blocks discard its output
    author_renames: ClassVar[dict[str, str]] = {
        r"^encoder\.(\d)\.0\.": r"encoder.blocks.\1.",
        r"^first_bn": "encoder.norm",
        r"\.bn2?\.": ".norm.",
        r"conv_downsample": "skip",
        r"^pos_S": "band_embedding",
        r"^GAT_layer_S": "spectral.0",
        r"^GAT_layer_T": "temporal.0",
        r"^pool_S": "spectral.1",
        r"^pool_T": "temporal.1",
        r"^HtrgGAT_layer_ST(\d)1": r"branch\1.first",
        r"^HtrgGAT_layer_ST(\d)2": r"branch\1.second",
        r"^pool_hS(\d)": r"branch\1.spectral_pool",
        r"^pool_hT(\d)": r"branch\1.temporal_pool",
        r"^master(\d)": r"branch\1.master",
        r"\.proj\.": ".gate.",
        r"proj_type1": "temporal",
        r"proj_type2": "spectral",
        r"att_weight(11)?$": "attention.scorers.0",
        r"att_weight12": "attention.scorers.1",
        r"att_weight22": "attention.scorers.2",
        r"att_weightM": "master.scorers.0",
        r"att_proj": "attention.pair",
        r"proj_with_att": "attention.gathered",
        r"proj_without_att": "attention.own",
        r"attention\.(\w+)M\.": r"master.\1.",
        r"^out_layer": "classifier",
    }

    def __init__(self, config: AasistConfig) -> None:
        super().__init__(config)
        width = config.channels[-1]
        spectral_ratio, temporal_ratio, branch_ratio = config.pool_ratios
        self.encoder: nn.Module = Encoder(config.channels)
        self.band_embedding = nn.Parameter(torch.randn(1, _BANDS // 3, width))
        self.spectral = nn.Sequential(GraphLayer(width), GraphPool(width, spectral_ratio))
        self.temporal = nn.Sequential(GraphLayer(width), GraphPool(width, temporal_ratio))
        self.branch1 = Branch(width, _BRANCH_WIDTH, branch_ratio)
        self.branch2 = Branch(width, _BRANCH_WIDTH, branch_ratio)
        self.classifier = nn.Linear(5 * _BRANCH_WIDTH, 2)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        image = self.encoder(waveforms).float().abs()
        # The graphs cost little, and rounding would change which nodes their pools keep.
        with torch.autocast(image.device.type, enabled=False):
            nodes = self.temporal(image.amax(2).mT), self.spectral(image.amax(3).mT + self.band_embedding)
            temporal, spectral, master = map(torch.maximum, self.branch1(*nodes), self.branch2(*nodes))
            summary = [temporal.abs().amax(1), temporal.mean(1), spectral.abs().amax(1), spectral.mean(1)]
            return self.classifier(F.dropout(torch.cat([*summary, master[:, 0]], dim=1), 0.5, self.training))
