"""Clips from a `datasets` dataset: an object, a local folder or a Hub id."""

import glob
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from filelock import FileLock

from foice_eer_metric.problems import InputError, option

from ..audio import encode, unclipped
from ..clips import Clip, require_split
from ..support.files import cache_dir, digest
from ..support.progress import track
from .source import Source, TableReader, row_clip

_PATH_COLUMNS = ("file_name", "filename", "audio_path", "file_path", "path", "file", "wav")
_ARRAY_COLUMNS = ("waveform", "speech", "array")


class ScratchFolder:
    """Room for a dataset's audio, in the cache, since the system's temporary folder is often too small.

    It is removed with this object, at exit, or after a kill by the next process.
    """

    def __init__(self) -> None:
        root = cache_dir("audio")
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root.with_suffix(".lock")):  # or a new folder could be removed before it is locked
                for abandoned in root.glob("foice-*"):
                    with suppress(OSError):  # such as the lock's timeout, where the folder is in use
                        _remove(abandoned, _lock(abandoned))
                self._create(root)
        except OSError:
            self._create(None)

    def _create(self, root: Path | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="foice-", dir=root))
        weakref.finalize(self, _remove, self.path, _lock(self.path))


def _lock(folder: Path) -> FileLock:
    lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
    lock.acquire()
    return lock


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def read_dataset(source: Any, config: str | None, reader: TableReader) -> Source:
    is_named = isinstance(source, str | Path)
    splits = splits_of(_open(source, config) if is_named else source)
    found = read_rows(splits, reader, Path(source) if is_named else Path())
    return replace(found, clips=number_repeated_ids(found.clips))


def splits_of(dataset: Any) -> list[tuple[str | None, Any]]:
    """The rows of each split. A lone split is "train" by default, which says nothing about its purpose."""
    parts = dataset if isinstance(dataset, dict) else {"": dataset}
    if not all(isinstance(rows, datasets.Dataset | datasets.IterableDataset) for rows in parts.values()):
        message = (
            f"The source is a {type(dataset).__name__}; expected a path, a Hub id or a `datasets` dataset."
        )
        raise InputError(message, "bad_source")
    return [
        (require_split(str(name), "The dataset") if len(parts) > 1 else None, parts[name]) for name in parts
    ]


def read_rows(splits: Sequence[tuple[str | None, Any]], reader: TableReader, folder: Path) -> Source:
    """A clip for each row, whose id may repeat. Paths may be relative to `folder`."""
    scratch = ScratchFolder()
    parts = [_read_split(rows, split, folder, reader, scratch.path) for split, rows in splits]
    clips = [clip for part in parts for clip in part.clips]
    return Source(clips, [read_as for part in parts for read_as in part.read_as], scratch=scratch)


def number_repeated_ids(clips: Sequence[Clip]) -> list[Clip]:
    """A file name often recurs in each class or split."""
    uses = Counter(clip.id for clip in clips)
    return [
        replace(clip, id=f"{row}/{clip.id}") if uses[clip.id] > 1 else clip for row, clip in enumerate(clips)
    ]


def _open(source: str | Path, config: str | None) -> Any:
    folder = Path(source)
    try:
        if (folder / "state.json").exists() or (folder / "dataset_dict.json").exists():
            return datasets.load_from_disk(str(source))
        # Streamed, because the library's cache would hide a change to the files.
        if folder.is_file():
            return datasets.load_dataset("parquet", data_files=glob.escape(str(source)), streaming=True)
        return datasets.load_dataset(str(source), config, streaming=True)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        message = f"{source} is neither a folder of audio nor a dataset that opens: {reason}"
        raise InputError(message, "bad_source") from None


