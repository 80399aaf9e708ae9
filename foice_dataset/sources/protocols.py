"""Clips from protocols and manifests, and what a metadata file adds to clips found in folders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foice_eer_metric import InputError

from ..audio import audio_files
from ..clips import UNKNOWN_GENERATOR, Clip, generator_named, require_split, split_named
from ..progress import examples, note
from ..tables import Table, match, read_table, refuse_duplicates, stem
from .folders import describe, relative_name

_MANIFESTS = ("metadata.csv", "metadata.jsonl")


def labelled_manifests(source: Path) -> list[Path]:
    """A metadata file that has labels describes the source in place of its folders."""
    paths = [source / name for name in _MANIFESTS if (source / name).is_file()]
    return [path for path in paths if "label" in read_table(path, "text").columns]


def read_protocols(source: Path, protocols: Sequence[str | Path]) -> list[Clip]:
    files = audio_files(source)
    clips = []
    for protocol in protocols:
        prefix, _, rest = str(protocol).partition("=")
        has_split = bool(rest) and not Path(protocol).exists()
        split = require_split(prefix, str(protocol)) if has_split else None
        table = read_table(Path(rest if has_split else protocol), "label")
        ids = table.ids()
        refuse_duplicates(ids, table.path)
        paths = _locate(ids, source, table.path.parent, files)
        if not any(path.is_file() for path in paths):
            raise InputError(f"No clip of {table.path}, such as {ids[0]}, is in {source}; check the folder.")
        listed = [_row_clip(table, row, paths[row], is_fake) for row, is_fake in enumerate(table.labels())]
        clips += [replace(clip, split=split or clip.split) for clip in listed]
    if unlisted := len({path.resolve() for path in files} - {clip.path.resolve() for clip in clips}):
        note(f"{unlisted} audio file(s) in {source} are in no protocol and were left out.")
    by_folder = describe(files, source)
    if contrary := [c.id for c in clips if c.path in by_folder and by_folder[c.path].is_fake != c.is_fake]:
        note(f"{len(contrary)} label(s) contradict the folder that the audio is in: {examples(contrary)}.")
    return [_filled_in(clip, by_folder.get(clip.path)) for clip in clips]


def _locate(ids: list[str], source: Path, protocol_folder: Path, files: list[Path]) -> list[Path]:
    """The file of each id. The source comes first; the path returned for a missing clip does not exist."""
    roots = (
        [source, protocol_folder] if protocol_folder.resolve().is_relative_to(source.resolve()) else [source]
    )
    found = {name: root / name for root in reversed(roots) for name in ids if (root / name).is_file()}
    rest = [name for name in ids if name not in found]
    matches = zip(rest, match(rest, [relative_name(path, source) for path in files]), strict=True)
    found |= {name: files[index] for name, index in matches if index is not None}
    return [found.get(name, source / name) for name in ids]


def _filled_in(clip: Clip, other: Clip | None) -> Clip:
    """The clip, with what it leaves out taken from another description of it."""
    if other is None or other.is_fake != clip.is_fake:
        return clip
    generator = other.generator if clip.generator == UNKNOWN_GENERATOR else clip.generator
    speaker, split = clip.speaker or other.speaker, clip.split or other.split
    return replace(clip, generator=generator, speaker=speaker, split=split, text=clip.text or other.text)


def with_metadata(clips: list[Clip], source: Path) -> list[Clip]:
    """Texts, speakers, generators and splits from a metadata file in the source or beside its real clips."""
    tops = {clip.id.split("/")[0] for clip in clips if not clip.is_fake}
    folders = [source, *(source / top for top in sorted(tops) if not split_named(top))]
    described = {clip.id: clip for clip in clips}
    real = [clip.id for clip in clips if not clip.is_fake]
    fake = [clip.id for clip in clips if clip.is_fake]
    tables = [
        read_table(path, "text") for f in folders for name in _MANIFESTS if (path := f / name).is_file()
    ]
    for table in tables:
        ids = table.ids()
        refuse_duplicates(ids, table.path)
        # A fake shares its file name with the real clip it came from, so a bare name means the real one.
        meant = {name: name for name in ids if name in described}
        for known in (real, fake):
            rest = [name for name in ids if name not in meant]
            meant |= {
                name: known[at] for name, at in zip(rest, match(rest, known), strict=True) if at is not None
            }
        if absent := [name for name in ids if name not in meant]:
            note(f"{len(absent)} row(s) of {table.path} name no clip: {examples(absent)}.")
        for row, clip in ((row, described[meant[name]]) for row, name in enumerate(ids) if name in meant):
            described[clip.id] = _filled_in(clip, _row_clip(table, row, clip.path, clip.is_fake))
    return _following_their_originals(list(described.values())) if tables else clips


def _following_their_originals(clips: list[Clip]) -> list[Clip]:
    """Metadata lists the real clips alone, as a rule. A fake of the same file name belongs with its clip."""
    originals = defaultdict(list)
    for clip in clips:
        if not clip.is_fake:
            originals[stem(clip.id)].append(clip)
    followed = []
    for clip in clips:
        alike = [each for each in originals[stem(clip.id)] if clip.speaker in ("", each.speaker)]
        if clip.is_fake and len(alike) == 1:
            clip = replace(clip, speaker=alike[0].speaker, split=clip.split or alike[0].split)
        followed.append(clip)
    return followed


def _row_clip(table: Table, row: int, path: Path, is_fake: bool) -> Clip:
    name, generator, speaker, split, text = (
        table.columns[role][row] if role in table.columns else ""
        for role in ("id", "generator", "speaker", "split", "text")
    )
    named_split = require_split(split, table.where(row)) if split else None
    return Clip(
        name, path, generator_named(generator, is_fake), "" if speaker == "-" else speaker, named_split, text
    )
