"""Spectra-AASIST3 (lab260, 2026): XLSR-AASIST with four branches, and spline layers in its graphs."""

from typing import Any, ClassVar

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
        curves = F.linear(self._basis(features.flatten(0, -2)).flatten(1), weight)
        return F.linear(self.base_activation(features), self.base_weight) + curves.view(
            *features.shape[:-1], -1
        )

    def _basis(self, rows: Tensor) -> Tensor:
        """(rows, inputs, splines), by de Boor's recursion over the few that are not zero at a value."""
        first, last, steps = self.grid[:, :1], self.grid[:, -1:], torch.arange(1, _DEGREE + 1).to(rows)
        knots = torch.cat(
            [first - steps.flip(0), self.grid, last + steps], dim=1
        )  # their splines are dropped
        values = rows.T.clamp(first, last).contiguous()  # every spline is zero at the outer knots
        span = torch.searchsorted(self.grid[:, :-1].contiguous(), values, right=True) - 1
        left = [values - knots[:, _DEGREE - n :].gather(1, span) for n in range(_DEGREE)]
        right = [knots[:, _DEGREE + n + 1 :].gather(1, span) - values for n in range(_DEGREE)]
        splines: list[Any] = [1]
        for degree in range(_DEGREE):
            shares = [each / (right[n] + left[degree - n]) for n, each in enumerate(splines)]
            falling = [right[n] * share for n, share in enumerate(shares)]
            rising = [left[degree - n] * share for n, share in enumerate(shares)]
            splines = [falling[0], *map(torch.add, falling[1:], rising), rising[-1]]
        places = span.T[..., None] + torch.arange(_DEGREE + 1, device=rows.device)
        basis = rows.new_zeros(*rows.shape, self.spline_weight.shape[2] + 2 * _DEGREE)
        return basis.scatter_(2, places, torch.stack(splines, dim=2).transpose(0, 1))[..., _DEGREE:-_DEGREE]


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
