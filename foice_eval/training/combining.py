"""Writing the folder of a detector that is made of others."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from foice_dataset.support import processes
from foice_dataset.support.files import read_record, set_aside, write_json
from foice_eer_metric import InputError

from ..detectors.calibrated import FORMAT, MEMBERS, RECORD, CombinedRecord
from ..detectors.loading import DetectorSource, store_detector
from ..detectors.options import LoadOptions
from . import checkpoints, model_card

_OF_AN_EXPERT = (checkpoints.RECORD, "README.md")


@dataclass(frozen=True)
class Draft:
    """A scratch folder that holds the members, and becomes `out` once its record is known."""

    scratch: Path
    out: Path
    members: list[Path]

    @property
    def member_paths(self) -> list[str]:
        return [path.relative_to(self.scratch).as_posix() for path in self.members]

    def add_member(self) -> Path:
        """Where the next one is to be written."""
        self.members.append(self.scratch / MEMBERS / str(len(self.members) + 1))
        return self.members[-1]

    def publish(self, record: CombinedRecord, training: dict[str, Any] | None = None) -> None:
        """An expert also has a record of its training, and a card."""
        if processes.rank() == 0:
            write_json(self.scratch / RECORD, record)
            if training:
                write_json(self.scratch / checkpoints.RECORD, training)
                (self.scratch / "README.md").write_text(model_card.render(training, False), "utf-8")
            is_there = (self.out / RECORD).exists()
            if is_there and read_record(self.out / RECORD, FORMAT) != record:
                was_expert = (self.out / checkpoints.RECORD).exists()
                set_aside(self.out, (RECORD, MEMBERS, *(_OF_AN_EXPERT if was_expert or training else ())))
            elif (self.out / MEMBERS).exists():
                (self.out / MEMBERS).rename(self.scratch / "replaced")
            # The record last, since it makes the folder a detector.
            for name in (MEMBERS, *(_OF_AN_EXPERT if training else ()), RECORD):
                (self.scratch / name).replace(self.out / name)
        processes.meet()  # nobody goes on until it is there


@contextmanager
def combined_folder(
    out: Path, sources: Sequence[DetectorSource], options: LoadOptions, is_expert: bool = False
) -> Iterator[Draft]:
    """The members are stored first, so that one which cannot be is refused before any long work."""
    out.mkdir(parents=True, exist_ok=True)
    ours = (
        MEMBERS,
        "*config.json",
        checkpoints.RECORD,
        "*.safetensors",
        *(_OF_AN_EXPERT if is_expert else ()),
    )
    if (out / RECORD).exists():
        read_record(out / RECORD, FORMAT)
    elif theirs := [path for name in ours for path in out.glob(name)]:
        raise InputError(f"{theirs[0]} belongs to something else; choose another --out.")
    # A run's processes share the first one's draft. The others store theirs to meet the same errors.
    own = Draft(out / f".draft-{uuid4().hex}", out, [])
    try:
        for source in sources:
            store_detector(source, options, own.add_member(), remember=is_expert)
        yield processes.gather(own)[0]
    finally:
        shutil.rmtree(own.scratch, ignore_errors=True)
