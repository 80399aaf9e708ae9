"""One checkpoint by gradient descent, with defaults that suit the model and the data."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foice_dataset.clips import REAL
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes

from ...detectors.classifiers.base import Classifier
from ...detectors.kinds import DetectorSource
from ...detectors.options import LoadOptions
from ...detectors.resolving import name_of
from ...detectors.torch_detector import choose_device
from ...models.base import WaveformClassifier
from ...text import names_in
from ..base_model import load_base
from ..checkpoints import Base, finished_key, write_once
from ..data import TrainingData, read_training_data
from ..settings import Settings
from .retain import RetainTrainer
from .trainer import DetectorTrainer

_TRAINERS = {"plain": DetectorTrainer, "retain": RetainTrainer}
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 20, 5000
_SMALL_MODEL_PARAMETERS = 30_000_000


def train_network(
    source: DetectorSource, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> None:
    finished_key(out)  # someone else's folder is refused before anything loads
    classifier = load_base(source, settings, options)
    settings = _with_data_defaults(settings, classifier, dataset)
    name = name_of(source) if isinstance(source, str | Path) else classifier.name
    base = Base(name=name, weights=classifier.weights_digest(), revision=classifier.revision)
    fit = partial(_fit, classifier, dataset, settings, options)
    write_once(out, base, classifier.settings_digest(), dataset, settings, fit)


def _fit(
    classifier: Classifier, dataset: BuiltDataset, settings: Settings, options: LoadOptions, work: Path
) -> tuple[Classifier, dict[str, Any]]:
    device = choose_device(options.device) if options.device else None
    data = read_training_data(dataset, [*settings.on, *(settings.replay or ())], settings.conditions or ())
    settings = _with_model_defaults(settings, classifier, data)
    if hasattr(classifier.model, "freeze_feature_encoder"):
        classifier.model.freeze_feature_encoder()  # the usual practice for wav2vec2, and much of its cost
    trainer = _TRAINERS[settings.method](classifier, data, settings, work, device)
    adjustments = trainer.fit()
    trained_on = [name.removeprefix("resynthesis/") for name in trainer.generators[1:]]
    classifier.generators_seen = list(dict.fromkeys([*settings.seen, *trained_on]))
    used = {**settings.used(), **adjustments, "real_label": options.real_label}
    return classifier, {"settings": used, "validation": trainer.validation_results()}


def _with_data_defaults(settings: Settings, classifier: Classifier, dataset: BuiltDataset) -> Settings:
    seen = list(dict.fromkeys([*classifier.generators_seen, *names_in(settings.seen)]))
    if settings.method != "retain" or [name.lower() for name in names_in(settings.replay or ())] == ["none"]:
        replay = []
    elif settings.replay is None:
        replay = [name for name in dataset.generators("train") if name.casefold() in map(str.casefold, seen)]
    else:
        replay = dataset.find_generators(names_in(settings.replay), "train")
    return replace(settings, seen=seen, replay=[name for name in replay if name not in settings.on])


def _with_model_defaults(settings: Settings, classifier: Classifier, data: TrainingData) -> Settings:
    clips = sum(len(data.train[name]) for name in (REAL, *settings.on))
    steps = min(max(_PASSES * clips // (settings.batch_size * processes.count()), _FEWEST_STEPS), _MOST_STEPS)
    if isinstance(classifier.model, WaveformClassifier):
        rate = classifier.model.learning_rate
    else:
        rate = 1e-4 if classifier.count_parameters() < _SMALL_MODEL_PARAMETERS else 3e-5
    return replace(settings, steps=settings.steps or steps, learning_rate=settings.learning_rate or rate)
