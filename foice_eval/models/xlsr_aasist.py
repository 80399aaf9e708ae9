"""XLSR-AASIST (Tak et al., Odyssey 2022, arXiv:2202.12233): XLS-R in place of AASIST's filter bank."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from .graph import GRAPH_RENAMES, SUMMARY_WIDTH, AttentiveNodes, Branch, pooled_graph, summarise
from .speech_encoder import EncoderClassifier, EncoderConfig

_FEATURES, _WIDTH, _RATIO = 128, 64, 0.5


class XlsrAasistConfig(EncoderConfig):
    model_type = "foice-xlsr-aasist"


class XlsrAasistForAudioClassification(EncoderClassifier):
    config_class = XlsrAasistConfig

    author_key = "out_layer.weight"
    author_unused = r"encoder\.\d\.0\.bn1\."  # the authors' blocks discard its output
    author_renames: ClassVar[dict[str, str]] = {
        r"^LL": "projection",
        r"^first_bn1": "nodes.output_norm",
        r"^first_bn": "nodes.input_norm",
        r"^encoder\.(\d)\.0\.": r"nodes.blocks.\1.",
        r"^attention": "nodes.scorer",
        r"^out_layer": "classifier",
        **GRAPH_RENAMES,
    }

    def __init__(self, config: XlsrAasistConfig) -> None:
        super().__init__(config)
        self.projection = nn.Linear(self.width, _FEATURES)
        self.nodes = AttentiveNodes(normalise_blocks=False)
        self.band_embedding = nn.Parameter(torch.randn(1, _FEATURES // 3, _WIDTH))
        self.spectral, self.temporal = pooled_graph(_WIDTH, _RATIO), pooled_graph(_WIDTH, _RATIO)
        self.branch1, self.branch2 = Branch(_WIDTH, _RATIO), Branch(_WIDTH, _RATIO)
        self.classifier = nn.Linear(SUMMARY_WIDTH, 2)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        frames = self.projection(self.xlsr(waveforms).last_hidden_state).float()
        with torch.autocast(frames.device.type, enabled=False):  # as in AASIST
            temporal, spectral = self.nodes(frames)
            nodes = self.temporal(temporal), self.spectral(spectral + self.band_embedding)
            return self.classifier(summarise([self.branch1, self.branch2], *nodes, self.training))
