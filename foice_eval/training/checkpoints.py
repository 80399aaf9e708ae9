"""The folder that fine-tuning writes: nothing in it is lost."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from foice_dataset.clips import REAL
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import PREVIOUS, digest, read_record, set_aside, write_json
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import InputError, measure
from foice_eer_metric.inputs import Scores

from ..detectors.calibrated import is_combined
from ..detectors.classifiers.base import Classifier
from ..detectors.kinds import DetectorSource
from ..detectors.own.description import STORED
from ..models.base import WaveformClassifier
from ..models.probe import ProbeForAudioClassification
from . import model_card
from .settings import Settings

FORMAT = 2  # which adds probes, experts, and models that need the user's code
RECORD = "training.json"
_MODEL_FILES = ("README.md", "*config.json", "*.safetensors", "*.safetensors.index.json", STORED)


class Base(TypedDict):
    """What training started from."""

    name: str
    weights: str | None
    revision: str | None


def write_once(
    out: Path,
    base: Base,
    base_settings: object,
    dataset: BuiltDataset,
    settings: Settings,
    fit: Callable[[Path], tuple[Classifier, dict[str, Any]]],
) -> None:
    """Unless `out` holds this very checkpoint. `fit` gets a folder to work in, and says what it did."""
    key = digest(
        [VERSION, base["name"], base["weights"], base_settings, dataset.fingerprint, settings.used()]
    )
    if finished_key(out) == key:
        note(f"{out} is already trained with these settings.")
        return
    work = out / f".training-{key}"
    classifier, results = fit(work)
    code = classifier.needed_code()
    record = {
        # What an earlier release can open stays open to it.
        "format": FORMAT if code or isinstance(classifier.model, ProbeForAudioClassification) else 1,
        "version": VERSION,
        "key": key,
        "base": base,
        "code": code,
        "data_fingerprint": dataset.fingerprint,
        "notice": dataset.notice,
        "generators_seen": classifier.generators_seen,
        **results,
    }
    if processes.rank() == 0:
        _save(classifier, record, work, out)
    processes.meet()  # nobody goes on until the model is there


def validation_table(scores: Scores, generators: NDArray[np.str_]) -> dict[str, dict[str, Any]]:
    """Each generator against the real clips."""
    table = {}
    for name in dict.fromkeys(map(str, generators[generators != REAL])):
        own = np.isin(generators, (REAL, name))
        row: Mapping[str, Any] = measure(
            scores[own], generators[own] != REAL, score_type="log_odds", warn=False
        )
        table[name] = {key: row[key] for key in ("n_real", "n_fake", "eer", "far", "frr")}
    return table


def refuse_own_folder(out: Path, source: DetectorSource) -> None:
    replaced = [out, out / STORED, out / PREVIOUS, out / PREVIOUS / STORED]
    if isinstance(source, str | Path) and Path(source).resolve() in [path.resolve() for path in replaced]:
        raise InputError("--out is the base detector's own folder; choose another.")


def finished_key(out: Path) -> str | None:
    """What identifies the finished checkpoint in `out`, if there is one. Someone else's model is refused."""
    if is_combined(str(out)):
        raise InputError(
            f"{out} holds a calibrated detector or an expert, which would hide a checkpoint there. "
            "Choose another --out."
        )
    if (out / RECORD).exists():
        key = read_record(out / RECORD, FORMAT).get("key")
        return key if (out / "config.json").exists() or (out / STORED).exists() else None
    if theirs := _model_files(out):
        raise InputError(
            f"{theirs[0]} was not written by `foice finetune` and would be lost; choose another --out."
        )
    return None


def _save(classifier: Classifier, record: dict[str, Any], work: Path, out: Path) -> None:
    classifier.save(work / "model")
    is_ours = isinstance(classifier.model, WaveformClassifier | ProbeForAudioClassification)
    (work / "model" / "README.md").write_text(model_card.render(record, is_ours), "utf-8")
    if finished_key(out):
        for path in _model_files(out / PREVIOUS):  # or two kinds of checkpoint would be mixed there
            path.unlink()
        set_aside(out, [RECORD, *(path.name for path in _model_files(out))])
    # Marked unfinished while the files move, so that a kill in between is made good by the next run.
    write_json(out / RECORD, {**record, "key": None})
    for path in (work / "model").iterdir():
        path.replace(out / path.name)
    write_json(out / RECORD, record)
    shutil.rmtree(work)


def _model_files(folder: Path) -> list[Path]:
    return [path for pattern in _MODEL_FILES for path in folder.glob(pattern)]
