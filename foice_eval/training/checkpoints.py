"""The folder that fine-tuning writes: nothing in it is lost."""

import shutil
from pathlib import Path
from typing import Any

from foice_dataset.files import PREVIOUS, read_record, set_aside, write_json
from foice_eer_metric import InputError

from ..detectors.calibrated import is_combined
from ..detectors.classifiers.base import Classifier
from ..detectors.kinds import DetectorSource
from ..detectors.own.description import STORED
from ..models.base import WaveformClassifier
from . import model_card

FORMAT = 2  # which adds models that need the user's code
RECORD = "training.json"
_MODEL_FILES = ("README.md", "*config.json", "*.safetensors", "*.safetensors.index.json", STORED)


def refuse_own_folder(out: Path, source: DetectorSource) -> None:
    replaced = [out, out / STORED, out / PREVIOUS, out / PREVIOUS / STORED]
    if isinstance(source, str | Path) and Path(source).resolve() in [path.resolve() for path in replaced]:
        raise InputError("--out is the base detector's own folder; choose another.")


def finished_key(out: Path) -> str | None:
    """What identifies the finished checkpoint in `out`, if there is one. Someone else's model is refused."""
    if is_combined(str(out)):
        raise InputError(
            f"{out} holds a calibrated detector, which would hide a checkpoint; choose another --out."
        )
    if (out / RECORD).exists():
        key = read_record(out / RECORD, FORMAT).get("key")
        return key if (out / "config.json").exists() or (out / STORED).exists() else None
    if theirs := _model_files(out):
        raise InputError(
            f"{theirs[0]} was not written by `foice finetune` and would be lost; choose another --out."
        )
    return None


def save(classifier: Classifier, record: dict[str, Any], work: Path, out: Path) -> None:
    classifier.save(work / "model")
    is_ours = isinstance(classifier.model, WaveformClassifier)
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
