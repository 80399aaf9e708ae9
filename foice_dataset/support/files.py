"""Atomic writes, content hashes and format versions, for everything that we store."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from foice_eer_metric import InputError

from .documents import read_json
from .progress import note


def cache_dir(purpose: str) -> Path:
    return Path(os.environ.get("FOICE_CACHE") or user_cache_path("foice")) / purpose


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".foice-{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(to_json(value), "utf-8")


def read_record(path: Path, newest: int) -> dict[str, Any]:
    """One of our JSON files, in any format up to the newest that this release knows."""
    try:
        record = read_json(path)
        found = record["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or was not written by foice; move it away.") from None
    if found not in range(1, newest + 1):
        raise InputError(f"{path} has format {found}, and this release reads up to {newest}; upgrade foice.")
    return record


def read_cached(path: Path, key: str) -> Any:
    """What `write_cached` stored under `key`, or None. A damaged file only costs doing the work again."""
    try:
        return read_record(path, 1)[key]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (InputError, KeyError, OSError):
        note(f"Passed over the damaged cache file {path}.")
        return None


def write_cached(path: Path, key: str, value: Any) -> bool:
    """Whether it was stored. A cache that cannot be written never stops the work."""
    try:
        write_json(path, {"format": 1, key: value})
    except OSError as error:
        note(f"Cannot write to the cache in {path.parent} ({error.strerror}); going on without it.")
        return False
    return True


def digest(value: Any) -> str:
    """A short hash of bytes, or of anything that JSON can hold."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=str).encode()
    return hashlib.sha256(data).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def seed_from(*parts: object) -> int:
    return int(digest(parts)[:8], 16)