def _read_split(rows: Any, split: str | None, folder: Path, reader: TableReader, scratch: Path) -> Source:
    features = rows.features or {}  # a streamed CSV does not know them
    # Arrow batches hand over the stored bytes. Decoded rows would need torchcodec.
    stored = (row for batch in rows.with_format("arrow").iter(16) for row in batch.to_pylist())
    names: list[str] = []
    records, paths, column = [], [], None
    for row in track(stored, "Reading the dataset"):
        column = column or _audio_column(list(row), features, reader)
        audio = row.pop(column)
        if not isinstance(audio, dict):
            key = "bytes" if isinstance(audio, bytes) else "array" if isinstance(audio, list) else "path"
            audio = {key: audio, "sampling_rate": row.get("sampling_rate", row.get("sample_rate"))}
        names.append(audio.get("path") or _name_in(row) or f"{split or 'clip'}-{len(names)}")
        paths.append(_as_file(audio, folder, scratch))
        records.append({name: _class_name(value, features.get(name)) for name, value in row.items()})
    if not records:
        return Source([])
    cells = {name: [record.get(name) for record in records] for name in records[0]}
    cells = {
        name: values
        for name, values in cells.items()
        if not any(isinstance(value, bytes | dict | list) for value in values)
    }
    roles = {"id": next((name for name in cells if name.lower() == "id"), "")}
    title = f"the {split} split" if split else "the dataset"
    table = reader.from_cells(cells or {str(column): list(names)}, title, roles)
    ids = table.cells("id")
    clips = [
        row_clip(table, row, ids[row] or names[row], paths[row], is_fake)
        for row, is_fake in enumerate(table.labels())
    ]
    return Source([replace(clip, split=clip.split or split) for clip in clips], [table.read_as])


def _audio_column(names: list[str], features: Any, reader: TableReader) -> str:
    typed = [name for name in names if isinstance(features.get(name), datasets.Audio)]
    chosen = reader.columns.get("path")
    spelled = {name.lower(): name for name in names} | {str(at): name for at, name in enumerate(names, 1)}
    for word in [chosen] if chosen else ["audio", *typed, *_PATH_COLUMNS, *_ARRAY_COLUMNS]:
        if word.lower() in spelled:
            return spelled[word.lower()]
    raise InputError(
        f"The dataset has the columns {', '.join(names)}, and no `audio`. Rename the column of audio, "
        f"or build with {option('columns', 'path=COLUMN')}.",
        "no_audio",
    )


def _name_in(row: Mapping[str, Any]) -> str | None:
    return next((row[name] for name in _PATH_COLUMNS if isinstance(row.get(name), str)), None)


def _class_name(value: Any, feature: Any) -> Any:
    """Many datasets number fake as 0, so a class is read by its name."""
    is_class = isinstance(feature, datasets.ClassLabel) and value is not None and value >= 0
    return feature.int2str(value) if is_class else value


def _as_file(audio: Mapping[str, Any], folder: Path, scratch: Path) -> Path:
    if audio.get("array") is not None:
        data = _encode_array(np.atleast_2d(audio["array"]), audio.get("sampling_rate"))
    elif audio.get("bytes") is not None or not audio.get("path"):
        data = audio.get("bytes") or b""
    elif "://" not in audio["path"]:
        return folder / audio["path"] if (folder / audio["path"]).is_file() else Path(audio["path"])
    else:
        with datasets.utils.file_utils.xopen(audio["path"], "rb") as file:
            data = file.read()
    path = scratch / digest(data)
    path.write_bytes(data)
    return path


def _encode_array(samples: np.ndarray, rate: int | None) -> bytes:
    """An array that is empty or not finite gives an empty file, which is listed as skipped."""
    if not rate:
        raise InputError(
            "The audio is an array with no rate; add a `sampling_rate` column.", "no_sampling_rate"
        )
    samples = samples / 32768 if samples.dtype.kind == "i" else samples.astype(float)  # integers are 16-bit
    if not samples.size or not np.isfinite(samples).all():
        return b""
    return encode(unclipped(samples.mean(axis=int(np.argmin(samples.shape))).astype(np.float32)), int(rate))
