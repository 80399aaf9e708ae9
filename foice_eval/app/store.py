"""All of a server's files: uploads, results and work. They go when they are old, and when it stops."""

import os
import re
import secrets
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from . import limits

_EXAMPLES = "examples"  # the one folder that never grows old


class Folder:
    """A result's files, which only someone with a link can open. They last no longer than this object."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / secrets.token_hex(16)
        self.path.mkdir()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def add(self, name: str, data: bytes) -> str:
        """Write a file, and give its link."""
        (self.path / name).write_bytes(data)
        return link_to(self.path / name)


class Store:
    def __init__(self, root: Path) -> None:
        self._root, self._work = root, root / "work"
        self.served = root / "served"  # Gradio keeps its uploads here, and serves all that is in it
        self.examples = self.served / _EXAMPLES
        self.examples.mkdir(parents=True)
        self._work.mkdir()

    def new_folder(self) -> Folder:
        return Folder(self.served)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """For a running job, however long it takes."""
        with tempfile.TemporaryDirectory(dir=self._work) as folder:
            yield Path(folder)

    def without_paths(self, text: str) -> str:
        """With each file named as the visitor knows it."""
        return re.sub(rf"{re.escape(str(self._root))}[/\\]\w+[/\\]\w+[/\\]?", "", text)

    def sweep(self) -> None:
        for entry in self.served.iterdir():
            if entry != self.examples and is_expired(entry):
                _remove(entry)
        # A server that was killed has left its files, and let go of its lock.
        for lock in self._root.parent.glob("foice-*.lock"):
            with suppress(OSError), FileLock(lock, timeout=0):
                _remove(lock.with_suffix(""))
                _remove(lock)


@contextmanager
def open_store(parent: Path) -> Iterator[Store]:
    """In a folder of its own, so that no server serves what an earlier one was sent."""
    parent.mkdir(parents=True, exist_ok=True)
    root = parent.resolve() / f"foice-{secrets.token_hex(8)}"
    lock = root.with_suffix(".lock")
    with FileLock(lock):
        try:
            root.mkdir(mode=0o700)
            yield Store(root)
        finally:
            _remove(root)
    _remove(lock)


def is_expired(entry: Path) -> bool:
    try:
        parts = [entry, *entry.iterdir()] if entry.is_dir() else [entry]
        return time.time() - max(map(os.path.getmtime, parts)) > 60 * limits.KEEP_MINUTES
    except FileNotFoundError:
        return True


def link_to(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
