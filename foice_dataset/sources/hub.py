"""Clips from a `datasets` dataset: an object, a local folder or a Hub id."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from foice_eer_metric import InputError
from foice_eer_metric.inputs import label_is_fake

from ..audio import encode, unclipped
from ..clips import Clip, generator_named, require_split
from ..files import cache_dir, digest, replacing
from ..progress import track


def read_dataset(source: Any, config: str | None = None) -> list[Clip]:
    dataset = _open(source, config) if isinstance(source, str | Path) else source
    # A lone split is "train" by the library's default, which says nothing about its purpose.
    splits = dict(dataset) if isinstance(dataset, dict) else {"": dataset}
    clips = [
        clip
        for name, rows in splits.items()
        for clip in _clips(rows, require_split(str(name), "The dataset") if len(splits) > 1 else None)
    ]
    uses = Counter(clip.id for clip in clips)  # a file name often recurs in each class or split
    return [
        replace(clip, id=f"{row}/{clip.id}") if uses[clip.id] > 1 else clip for row, clip in enumerate(clips)
    ]


def _open(source: str | Path, config: str | None) -> Any:
    folder = Path(source)
    try:
        if (folder / "state.json").exists() or (folder / "dataset_dict.json").exists():
            return datasets.load_from_disk(str(source))
        # Streamed, because the library's cache would hide a change to the files.
        return datasets.load_dataset(str(source), config, streaming=True)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{source} is neither a folder of audio nor a dataset that opens: {reason}"
        ) from None


def _clips(rows: Any, split: str | None) -> list[Clip]:
    features = {name.lower(): feature for name, feature in rows.features.items()}
    if not {"audio", "label"} <= set(features):
        raise InputError(f"The dataset has the columns {list(features)}; expected `audio` and `label`.")
    # Arrow batches hand over the stored bytes. Decoded rows would need torchcodec.
    stored = (row for batch in rows.with_format("arrow").iter(16) for row in batch.to_pylist())
    clips = []
    for number, raw in enumerate(track(stored, "Reading the dataset")):
        row = {name.lower(): _named(value, features[name.lower()]) for name, value in raw.items()}
        if (is_fake := label_is_fake(row["label"])) is None:
            raise InputError(
                f"Row {number} of the dataset has the label {row['label']!r}; expected real or fake."
            )
        audio = row["audio"]
        if not isinstance(audio, dict):
            audio = {"bytes" if isinstance(audio, bytes) else "path": audio}
        clips.append(
            Clip(
                _first(row, "id") or audio.get("path") or f"{split or 'clip'}-{number}",
                _as_file(audio),
                generator_named(_first(row, "generator", "attack", "system_id"), is_fake),
                _first(row, "speaker", "speaker_id"),
                require_split(row["split"], f"Row {number}") if row.get("split") else split,
                _first(row, "text", "transcript"),
            )
        )
    return clips


def _first(row: dict[str, Any], *columns: str) -> str:
    return next((str(row[column]) for column in columns if row.get(column) is not None), "")


def _named(value: Any, feature: Any) -> Any:
    """A class by its name, since many datasets number fake as 0."""
    is_class = isinstance(feature, datasets.ClassLabel) and value is not None and value >= 0
    return feature.int2str(value) if is_class else value


def _as_file(audio: dict[str, Any]) -> Path:
    if audio.get("array") is not None:
        samples = np.atleast_2d(audio["array"])
        scale = 32768 if samples.dtype.kind == "i" else 1  # whole numbers are 16-bit PCM
        mono = (samples.mean(axis=int(np.argmin(samples.shape))) / scale).astype(np.float32)
        data = encode(unclipped(mono), audio["sampling_rate"]) if samples.size else b""
    elif audio.get("bytes") is not None or not audio.get("path"):
        data = audio.get("bytes") or b""
    elif "://" not in audio["path"]:
        return Path(audio["path"])
    else:
        with datasets.utils.file_utils.xopen(audio["path"], "rb") as file:
            data = file.read()
    path = cache_dir("audio") / digest(data)
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(data)
    return path
