"""Sun et al. (CVPR Workshops 2023, arXiv:2304.13085): RawNet2 with a second head that names the vocoder."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from .base import WaveformClassifier, WaveformConfig
from .rawnet import RAWNET_RENAMES, RawNet2
from .sinc import SincBank


class SunConfig(WaveformConfig):
    model_type = "sun"

    sampling_rate: int = 24_000
    input_samples: int | None = 96_000
    generator_names: Sequence[str] = (
        "real",
        "wavegrad",
        "diffwave",
        "parallelwavegan",
        "wavernn",
        "wavenet",
        "melgan",
    )
    # The authors' code used 16,000 when the weights were first released, and the file does not say which.
    filter_rate: int = 24_000
    channels: Sequence[int] = (20, 20, 128, 128, 128, 128)
    width: int = 1024


class SunForAudioClassification(WaveformClassifier):
    config_class = SunConfig

    author_key = "fc2_binary_gru.weight"
    author_unused = r"block\d\.0\.bn1\."  # the authors' blocks discard its output
    author_renames: ClassVar[dict[str, str]] = {
        r"^(?!fc\d)": "encoder.",
        **RAWNET_RENAMES,
        r"fc1_binary_gru": "classifier.0",
        r"fc2_binary_gru": "classifier.1",
        r"fc1_multi_gru": "generator_classifier.0",
        r"fc2_multi_gru": "generator_classifier.1",
    }

    def __init__(self, config: SunConfig) -> None:
        super().__init__(config)
        bank = SincBank(20, taps=1025, rate=config.filter_rate, mel_points=21)
        self.encoder = RawNet2(bank, config.channels, config.width, normalise_blocks=False)
        self.classifier = _head(config.width, 2)
        self.generator_classifier = _head(config.width, len(config.generator_names))
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        return self.classifier(self.encoder(waveforms))

    def loss_terms(
        self, waveforms: Tensor, labels: Tensor, generator_labels: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if generator_labels is None:
            return super().loss_terms(waveforms, labels, None)
        state = self.encoder(waveforms)
        logits = self.classifier(state)
        return logits, {
            "detection": 0.5 * F.cross_entropy(logits, labels),
            "generator": 0.5 * F.cross_entropy(self.generator_classifier(state), generator_labels),
        }


def _head(width: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width), nn.Linear(width, classes))  # no activation, as published
