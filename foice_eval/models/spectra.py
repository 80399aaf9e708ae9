"""Spectra-AASIST3 (lab260, 2026): XLSR-AASIST with four branches, and spline layers in its graphs."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .graph import GRAPH_RENAMES, SUMMARY_WIDTH, AttentiveNodes, Branch, pooled_graph, summarise
from .speech_encoder import EncoderClassifier, EncoderConfig, identity_layer

_FEATURES, _WIDTH, _RATIO, _BRANCHES = 128, 64, 0.5, 4
_MOST_FRAMES = 400
_DEGREE = 4


class SpectraConfig(EncoderConfig):
    model_type = "foice-spectra-aasist3"

    preemphasis: float = 0.97


class SplineLayer(nn.Module):
    """A Kolmogorov-Arnold layer: a linear map of a PReLU, plus a learned B-spline of each input."""

    grid: Tensor

    def __init__(self, width: int, out_width: int) -> None:
        super().__init__()
        self.register_buffer("grid", torch.linspace(-1.5, 1.5, 25).repeat(width, 1))
        self.base_activation = nn.PReLU()
        self.base_weight = nn.Parameter(torch.randn(out_width, width) / width**0.5)
        self.spline_weight = nn.Parameter(torch.randn(out_width, width, 24 - _DEGREE) / width)
        self.spline_scaler = nn.Parameter(torch.ones(out_width, width))

    def forward(self, features: Tensor) -> Tensor:
        weight = (self.spline_weight * self.spline_scaler[..., None]).flatten(1)
        base = F.linear(self.base_activation(features), self.base_weight)
        return base + F.linear(self._basis(features[..., None]).flatten(-2), weight)

    def _basis(self, values: Tensor) -> Tensor:
        """By the Cox-de Boor recursion."""
        knots, offsets = self.grid, values - self.grid
        basis = ((offsets[..., :-1] >= 0) & (offsets[..., 1:] < 0)).to(values.dtype)
        for degree in range(1, _DEGREE + 1):
            rising = basis * offsets[..., :-degree] / (knots[:, degree:] - knots[:, :-degree])
            basis = rising[..., :-1] + (basis - rising)[..., 1:]
        return basis


class SpectraForAudioClassification(EncoderClassifier):
    config_class = SpectraConfig

    ends_in_linear = False
    author_key = "aasist.pos_T"
    author_encoder = "ssl_encoder.model."
    author_renames: ClassVar[dict[str, str]] = {
        r"^aasist\.": "",
        r"^bridge\.mlp": "bridge",
        r"^pos_T": "positions",
        r"^enc\.first_bn1": "nodes.output_norm",
        r"^enc\.first_bn": "nodes.input_norm",
        r"^enc\.enc\.(\d)\.0\.": r"nodes.blocks.\1.",
        r"\.bn1\.": ".input_norm.",
        r"^attention": "nodes.scorer",
        r"^branch(\d)": r"branches.\1",
        r"HtrgGAT_layer_ST1": "first",
        r"HtrgGAT_layer_ST2": "second",
        r"pool_hS": "spectral_pool",
        r"pool_hT": "temporal_pool",
        **GRAPH_RENAMES,
    }

    def __init__(self, config: SpectraConfig) -> None:
        super().__init__(config)
        narrow, mix = nn.Linear(self.width, _FEATURES), nn.Linear(_FEATURES, _FEATURES)
        self.bridge = nn.Sequential(narrow, nn.SELU(), nn.Dropout(0.1), mix, nn.Dropout(0.1))
        self.positions = nn.Parameter(torch.randn(1, _MOST_FRAMES, _FEATURES))
        self.nodes = AttentiveNodes(normalise_blocks=True)
        self.band_embedding = nn.Parameter(torch.randn(1, _FEATURES // 3, _WIDTH))
        self.spectral = pooled_graph(_WIDTH, _RATIO, SplineLayer)
        self.temporal = pooled_graph(_WIDTH, _RATIO, SplineLayer)
        self.branches = nn.ModuleDict(
            {str(n + 1): Branch(_WIDTH, _RATIO, SplineLayer, activated=False) for n in range(_BRANCHES)}
        )
        self.out_layer = SplineLayer(SUMMARY_WIDTH, 2)
        self.classifier = identity_layer()
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        frames = self.bridge(self.xlsr(waveforms).last_hidden_state).float()
        with torch.autocast(frames.device.type, enabled=False):  # as in AASIST
            temporal, spectral = self.nodes((frames + self.positions[:, : frames.shape[1]]).abs())
            nodes = self.temporal(temporal), self.spectral(spectral + self.band_embedding)
            return self.classifier(self.out_layer(summarise(self.branches.values(), *nodes, self.training)))
