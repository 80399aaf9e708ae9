"""Clips from a `datasets` dataset: an object, a local folder or a Hub id."""

import glob
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from foice_eer_metric import InputError

from ..audio import encode, unclipped
from ..clips import require_split
from ..support.progress import track
from ..tables import as_table
from .copies import Copies
from .source import Reading, Source, row_clip

_AUDIO_COLUMNS = ("file_name", "filename", "audio_path", "file_path", "path", "file", "wav")


def read_dataset(source: Any, config: str | None, reading: Reading) -> Source:
    is_named = isinstance(source, str | Path)
    dataset = _open(source, config) if is_named else source
    # A lone split is "train" by the library's default, which says nothing about its purpose.
    splits = dict(dataset) if isinstance(dataset, dict) else {"": dataset}
    copies = Copies()
    parts = [
        _read_split(
            rows,
            require_split(str(name), "The dataset") if len(splits) > 1 else None,
            Path(source) if is_named else Path(),
            reading,
            copies,
        )
        for name, rows in splits.items()
    ]
    clips = [clip for part in parts for clip in part.clips]
    uses = Counter(clip.id for clip in clips)  # a file name often recurs in each class or split
    clips = [
        replace(clip, id=f"{row}/{clip.id}") if uses[clip.id] > 1 else clip for row, clip in enumerate(clips)
    ]
    return Source(clips, [read_as for part in parts for read_as in part.read_as], copies=copies)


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
        raise InputError(
            f"{source} is neither a folder of audio nor a dataset that opens: {reason}"
        ) from None


def _read_split(rows: Any, split: str | None, folder: Path, reading: Reading, copies: Copies) -> Source:
    features = rows.features or {}  # a streamed CSV does not know them
    # Arrow batches hand over the stored bytes. Decoded rows would need torchcodec.
    stored = (row for batch in rows.with_format("arrow").iter(16) for row in batch.to_pylist())
    names: list[str] = []
    records, paths, column = [], [], None
    for row in track(stored, "Reading the dataset"):
        column = column or _audio_column(list(row), features, reading)
        audio = row.pop(column)
        if not isinstance(audio, dict):
            audio = {"bytes" if isinstance(audio, bytes) else "path": audio}
        names.append(audio.get("path") or f"{split or 'clip'}-{len(names)}")
        paths.append(_as_file(audio, folder, copies))
        records.append({name: _named(value, features.get(name)) for name, value in row.items()})
    if not records:
        return Source([])
    cells = {name: [record.get(name) for record in records] for name in records[0]}
    cells = {
        name: values
        for name, values in cells.items()
        if not any(isinstance(v, bytes | dict | list) for v in values)
    }
    id_column = next((name for name in cells if name.lower() == "id"), "")
    table = as_table(
        cells or {str(column): list(names)},
        f"the {split} split" if split else "the dataset",
        columns={"id": id_column, **reading.columns, "path": ""},
        real_label=reading.real_label,
        fake_label=reading.fake_label,
    )
    ids = table.cells("id")
    clips = [
        row_clip(table, row, ids[row] or names[row], paths[row], is_fake)
        for row, is_fake in enumerate(table.labels())
    ]
    return Source([replace(clip, split=clip.split or split) for clip in clips], [table.read_as])


def _audio_column(names: list[str], features: Any, reading: Reading) -> str:
    typed = [name for name in names if isinstance(features.get(name), datasets.Audio)]
    chosen = reading.columns.get("path")
    spelled = {name.lower(): name for name in names} | {str(at): name for at, name in enumerate(names, 1)}
    for word in [chosen] if chosen else ["audio", *typed, *_AUDIO_COLUMNS]:
        if word.lower() in spelled:
            return spelled[word.lower()]
    raise InputError(
        f"The dataset has the columns {', '.join(names)}; name its audio with --columns path=COLUMN."
    )


def _named(value: Any, feature: Any) -> Any:
    """A class by its name, since many datasets number fake as 0."""
    is_class = isinstance(feature, datasets.ClassLabel) and value is not None and value >= 0
    return feature.int2str(value) if is_class else value


def _as_file(audio: dict[str, Any], folder: Path, copies: Copies) -> Path:
    if audio.get("array") is not None:
        samples = np.atleast_2d(audio["array"])
        scale = 32768 if samples.dtype.kind == "i" else 1  # whole numbers are 16-bit PCM
        mono = (samples.mean(axis=int(np.argmin(samples.shape))) / scale).astype(np.float32)
        data = encode(unclipped(mono), audio["sampling_rate"]) if samples.size else b""
    elif audio.get("bytes") is not None or not audio.get("path"):
        data = audio.get("bytes") or b""
    elif "://" not in audio["path"]:
        return folder / audio["path"] if (folder / audio["path"]).is_file() else Path(audio["path"])
    else:
        with datasets.utils.file_utils.xopen(audio["path"], "rb") as file:
            data = file.read()
    return copies.add(data)
