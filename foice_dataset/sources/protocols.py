"""Clips from protocols and manifests: tables that list each clip with its label."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import InputError, option

from ..clips import Clip, generator_named, require_split, split_in
from ..support.files import file_digest
from ..support.progress import examples, note
from ..tables import Table, match, refuse_duplicates, stem
from .folders import clips_by_folder
from .source import Folder, Source, TableReader, fill_in, relative_name, row_clip


@dataclass(frozen=True)
class Protocol:
    path: Path
    reader: TableReader
    split: str | None = None
    audio_folder: str | None = None  # the name of the folder that holds its clips, where names recur
    is_optional: bool = False  # people download a part of a corpus, with the protocols of all of it
    keeps_part: bool = False  # whether its clips get `audio_folder` as their column `part`

    @classmethod
    def parse(cls, given: str | Path, reader: TableReader) -> "Protocol":
        """From FILE or SPLIT=FILE."""
        prefix, _, rest = str(given).partition("=")
        if rest and not Path(given).exists():
            return cls(Path(rest), reader, require_split(prefix, str(given)))
        return cls(Path(given), reader)

    @cached_property
    def table(self) -> Table:
        return self.reader.read(self.path, "label")

    def clip(self, table: Table, row: int, name: str, path: Path, is_fake: bool) -> Clip:
        clip = row_clip(table, row, name, path, is_fake)
        part = {"part": str(self.audio_folder)} if self.keeps_part else {}
        return replace(clip, split=self.split or clip.split, extra={**part, **clip.extra})


def read_protocols(folder: Folder, protocols: Sequence[Protocol]) -> Source:
    by_path = {clip.path: clip for clip in clips_by_folder(folder.audio).values()}
    listed, absent = [], []
    for protocol in protocols:
        clips = _listed_clips(
            protocol, protocol.table.labels(), folder.root, _audio_for(protocol, protocols, folder)
        )
        if any(clip.path.is_file() for clip in clips):
            _check_against_folders(protocol, clips, by_path)
            listed.append((protocol, [fill_in(clip, by_path.get(clip.path)) for clip in clips]))
            continue
        absent.append(f"No clip of {protocol.path}, such as {clips[0].id}, is in {folder.root}")
        if not protocol.is_optional or len(absent) == len(protocols):
            raise InputError(
                f"{absent[-1]}. If the audio is elsewhere, build from its folder, "
                f"with {option('protocols', [str(protocol.path)])}.",
                "no_audio",
            )
    for sentence in absent:
        note(f"{sentence}, so that part of the corpus is left out.")
    clips = _with_splits_from_names(listed, folder.root)
    used = {os.path.realpath(clip.path) for clip in clips}
    if unlisted := [name for name, path in folder.audio.items() if os.path.realpath(path) not in used]:
        note(f"Left out the audio in {folder.root} that is in no protocol: {examples(unlisted)}.")
    return Source(_with_unique_ids(clips, folder.root), [protocol.table.read_as for protocol, _ in listed])


def read_manifest(manifest: Protocol, protocols: Sequence[Protocol]) -> Source:
    """The audio is beside the manifest. One that has no labels gets them from the protocols."""
    folder, table = Folder(manifest.path.parent), manifest.table
    if "label" in table.columns or not protocols:
        return read_protocols(folder, [manifest, *protocols])
    clips = _listed_clips(manifest, [True] * len(table), folder.root, folder.audio)
    return label_clips(Source(_with_unique_ids(clips, folder.root), [table.read_as]), protocols)


def label_clips(source: Source, protocols: Sequence[Protocol]) -> Source:
    """The source's clips that the protocols list, with the protocols' labels."""
    names = [[clip.id for clip in source.clips], [c.extra.get("source_id", c.id) for c in source.clips]]
    listed, used = [], set()
    for protocol in protocols:
        table, ids, clips = protocol.table, protocol.table.ids(), []
        places = min((match(ids, known) for known in names), key=lambda found: found.count(None))
        if set(places) == {None}:
            message = f"No id of {protocol.path} ({examples(ids)}) is in the source ({examples(names[0])})."
            raise InputError(message, "no_audio")
        for row, (at, is_fake) in enumerate(zip(places, table.labels(), strict=True)):
            # An id that the source lacks gets a path that does not exist, and is listed as skipped.
            own = Clip(ids[row], protocol.path.parent / ids[row], "") if at is None else source.clips[at]
            own = replace(own, generator=generator_named(own.generator, is_fake))
            clips.append(fill_in(protocol.clip(table, row, own.id, own.path, is_fake), own))
        listed.append((protocol, clips))
        used.update(places)
    if unlisted := [clip.id for at, clip in enumerate(source.clips) if at not in used]:
        note(f"Left out the clips that are in no protocol: {examples(unlisted)}.")
    read_as = [*source.read_as, *(protocol.table.read_as for protocol in protocols)]
    return replace(source, clips=_with_splits_from_names(listed, None), read_as=read_as)


def drop_repeated_real_clips(clips: list[Clip]) -> list[Clip]:
    """Tables may list one real file for each part of a corpus, as Codecfake's do. It must count once."""
    namesakes = defaultdict(list)
    for clip in (clip for clip in clips if not clip.is_fake):
        said = frozenset(pair for pair in clip.extra.items() if pair[0] not in ("part", "source_id"))
        namesakes[stem(clip.id), clip.span, clip.split, clip.speaker, said].append(clip)
    real: list[Clip] = []
    for same in namesakes.values():
        present = [clip for clip in same[::-1] if clip.path.is_file()] if same[1:] else []
        is_known = present and (len(present) == len(same) or "part" in same[0].extra)
        real += {file_digest(clip.path): clip for clip in present}.values() if is_known else same
    if not (repeats := sum(map(len, namesakes.values())) - len(real)):
        return clips
    note(
        f"The same real files are listed several times, so each is kept once. Repeats left out: {repeats:,}."
    )
    # With no part of their own, the real clips are compared with the fakes of every part.
    real = [
        replace(clip, extra={**clip.extra, "part": ""}) if "part" in clip.extra else clip for clip in real
    ]
    return real + [clip for clip in clips if clip.is_fake]


