"""Temporary room for audio, in the cache, since the system's temporary folder is often too small."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..support.files import cache_dir

_LOCK = ".lock"


class ScratchFolder:
    """A folder that is removed with this object, at exit, or after a kill by the next process."""

    def __init__(self) -> None:
        root = cache_dir("audio")
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root.with_suffix(_LOCK)):  # or a new folder could be removed before it is locked
                _remove_abandoned(root)
                self.path = self._create(root)
        except OSError:
            self.path = self._create(None)

    def _create(self, root: Path | None) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="foice-", dir=root))
        weakref.finalize(self, _remove, folder, _lock(folder))
        return folder


def _lock(folder: Path) -> FileLock:
    lock = FileLock(folder / _LOCK, timeout=0, thread_local=False)
    lock.acquire()
    return lock


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(root: Path) -> None:
    for folder in root.glob("foice-*"):
        with suppress(OSError):  # such as the lock's timeout, where the folder is in use
            _remove(folder, _lock(folder))
