"""`plain` fine-tuning: all the weights of a trained network, or of a bare encoder with a new head."""

from dataclasses import replace
from pathlib import Path

import torch
from transformers import AutoFeatureExtractor

from foice_dataset.clips import REAL
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.outputs import Output
from foice_dataset.support.progress import note
from foice_eer_metric.problems import InputError, option

from ..detectors.calibrated import MEMBERS, is_combined
from ..detectors.loading import build_detector
from ..detectors.network import Network
from ..detectors.pretrained import (
    BareEncoder,
    PretrainedNetwork,
    loading,
    read_config,
    read_model,
    resolved_revision,
)
from ..detectors.spec import DetectorSpec
from ..models.base import WaveformClassifier
from ..models.probe import ProbeForAudioClassification
from .checkpoints import Base, TrainingResult, count_classes, train_once, validation_table
from .data import TRAINING_SECONDS, TrainingData, clips_in, read_training_data
from .methods import Settings
from .trainer import DetectorTrainer

_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 20, 5000
_SMALL_MODEL_PARAMETERS = 30_000_000
_WHISPER_POSITIONS_A_SECOND = 50


def train_plain(spec: DetectorSpec, dataset: BuiltDataset, settings: Settings, output: Output) -> None:
    try:
        network = load_base(spec, settings)
    except BareEncoder:
        note(f"{spec.name} is a bare encoder, so it gets a new classification head.")
        with loading(spec.text):
            network = _with_new_head(spec, settings)
    train_network(network, dataset, settings.with_options(replay=[]), output, DetectorTrainer)


def train_network(
    network: Network, dataset: BuiltDataset, settings: Settings, output: Output, kind: type[DetectorTrainer]
) -> None:
    settings = settings.with_options(seen=[*network.generators_seen, *settings.seen])
    precision = network.spec.precision

    def fit(work: Path) -> tuple[Network, TrainingResult]:
        data = read_training_data(dataset, [*settings.on, *settings.names("replay")], settings)
        chosen = _with_defaults(settings, network, data)
        if hasattr(network.model, "freeze_feature_encoder"):
            network.model.freeze_feature_encoder()  # the usual practice for wav2vec2, and much of its cost
        trainer = kind(network, data, chosen, work)
        found = trainer.fit()
        trained_on = [name.removeprefix("resynthesis/") for name in trainer.generators[1:]]
        network.generators_seen = list(dict.fromkeys([*settings.seen, *trained_on]))
        condition = settings.names("conditions")[0]
        return network, TrainingResult(
            settings=chosen.used() | {"precision": precision} | found,
            clips=count_classes(clips_in(data.train)),
            validation=validation_table(trainer.validation_clips, trainer.validation_scores(), condition),
        )

    base = Base(name=network.name, weights=network.weights_digest(), revision=network.revision)
    train_once(output, base, [network.settings_digest(), precision], dataset, settings, fit)


def is_trainable(spec: DetectorSpec) -> bool:
    """Whether its weights can be changed. One that does not load raises its own error."""
    try:
        _load_trainable(spec)
    except InputError as error:
        if error.code != "not_trainable":
            raise
        return False
    return True


def load_base(spec: DetectorSpec, settings: Settings) -> Network:
    network = _load_trainable(spec)
    if settings.options["layers"] is not None:
        message = f"{option('layers')} is for a bare encoder, and {network.name} is a trained classifier."
        raise InputError(message, "bad_option", name="layers")
    if not any(parameter.requires_grad for parameter in network.model.parameters()):
        network.model.requires_grad_(True)  # it was frozen for inference
    network.make_storable(remember=True)
    return network


def _load_trainable(spec: DetectorSpec) -> Network:
    if spec.text and is_combined(spec.text):
        reason = f"is calibrated. The detectors that it was made from are in {Path(spec.text, MEMBERS)}"
    elif not isinstance(built := build_detector(spec), Network) or not built.parameters:
        reason = "has no torch weights, or has a `score` method of its own"
    elif isinstance(built.model, ProbeForAudioClassification):
        reason = "is a probe, whose encoders stay frozen"
    else:
        return built
    advice = f"To teach it a generator, use {option('method', 'expert')}."
    raise InputError(f"{spec.name} cannot be trained, because it {reason}. {advice}", "not_trainable")


def _with_new_head(spec: DetectorSpec, settings: Settings) -> Network:
    config = read_config(spec, id2label={0: "real", 1: "fake"}, label2id={"real": 0, "fake": 1})
    if layers := settings.options["layers"]:
        config.num_hidden_layers = min(layers, config.num_hidden_layers)
    # Masking suits recognition. Here it hides the artifacts, and its embedding is often not in the file.
    config.update({"apply_spec_augment": False, "mask_time_prob": 0.0, "mask_feature_prob": 0.0})
    config.training_data_known = True  # it has learned no generator yet
    torch.manual_seed(settings.seed)
    model, _ = read_model(spec, config)
    extractor = AutoFeatureExtractor.from_pretrained(spec.text, **spec.hub)
    if config.model_type == "whisper":
        # Whisper pads every clip to 30 s. With fewer positions it takes a tenth of the time.
        positions = min(TRAINING_SECONDS * _WHISPER_POSITIONS_A_SECOND, config.max_source_positions)
        table = model.encoder.embed_positions.weight[:positions].clone()
        model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(table)
        model.config.max_source_positions = model.encoder.max_source_positions = positions
        extractor = type(extractor)(
            config.num_mel_bins, chunk_length=positions // _WHISPER_POSITIONS_A_SECOND
        )
    unlabelled = replace(spec, fake_label=None, real_label=None)
    return PretrainedNetwork(unlabelled, model, extractor, resolved_revision(spec))


def _with_defaults(settings: Settings, network: Network, data: TrainingData) -> Settings:
    options = settings.options
    clips = sum(len(data.train[name]) for name in (REAL, *settings.on))
    steps = min(
        max(_PASSES * clips // (options["batch_size"] * processes.count()), _FEWEST_STEPS), _MOST_STEPS
    )
    if isinstance(network.model, WaveformClassifier):
        rate = network.model.learning_rate
    else:
        rate = 1e-4 if network.parameters < _SMALL_MODEL_PARAMETERS else 3e-5
    return settings.with_options(
        steps=options["steps"] or steps, learning_rate=options["learning_rate"] or rate
    )
