"""A corpus is described either by protocols that lie in it, or by the names of its files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...clips import Clip, split_named
from ..folders import read_folders
from ..metadata import with_metadata
from ..protocols import Protocol, read_protocols
from ..source import Folder, Reading, Source


@dataclass(frozen=True)
class Layout:
    expected: str  # what the folder should hold, for a message
    recognises: Callable[[Folder], bool]  # only where a mistake is unlikely
    read: Callable[[Folder, Reading], Source | None]  # None where the folder holds nothing of the kind
    looks_sorted: bool = False  # whether it would pass for plain real/ and fake/ folders, and be misread


def by_protocols(expected: str, pattern: str, first_line: str = "", split: str | None = None) -> Layout:
    """`pattern` ends a protocol's path. Its group `part` names the split, and the audio's folder."""

    def protocols(folder: Folder, reading: Reading) -> list[Protocol]:
        found = ((re.search(f"(^|/){pattern}$", name), path) for name, path in folder.tables.items())
        parts = {path: match.groupdict().get("part") for match, path in found if match}
        return [
            Protocol(path, reading, split_named(part or "") or split, part, is_optional=True)
            for path, part in parts.items()
        ]

    def recognises(folder: Folder) -> bool:
        return any(re.search(first_line, opening(each.path)) for each in protocols(folder, Reading()))

    def read(folder: Folder, reading: Reading) -> Source | None:
        found = protocols(folder, reading)
        return read_protocols(folder, found) if found else None

    return Layout(expected, recognises, read)


def by_names(expected: str, clip_named: Callable[[str, Path], Clip | None], telltale: str) -> Layout:
    """`telltale` is found in some file's path. What `clip_named` passes over is read as plain folders."""

    def recognises(folder: Folder) -> bool:
        return any(map(re.compile(telltale).search, folder.audio))

    def read(folder: Folder, reading: Reading) -> Source | None:
        clips = [clip for name, path in folder.audio.items() if (clip := clip_named(name, path))]
        return with_metadata(read_folders(folder, clips), folder.root, reading) if clips else None

    return Layout(expected, recognises, read)


def opening(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).strip()
