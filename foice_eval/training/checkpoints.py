"""The folder that fine-tuning writes: one run at a time, and nothing in it lost."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foice_dataset.files import PREVIOUS, read_record, set_aside, write_json
from foice_eer_metric import InputError

from .. import processes
from ..detectors.classifiers.base import Classifier
from ..detectors.kinds import DetectorSource
from ..detectors.own.description import STORED
from ..models.base import WaveformClassifier
from . import model_card

FORMAT = 2  # which adds models that need the user's code
RECORD = "training.json"
_MODEL_FILES = ("README.md", "*config.json", "*.safetensors", "*.safetensors.index.json", STORED)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """The first process holds the lock for all that were launched with it."""
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock", timeout=0)
    if processes.rank() == 0:
        with suppress(Timeout):
            lock.acquire()
    try:
        if not processes.gather(lock.is_locked)[0]:
            raise InputError(
                f"Another `foice finetune` is writing to {out}; wait for it, or choose another --out."
            )
        yield
    finally:
        lock.release()


def refuse_own_folder(out: Path, source: DetectorSource) -> None:
    replaced = [out, out / STORED, out / PREVIOUS, out / PREVIOUS / STORED]
    if isinstance(source, str | Path) and Path(source).resolve() in [path.resolve() for path in replaced]:
        raise InputError("--out is the base detector's own folder; choose another.")


def finished_key(out: Path) -> str | None:
    """What identifies the finished checkpoint in `out`, if there is one. Someone else's model is refused."""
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
