"""One checkpoint from a detector and a train split."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from foice_dataset.built import BuiltDataset
from foice_dataset.clips import REAL
from foice_dataset.files import digest, read_record, write_json
from foice_dataset.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from .. import processes
from ..classifiers import Classifier
from ..models.base import WaveformClassifier
from ..names import short_names
from . import model_card
from .material import Material, gather
from .retain import RetainTrainer
from .settings import Settings, names_in
from .starting import is_bare_encoder, starting_point
from .trainer import DetectorTrainer

FORMAT = 1
RECORD = "training.json"
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 6, 20, 5000
_SMALL_MODEL_PARAMETERS = 30_000_000


def finetune(detector: str | Path, data: str | Path, out: str | Path, *, on: Any, **options: Any) -> Path:
    """Fine-tune on the generators `on`, and write the model with its card to `out`.

    The options are the fields of `Settings`. The same call resumes an interrupted run, and returns at once
    after a finished one.
    """
    out, dataset = Path(out), BuiltDataset.open(data)
    dataset.require_split("train")
    settings = Settings(dataset.find_generators(names_in(on), "train"), **options)
    stored = _check_destination(out, detector)
    if settings.method == "retain" and is_bare_encoder(str(detector), settings):
        raise InputError(f"{detector} is a bare encoder, with nothing to retain; use --method plain.")
    classifier = starting_point(detector, settings)
    settings = _with_data_defaults(settings, classifier, dataset)
    base = {"name": next(iter(short_names([str(detector)]))), "weights": classifier.weights_digest()}
    key = digest([VERSION, base, classifier.settings_digest(), dataset.fingerprint, asdict(settings)])
    if stored.get("key") == key and (out / "config.json").exists():
        note(f"{out} is already trained with these settings.")
        return out

    material = gather(dataset, [*settings.on, *(settings.replay or ())], settings.conditions or ())
    settings = _with_model_defaults(settings, classifier, material)
    if hasattr(classifier.model, "freeze_feature_encoder"):
        classifier.model.freeze_feature_encoder()  # the usual practice for wav2vec2, and much of its cost
    work = out / f".training-{key}"
    trainer = (RetainTrainer if settings.method == "retain" else DetectorTrainer)(
        classifier, material, settings, work
    )
    adjustments = trainer.fit()
    validation = trainer.validation_results()
    if processes.rank() == 0:
        heard = [name.removeprefix("resynthesis/") for name in trainer.generators[1:]]
        seen = list(dict.fromkeys([*settings.seen, *heard]))
        record = {
            "format": FORMAT,
            "version": VERSION,
            "key": key,
            "base": base,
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
    for name in (name for name in conditions if name not in dataset.conditions):
        raise InputError(
            f"{dataset.folder} has no condition {name!r}; it has {', '.join(dataset.conditions)}."
        )
    return replace(
        settings,
        seen=seen,
        replay=[name for name in replay if name not in settings.on],
        conditions=conditions,
    )


def _with_model_defaults(settings: Settings, classifier: Classifier, material: Material) -> Settings:
    clips = sum(len(material.train[name]) for name in (REAL, *settings.on))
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
