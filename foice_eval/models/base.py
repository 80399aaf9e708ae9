"""What the networks share: a raw waveform in, two logits out, and loading from the authors' files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, Wav2Vec2FeatureExtractor
from transformers.modeling_outputs import SequenceClassifierOutput

from foice_dataset.audio import Waveform
from foice_eer_metric import InputError

from ..preprocessing import Normalize, Padding, preprocess
from .state_dicts import StateDict, mismatch, read_state_dict, without_prefix


class WaveformConfig(PreTrainedConfig):
    sampling_rate: int = 16_000
    input_samples: int | None = 64_600  # None for the whole clip
    padding: Padding = "repeat"
    normalize: Normalize = "none"
    preemphasis: float = 0.0
    # The classes of a head that names the generator, if there is one. The first is real speech.
    generator_names: Sequence[str] = ()

    label_order: ClassVar[tuple[str, str]] = ("fake", "real")

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = self.id2label or dict(enumerate(self.label_order))
        self.label2id = self.label2id or {label: index for index, label in enumerate(self.label_order)}
        super().__post_init__(**kwargs)

    def feature_extractor(self) -> Wav2Vec2FeatureExtractor:
        """A stock extractor that passes samples through. The model preprocesses them itself."""
        return Wav2Vec2FeatureExtractor(sampling_rate=self.sampling_rate, do_normalize=False)


class WaveformClassifier(PreTrainedModel):
    main_input_name = "input_values"
    input_modalities = "audio"
    accepts_loss_kwargs = False  # so that a `Trainer` averages accumulated losses itself

    # The authors' state dict: one key by which to find a prefix, keys that nothing reads, and patterns that
    # are replaced in order to give our names.
    author_key: ClassVar[str]
    author_unused: ClassVar[str] = r"$"
    author_renames: ClassVar[dict[str, str]] = {}
    # The authors' training settings.
    learning_rate: ClassVar[float] = 1e-4
    sharpness_radius: ClassVar[float] = 0.0
    encoder_name: ClassVar[str] = "encoder"  # the part that `retain` holds still

    def __init__(self, config: WaveformConfig) -> None:
        super().__init__(config)
        for name, kind in (("padding", Padding), ("normalize", Normalize)):
            if (value := getattr(config, name)) not in get_args(kind):
                raise InputError(f"`{name}` is {value!r}; expected {' or '.join(get_args(kind))}.")

    @classmethod
    def from_authors(cls, path: Path, name: str, settings: Mapping[str, Any]) -> Self:
        """Load the authors' checkpoint strictly. The model takes its tensors over, with no copy."""

        def refusal(reason: str) -> InputError:
            message = f"{path} is not a checkpoint of {name}: {reason}. Check the name before the colon."
            return InputError(message, "wrong_checkpoint")

        state = without_prefix(read_state_dict(path), [cls.author_key], path)
        if cls.author_key not in state:
            raise refusal(f"it lacks {cls.author_key}")
        state = cls.translate(state)
        config_class: Any = cls.config_class
        config = config_class(**cls.settings_of(state))
        config.update(dict(settings))
        with torch.device("meta"):
            model = cls(config)
        expected = model.state_dict()
        for key in state.keys() & expected.keys():
            if state[key].shape == (*expected[key].shape, 1, 1):  # a 1 x 1 convolution on a 1 x 1 map
                state[key] = state[key].flatten(1)
            state[key] = state[key].to(expected[key].dtype)
        if complaint := mismatch(state, expected):
            raise refusal(complaint)
        model.load_state_dict(state, assign=True)
        return model.eval()

    @classmethod
    def translate(cls, authors: StateDict) -> StateDict:
        """The authors' tensors under our names."""
        ours: StateDict = {}
        for author_key, tensor in authors.items():
            key = author_key
            for pattern, replacement in cls.author_renames.items():
                key = re.sub(pattern, replacement, key)
            if not re.match(cls.author_unused, author_key):
                ours[f"{author_key} (a second {key})" if key in ours else key] = tensor
        return ours

    @classmethod
    def settings_of(cls, state: StateDict) -> dict[str, Any]:
        """The configuration that the tensors reveal, such as depth and width."""
        return {}

    @staticmethod
    def inputs(waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        """The keywords of `forward` for clips of any lengths."""
        clips = [torch.tensor(waveform, dtype=torch.float32) for waveform in waveforms]
        padded = nn.utils.rnn.pad_sequence(clips, batch_first=True)
        lengths = torch.tensor([[len(clip)] for clip in clips])
        return {"input_values": padded, "attention_mask": torch.arange(padded.shape[1]) < lengths}

    def classify(self, waveforms: Tensor) -> Tensor:
        """The logits of preprocessed clips of one length."""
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
        """Each clip gets the authors' preprocessing. Masked padding is left out.

        `generator_labels` is taken too. Were it named above, a `Trainer` would compute no metrics without it.
        """
        batches = self._preprocess(input_values, attention_mask)
        loss: Any
        if labels is not None and len(batches) == 1:
            logits, terms = self.loss_terms(batches[0], labels, targets.get("generator_labels"))
            loss = sum(terms.values())
        else:
            logits = torch.cat([self.classify(batch) for batch in batches])
            loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)

    def _preprocess(self, samples: Tensor, mask: Tensor | None) -> list[Tensor]:
        """One batch, or one for each clip if their lengths still differ."""
        config = self.config
        steps = config.input_samples, config.padding, config.normalize, config.preemphasis, torch
        if mask is None:
            return [preprocess(samples, *steps)]
        clips = [preprocess(row[own][None], *steps) for row, own in zip(samples, mask.bool(), strict=True)]
        return [torch.cat(clips)] if len({clip.shape for clip in clips}) == 1 else clips

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """With its feature extractor, so that `pipeline` opens the folder."""
        super().save_pretrained(save_directory, *args, **kwargs)
        self.config.feature_extractor().save_pretrained(save_directory)

    def _init_weights(self, module: nn.Module) -> None:
        """Layers keep the initial values that their constructors gave them."""
