"""What a metadata file adds to clips that were found in folders."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ..clips import Clip, split_named
from ..support.progress import examples, note
from ..tables import Table, match, refuse_duplicates, stem
from .source import Reading, Source, filled_in, row_clip

_NAMES = ("metadata.csv", "metadata.jsonl")


def metadata_files(folder: Path) -> list[Path]:
    return [folder / name for name in _NAMES if (folder / name).is_file()]


def with_metadata(clips: list[Clip], root: Path, reading: Reading) -> Source:
    """Texts, speakers and other columns from a metadata file in the source or beside its real clips."""
    tops = {clip.id.split("/")[0] for clip in clips if not clip.is_fake}
    folders = [root, *(root / top for top in sorted(tops) if not split_named(top))]
    tables = [reading.table(path, "text") for folder in folders for path in metadata_files(folder)]
    for table in tables:
        clips = described_by(clips, table)
    return Source(_following_their_originals(clips) if tables else clips, [table.read_as for table in tables])


def described_by(clips: list[Clip], table: Table) -> list[Clip]:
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
        note(f"{len(absent)} row(s) of {table.path} name no clip: {examples(absent)}.")
    for row, name in enumerate(ids):
        if name in meant:
            clip = described[meant[name]]
            described[clip.id] = filled_in(clip, row_clip(table, row, name, clip.path, clip.is_fake))
    return list(described.values())


def _following_their_originals(clips: list[Clip]) -> list[Clip]:
    """Metadata lists the real clips alone, as a rule. A fake of the same file name belongs with its clip."""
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
