"""Scores by audio hash, kept as small atomic files, for one detector and its settings."""

import time
import uuid
from contextlib import suppress
from typing import Any

from foice_dataset.files import cache_dir, digest, read_record, write_json
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

FORMAT = 1
SAVE_EVERY_SECONDS = 10.0


class ScoreCache:
    def __init__(self, identity: Any) -> None:
        """With an identity of None, scores are remembered in memory only."""
        self.scores: dict[str, float] = {}
        self._folder = None if identity is None else cache_dir("scores") / digest([VERSION, identity])
        self._unsaved: dict[str, float] = {}
        self._saved_at = time.monotonic()
        for path in sorted(self._folder.glob("*.json")) if self._folder else ():
            with suppress(InputError):  # a file cut short by a power failure only costs scoring again
                self.scores |= read_record(path, FORMAT)["scores"]

    def add(self, scores: dict[str, float]) -> None:
        self.scores |= scores
        self._unsaved |= scores
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        if self._folder and self._unsaved:
            write_json(self._folder / f"{uuid.uuid4().hex}.json", {"format": FORMAT, "scores": self._unsaved})
        self._unsaved, self._saved_at = {}, time.monotonic()
