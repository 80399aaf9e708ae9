"""What every way of finding clips is given, and what it returns."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from foice_eer_metric.inputs import word_is_fake

from ..audio import UnreadableAudio, audio_files, stream
from ..clips import UNKNOWN_GENERATOR, Clip, generator_named, require_split, split_in, split_named
from ..support.progress import examples, note
from ..tables import LabelValues, Need, ReadAs, Table, as_table, read_table
from ..tables.words import is_audio_name
from .segments import span_of, with_segment_roles

_TABLE_DEPTH = 5  # public corpora keep their protocols no deeper


@dataclass(frozen=True)
class Source:
    clips: list[Clip]
    read_as: list[ReadAs] = field(default_factory=list)  # for each table that was read
    layout: str | None = None
    scratch: object = None  # keeps the audio of a `datasets` source on disk while this object lives


@dataclass(frozen=True)
class TableReader:
    """Reads a source's tables with the user's options."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    option: str = "columns"  # the one that `columns` came from
    real_label: LabelValues = ()
    fake_label: LabelValues = ()
    selected_by: Sequence[str] = ()

    def read(self, path: Path, need: Need) -> Table:
        table = read_table(
            path,
            need,
            columns=self.columns,
            real_label=self.real_label,
            fake_label=self.fake_label,
            option=self.option,
        )
        rows = table.default_rows(self.selected_by)
        return with_segment_roles(table if len(rows) == len(table) else table.take(rows), self.columns)

    def from_cells(self, cells: Mapping[str, Sequence[object]], name: str, roles: Mapping[str, str]) -> Table:
        """`roles` are the columns that the caller knows, where the user has not chosen others."""
        chosen = {**roles, **self.columns, "path": ""}
        table = as_table(cells, name, columns=chosen, real_label=self.real_label, fake_label=self.fake_label)
        return with_segment_roles(table, chosen)


@dataclass(frozen=True)
class Folder:
    """A folder's files by their names within it, listed once."""

    root: Path

    @cached_property
    def audio(self) -> dict[str, Path]:
        files = {relative_name(path, self.root): path for path in audio_files(self.root)}
        if others := [name for name, path in files.items() if not _may_be_clip(name, path)]:
            note(f"Ignored what is not audio in {self.root}: {examples(others)}.")
        for name in others:
            del files[name]
        return files

    @cached_property
    def tables(self) -> dict[str, Path]:
        paths = (
            path for depth in range(_TABLE_DEPTH) for path in self.root.glob("*/" * depth + "*.[ct][sx][vt]")
        )
        named = {relative_name(path, self.root): path for path in sorted(paths)}
        return {name: path for name, path in named.items() if "/." not in f"/{name}"}

    @cached_property
    def splits(self) -> dict[Path, str]:
        """The folders such as `train/` or `data/test_2021/`, each with its split."""
        found = (path for pattern in ("*/", "data/*/") for path in sorted(self.root.glob(pattern)))
        return {path: split for path in found if (split := split_in(path.name))}


def relative_name(path: Path, folder: Path) -> str:
    # Composed accents, so that a clip has the same id, and the same noise, on macOS and elsewhere.
    name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def row_clip(table: Table, row: int, name: str, path: Path, is_fake: bool) -> Clip:
    generator, speaker, split, text = (
        table.columns[role][row] if role in table.columns else ""
        for role in ("generator", "speaker", "split", "text")
    )
    if split and not split_named(split):
        advice = f"Pass {table.choice('split=')} to keep it as an ordinary column."
        require_split(split, table.where(row), advice)
    return Clip(
        name,
        path,
        generator_named(generator, is_fake),
        "" if speaker == "-" else speaker,
        split_named(split),
        text,
        {column: cells[row] for column, cells in table.extra.items()},
        span_of(table, row),
    )


def fill_in(clip: Clip, other: Clip | None) -> Clip:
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
        span=clip.span or other.span,
    )


def _may_be_clip(name: str, path: Path) -> bool:
    """A file that is named or filed as a clip is one even if it is damaged, and is then listed as skipped."""
    if is_audio_name(name) or any(word_is_fake(folder) is not None for folder in name.split("/")[:-1]):
        return True
    try:
        next(stream(path))
    except UnreadableAudio:
        return False
    return True
