"""The folder that fine-tuning writes, with its record and its model card."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from foice_dataset.clips import REAL, StoredClip
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.documents import validate
from foice_dataset.support.files import digest, read_record, write_json
from foice_dataset.support.outputs import PREVIOUS, Output, OutputKind, claim
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION
from foice_eer_metric import measure
from foice_eer_metric.inputs import Scores
from foice_eer_metric.problems import InputError, option

from ..detectors.calibrated import COMBINED, MEMBERS
from ..detectors.description import STORED
from ..detectors.spec import DetectorSpec
from ..text import counted, markdown_text, percent, share
from .methods import METHODS, Settings

if TYPE_CHECKING:
    from ..detectors.network import Network

FORMAT = 2
RECORD, _CARD = "training.json", "README.md"
_WEIGHTS = ("*.safetensors", MEMBERS)
# It has the name of a calibrated detector's kind, so that both share one lock and one journal.
_CHECKPOINT = OutputKind(
    COMBINED.name,
    (RECORD, _CARD, "*config.json", "*.safetensors.index.json", STORED, *_WEIGHTS, *COMBINED.entries),
    lambda folder: (folder / RECORD).is_file() and bool(read_training_record(folder)),
)


class Base(BaseModel):
    """What training started from."""

    name: str
    weights: str | None = None
    revision: str | None = None


class TrainingResult(BaseModel):
    """What a method found."""

    settings: dict[str, Any]  # with the defaults that it chose
    clips: dict[str, int] | None  # how many real and fake recordings it trained on
    validation: dict[str, dict[str, Any]]  # by generator
    cross_validation: list[dict[str, Any]] | None = None  # of a probe


class TrainingRecord(TrainingResult):
    """What `training.json` holds."""

    format: int = FORMAT
    version: str = VERSION
    key: str | None  # the same for a run that would give the same detector
    base: Base
    code: dict[str, Any] | None  # the user's, which the model needs
    data_fingerprint: str
    notice: str | None
    generators_seen: list[str]
    members: list[str] | None = None  # of an expert


def read_training_record(folder: Path) -> TrainingRecord:
    return validate(TrainingRecord, upgrade(read_record(folder / RECORD, FORMAT)), folder / RECORD)


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 names no code, and the clips are not counted in every record."""
    return {"code": None, "clips": None, **record}


def claim_checkpoint(
    out: Path, sources: Sequence[DetectorSpec], overwrite: bool
) -> AbstractContextManager[Output]:
    """Refuses a folder in which replacing the checkpoint would move one of the sources."""
    for path in (Path(spec.text).resolve() for spec in sources if spec.text):
        if path.is_relative_to(out.resolve()) and path.exists():
            first, *_ = path.relative_to(out.resolve()).parts or [RECORD]
            if any(fnmatch(first, name) for name in (*_CHECKPOINT.entries, PREVIOUS, f"{PREVIOUS}-*")):
                message = f"{option('out')} holds the model that training starts from; choose another folder."
                raise InputError(message, "output_is_input")
    return claim(out, _CHECKPOINT, overwrite, shared=True)


def train_once(
    output: Output,
    base: Base,
    base_settings: object,
    dataset: BuiltDataset,
    settings: Settings,
    fit: Callable[[Path], tuple["Network", TrainingResult]],
) -> None:
    """Unless the output holds this very checkpoint. `fit` gets a folder that outlives an interruption."""
    key = digest([VERSION, base.model_dump(), base_settings, dataset.fingerprint, settings.used()])
    work = output.folder / f".training-{key}"
    if holds(output, key):
        note(f"{output.folder} is already trained with these settings.")
    else:
        network, result = fit(work)
        if processes.rank() == 0:
            with output.replacing() as new:
                save_checkpoint(new, network, result, key, base, dataset)
    if processes.rank() == 0:
        shutil.rmtree(work, ignore_errors=True)
    processes.meet()  # nobody goes on until the model is there


def holds(output: Output, key: str) -> bool:
    with suppress(InputError, FileNotFoundError):
        has_weights = any(any(output.folder.glob(pattern)) for pattern in _WEIGHTS)
        return has_weights and read_training_record(output.folder).key == key
    return False


def save_checkpoint(
    folder: Path,
    network: "Network",
    result: TrainingResult,
    key: str | None,
    base: Base,
    dataset: BuiltDataset,
) -> TrainingRecord:
    network.save(folder)
    record = TrainingRecord(
        **dict(result),
        key=key,
        base=base,
        code=network.needed_code(),  # type: ignore[arg-type]
        data_fingerprint=dataset.fingerprint,
        notice=dataset.notice,
        generators_seen=list(network.generators_seen),
    )
    write_record(folder, record, needs_our_models=type(network.model).__module__.startswith("foice_eval."))
    return record


def write_record(folder: Path, record: TrainingRecord, needs_our_models: bool = False) -> None:
    """And the model card, which is made from it."""
    from jinja2 import Template

    values = record.model_dump()
    write_json(folder / RECORD, {"format": FORMAT} | values)
    card = Template(Path(__file__).with_name("model_card.md.jinja").read_text("utf-8"), trim_blocks=True)
    words = {"text": markdown_text, "percent": percent, "share": share, "counted": counted}
    phrase = METHODS[record.settings["method"]].phrase
    text = card.render(**values, **words, phrase=phrase, needs_our_models=needs_our_models)
    (folder / _CARD).write_text(f"{text.rstrip()}\n", "utf-8")


def count_classes(clips: Sequence[StoredClip]) -> dict[str, int]:
    """A recording counts once, however many conditions it is in."""
    labels = list({clip.id: clip.label for clip in clips}.values())
    return {"real": labels.count(0), "fake": labels.count(1)}


def validation_table(
    clips: Sequence[StoredClip], scores: Scores, condition: str
) -> dict[str, dict[str, Any]]:
    """Each generator against the real clips, in one condition."""
    generators = np.array([clip.generator if clip.condition == condition else "" for clip in clips])
    table = {}
    for name in sorted(set(generators.tolist()) - {REAL, ""}):
        own = np.isin(generators, (REAL, name))
        row: Any = measure(scores[own], generators[own] != REAL, score_type="log_odds", warn=False)
        table[name] = {key: row[key] for key in ("n_real", "n_fake", "eer", "far", "frr")}
    return table
