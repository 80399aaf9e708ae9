"""XLSR-SLS (Zhang et al., ACM Multimedia 2024): a gated sum of XLS-R's layers, read as an image."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .speech_encoder import EncoderClassifier, EncoderConfig, identity_layer
from .state_dicts import StateDict


class XlsrSlsConfig(EncoderConfig):
    model_type = "foice-xlsr-sls"

    head_width: int = 1024


class XlsrSlsForAudioClassification(EncoderClassifier):
    config_class = XlsrSlsConfig

    ends_in_linear = False
    author_key = "fc3.weight"
    author_renames: ClassVar[dict[str, str]] = {
        r"^fc0": "gate",
        r"^first_bn": "norm",
        r"^fc1": "hidden",
        r"^fc3": "output",
    }

    def __init__(self, config: XlsrSlsConfig) -> None:
        super().__init__(config)
        self.xlsr.encoder.layer_norm = nn.Identity()
        frames = ((config.input_samples or 400) - 400) // 320 + 1  # each covers 400 samples, every 320
        self.gate, self.norm = nn.Linear(self.width, 1), nn.BatchNorm2d(1)
        self.hidden = nn.Linear((frames // 3) * (self.width // 3), config.head_width)
        self.output = nn.Linear(config.head_width, 2)
        self.classifier = identity_layer()
        self.post_init()

    @classmethod
    def translate(cls, authors: StateDict) -> StateDict:
        """The file holds the encoder's final norm, but the head reads the layers before it."""
        ours = super().translate(authors)
        return {key: ours[key] for key in ours if not key.startswith("xlsr.encoder.layer_norm.")}

    @classmethod
    def settings_of(cls, state: StateDict) -> dict[str, Any]:
        return super().settings_of(state) | {"head_width": state.get("hidden.bias", torch.empty(1)).numel()}

    def classify(self, waveforms: Tensor) -> Tensor:
        _, *layers = self.xlsr(waveforms, output_hidden_states=True).hidden_states
        first, *rest = (frames * self.gate(frames.mean(dim=1, keepdim=True)).sigmoid() for frames in layers)
        image = F.max_pool2d(F.selu(self.norm(sum(rest, first)[:, None])), 3)
        hidden = F.selu(self.hidden(image.flatten(1))).float()
        with torch.autocast(hidden.device.type, enabled=False):  # or clips would tie
            return self.classifier(F.selu(self.output(hidden)))
