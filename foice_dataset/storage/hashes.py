"""The hashes that show whether a shard still holds what was written to it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .columns import BASE_COLUMNS

# What reading a damaged Parquet file raises, or using the rows that it gives.
DAMAGE = (OSError, pa.ArrowException, ValueError, LookupError, TypeError)


class RowHashes:
    """`contents` covers the audio and the base columns. `details` covers every column but the audio."""

    def __init__(self) -> None:
        self._contents, self._details = hashlib.sha256(), hashlib.sha256()

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            details = {name: value for name, value in row.items() if name != "audio"}
            self._details.update(json.dumps(details, sort_keys=True).encode())
            if "audio" in row:
                base = {name: row[name] for name in BASE_COLUMNS}
                self._contents.update(json.dumps(base).encode() + row["audio"]["bytes"])

    @property
    def contents(self) -> str:
        return self._contents.hexdigest()[:24]

    @property
    def details(self) -> str:
        return self._details.hexdigest()[:24]


def is_intact(path: Path, stored: Mapping[str, Any]) -> bool:
    """Whether the file has the `stored` hashes. Format 1 stored only `contents`."""
    hashes = RowHashes()
    try:
        with pq.ParquetFile(path) as parquet:
            for group in range(parquet.num_row_groups):
                hashes.add(parquet.read_row_group(group, use_threads=False).to_pylist())
    except DAMAGE:
        return False
    return stored["contents"] == hashes.contents and stored.get("details") in (None, hashes.details)
