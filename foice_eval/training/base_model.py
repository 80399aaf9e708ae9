"""The model that fine-tuning starts from: a trained classifier, or a bare encoder with a new head."""

from pathlib import Path

import torch
from transformers import AutoFeatureExtractor

from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ..detectors.calibrated import MEMBERS, CombinedDetector
from ..detectors.classifiers.base import Classifier
from ..detectors.classifiers.pretrained import (
    BareEncoder,
    PretrainedClassifier,
    loading,
    read_config,
    read_model,
    resolved_revision,
)
from ..detectors.kinds import DetectorSource, load_source
from ..detectors.options import LoadOptions
from ..detectors.own.opening import make_storable
from ..models.probe import ProbeForAudioClassification
from .settings import Settings

TRAINING_SECONDS = 4
_WHISPER_POSITIONS_A_SECOND = 50


class NotTrainable(InputError):
    """A detector that scores, and whose weights cannot be changed."""


def load_classifier(source: DetectorSource, options: LoadOptions) -> Classifier:
    loaded = load_source(source, options)
    if isinstance(loaded, CombinedDetector):
        raise NotTrainable(
            f"{loaded.name} is calibrated, and cannot be fine-tuned. Fine-tune the detector that it was made "
            f"from, of which {Path(loaded.name, MEMBERS)} has a copy, and calibrate the result. "
            "Or use --method expert."
        )
    if not isinstance(loaded, Classifier):
        raise NotTrainable(
            f"{getattr(loaded, 'name', type(loaded).__name__)} can only be scored, and cannot be "
            "fine-tuned; expected a torch module with no `score`. `foice calibrate` can fit its threshold, "
            "and --method expert can add to it."
        )
    if isinstance(loaded.model, ProbeForAudioClassification):
        raise NotTrainable(f"{loaded.name} is a probe, whose encoders stay frozen; use --method expert.")
    if not loaded.count_parameters():
        raise NotTrainable(f"{loaded.name} has no parameters to fine-tune.")
    return loaded


def load_base(source: DetectorSource, settings: Settings, options: LoadOptions) -> Classifier:
    try:
        classifier = load_classifier(source, options)
    except BareEncoder:
        if settings.method == "retain":
            raise InputError(
                f"{source} is a bare encoder, with nothing to retain; use --method plain."
            ) from None
        note(f"The weights of {source} hold no classifier's head, so it gets a new one.")
        with loading(str(source)):
            return _with_new_head(str(source), settings, options)
    if settings.layers is not None:
        raise InputError(
            f"--layers applies to a bare encoder, and {classifier.name} is a trained classifier."
        )
    if not classifier.declares_scale:
        note(
            f"Training the output of {classifier.name} as log-odds. "
            "If it is a probability, set `output` to say so."
        )
    if not any(parameter.requires_grad for parameter in classifier.model.parameters()):
        classifier.model.requires_grad_(True)  # it was frozen for inference
    make_storable(classifier, remember=True)
    return classifier


def _with_new_head(name: str, settings: Settings, options: LoadOptions) -> Classifier:
    labels = {"id2label": {0: "real", 1: "fake"}, "label2id": {"real": 0, "fake": 1}}
    config = read_config(name, options, **labels)
    if settings.layers is not None:
        config.num_hidden_layers = min(settings.layers, config.num_hidden_layers)
    # Masking suits recognition. Here it hides the artifacts, and its embedding is often not in the file.
    config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0})
    torch.manual_seed(settings.seed)
    model, _ = read_model(name, config, options)
    extractor = AutoFeatureExtractor.from_pretrained(name, **options.hub)
    revision = resolved_revision(name, options)
    if config.model_type != "whisper":
        return PretrainedClassifier(name, model, extractor, LoadOptions(), revision)
    # Whisper pads every clip to 30 s. With fewer positions it takes a tenth of the time.
    positions = min(TRAINING_SECONDS * _WHISPER_POSITIONS_A_SECOND, config.max_source_positions)
    table = model.encoder.embed_positions.weight[:positions].clone()
    model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(table)
    model.config.max_source_positions = model.encoder.max_source_positions = positions
    seconds = positions // _WHISPER_POSITIONS_A_SECOND
    extractor = type(extractor)(config.num_mel_bins, chunk_length=seconds)
    return PretrainedClassifier(name, model, extractor, LoadOptions(), revision)
