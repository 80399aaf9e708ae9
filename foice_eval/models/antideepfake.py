"""AntiDeepfake (Ge et al., ASRU 2025, arXiv:2506.21090): a linear layer on an encoder's mean frame."""

from typing import ClassVar

from torch import Tensor, nn

from ..preprocessing import Normalize
from .speech_encoder import EncoderClassifier, EncoderConfig


class AntiDeepfakeConfig(EncoderConfig):
    model_type = "foice-antideepfake"

    input_samples: int | None = None
    normalize: Normalize = "standard"


class AntiDeepfakeForAudioClassification(EncoderClassifier):
    config_class = AntiDeepfakeConfig

    author_key = "proj_fc.weight"
    author_encoder = "m_ssl.model."
    author_renames: ClassVar[dict[str, str]] = {r"^proj_fc": "classifier"}

    def __init__(self, config: AntiDeepfakeConfig) -> None:
        super().__init__(config)
        self.classifier = nn.Linear(self.width, 2)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        return self.classifier(self.xlsr(waveforms).last_hidden_state.mean(dim=1))
