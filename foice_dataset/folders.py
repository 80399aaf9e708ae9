"""Clips from folders as people keep them: [split/]real/[speaker/] and [split/]fake/[generator/[speaker/]]."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from .clips import KNOWN_GENERATORS, REAL, UNKNOWN_GENERATOR, Clip, generator_named, split_named
from .progress import examples

# Every other file is tried as audio, so that a clip with an odd ending is never passed over in silence.
_NOT_AUDIO = frozenset(
    ".txt .md .csv .tsv .json .jsonl .yaml .yml .xml .html .pdf .log .ini .db .lab .textgrid .srt .jpg "  # noqa: SIM905
    ".jpeg .png .npy .npz .pt .py .sh .zip .xlsx .docx .parquet .arrow".split()
)
_NOT_AUDIO_NAMES = frozenset({"readme", "license", "licence", "notes"})


def audio_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; expected a folder of audio files.")
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)}  # a link back to one of these is a loop
        folders[:] = [name for name in folders if _is_visible(name) and (here / name).resolve() not in above]
        found += [here / name for name in names if _may_be_audio(name)]
    return sorted(found)


def relative_name(path: Path, folder: Path) -> str:
    # Composed accents, so that a clip has the same id, and the same noise, on macOS and elsewhere.
    name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def read_folders(source: Path) -> list[Clip]:
    described = {path: describe(path, relative_name(path, source)) for path in audio_files(source)}
    if unplaced := [relative_name(path, source) for path, clip in described.items() if clip is None]:
        raise InputError(
            f"Cannot tell whether {examples(unplaced)} in {source} is real or fake. "
            "Move it under real/ or fake/<generator>/, or give the labels with --protocol."
        )
    clips = [clip for clip in described.values() if clip]
    real_speakers = {clip.speaker for clip in clips if not clip.is_fake}
    # In fake/anna/ beside real/anna/, the folder names a speaker and not a generator.
    return [
        replace(clip, generator=UNKNOWN_GENERATOR, speaker=clip.generator)
        if clip.is_fake and clip.generator in real_speakers
        else clip
        for clip in clips
    ]


def describe(path: Path, name: str) -> Clip | None:
    folders = name.split("/")[:-1]
    split = split_named(folders[0]) if folders else None
    top, *below = folders[bool(split) :] or [""]
    if word_is_fake(top) is False:
        generator = REAL
    elif word_is_fake(top):
        generator = generator_named(below.pop(0) if below and not split_named(below[0]) else "")
    elif (generator := generator_named(top)) not in KNOWN_GENERATORS:
        return None
    if not split and below and split_named(below[0]):
        split = split_named(below.pop(0))
    return Clip(name, path, generator, below[0] if below else "", split)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _may_be_audio(name: str) -> bool:
    lower = name.lower()
    return _is_visible(name) and Path(lower).suffix not in _NOT_AUDIO and lower not in _NOT_AUDIO_NAMES


def _raise(error: OSError) -> None:
    raise error
