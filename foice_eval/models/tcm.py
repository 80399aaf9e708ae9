"""TCM (Truong et al., Interspeech 2024, arXiv:2406.17376): XLS-R, then narrow Conformer blocks."""

from typing import ClassVar

from torch import Tensor, nn

from .conformer import ConformerClassifier, ConformerConfig

_WIDTH = 144


class TcmConfig(ConformerConfig):
    model_type = "tcm"

    input_samples: int | None = 66_800


class TcmForAudioClassification(ConformerClassifier):
    config_class = TcmConfig

    author_renames: ClassVar[dict[str, str]] = {r"^LL": "projection", **ConformerClassifier.author_renames}

    def __init__(self, config: TcmConfig) -> None:
        super().__init__(config)
        self.projection = nn.Linear(self.width, _WIDTH)
        self.add_conformer(_WIDTH)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        return self.classify_frames(self.projection(self.xlsr(waveforms).last_hidden_state))
