"""Clips from folders: [split/]real/[speaker/] and [split/]fake/[generator/[speaker/]], and their metadata."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import InputError, option

from ..clips import KNOWN_GENERATORS, REAL, UNKNOWN_GENERATOR, Clip, generator_named, split_named
from ..support.progress import examples, note
from ..tables import Table, match, refuse_duplicates, stem
from .source import Folder, Source, TableReader, fill_in, row_clip

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def read_folders(folder: Folder, reader: TableReader, placed: Iterable[Clip] = ()) -> Source:
    """Every file's clip. `placed` are those that a corpus's layout has described already."""
    clips = {clip.id: clip for clip in placed}
    clips |= clips_by_folder({name: path for name, path in folder.audio.items() if name not in clips})
    if unplaced := [name for name in folder.audio if name not in clips]:
        raise InputError(
            f"Cannot tell whether {examples(unplaced)} in {folder.root} is real or fake. Move it under real/ "
            f"or fake/<generator>/, give the labels with {option('protocols')} or in a metadata.csv, "
            f"or name a public corpus with {option('layout')}.",
            "unlabelled_audio",
            files=unplaced,
        )
    return _with_metadata(list(clips.values()), folder, reader)


def is_sorted(folder: Folder) -> bool:
    """Whether it has audio, and its folders give the class of every file."""
    return 0 < len(clips_by_folder(folder.audio)) == len(folder.audio)


def metadata_files(folder: Path) -> list[Path]:
    return [folder / name for name in _METADATA if (folder / name).is_file()]


def add_table(clips: list[Clip], table: Table) -> list[Clip]:
    """The clips, with the texts, speakers and other columns that a table gives them."""
    described = {clip.id: clip for clip in clips}
    ids = table.cells("path") if all(table.cells("path")) else table.ids()
    refuse_duplicates(ids, table.path)
    # A fake shares its file name with the real clip it came from, so a bare name means the real one.
    meant = {name: name for name in ids if name in described}
    for is_fake in (False, True):
        known = [clip.id for clip in clips if clip.is_fake == is_fake]
        rest = [name for name in ids if name not in meant]
        meant |= {
            name: known[at] for name, at in zip(rest, match(rest, known), strict=True) if at is not None
        }
    if absent := [name for name in ids if name not in meant]:
        note(f"{table.path} lists audio that is not there: {examples(absent)}.")
    for row, name in enumerate(ids):
        if name in meant:
            clip = described[meant[name]]
            described[clip.id] = fill_in(clip, row_clip(table, row, name, clip.path, clip.is_fake))
    return list(described.values())


def clips_by_folder(files: Mapping[str, Path]) -> dict[str, Clip]:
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
            f"Read these folders of fakes as speakers, since real speakers have the same names: "
            f"{examples(sorted(tops))}. If one is a generator, give it a name that no speaker has."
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


def _with_metadata(clips: list[Clip], folder: Folder, reader: TableReader) -> Source:
    """A metadata file may be in the source, in a split's folder, or in the folder of the real clips."""
    read_as = []
    for top in (folder.root, *folder.splits):
        inside = [clip for clip in clips if clip.path.is_relative_to(top)]
        below = {clip.path.parts[len(top.parts)] for clip in inside if not clip.is_fake}
        homes = [top, *(top / name for name in sorted(below) if not split_named(name))]
        for table in (reader.read(path, "text") for home in homes for path in metadata_files(home)):
            inside = add_table(inside, table)
            read_as.append(table.read_as)
        clips = list({clip.id: clip for clip in (*clips, *inside)}.values())
    return Source(_follow_originals(clips) if read_as else clips, read_as)


def _follow_originals(clips: list[Clip]) -> list[Clip]:
    """Metadata usually lists the real clips alone. A fake of the same file name belongs with its clip."""
    originals = defaultdict(list)
    for clip in clips:
        if not clip.is_fake:
            for speaker in {"", clip.speaker}:
                originals[stem(clip.id), speaker].append(clip)
    followed = []
    for clip in clips:
        alike = originals.get((stem(clip.id), clip.speaker), [])
        if clip.is_fake and len(alike) == 1:
            clip = replace(clip, speaker=alike[0].speaker, split=clip.split or alike[0].split)
        followed.append(clip)
    return followed
