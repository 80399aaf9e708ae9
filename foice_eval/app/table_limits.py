"""Refusing an uploaded table that would take too much of the server."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from foice_dataset.selection import groups_of
from foice_eer_metric import InputError

from ..results.rows import CORPUS, SYSTEM
from ..results.run import Run
from . import limits

_UNPACKED_BYTES = 10e6 * limits.FILE_MEGABYTES
_CELLS = 10 * limits.SCORE_ROWS
_CELL_NAME = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']""")


def refuse_if_too_long(path: Path) -> None:
    """Before it is read, since a packed file may hold far more than its size."""
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        is_too_long = _is_long_parquet(path)
    elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        is_too_long = _is_long_workbook(data, path.name)
    else:
        is_too_long = max(data.count(b"\n"), data.count(b"\r")) > limits.SCORE_ROWS + 100
    if is_too_long:
        raise _past_the_limit(path.name)


def refuse_if_too_large(run: Run) -> None:
    """Before it is measured. JSON may have all its rows on one line, so they are counted here."""
    if long := [each["file"] for each in run.provenance["read_as"] if each["rows"] > limits.SCORE_ROWS]:
        raise _past_the_limit(long[0])
    clips = run.scores
    fakes = clips[clips.label == 1]
    systems, generators = clips.groupby(SYSTEM).ngroups, fakes.groupby([*SYSTEM, "generator"]).ngroups
    by, cross = run.provenance["by"], run.provenance["cross"]
    tables = [
        systems,
        generators,
        fakes.groupby([*SYSTEM, "generator", CORPUS]).ngroups if CORPUS in clips else 0,
        systems * sum(groups_of(clips, column).nunique() for column in by),
        generators * sum(groups_of(clips, column)[clips.label == 0].nunique() for column in cross),
    ]
    if max(tables) > limits.RESULT_ROWS:
        raise InputError(f"The table would pass the limit of {limits.RESULT_ROWS} rows; use `foice metrics`.")


def _past_the_limit(name: str) -> InputError:
    return InputError(f"{name} is past the limit of {limits.SCORE_ROWS:,} rows; use `foice metrics`.")


def _is_long_parquet(path: Path) -> bool:
    with suppress(pa.ArrowException):  # the reader says what is wrong
        metadata = pq.read_metadata(path)
        unpacked = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        return metadata.num_rows > limits.SCORE_ROWS or unpacked > _UNPACKED_BYTES
    return False


def _is_long_workbook(data: bytes, name: str) -> bool:
    """A sheet is read as a full rectangle, so a single far cell counts for all that lie before it."""
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, RuntimeError),
        zipfile.ZipFile(io.BytesIO(data)) as book,
    ):
        if sum(entry.file_size for entry in book.infolist()) > _UNPACKED_BYTES:
            return True
        if "xl/workbook.xml" in book.namelist():
            return sum(_rectangle(book.read(entry)) for entry in book.infolist()) > _CELLS
    raise InputError(
        f"{name} is not a text table or an .xlsx workbook; save it as one, or use `foice metrics`."
    )


def _rectangle(sheet: bytes) -> int:
    rows, letters = 0, {b""}
    for cell in _CELL_NAME.finditer(sheet):
        rows = max(rows, int(cell[2][:12]))
        letters.add(cell[1][:4].upper())
    last = max(letters, key=lambda column: (len(column), column))
    return rows * sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last)))
