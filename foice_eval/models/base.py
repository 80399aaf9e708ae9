"""What the paper's detectors share: a raw waveform of fixed length in, two logits out."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, Wav2Vec2FeatureExtractor
from transformers.modeling_outputs import SequenceClassifierOutput


class WaveformConfig(PreTrainedConfig):
    sampling_rate: int = 16_000
    input_samples: int = 64_600
    # The classes of a head that names the generator, if there is one. The first is real speech.
    generator_names: Sequence[str] = ()

    label_order: ClassVar[tuple[str, str]] = ("fake", "real")

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = self.id2label or dict(enumerate(self.label_order))
        self.label2id = self.label2id or {label: index for index, label in enumerate(self.label_order)}
        super().__post_init__(**kwargs)

    def feature_extractor(self) -> Wav2Vec2FeatureExtractor:
        """A stock extractor that passes samples through. The model fits them to its length."""
        return Wav2Vec2FeatureExtractor(sampling_rate=self.sampling_rate, do_normalize=False)


class WaveformClassifier(PreTrainedModel):
    main_input_name = "input_values"
    input_modalities = "audio"
    accepts_loss_kwargs = False  # so that a `Trainer` averages accumulated losses itself

    # From the authors' state dict to ours: patterns replaced in order, and keys that nothing reads.
    author_renames: ClassVar[dict[str, str]] = {}
    author_unused: ClassVar[str]
    encoder_name: ClassVar[str] = "encoder"  # the part that `retain` holds still
    # The authors' training settings.
    learning_rate: ClassVar[float] = 1e-4
    sharpness_radius: ClassVar[float] = 0.0

    def classify(self, waveforms: Tensor) -> Tensor:
        raise NotImplementedError

    def loss_terms(
        self, waveforms: Tensor, labels: Tensor, generator_labels: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and the weighted terms whose sum is the training loss."""
        logits = self.classify(waveforms)
        return logits, {"detection": nn.functional.cross_entropy(logits, labels)}

    def forward(
        self,
        input_values: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        **targets: Tensor,
    ) -> SequenceClassifierOutput:
        """Each clip is cut, or repeated end to end, to the detector's length. Masked padding is left out.

        `generator_labels` is taken too. Were it named above, a `Trainer` would compute no metrics without it.
        """
        lengths = input_values.shape[1] if attention_mask is None else attention_mask.sum(1, keepdim=True)
        positions = torch.arange(self.config.input_samples, device=input_values.device) % lengths
        waveforms = input_values.gather(1, positions.expand(len(input_values), -1))
        if labels is None:
            return SequenceClassifierOutput(logits=self.classify(waveforms))
        logits, terms = self.loss_terms(waveforms, labels, targets.get("generator_labels"))
        return SequenceClassifierOutput(loss=sum(terms.values()), logits=logits)  # type: ignore[arg-type]

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """With its feature extractor, so that `pipeline` opens the folder."""
        super().save_pretrained(save_directory, *args, **kwargs)
        self.config.feature_extractor().save_pretrained(save_directory)

    def _init_weights(self, module: nn.Module) -> None:
        """Layers keep the initial values that their constructors gave them."""