def _audio_for(protocol: Protocol, protocols: Sequence[Protocol], folder: Folder) -> dict[str, Path]:
    """The files in the protocol's own folder or, where it has none, those in no other protocol's."""
    own = {name: path for name, path in folder.audio.items() if protocol.audio_folder in name.split("/")}
    taken = {each.audio_folder for each in protocols}
    return own or {name: path for name, path in folder.audio.items() if taken.isdisjoint(name.split("/"))}


def _listed_clips(
    protocol: Protocol, labels: list[bool], root: Path, files: Mapping[str, Path]
) -> list[Clip]:
    table, beside = protocol.table, protocol.path.parent
    roots = [root, beside] if beside.resolve().is_relative_to(root.resolve()) else [root]
    if protocol.audio_folder == beside.name:
        roots.reverse()
    # The clips of C1.txt may be in C1/, under names that other folders have too.
    homes = [home for above in ("", "*/") for home in root.glob(f"{above}{glob.escape(protocol.path.stem)}/")]
    roots += homes if len(homes) == 1 else []
    # Of a table's paths and its ids, the first that leads to audio is what names its clips.
    for names in [table.cells("path"), table.ids()] if all(table.cells("path")) else [table.ids()]:
        paths = _locate(names, roots, files)
        if any(path.is_file() for path in paths):
            break
    ids = table.ids() if protocol.reader.columns.get("id") else names
    if ids != table.ids():
        table = replace(table, extra={"source_id": table.ids(), **table.extra})
    clips = [protocol.clip(table, row, ids[row], paths[row], is_fake) for row, is_fake in enumerate(labels)]
    refuse_duplicates([_segment_id(clip) for clip in clips], table.path)
    return clips


def _locate(ids: list[str], roots: list[Path], files: Mapping[str, Path]) -> list[Path]:
    """The file of each id. The path returned for a missing clip does not exist."""
    found = {name: root / name for root in reversed(roots) for name in ids if (root / name).is_file()}
    rest, paths = list(dict.fromkeys(name for name in ids if name not in found)), list(files.values())
    matches = zip(rest, match(rest, list(files)), strict=True)
    found |= {name: paths[index] for name, index in matches if index is not None}
    return [found.get(name, roots[0] / name) for name in ids]


def _check_against_folders(protocol: Protocol, clips: list[Clip], by_path: Mapping[Path, Clip]) -> None:
    """Labels that are words, or that the user explained, are obeyed. The meaning of 0 and 1 is a guess."""
    filed = [clip for clip in clips if clip.path in by_path and not clip.span]
    contrary = [clip.id for clip in filed if by_path[clip.path].is_fake != clip.is_fake]
    meanings = protocol.table.read_as["labels"]
    is_stated = any(each or each == 0 for each in (protocol.reader.real_label, protocol.reader.fake_label))
    if 2 * len(contrary) > len(filed) and not is_stated and set(map(word_is_fake, meanings)) == {None}:
        taken = {name: value for value, name in meanings.items()}
        real, fake = taken.get("real", "0"), taken.get("fake", "1")
        raise InputError(
            f"With {real} as real, the labels in {protocol.path} contradict the folders of the audio, as for "
            f"{examples(contrary)}. If the folders are right, pass {option('real_label', fake)}; "
            f"if not, {option('real_label', real)}.",
            "labels_contradict_folders",
        )
    if contrary:
        note(f"Used the label in {protocol.path}, and not the folder, for {examples(contrary)}.")


def _with_splits_from_names(listed: Sequence[tuple[Protocol, list[Clip]]], root: Path | None) -> list[Clip]:
    """Where no table gives splits, names such as `train.csv` and `test/` do, if both of those occur."""
    clips = [clip for _, own in listed for clip in own]
    if any(clip.split for clip in clips):
        return clips
    by_table = [split for protocol, own in listed for split in [split_in(protocol.path.stem)] * len(own)]
    folders = {clip.path.parent for clip in clips}
    inside = {
        each: split_in(str(each.relative_to(root))) for each in folders if root and each.is_relative_to(root)
    }
    by_folder = [inside.get(clip.path.parent) for clip in clips]
    for splits in (by_table, by_folder):
        if {"train", "test"} <= set(splits):
            return [replace(clip, split=split) for clip, split in zip(clips, splits, strict=True)]
    return clips


def _segment_id(clip: Clip) -> str:
    return f"{clip.id}#{clip.span}" if clip.span else clip.id


def _with_unique_ids(clips: list[Clip], root: Path) -> list[Clip]:
    """Different files of one name are named by their paths, and segments of one file by their times."""
    files = Counter(name for name, _ in {(clip.id, clip.path) for clip in clips})
    clips = [
        replace(clip, id=relative_name(clip.path, root))
        if files[clip.id] > 1 and clip.path.is_relative_to(root)
        else clip
        for clip in clips
    ]
    uses = Counter(clip.id for clip in clips)
    return [replace(clip, id=_segment_id(clip)) if uses[clip.id] > 1 else clip for clip in clips]
