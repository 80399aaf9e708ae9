"""One checkpoint from a detector and a train split."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from foice_dataset.clips import REAL
from foice_dataset.files import digest
from foice_dataset.processes import locked
from foice_dataset.progress import note
from foice_dataset.storage import BuiltDataset
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from .. import processes
from ..detectors.classifiers.base import Classifier
from ..detectors.kinds import DetectorSource
from ..detectors.options import Labels, LoadOptions, Precision
from ..detectors.resolving import by_name
from ..detectors.torch_detector import choose_device
from ..models.base import WaveformClassifier
from ..text import names_in
from . import checkpoints
from .base_model import check_trainable, load_base
from .data import TrainingData, read_training_data
from .retain import RetainTrainer
from .settings import Settings, TrainingMethod
from .trainer import DetectorTrainer

__all__ = ["check_trainable", "finetune", "train"]

_TRAINERS = {"plain": DetectorTrainer, "retain": RetainTrainer}
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 20, 5000
_SMALL_MODEL_PARAMETERS = 30_000_000


def finetune(
    detector: DetectorSource,
    data: str | Path,
    out: str | Path,
    *,
    on: str | Sequence[str],
    method: TrainingMethod = "plain",
    seed: int = 0,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    precision: Precision = "float32",
    device: str | None = None,
    conditions: str | Sequence[str] | None = None,
    seen: str | Sequence[str] = (),
    replay: str | Sequence[str] | None = None,
    layers: int | None = None,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
) -> Path:
    """Fine-tune a detector. The same call resumes an interrupted run, and reuses a finished one.

    Args:
        detector: A torch model as `load_detector` takes it, or a bare encoder, which gets a new head.
        data: A folder from `foice_dataset.build`, with a train split.
        out: The folder for the model and its card. Another checkpoint there is moved to `previous`.
        on: The generators to train on.
        method: "plain", or "retain", which keeps more of what the base knew.
        seed: Of the batches, the crops and a new head.
        steps: By default six passes over the clips, within 20 to 5,000.
        batch_size: An even number, as half the clips are real.
        learning_rate: By default, one that suits the model.
        precision: Of the arithmetic.
        device: As in `load_detector`.
        conditions: To train under. By default clean alone.
        seen: Generators that the base was trained on, beside those that it records.
        replay: For "retain", or "none". By default, the seen generators that the data holds.
        layers: How many layers of a bare encoder to keep.
        fake_label: As in `load_detector`.
        real_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.

    Returns:
        `out`, which is a detector.

    Raises:
        InputError: The detector, the data or a setting is wrong, or `out` is in use or holds someone
            else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=60, workers=1)
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> finetune("MODEL", data, "TUNED", on="piper", steps=1, batch_size=2).name
        'TUNED'
    """
    dataset = BuiltDataset.open(data)
    dataset.require_split("train")
    settings = Settings(
        dataset.find_generators(names_in(on), "train"),
        method,
        seed,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        precision=precision,
        conditions=conditions,
        seen=seen,
        replay=replay,
        layers=layers,
        fake_label=fake_label,
        trust_remote_code=trust_remote_code,
    )
    options = LoadOptions(
        precision=precision,
        device=device,
        fake_label=fake_label,
        real_label=real_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
    )
    return train(detector, dataset, Path(out), settings, options)


def train(
    source: DetectorSource, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> Path:
    checkpoints.refuse_own_folder(out, source)
    device = choose_device(options.device) if options.device else None
    with locked(out, "finetune"):
        finished = checkpoints.finished_key(out)
        classifier = load_base(source, settings, options)
        settings = _with_data_defaults(settings, classifier, dataset)
        base = {"name": _base_name(source, classifier), "weights": classifier.weights_digest()}
        key = digest([VERSION, base, classifier.settings_digest(), dataset.fingerprint, asdict(settings)])
        if finished == key:
            note(f"{out} is already trained with these settings.")
            return out
        work = out / f".training-{key}"
        results = _fit(classifier, dataset, settings, work, device)
        code = classifier.needed_code()
        record = {
            "format": checkpoints.FORMAT if code else 1,  # what an earlier release can open stays open to it
            "version": VERSION,
            "key": key,
            "base": {**base, "revision": classifier.revision},
            "code": code,
            "data_fingerprint": dataset.fingerprint,
            "notice": dataset.notice,
            **results,
        }
        record["settings"]["real_label"] = options.real_label
        if processes.rank() == 0:
            checkpoints.save(classifier, record, work, out)
        processes.gather(None)  # nobody goes on until the model is there
    return out


def _base_name(source: DetectorSource, classifier: Classifier) -> str:
    if not isinstance(source, str | Path):
        return classifier.name
    return next(iter(by_name([source])))


def _fit(
    classifier: Classifier, dataset: BuiltDataset, settings: Settings, work: Path, device: torch.device | None
) -> dict[str, Any]:
    """Train the classifier in place. Returns what its record says of that."""
    data = read_training_data(dataset, [*settings.on, *(settings.replay or ())], settings.conditions or ())
    settings = _with_model_defaults(settings, classifier, data)
    if hasattr(classifier.model, "freeze_feature_encoder"):
        classifier.model.freeze_feature_encoder()  # the usual practice for wav2vec2, and much of its cost
    trainer = _TRAINERS[settings.method](classifier, data, settings, work, device)
    adjustments = trainer.fit()
    trained_on = [name.removeprefix("resynthesis/") for name in trainer.generators[1:]]
    classifier.generators_seen = list(dict.fromkeys([*settings.seen, *trained_on]))
    return {
        "generators_seen": classifier.generators_seen,
        "settings": {**asdict(settings), **adjustments},
        "validation": trainer.validation_results(),
    }


def _with_data_defaults(settings: Settings, classifier: Classifier, dataset: BuiltDataset) -> Settings:
    seen = list(dict.fromkeys([*classifier.generators_seen, *names_in(settings.seen)]))
    if settings.method != "retain" or [name.lower() for name in names_in(settings.replay or ())] == ["none"]:
        replay = []
    elif settings.replay is None:
        replay = [name for name in dataset.generators("train") if name.casefold() in map(str.casefold, seen)]
    else:
        replay = dataset.find_generators(names_in(settings.replay), "train")
    conditions = names_in(settings.conditions or [dataset.plainest_condition])
    if unknown := [name for name in conditions if name not in dataset.conditions]:
        raise InputError(
            f"{dataset.folder} has no condition {unknown[0]!r}; it has {', '.join(dataset.conditions)}."
        )
    return replace(
        settings,
        seen=seen,
        replay=[name for name in replay if name not in settings.on],
        conditions=conditions,
    )


def _with_model_defaults(settings: Settings, classifier: Classifier, data: TrainingData) -> Settings:
    clips = sum(len(data.train[name]) for name in (REAL, *settings.on))
    steps = min(max(_PASSES * clips // (settings.batch_size * processes.count()), _FEWEST_STEPS), _MOST_STEPS)
    if isinstance(classifier.model, WaveformClassifier):
        rate = classifier.model.learning_rate
    else:
        rate = 1e-4 if classifier.count_parameters() < _SMALL_MODEL_PARAMETERS else 3e-5
    return replace(settings, steps=settings.steps or steps, learning_rate=settings.learning_rate or rate)
