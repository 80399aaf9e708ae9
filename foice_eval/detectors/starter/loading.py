"""Putting a probe together from pretrained encoders, and `starter` from its stored head."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoFeatureExtractor, Wav2Vec2FeatureExtractor

from foice_dataset.audio import RATE
from foice_dataset.support.files import digest
from foice_dataset.support.progress import examples
from foice_eer_metric.problems import InputError, option

from ...models.probe import EncoderRecord, ProbeConfig, ProbeForAudioClassification
from ..network import tensors_digest
from ..pretrained import PretrainedNetwork, loading, read_config, read_model, resolved_revision
from ..spec import DetectorSpec
from . import HEAD, NAME

# Those that take a waveform and whose layers all have one frame rate, and Whisper.
FAMILIES = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech", "unispeech-sat", "whisper")

# What a model's config says of its head, its training or its origin.
_UNUSED_SETTINGS = (
    *("architectures", "id2label", "label2id", "transformers_version"),
    *("generators_seen", "training_data_known"),
)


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


def read_encoder(spec: DetectorSpec, layers: int) -> Encoder:
    """At most this many of its first layers."""
    advice = f"For any other detector, use {option('method', 'expert')}."
    if not spec.text:
        raise InputError(f"A probe's encoders are Hub ids or folders. {advice}", "not_an_encoder")
    with loading(spec.text):
        config = read_config(spec)
        if config.model_type not in FAMILIES:
            raise InputError(
                f"{spec.name} is a model of type {config.model_type}; a probe needs one of "
                f"{', '.join(FAMILIES)}. {advice}",
                "not_an_encoder",
            )
        config.num_hidden_layers = min(layers, config.num_hidden_layers)
        config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0})
        model, missing = read_model(spec, config)
        extractor = AutoFeatureExtractor.from_pretrained(spec.text, **spec.hub)
    part = "encoder" if config.model_type == "whisper" else model.base_model_prefix
    if untrained := [key for key in missing if key.startswith(f"{part}.")]:
        message = f"{spec.name} is not a whole encoder: it lacks {examples(untrained, 2)}."
        raise InputError(message, "not_an_encoder")
    if extractor.sampling_rate != RATE:
        message = f"{spec.name} takes audio at {extractor.sampling_rate} Hz; a probe needs {RATE}."
        raise InputError(message, "not_an_encoder")
    settings = config.to_dict()
    record = EncoderRecord(
        name=spec.name,
        revision=resolved_revision(spec),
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


def as_detector(probe: Any, spec: DetectorSpec, generators_seen: Sequence[str]) -> PretrainedNetwork:
    probe.config.update(
        {"generators_seen": list(dict.fromkeys(generators_seen)), "training_data_known": True}
    )
    return PretrainedNetwork(spec, probe, probe.config.feature_extractor())


def save_head(probe: Any, path: Path) -> None:
    """The head alone, with what `load_starter` needs to fetch and check the encoders."""
    described = {
        "encoders": {each["name"]: Encoder(each, {}).layers for each in probe.config.encoders},
        "weights": _pretrained_digest(probe),
        "generators_seen": probe.config.generators_seen,
    }
    save_file(probe.classifier.state_dict(), path, {"probe": json.dumps(described)})


def load_starter(spec: DetectorSpec) -> PretrainedNetwork:
    with safe_open(HEAD, "pt") as file:
        described = json.loads(file.metadata()["probe"])
        head = {name: file.get_tensor(name) for name in ("weight", "bias")}
    fetching = DetectorSpec(None, token=spec.token, settings=spec.settings)
    depths = described["encoders"]
    probe = assemble(
        [read_encoder(replace(fetching, source=name, name=name), depths[name]) for name in depths]
    )
    if _pretrained_digest(probe) != described["weights"]:
        raise InputError(
            f"The weights of {' and '.join(depths)} are not those that {NAME} was fitted on. "
            "If the working folder holds a folder of that name, run from another; otherwise upgrade foice.",
            "changed_encoder",
        )
    probe.classifier.load_state_dict(head)
    return as_detector(probe, spec, described["generators_seen"])


def _pretrained_digest(probe: Any) -> str:
    """By value alone, since `transformers` renames tensors from time to time."""
    tensors = [tensor for each in probe.encoders for tensor in each.network.state_dict().values()]
    return digest(sorted(tensors_digest({"": tensor}) for tensor in tensors))
