"""The columns of a built dataset: our own, and whatever else the source says of each clip."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pyarrow as pa

from ..audio import RATE
from ..clips import Clip

ColumnKind = Literal["text", "number"]
ColumnKinds = Mapping[str, ColumnKind]  # those beyond the six that every dataset has

BASE_COLUMNS = ("id", "label", "generator", "speaker", "condition")  # and the audio
_RESERVED = {*BASE_COLUMNS, "audio", "duration", "split", "detector", "dataset", "score", ""}

# No leading zero, and no more digits than a float holds: those are ids.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_NO_NUMBER = ("", "na", "n/a", "nan", "null")
_NAME_OF_TEXT = re.compile(r"(?i:^text|[\W_]id)$|[a-z]I[Dd]$")

_TEXT = {"dtype": "string", "_type": "Value"}
_FEATURES = {"text": _TEXT, "number": {"dtype": "float64", "_type": "Value"}}
_TYPES = {"text": pa.string(), "number": pa.float64()}


def with_stored_columns(clips: Sequence[Clip]) -> tuple[list[Clip], dict[str, ColumnKind]]:
    """The clips with `extra` under the names that it is stored by, and the kind of each column."""
    names = list(dict.fromkeys(name for clip in clips for name in clip.extra))
    reserved = _RESERVED | {"text"} if any(clip.text for clip in clips) else _RESERVED
    stored_names: dict[str, str] = {}
    for name in names:
        stored = name
        while stored.casefold() in reserved or (stored != name and stored in names):
            stored = f"source_{stored}"
        stored_names[name] = stored

    renamed = []
    values: dict[str, set[str]] = {}
    for clip in clips:
        extra = {stored_names[name]: value for name, value in clip.extra.items()}
        if clip.text:
            extra["text"] = clip.text
        for name, value in extra.items():
            values.setdefault(name, set()).add(value.strip())
        renamed.append(replace(clip, extra=extra))
    return renamed, {"duration": "number", **{name: _kind(name, found) for name, found in values.items()}}


def _kind(name: str, values: set[str]) -> ColumnKind:
    present = [value for value in values if value.lower() not in _NO_NUMBER]
    if _has_decimal_commas(present):
        present = [value.replace(",", ".") for value in present]
    is_numeric = bool(present) and all(map(_NUMBER.fullmatch, present))
    return "number" if is_numeric and not _NAME_OF_TEXT.search(name) else "text"


def _has_decimal_commas(values: list[str]) -> bool:
    """Beside 987, the comma of 1,234 may separate thousands."""
    with_commas = [value for value in values if "," in value]
    may_be_thousands = all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", value) for value in with_commas)
    is_unclear = may_be_thousands and any(re.fullmatch(r"-?\d\d+", value) for value in values)
    return not is_unclear and not any("." in value for value in values)


def parse_cell(text: str, kind: ColumnKind) -> str | float | None:
    if kind == "number":
        return None if text.strip().lower() in _NO_NUMBER else float(text.replace(",", "."))
    return text if text.strip() else None


def features(columns: ColumnKinds) -> dict[str, Any]:
    """As `datasets` describes them."""
    return {
        "id": _TEXT,
        # Undecoded, because `datasets` needs torchcodec and a system FFmpeg to decode.
        "audio": {"sampling_rate": RATE, "decode": False, "_type": "Audio"},
        "label": {"names": ["real", "fake"], "_type": "ClassLabel"},
        "generator": _TEXT,
        "speaker": _TEXT,
        "condition": _TEXT,
        **{name: _FEATURES[kind] for name, kind in columns.items()},
    }


def schema(columns: ColumnKinds) -> pa.Schema:
    types = {
        "audio": pa.struct([("bytes", pa.binary()), ("path", pa.string())]),
        "label": pa.int64(),
        **{name: _TYPES[kind] for name, kind in columns.items()},
    }
    described = features(columns)
    return pa.schema(
        [(name, types.get(name, pa.string())) for name in described],
        {"huggingface": json.dumps({"info": {"features": described}})},
    )
