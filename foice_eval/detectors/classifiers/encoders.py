"""A probe, put together from pretrained encoders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from transformers import AutoFeatureExtractor, Wav2Vec2FeatureExtractor

from foice_dataset.audio import RATE
from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

from ...models.probe import EncoderRecord, ProbeConfig, ProbeForAudioClassification
from ..options import LoadOptions
from .pretrained import loading, read_config, read_model, resolved_revision

# Those that take a waveform and whose layers all have one frame rate, and Whisper.
FAMILIES = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech", "unispeech-sat", "whisper")

# What a model's config says of its head, its training or its origin.
_UNUSED_SETTINGS = ("architectures", "id2label", "label2id", "transformers_version", "generators_seen")


@dataclass(frozen=True)
class Encoder:
    record: EncoderRecord
    weights: dict[str, Tensor]

    @property
    def layers(self) -> int:
        return self.record["config"][_depth_key(self.record["config"])]

    def first(self, layers: int) -> "Encoder":
        config = {**self.record["config"], _depth_key(self.record["config"]): layers}
        return replace(self, record={**self.record, "config": config})


def _depth_key(config: dict[str, Any]) -> str:
    return "encoder_layers" if config["model_type"] == "whisper" else "num_hidden_layers"


def read_encoder(source: str, name: str, layers: int | None, options: LoadOptions) -> Encoder:
    """By default its first third: later layers keep the words and drop the traces of synthesis."""
    with loading(source):
        config = read_config(source, options)
        if config.model_type not in FAMILIES:
            raise InputError(
                f"{source} is a model of type {config.model_type}; a probe needs one of "
                f"{', '.join(FAMILIES)}. For any other detector, use --method expert."
            )
        total = config.num_hidden_layers
        config.num_hidden_layers = min(layers or max(total // 3, 2), total)
        config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0})
        model, missing = read_model(source, config, options)
        extractor = AutoFeatureExtractor.from_pretrained(source, **options.hub)
    part = "encoder" if config.model_type == "whisper" else model.base_model_prefix
    if untrained := [key for key in missing if key.startswith(f"{part}.")]:
        raise InputError(f"{source} is not a whole encoder: it lacks {examples(untrained, 2)}.")
    if extractor.sampling_rate != RATE:
        raise InputError(f"{source} takes audio at {extractor.sampling_rate} Hz; a probe needs {RATE}.")
    settings = config.to_dict()
    record = EncoderRecord(
        name=name,
        revision=resolved_revision(source, options),
        config={key: settings[key] for key in settings if key[0] != "_" and key not in _UNUSED_SETTINGS},
        unit_variance=isinstance(extractor, Wav2Vec2FeatureExtractor) and extractor.do_normalize,
    )
    return Encoder(record, getattr(model, part).state_dict())


def assemble(encoders: Sequence[Encoder]) -> ProbeForAudioClassification:
    """A probe that still needs its head."""
    probe = ProbeForAudioClassification(ProbeConfig(encoders=[each.record for each in encoders]))
    for pooled, encoder in zip(probe.encoders, encoders, strict=True):
        # Cut to size, which takes the first rows of Whisper's table of positions.
        wanted = pooled.network.state_dict()
        pooled.network.load_state_dict({key: encoder.weights[key][: len(wanted[key])] for key in wanted})
    return probe.eval()
