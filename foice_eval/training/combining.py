"""Writing the folder of a detector that is made of others."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from foice_dataset.files import read_record, set_aside, write_json
from foice_eer_metric import InputError

from .. import processes
from ..detectors.calibrated import FORMAT, MEMBERS, RECORD, CombinedRecord
from ..detectors.loading import DetectorSource, store_detector
from ..detectors.options import LoadOptions


@dataclass(frozen=True)
class Draft:
    """A scratch folder that holds the members, and becomes `out` once its record is known."""

    scratch: Path
    out: Path
    member_paths: list[str]

    def publish(self, record: CombinedRecord) -> None:
        if processes.rank() == 0:
            write_json(self.scratch / RECORD, record)
            is_there = (self.out / RECORD).exists()
            if is_there and read_record(self.out / RECORD, FORMAT) != record:
                set_aside(self.out, (RECORD, MEMBERS))
            elif (self.out / MEMBERS).exists():
                (self.out / MEMBERS).rename(self.scratch / "replaced")
            for name in (MEMBERS, RECORD):  # the record last, since it makes the folder a detector
                (self.scratch / name).replace(self.out / name)
        processes.gather(None)  # nobody goes on until it is there


@contextmanager
def combined_folder(out: Path, sources: Sequence[DetectorSource], options: LoadOptions) -> Iterator[Draft]:
    """The members are stored first, so that one which cannot be is refused before any long work."""
    out.mkdir(parents=True, exist_ok=True)
    if (out / RECORD).exists():
        read_record(out / RECORD, FORMAT)
    elif theirs := [
        path
        for name in (MEMBERS, "*config.json", "training.json", "*.safetensors")
        for path in out.glob(name)
    ]:
        raise InputError(f"{theirs[0]} belongs to something else; choose another --out.")
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as scratch:
        stored = [
            store_detector(source, options, Path(scratch, MEMBERS, str(number)))
            for number, source in enumerate(sources, 1)
        ]
        yield Draft(Path(scratch), out, [path.relative_to(scratch).as_posix() for path in stored])
