"""Clips from folders as people keep them: [split/]real/[speaker/] and [split/]fake/[generator/[speaker/]]."""

import os
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..audio import audio_files
from ..clips import KNOWN_GENERATORS, REAL, UNKNOWN_GENERATOR, Clip, generator_named, split_named
from ..progress import examples


def relative_name(path: Path, folder: Path) -> str:
    # Composed accents, so that a clip has the same id, and the same noise, on macOS and elsewhere.
    name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def read_folders(source: Path) -> list[Clip]:
    files = audio_files(source)
    clips = describe(files, source)
    if unplaced := [relative_name(path, source) for path in files if path not in clips]:
        raise InputError(
            f"Cannot tell whether {examples(unplaced)} in {source} is real or fake. "
            "Move it under real/ or fake/<generator>/, or give the labels with --protocol."
        )
    return list(clips.values())


def describe(files: list[Path], source: Path) -> dict[Path, Clip]:
    """What the folders say of each file whose class they tell."""
    names = {path: relative_name(path, source) for path in files}
    subfolders = defaultdict(set)
    for parts in {tuple(name.split("/")[:-1]) for name in names.values()}:
        for depth, folder in enumerate(parts):
            subfolders[parts[:depth]].add(folder)
    # Beside real/anna/, a folder real/Dev/ is a person and not a split.
    hold_splits = {(), *(parent for parent, found in subfolders.items() if all(map(split_named, found)))}
    clips = {path: clip for path, name in names.items() if (clip := _clip(path, name, hold_splits))}
    real_speakers = {clip.speaker.casefold() for clip in clips.values() if not clip.is_fake}
    for path, clip in clips.items():
        # In fake/anna/ beside real/anna/, the folder names a speaker and not a generator.
        if clip.is_fake and clip.generator.casefold() in real_speakers:
            clips[path] = replace(clip, generator=UNKNOWN_GENERATOR, speaker=clip.generator)
    return clips


def _clip(path: Path, name: str, hold_splits: set[tuple[str, ...]]) -> Clip | None:
    folders = name.split("/")[:-1]
    places = (
        at for at, folder in enumerate(folders) if split_named(folder) and tuple(folders[:at]) in hold_splits
    )
    split = None if (at := next(places, None)) is None else split_named(folders.pop(at))
    if folders and generator_named(folders[0]) in KNOWN_GENERATORS:  # FOICE/, FOICE/fake/ or FOICE/real/
        says = word_is_fake(folders[1]) if folders[1:] else None
        rest = folders[1 if says is None else 2 :]
        folders = [REAL, *rest] if says is False else ["fake", folders[0], *rest]
    top, *below = folders or [""]
    is_fake = word_is_fake(top)
    if is_fake is None or (not is_fake) in map(word_is_fake, below):
        return None
    generator = generator_named(below.pop(0) if is_fake and below else "", is_fake)
    return Clip(name, path, generator, below[0] if below else "", split)
