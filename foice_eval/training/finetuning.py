"""One checkpoint from a detector and a train split."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from foice_dataset.clips import REAL
from foice_dataset.files import digest, read_record, write_json
from foice_dataset.progress import note
from foice_dataset.storage import BuiltDataset
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from .. import processes
from ..detectors.classifiers import Classifier
from ..detectors.names import short_names
from ..detectors.options import Labels, LoadOptions, Precision
from ..models.base import WaveformClassifier
from . import model_card
from .base_model import is_bare_encoder, load_base
from .data import TrainingData, read_training_data
from .retain import RetainTrainer
from .settings import Settings, TrainingMethod, names_in
from .trainer import DetectorTrainer

FORMAT = 1
RECORD = "training.json"
_TRAINERS = {"plain": DetectorTrainer, "retain": RetainTrainer}
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 20, 5000
_SMALL_MODEL_PARAMETERS = 30_000_000


def finetune(
    detector: str | Path,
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
        detector: A trained classifier, or a bare encoder, which gets a new head.
        data: A folder from `foice_dataset.build`, with a train split.
        out: The folder for the model and its card.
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
        InputError: The detector, the data or a setting is wrong, or `out` holds someone else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], workers=1)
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
    detector: str | Path, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> Path:
    stored = _check_destination(out, detector)
    if settings.method == "retain" and is_bare_encoder(str(detector), options):
        raise InputError(f"{detector} is a bare encoder, with nothing to retain; use --method plain.")
    classifier = load_base(detector, settings, options)
    settings = _with_data_defaults(settings, classifier, dataset)
    base = {"name": next(iter(short_names([str(detector)]))), "weights": classifier.weights_digest()}
    key = digest([VERSION, base, classifier.settings_digest(), dataset.fingerprint, asdict(settings)])
    if stored.get("key") == key and (out / "config.json").exists():
        note(f"{out} is already trained with these settings.")
        return out

    data = read_training_data(dataset, [*settings.on, *(settings.replay or ())], settings.conditions or ())
    settings = _with_model_defaults(settings, classifier, data)
    if hasattr(classifier.model, "freeze_feature_encoder"):
        classifier.model.freeze_feature_encoder()  # the usual practice for wav2vec2, and much of its cost
    work = out / f".training-{key}"
    trainer = _TRAINERS[settings.method](classifier, data, settings, work)
    adjustments = trainer.fit()
    validation = trainer.validation_results()
    if processes.rank() == 0:
        trained_on = [name.removeprefix("resynthesis/") for name in trainer.generators[1:]]
        seen = list(dict.fromkeys([*settings.seen, *trained_on]))
        record = {
            "format": FORMAT,
            "version": VERSION,
            "key": key,
            "base": {**base, "revision": classifier.revision},
            "data_fingerprint": dataset.fingerprint,
            "notice": dataset.notice,
            "generators_seen": seen,
            "settings": {**asdict(settings), **adjustments},
            "validation": validation,
        }
        _save(classifier, record, work, out)
    processes.gather(None)  # nobody goes on until the model is there
    return out


def _check_destination(out: Path, detector: str | Path) -> dict[str, Any]:
    """The record of what `out` holds, if it holds a model of ours."""
    if out.resolve() == Path(detector).resolve():
        raise InputError("--out is the base detector's own folder; choose another.")
    out.mkdir(parents=True, exist_ok=True)
    if (out / RECORD).exists():
        return read_record(out / RECORD, FORMAT)
    if theirs := [path for name in ("README.md", "*config.json", "*.safetensors") for path in out.glob(name)]:
        raise InputError(
            f"{theirs[0]} was not written by `foice finetune` and would be lost; choose another --out."
        )
    return {}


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
        rate = 1e-4 if classifier.model.num_parameters() < _SMALL_MODEL_PARAMETERS else 3e-5
    return replace(settings, steps=settings.steps or steps, learning_rate=settings.learning_rate or rate)


def _save(classifier: Classifier, record: dict[str, Any], work: Path, out: Path) -> None:
    config = classifier.model.config
    config.generators_seen = record["generators_seen"]
    if record["settings"]["fake_label"] is not None:  # so that nobody has to name it again
        config.id2label = {
            index: "fake" if index in classifier.fake_classes else "real" for index in config.id2label
        }
        config.label2id = {label: index for index, label in config.id2label.items()}
    classifier.save(work / "model")
    is_ours = isinstance(classifier.model, WaveformClassifier)
    (work / "model" / "README.md").write_text(model_card.render(record, is_ours), "utf-8")
    # Marked unfinished while the files move, so that a kill in between is made good by the next run.
    write_json(out / RECORD, {**record, "key": None})
    for path in (work / "model").iterdir():
        path.replace(out / path.name)
    write_json(out / RECORD, record)
    shutil.rmtree(work)
