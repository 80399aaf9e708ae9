"""A visitor's labelled audio, as loose files or a zipped source folder, gathered into one manifest."""

import json
import shutil
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import foice_dataset
from foice_dataset.audio import RATE, UnreadableAudio, audio_files, stream
from foice_dataset.clips import Clip, Skipped, generator_named
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.progress import examples, track
from foice_dataset.tables import describe, read_table
from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..detectors.names import free_name
from . import limits
from .jobs import step
from .table_limits import refuse_if_too_long
from .uploads import is_too_large, still_there, uploaded

_TABLES = ("metadata.csv", "metadata.jsonl")
_EXPECTED = "expected real/ and fake/GENERATOR/ folders of audio in it, or a metadata.csv with labels"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError, OSError)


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


def gather_uploads(loose: Sequence[tuple[str, Sequence[str]]], archive: str | None, folder: Path) -> Uploads:
    """`loose` has the files of each generator, and those of REAL. All are copied into `folder`."""
    found = _read_archive(uploaded(archive), folder / "zip") if archive else Uploads()
    for generator, files in loose:
        for path in map(still_there, files):
            name = free_name(f"{generator}/{path.name}", [clip.id for clip in found.clips])
            # Under a number, so that a generator's name never becomes a path.
            copy = shutil.copyfile(path, folder / f"{len(found.clips)}{path.suffix[:10]}")
            found.clips.append(Clip(name, copy, generator))
    if len(found.clips) > limits.FILES:
        raise InputError(f"That is {len(found.clips)} files, and the limit is {limits.FILES}.")
    found.clips = _usable_clips(found)
    if missing := {"real", "fake"} - {clip.label for clip in found.clips}:
        reasons = "".join(f"\n{each['id']}: {each['reason']}" for each in found.skipped)
        kinds = " and one ".join(sorted(missing, reverse=True))
        raise InputError(f"Upload at least one {kinds} recording that can be used.{reasons}")
    return found


def write_manifest(clips: Sequence[Clip], folder: Path) -> Path:
    manifest = folder / "clips.jsonl"
    with manifest.open("w", encoding="utf-8") as file:
        for clip in clips:
            own = {name: getattr(clip, name) for name in ("id", "label", "generator", "speaker")}
            record = {**clip.extra, **own, "path": clip.path.relative_to(folder).as_posix()}
            print(json.dumps(record), file=file)
    return manifest


def _usable_clips(found: Uploads) -> list[Clip]:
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


def _read_archive(archive: Path, folder: Path) -> Uploads:
    """Its clips, as files in `folder`. Of a source with a test split, only that."""
    step(f"Unpacking {archive.name}")
    root = _unpack(archive, folder / "source")
    audio = audio_files(root)
    if not audio:
        raise InputError(f"{archive.name} holds no audio; {_EXPECTED}.")
    _check_count(archive.name, len(audio))
    dataset = _build(archive.name, root, folder / "built")
    found = Uploads(skipped=list(dataset.skipped), reading=[describe(each) for each in dataset.read_as])
    if dataset.layout:
        found.reading.append(f"{archive.name} was read as the corpus {dataset.layout}.")
    for split in dataset.splits:
        for clip in dataset.clips(dataset.select(split)):
            if split != "test" and "test" in dataset.splits:
                found.skip(clip.id, f"in the {split} split, and only the test split is scored")
                continue
            path = folder / f"{len(found.clips)}.flac"
            path.write_bytes(clip.audio)
            extra = {
                name: str(value)
                for name, value in clip.extra.items()
                if name != "duration" and value is not None
            }
            found.clips.append(Clip(clip.id, path, clip.generator, clip.speaker, extra=extra))
    if (unlisted := len(audio) - len(found.clips) - len(found.skipped)) > 0:
        found.skip(archive.name, f"{unlisted} of its audio files are not listed in its table")
    return found


def _build(name: str, root: Path, out: Path) -> BuiltDataset:
    try:
        _confine(root)
        foice_dataset.build(root, out, conditions=["clean"], max_seconds=limits.CLIP_SECONDS, workers=1)
    except InputError as error:
        # The advice for this one names options that the page lacks.
        if error.code == "unlabelled_audio":
            raise InputError(f"Cannot tell the labels in {name}; {_EXPECTED}.", error.code) from None
        raise InputError(str(error).replace(str(root), name), error.code) from None
    return BuiltDataset.open(out)


def _confine(root: Path) -> None:
    """A table may name any file on the server, so none is left that names one outside the folder."""
    audio = set(audio_files(root))
    for path in [each for each in root.rglob("*") if each.is_file()]:
        if path.name.lower() in _TABLES:
            refuse_if_too_long(path)
            table = read_table(path, "text")
            _check_count(path.name, len(table))
            for cell in (*table.cells("id"), *table.cells("path")):
                if Path(cell).anchor or ".." in Path(cell).parts:
                    raise InputError(
                        f"{path} names {cell}; expected paths within the zip, such as real/a.wav."
                    )
        elif path not in audio:
            path.unlink()


def _unpack(archive: Path, folder: Path) -> Path:
    """The source folder, which people zip either from inside or from outside."""
    folder.mkdir(parents=True)
    try:
        with _open(archive) as packed:
            _check_size(archive.name, packed.infolist())
            for entry in packed.infolist():  # Finder splits an accent from its letter, and a table does not
                entry.filename = unicodedata.normalize("NFC", entry.filename)
            # It writes no link, nothing outside, and no more than the stated size.
            packed.extractall(folder, packed.infolist())
    except _ZIP_ERRORS:
        raise InputError(f"Cannot unpack {archive.name}; expected a whole zip with no password.") from None
    while inner := _inner_folder(folder):
        folder = inner
    return folder


def _open(archive: Path) -> zipfile.ZipFile:
    """Finder writes UTF-8 names without the flag that says so. Unflagged names are otherwise in cp437."""
    try:
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(archive)


def _inner_folder(folder: Path) -> Path | None:
    """The one folder that holds all the audio, unless that is a class or a table stands beside it."""
    tops = {folder / path.relative_to(folder).parts[0] for path in audio_files(folder)}
    if len(tops) != 1 or _has_table(folder) or not (inner := tops.pop()).is_dir():
        return None
    # A folder named `deepfake` is no class if there are classes within it.
    has_classes = any(word_is_fake(path.name) is not None for path in inner.rglob("*") if path.is_dir())
    return inner if word_is_fake(inner.name) is None or has_classes or _has_table(inner) else None


def _has_table(folder: Path) -> bool:
    return any(path.name.lower() in _TABLES for path in folder.iterdir())


def _check_size(name: str, entries: Sequence[zipfile.ZipInfo]) -> None:
    megabytes = sum(entry.file_size for entry in entries) / limits.MEGABYTE
    if megabytes > limits.UNPACKED_MEGABYTES:
        raise InputError(
            f"{name} unpacks to {megabytes:,.0f} MB, and the limit is {limits.UNPACKED_MEGABYTES} MB."
        )
    if len(entries) > limits.ZIP_ENTRIES:
        raise InputError(f"{name} holds {len(entries):,} entries, and the limit is {limits.ZIP_ENTRIES:,}.")


def _check_count(name: str, clips: int) -> None:
    if clips > limits.FILES:
        raise InputError(f"{name} has {clips:,} clips, and the limit is {limits.FILES}.")
