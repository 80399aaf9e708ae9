"""The model that fine-tuning starts from: a trained classifier, or a bare encoder with a new head."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioClassification

from foice_eer_metric import InputError

from ..detectors.classifiers import Classifier, load_classifier, loading, release_named, resolved_revision
from ..detectors.options import LoadOptions
from .settings import Settings

TRAINING_SECONDS = 4
_WHISPER_POSITIONS_A_SECOND = 50


def load_base(detector: str | Path, settings: Settings, options: LoadOptions) -> Classifier:
    name = str(detector)
    if is_bare_encoder(name, options):
        with loading(name):
            return _with_new_head(name, settings, options)
    if settings.layers is not None:
        raise InputError(f"--layers applies to a bare encoder, and {name} is a trained classifier.")
    return load_classifier(name, options)


def is_bare_encoder(name: str, options: LoadOptions) -> bool:
    if release_named(name):
        return False
    with loading(name):
        config = AutoConfig.from_pretrained(name, **options.hub)
    return not any(architecture.endswith("Classification") for architecture in config.architectures or ())


def _with_new_head(name: str, settings: Settings, options: LoadOptions) -> Classifier:
    labels = {"id2label": {0: "real", 1: "fake"}, "label2id": {"real": 0, "fake": 1}}
    config = AutoConfig.from_pretrained(name, **labels, **options.hub)
    if settings.layers is not None:
        config.num_hidden_layers = min(settings.layers, config.num_hidden_layers)
    # Masking suits recognition. Here it hides the artifacts, and its embedding is often not in the file.
    config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0})
    torch.manual_seed(settings.seed)
    model: Any = AutoModelForAudioClassification.from_pretrained(
        name, config=config, dtype=torch.float32, **options.hub
    )
    extractor = AutoFeatureExtractor.from_pretrained(name, **options.hub)
    revision = resolved_revision(name, options)
    if config.model_type != "whisper":
        return Classifier(name, model, extractor, (1,), revision)
    # Whisper pads every clip to 30 s. With fewer positions it takes a tenth of the time.
    positions = min(TRAINING_SECONDS * _WHISPER_POSITIONS_A_SECOND, config.max_source_positions)
    table = model.encoder.embed_positions.weight[:positions].clone()
    model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(table)
    model.config.max_source_positions = model.encoder.max_source_positions = positions
    seconds = positions // _WHISPER_POSITIONS_A_SECOND
    extractor = type(extractor)(config.num_mel_bins, chunk_length=seconds)
    return Classifier(name, model, extractor, (1,), revision)
