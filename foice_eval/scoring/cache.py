"""What one detector gave for each piece of audio, kept as small atomic files."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.support.files import cache_dir, digest, read_cached, write_cached
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION

from ..detectors.base import Detector
from ..detectors.behaviour import ROUNDING

SAVE_EVERY_SECONDS = 10.0

_REFERENCE = "reference"


class ScoreCache:
    """`entries` are keyed by audio hash. With no folder, they are kept in memory only."""

    def __init__(self, folder: Path | None = None) -> None:
        self.entries: dict[str, Any] = {}
        self._folder = folder
        self._unsaved: dict[str, Any] = {}
        self._saved_at = time.monotonic()
        for path in self._files():
            entries = read_cached(path, "entries")
            if digest(entries) == path.stem:
                self.entries |= entries
                continue
            if entries is not None:
                note(f"Ignored the damaged cache file {path}.")
            with suppress(OSError):
                path.unlink()

    def add(self, key: str, entry: Any) -> None:
        self.entries[key] = self._unsaved[key] = entry
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        # Named by its contents, so that a changed digit shows.
        name = f"{digest(self._unsaved)}.json"
        if self._folder and self._unsaved and not write_cached(self._folder / name, "entries", self._unsaved):
            self._folder = None
        self._unsaved, self._saved_at = {}, time.monotonic()

    def clear(self) -> None:
        self.entries, self._unsaved = {}, {}
        for path in self._files():
            with suppress(OSError):
                path.unlink()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json")) if self._folder else []


def cache_folder(detector: Detector, scores: list[float] | None, use: Any) -> Path | None:
    """The folder of a detector that gives these reference scores, or None if nothing can be stored.

    `use` holds whatever else decides the entries, such as the window.
    """
    if scores is None or not detector.identity:
        return None
    parent = cache_dir("scores") / digest([VERSION, detector.identity, use])
    for path in sorted(parent.glob(f"*/{_REFERENCE}")):
        with suppress(TypeError, ValueError):  # a damaged file matches nothing
            if np.allclose(read_cached(path, "scores"), scores, 0, ROUNDING):
                return path.parent
    folder = parent / digest(scores)
    return folder if write_cached(folder / _REFERENCE, "scores", scores) else None
