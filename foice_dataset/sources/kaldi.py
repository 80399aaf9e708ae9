"""Clips from a Kaldi data folder: `wav.scp`, with `segments`, `text`, `utt2spk` and other `utt2*` files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foice_eer_metric.problems import InputError, option

from ..tables import refuse_duplicates
from .protocols import Protocol, label_clips
from .source import Source, TableReader, row_clip

RECORDINGS = "wav.scp"
_HEADERS = {"spk": "speaker", "lab": "label", "cls": "label"}
_PARENTS_SEARCHED = 3


def read_kaldi(folders: dict[Path, str | None], reader: TableReader, protocols: Sequence[Protocol]) -> Source:
    """`folders` has the split of each. Protocols, if there are any, give the labels."""
    clips, read_as = [], []
    for folder, split in folders.items():
        cells, paths = _read_columns(folder)
        table = reader.from_cells(cells, str(folder / RECORDINGS), {"id": "id"})
        if not protocols and "label" not in table.columns:
            raise InputError(
                f"{folder} has no labels; add a file utt2lab, or give them with {option('protocols')}.",
                "no_labels",
            )
        for row, is_fake in enumerate([True] * len(table) if protocols else table.labels()):
            clip = row_clip(table, row, table.columns["id"][row], paths[row], is_fake)
            # Kaldi's way to say that the speaker is unknown is to repeat the utterance's id.
            speaker = "" if clip.speaker == clip.id else clip.speaker
            clips.append(replace(clip, speaker=speaker, split=split or clip.split))
        read_as.append(table.read_as)
        read_as[-1]["format"] = "Kaldi"
    if len({clip.id for clip in clips}) < len(clips):  # each split numbers its utterances afresh
        clips = [replace(clip, id=f"{clip.split}/{clip.id}") for clip in clips]
    source = Source(clips, read_as)
    return label_clips(source, protocols) if protocols else source


def _read_columns(folder: Path) -> tuple[dict[str, list[str]], list[Path]]:
    """A column for each file, and the audio of each utterance."""
    recordings = _locate(_read_pairs(folder / RECORDINGS), folder)
    cells, names = {"id": list(recordings)}, list(recordings)
    if (folder / "segments").is_file():
        segments = {name: rest.split() for name, rest in _read_pairs(folder / "segments").items()}
        if wrong := [name for name, rest in segments.items() if len(rest) < 3 or rest[0] not in recordings]:
            raise InputError(
                f"{folder / 'segments'}: expected a recording of {RECORDINGS}, a start and an end "
                f"after {wrong[0]}.",
                "bad_segment",
            )
        names, starts, ends = ([rest[at] for rest in segments.values()] for at in range(3))
        cells = {"id": list(segments), "start": starts, "end": ends}
    for path in [*sorted(folder.glob("utt2*")), *folder.glob("text")]:
        pairs, name = _read_pairs(path), path.stem.removeprefix("utt2")
        cells.setdefault(_HEADERS.get(name, name), [pairs.get(each, "") for each in cells["id"]])
    return cells, [recordings[name] for name in names]


def _read_pairs(path: Path) -> dict[str, str]:
    """The rest of each line, by its first word."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    pairs = [[*line.split(maxsplit=1), ""] for line in lines if line.strip()]
    refuse_duplicates([pair[0] for pair in pairs], path)
    return {name: rest.strip() for name, rest, *_ in pairs}


def _locate(recordings: dict[str, str], folder: Path) -> dict[str, Path]:
    if piped := [name for name, file in recordings.items() if file.endswith("|")]:
        raise InputError(
            f"{folder / RECORDINGS} has a command for {piped[0]}, and commands are never run. "
            "Give the path of an audio file; it needs no conversion.",
            "piped_command",
        )
    # Paths are relative to the recipe's folder, which is usually a little above this one.
    roots = [folder, *folder.absolute().parents[:_PARENTS_SEARCHED], Path()]
    sample = list(recordings.values())[:: max(1, len(recordings) // 100)]
    root = max(roots, key=lambda root: sum((root / file).is_file() for file in sample))
    return {name: root / file for name, file in recordings.items()}
