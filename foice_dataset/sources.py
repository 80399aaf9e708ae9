"""Clips from whatever users have: folders, protocols and manifests, or a `datasets` dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_eer_metric import InputError

from .clips import UNKNOWN_GENERATOR, Clip, generator_named, one_spelling, require_split, split_named
from .folders import audio_files, describe, read_folders, relative_name
from .ids import match, refuse_duplicates
from .progress import note
from .tables import read_table

_MANIFESTS = ("metadata.csv", "metadata.jsonl")


def find_clips(source: Any, protocols: Sequence[str | Path] = (), config: str | None = None) -> list[Clip]:
    """Every clip of a source, sorted by id."""
    if not isinstance(source, str | Path) or (not protocols and _is_dataset(source)):
        from .hub import read_dataset

        clips = read_dataset(source, config)
    elif Path(source).is_file():
        clips = _read_protocols(Path(source).parent, [source, *protocols])
    elif protocols := protocols or _labelled_manifests(Path(source)):
        clips = _read_protocols(Path(source), protocols)
    else:
        clips = _with_metadata(read_folders(Path(source)), Path(source))
    if not clips:
        raise InputError(f"Found no audio in {source}; expected real/ and fake/<generator>/ folders.")
    refuse_duplicates(
        [clip.id for clip in clips], source if isinstance(source, str | Path) else "The dataset"
    )
    generators = one_spelling([clip.generator for clip in clips])
    clips = [replace(clip, generator=name) for clip, name in zip(clips, generators, strict=True)]
    return sorted(clips, key=lambda clip: clip.id)


def _is_dataset(source: str | Path) -> bool:
    folder = Path(source)
    if not folder.exists():
        return isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) is not None
    markers = ("dataset_dict.json", "state.json", "*.parquet", "*/*.parquet")
    return folder.is_dir() and any(any(folder.glob(marker)) for marker in markers) and not audio_files(folder)


def _labelled_manifests(source: Path) -> list[Path]:
    """A metadata file that has labels describes the source in place of its folders."""
    paths = [source / name for name in _MANIFESTS if (source / name).is_file()]
    return [path for path in paths if "label" in read_table(path, "text").columns]


def _read_protocols(source: Path, protocols: Sequence[str | Path]) -> list[Clip]:
    files = audio_files(source)
    names = [relative_name(path, source) for path in files]
    clips = []
    for protocol in protocols:
        prefix, _, rest = str(protocol).partition("=")
        has_split = bool(rest) and not Path(protocol).exists()
        split = require_split(prefix, str(protocol)) if has_split else None
        table = read_table(Path(rest if has_split else protocol), "label")
        ids = table.ids()
        refuse_duplicates(ids, table.path)
        beside = [table.path.parent / name for name in ids]
        elsewhere = [name for name, path in zip(ids, beside, strict=True) if not path.is_file()]
        found = dict(zip(elsewhere, match(elsewhere, names), strict=True))
        paths = [
            path if (index := found.get(name)) is None else files[index]
            for name, path in zip(ids, beside, strict=True)
        ]
        if not any(path.is_file() for path in paths):
            raise InputError(f"No clip of {table.path}, such as {ids[0]}, is in {source}; check the folder.")
        generators, speakers, splits, texts = map(table.cells, ("generator", "speaker", "split", "text"))
        clips += [
            Clip(
                ids[row],
                paths[row],
                generator_named(generators[row], is_fake),
                "" if speakers[row] == "-" else speakers[row],
                split or (require_split(splits[row], table.where(row)) if splits[row] else None),
                texts[row],
            )
            for row, is_fake in enumerate(table.labels())
        ]
    if unlisted := len({path.resolve() for path in files} - {clip.path.resolve() for clip in clips}):
        note(f"{unlisted} audio file(s) in {source} are in no protocol and were left out.")
    name_of = dict(zip(files, names, strict=True))
    return [_with_folders(clip, describe(clip.path, name_of.get(clip.path, ""))) for clip in clips]


def _with_folders(clip: Clip, by_folder: Clip | None) -> Clip:
    """Folders such as fake/foice/anna/ tell what a protocol leaves out."""
    if by_folder is None or by_folder.is_fake != clip.is_fake:
        return clip
    generator = by_folder.generator if clip.generator == UNKNOWN_GENERATOR else clip.generator
    return replace(
        clip,
        generator=generator,
        speaker=clip.speaker or by_folder.speaker,
        split=clip.split or by_folder.split,
    )


def _with_metadata(clips: list[Clip], source: Path) -> list[Clip]:
    """Texts, speakers and splits from a metadata file in the source or in its folder of real clips."""
    tops = {clip.id.split("/")[0] for clip in clips if not clip.is_fake}
    folders = [source, *(source / top for top in sorted(tops) if not split_named(top))]
    for path in (folder / name for folder in folders for name in _MANIFESTS):
        if not path.is_file():
            continue
        table = read_table(path, "text")
        ids = table.ids()
        refuse_duplicates(ids, path)
        # A fake shares its file name with the real clip it came from, so a bare name means the real one.
        real = [index for index, clip in enumerate(clips) if not clip.is_fake]
        exact = {clip.id: index for index, clip in enumerate(clips)}
        rest = [name for name in ids if name not in exact]
        found = zip(rest, match(rest, [clips[index].id for index in real]), strict=True)
        exact |= {name: real[index] for name, index in found if index is not None}
        speakers, splits, texts = map(table.cells, ("speaker", "split", "text"))
        for row, index in ((row, exact[name]) for row, name in enumerate(ids) if name in exact):
            clip = clips[index]
            split = require_split(splits[row], table.where(row)) if splits[row] else clip.split
            clips[index] = replace(clip, speaker=clip.speaker or speakers[row], split=split, text=texts[row])
        if absent := [name for name in ids if name not in exact]:
            note(f"{len(absent)} row(s) of {path} name no clip, such as {absent[0]}.")
    return clips
