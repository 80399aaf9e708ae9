"""Files for the audio that a dataset holds in its rows, which last only while they are needed."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from ..support.files import cache_dir, digest

_LOCK = ".lock"


class Copies:
    """A folder that is removed with this object, at exit, or after a kill by the next process."""

    def add(self, data: bytes) -> Path:
        path = self._folder / digest(data)
        if not path.exists():
            path.write_bytes(data)
        return path

    @cached_property
    def _folder(self) -> Path:
        root = cache_dir("audio")  # the system's temporary folder is often too small for a corpus
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root.with_suffix(_LOCK)):  # or a new folder could be swept before it is locked
                _remove_abandoned(root)
                return self._claimed(root)
        except OSError:
            return self._claimed(None)

    def _claimed(self, root: Path | None) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="foice-", dir=root))
        lock = FileLock(folder / _LOCK, thread_local=False)
        lock.acquire()
        weakref.finalize(self, _remove, folder, lock)
        return folder


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(root: Path) -> None:
    for path in root.iterdir():
        with suppress(OSError):  # such as the lock's timeout, where the folder is in use
            if path.is_dir():
                lock = FileLock(path / _LOCK, timeout=0)
                lock.acquire()
                _remove(path, lock)
            else:
                path.unlink()  # version 0.1 kept its copies here for good
