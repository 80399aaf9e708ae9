"""What every way of finding clips is given, and what it gives back."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ..audio import audio_files
from ..clips import UNKNOWN_GENERATOR, Clip, generator_named, require_split
from ..tables import LabelValues, Need, ReadAs, Table, read_table
from .copies import Copies

_TABLE_DEPTH = 5  # public corpora keep their protocols no deeper
_NO_SPLITS = "To keep it as an ordinary column, pass --columns split= (for a protocol, --key-columns)."


@dataclass(frozen=True)
class Source:
    clips: list[Clip]
    read_as: list[ReadAs] = field(default_factory=list)  # for each table that was read
    layout: str | None = None
    copies: Copies | None = None  # of a `datasets` source, whose clips' files go when this does


@dataclass(frozen=True)
class Reading:
    """What the user said of a source's tables."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    option: str = "--columns"
    real_label: LabelValues = ()
    fake_label: LabelValues = ()
    selected_by: tuple[str, ...] = ()

    def table(self, path: Path, need: Need) -> Table:
        table = read_table(
            path,
            need,
            columns=self.columns,
            real_label=self.real_label,
            fake_label=self.fake_label,
            option=self.option,
        )
        rows = table.default_rows(self.selected_by)
        return table if len(rows) == len(table) else table.take(rows)


@dataclass(frozen=True)
class Folder:
    """A folder's files by their names within it, listed once."""

    root: Path

    @cached_property
    def audio(self) -> dict[str, Path]:
        return {relative_name(path, self.root): path for path in audio_files(self.root)}

    @cached_property
    def tables(self) -> dict[str, Path]:
        paths = (
            path for depth in range(_TABLE_DEPTH) for path in self.root.glob("*/" * depth + "*.[ct][sx][vt]")
        )
        named = {relative_name(path, self.root): path for path in sorted(paths)}
        return {name: path for name, path in named.items() if "/." not in f"/{name}"}


def relative_name(path: Path, folder: Path) -> str:
    # Composed accents, so that a clip has the same id, and the same noise, on macOS and elsewhere.
    name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def row_clip(table: Table, row: int, name: str, path: Path, is_fake: bool) -> Clip:
    generator, speaker, split, text = (
        table.columns[role][row] if role in table.columns else ""
        for role in ("generator", "speaker", "split", "text")
    )
    return Clip(
        name,
        path,
        generator_named(generator, is_fake),
        "" if speaker == "-" else speaker,
        require_split(split, table.where(row), _NO_SPLITS) if split else None,
        text,
        {column: cells[row] for column, cells in table.extra.items()},
    )


def filled_in(clip: Clip, other: Clip | None) -> Clip:
    """The clip, with what it leaves out taken from another description of it."""
    if other is None or other.is_fake != clip.is_fake:
        return clip
    return replace(
        clip,
        generator=other.generator if clip.generator == UNKNOWN_GENERATOR else clip.generator,
        speaker=clip.speaker or other.speaker,
        split=clip.split or other.split,
        text=clip.text or other.text,
        extra={**other.extra, **clip.extra},
    )
