"""Clips from protocols and manifests: tables that list each clip with its label."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foice_eer_metric import InputError

from ..clips import Clip, require_split
from ..support.progress import examples, note
from ..tables import Table, match, refuse_duplicates
from .folders import by_folders
from .source import Folder, Reading, Source, filled_in, relative_name, row_clip


@dataclass(frozen=True)
class Protocol:
    path: Path
    reading: Reading
    split: str | None = None
    audio_folder: str | None = None  # the name of the folder that holds its clips, where names recur
    is_optional: bool = False  # people download a part of a corpus, with the protocols of all of it

    @classmethod
    def parse(cls, given: str | Path, reading: Reading) -> "Protocol":
        """From FILE or SPLIT=FILE."""
        prefix, _, rest = str(given).partition("=")
        if rest and not Path(given).exists():
            return cls(Path(rest), reading, require_split(prefix, str(given)))
        return cls(Path(given), reading)


def read_protocols(folder: Folder, protocols: Sequence[Protocol]) -> Source:
    clips, read_as, absent = [], [], []
    for protocol in protocols:
        table = protocol.reading.table(protocol.path, "label")
        listed = _listed_clips(table, protocol, folder.root, _audio_for(protocol, protocols, folder))
        if any(clip.path.is_file() for clip in listed):
            clips += listed
            read_as.append(table.read_as)
            continue
        absent.append(f"No clip of {table.path}, such as {listed[0].id}, is in {folder.root}")
        if not protocol.is_optional or (len(absent) == len(protocols)):
            raise InputError(
                f"{absent[-1]}; check the folder. Where the audio is elsewhere, "
                f"build from its folder, with --protocol {table.path}."
            )
    for sentence in absent:
        note(f"{sentence}, so that part of the corpus is left out.")
    used = {os.path.realpath(clip.path) for clip in clips}
    if unlisted := len(set(map(os.path.realpath, folder.audio.values())) - used):
        note(f"{unlisted} audio file(s) in {folder.root} are in no protocol and were left out.")
    by_path = {clip.path: clip for clip in by_folders(folder.audio).values()}
    if contrary := [c.id for c in clips if c.path in by_path and by_path[c.path].is_fake != c.is_fake]:
        note(f"{len(contrary)} label(s) contradict the folder that the audio is in: {examples(contrary)}.")
    clips = [filled_in(clip, by_path.get(clip.path)) for clip in clips]
    return Source(_told_apart(clips, folder.root), read_as)


def _audio_for(protocol: Protocol, protocols: Sequence[Protocol], folder: Folder) -> dict[str, Path]:
    """The files in the protocol's own folder or, where it has none, those in no other protocol's."""
    own = {name: path for name, path in folder.audio.items() if protocol.audio_folder in name.split("/")}
    taken = {each.audio_folder for each in protocols}
    return own or {name: path for name, path in folder.audio.items() if taken.isdisjoint(name.split("/"))}


def _listed_clips(table: Table, protocol: Protocol, root: Path, files: Mapping[str, Path]) -> list[Clip]:
    labels = table.labels()
    # Of a table's paths and its ids, the first that leads to audio is what names its clips.
    choices = [table.cells("path"), table.ids()] if all(table.cells("path")) else [table.ids()]
    for names in choices:
        paths = _locate(names, root, table.path.parent, files)
        if any(path.is_file() for path in paths):
            break
    ids = table.ids() if protocol.reading.columns.get("id") else names
    refuse_duplicates(ids, table.path)
    if ids != table.ids():
        table = replace(table, extra={"source_id": table.ids(), **table.extra})
    clips = [row_clip(table, row, ids[row], paths[row], is_fake) for row, is_fake in enumerate(labels)]
    return [replace(clip, split=protocol.split) for clip in clips] if protocol.split else clips


def _locate(ids: list[str], source: Path, protocol_folder: Path, files: Mapping[str, Path]) -> list[Path]:
    """The file of each id. The source comes first; the path returned for a missing clip does not exist."""
    roots = (
        [source, protocol_folder] if protocol_folder.resolve().is_relative_to(source.resolve()) else [source]
    )
    found = {name: root / name for root in reversed(roots) for name in ids if (root / name).is_file()}
    rest, paths = list(dict.fromkeys(name for name in ids if name not in found)), list(files.values())
    matches = zip(rest, match(rest, list(files)), strict=True)
    found |= {name: paths[index] for name, index in matches if index is not None}
    return [found.get(name, source / name) for name in ids]


def _told_apart(clips: list[Clip], root: Path) -> list[Clip]:
    """Where two protocols give one name to different files, each is named by its path."""
    uses = Counter(clip.id for clip in clips)
    return [
        replace(clip, id=relative_name(clip.path, root))
        if uses[clip.id] > 1 and clip.path.is_relative_to(root)
        else clip
        for clip in clips
    ]
