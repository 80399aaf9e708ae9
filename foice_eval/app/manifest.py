"""A visitor's loose files and zipped source folder, as one manifest to build from."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from foice_dataset.audio import RATE, UnreadableAudio, stream
from foice_dataset.clips import Clip, generator_named
from foice_dataset.support.progress import track
from foice_eer_metric import InputError

from ..detectors.names import free_name
from . import limits
from .archives import read_archive
from .uploads import Uploads, is_too_large, still_there, uploaded


def gather_uploads(loose: Sequence[tuple[str, Sequence[str]]], archive: str | None, folder: Path) -> Uploads:
    """`loose` has the files of each generator, and those of REAL. All are copied into `folder`."""
    found = read_archive(uploaded(archive), folder / "zip") if archive else Uploads()
    for generator, files in loose:
        for path in map(still_there, files):
            name = free_name(f"{generator}/{path.name}", [clip.id for clip in found.clips])
            # Under a number, so that a generator's name never becomes a path.
            copy = shutil.copyfile(path, folder / f"{len(found.clips)}{path.suffix[:10]}")
            found.clips.append(Clip(name, copy, generator))
    if len(found.clips) > limits.FILES:
        raise InputError(f"That is {len(found.clips)} files, and the limit is {limits.FILES}.")
    found.clips = _usable(found)
    if missing := {"real", "fake"} - {clip.label for clip in found.clips}:
        reasons = "".join(f"\n{each['id']}: {each['reason']}" for each in found.skipped)
        kinds = " and one ".join(sorted(missing, reverse=True))
        raise InputError(f"Upload at least one {kinds} recording that can be used.{reasons}")
    return found


def write_manifest(clips: Sequence[Clip], folder: Path) -> Path:
    manifest = folder / "clips.jsonl"
    manifest.write_text("\n".join(json.dumps(_record(clip, folder)) for clip in clips), "utf-8")
    return manifest


def _record(clip: Clip, folder: Path) -> Mapping[str, str]:
    return {
        **clip.extra,
        "id": clip.id,
        "path": clip.path.relative_to(folder).as_posix(),
        "label": clip.label,
        "generator": clip.generator,
        "speaker": clip.speaker,
    }


def _usable(found: Uploads) -> list[Clip]:
    """The others are added to its skipped ones."""
    usable, seconds = [], 0.0
    for clip in track(found.clips, "Checking the files", len(found.clips)):
        try:
            seconds += _seconds(clip.path)
            usable.append(clip)
        except UnreadableAudio as error:
            found.skip(clip.id, str(error))
        if seconds > 60 * limits.AUDIO_MINUTES:
            raise InputError(
                f"The files hold more than the limit of {limits.AUDIO_MINUTES} minutes of audio."
            )
    return usable


def _seconds(path: Path) -> float:
    if is_too_large(path):
        raise UnreadableAudio(f"larger than the limit of {limits.FILE_MEGABYTES} MB")
    if path.suffix.lower() == ".zip":
        raise UnreadableAudio("a zip, which belongs in the box for a zipped folder")
    return sum(map(len, stream(path, max_seconds=limits.CLIP_SECONDS))) / RATE


def one_generator(name: str | None) -> str:
    """What a visitor typed for the other fakes."""
    if "," in (name or "") or ";" in (name or ""):
        raise InputError(
            f"{name!r} names several generators, and these files would get one row. Put FOICE and SpeechT5 "
            "fakes in their own boxes, or upload a zip with a folder fake/GENERATOR/ for each."
        )
    return generator_named((name or "")[:40])
