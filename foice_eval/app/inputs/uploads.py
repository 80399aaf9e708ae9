"""Uploaded files, within the limits."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from foice_dataset.audio import UnreadableAudio, Waveform, decode
from foice_dataset.clips import Clip, Skipped
from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

from .. import limits

TOO_LARGE = f"larger than the limit of {limits.FILE_MEGABYTES} MB"


@dataclass
class Uploads:
    clips: list[Clip] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)  # how the zip was read

    @property
    def description(self) -> str:
        names = defaultdict(list)
        for clip in self.clips:
            names[clip.generator].append(Path(clip.id).name)
        return "; ".join(f"{len(own)} {group} ({examples(own, 2)})" for group, own in names.items())

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append(Skipped(id=name, reason=reason))


def still_there(name: str) -> Path:
    if not (path := Path(name)).is_file():
        raise InputError(
            f"{path.name} has been deleted, as every upload is after {limits.KEEP_MINUTES} minutes. "
            "Remove it here, and choose it again."
        )
    return path


def is_too_large(path: Path) -> bool:
    """The page sends only the start of such a file, one byte past the limit."""
    return path.stat().st_size > limits.FILE_MEGABYTES * limits.MEGABYTE


def uploaded(name: str) -> Path:
    if is_too_large(path := still_there(name)):
        raise InputError(f"Cannot use {path.name}: {TOO_LARGE}.")
    return path


def recording(name: str | None) -> tuple[Path, Waveform]:
    if not name:
        raise InputError("Upload or record some audio first.")
    path = uploaded(name)
    try:
        return path, decode(path, max_seconds=limits.CLIP_SECONDS)
    except UnreadableAudio as error:
        raise InputError(f"Cannot use {path.name}: {error}.") from None
