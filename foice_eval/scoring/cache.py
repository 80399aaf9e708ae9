"""What one detector gave for each piece of audio, kept as small atomic files."""

import time
from contextlib import suppress
from typing import Any, Generic, TypeVar

from foice_dataset.support.files import cache_dir, digest, read_cached, write_cached
from foice_dataset.support.progress import note
from foice_dataset.version import VERSION

from ..detectors.protocol import ResolvedDetector

T = TypeVar("T")

SAVE_EVERY_SECONDS = 10.0


class ScoreCache(Generic[T]):
    """`entries` are keyed by audio hash. A detector with no provenance is remembered in memory only."""

    def __init__(self, detector: ResolvedDetector, use: Any, stored: bool = True) -> None:
        """`use` holds whatever else decides the entries, such as the window."""
        self.entries: dict[str, T] = {}
        self._folder = None
        self._unsaved: dict[str, T] = {}
        self._saved_at = time.monotonic()
        if stored and detector.identity:
            identity = [VERSION, detector.identity, detector.output or "log_odds", use]
            self._folder = cache_dir("scores") / digest(identity)
            for path in sorted(self._folder.glob("*.json")):
                entries = read_cached(path, "entries")
                if digest(entries) == path.stem:
                    self.entries |= entries
                    continue
                if entries is not None:
                    note(f"Passed over the damaged cache file {path}.")
                with suppress(OSError):
                    path.unlink()

    def add(self, entries: dict[str, T]) -> None:
        self.entries |= entries
        self._unsaved |= entries
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        # Named by its contents, so that a changed digit shows.
        name = f"{digest(self._unsaved)}.json"
        if self._folder and self._unsaved and not write_cached(self._folder / name, "entries", self._unsaved):
            self._folder = None
        self._unsaved, self._saved_at = {}, time.monotonic()
