"""Clips from folders as people keep them: [split/]real/[speaker/] and [split/]fake/[generator/[speaker/]]."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..clips import KNOWN_GENERATORS, REAL, UNKNOWN_GENERATOR, Clip, generator_named, split_named
from ..support.progress import examples, note
from ..tables import stem
from .source import Folder


def read_folders(folder: Folder, placed: Iterable[Clip] = ()) -> list[Clip]:
    """Every file's clip. `placed` are those that a corpus's layout has described already."""
    clips = {clip.id: clip for clip in placed}
    clips |= by_folders({name: path for name, path in folder.audio.items() if name not in clips})
    if unplaced := [name for name in folder.audio if name not in clips]:
        raise InputError(
            f"Cannot tell whether {examples(unplaced)} in {folder.root} is real or fake. Move it under real/ "
            "or fake/<generator>/, give the labels with --protocol, or name a public corpus with --layout."
        )
    return list(clips.values())


def by_folders(files: Mapping[str, Path]) -> dict[str, Clip]:
    """What the folders say of each file whose class they tell, by name."""
    subfolders = defaultdict(set)
    for parts in {tuple(name.split("/")[:-1]) for name in files}:
        for depth, folder in enumerate(parts):
            subfolders[parts[:depth]].add(folder)
    # Beside real/anna/, a folder real/Dev/ is a person and not a split.
    hold_splits = {(), *(parent for parent, found in subfolders.items() if all(map(split_named, found)))}
    clips = {name: clip for name, path in files.items() if (clip := _clip(path, name, hold_splits))}
    people = _speakers_among_generators(list(clips.values()))
    generators = _generators_within(people, list(clips.values()))
    return {
        name: replace(clip, generator=generators.get(clip.speaker, UNKNOWN_GENERATOR), speaker=clip.generator)
        if clip.generator in people
        else clip
        for name, clip in clips.items()
    }


def note_speaker_folders(clips: Iterable[Clip]) -> None:
    tops = {
        clip.speaker
        for clip in clips
        for above, folder in pairwise(clip.id.split("/"))
        if clip.is_fake and folder == clip.speaker and word_is_fake(above)
    }
    if tops:
        note(
            f"Took the folder(s) of fakes {examples(sorted(tops))} for speakers, since real clips have these "
            "names too. If one is a generator, give it a name that no speaker has."
        )


def _generators_within(people: set[str], clips: list[Clip]) -> dict[str, str]:
    """In fake/anna/tts/ and fake/bo/tts/, the folder that recurs is a generator, unless real/ has it too."""
    of_real = {folder for clip in clips if not clip.is_fake for folder in clip.id.split("/")}
    pairs = {(clip.generator, clip.speaker) for clip in clips if clip.generator in people and clip.speaker}
    uses = Counter(folder for _, folder in pairs if folder not in of_real)
    names = {folder: generator_named(folder) for folder in uses}
    return {folder: name for folder, name in names.items() if uses[folder] > 1 or name in KNOWN_GENERATORS}


def _speakers_among_generators(clips: list[Clip]) -> set[str]:
    """In fake/anna/ beside real/anna/, the folder names a speaker, unless it holds the voices of others."""
    speakers_of = defaultdict(set)
    for clip in clips:
        if not clip.is_fake:
            speakers_of[stem(clip.id)].add(clip.speaker.casefold())
    speakers = {speaker for found in speakers_of.values() for speaker in found} - {""}
    namesakes = [clip for clip in clips if clip.is_fake and clip.generator.casefold() in speakers]
    generators = set(KNOWN_GENERATORS)
    for clip in namesakes:
        sources = speakers_of.get(stem(clip.id))
        if clip.speaker.casefold() in speakers or (sources and clip.generator.casefold() not in sources):
            generators.add(clip.generator)
    return {clip.generator for clip in namesakes} - generators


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
