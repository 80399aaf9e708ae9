"""One job at a time in a folder that it writes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from foice_eer_metric import InputError

from .. import processes


@contextmanager
def locked(out: Path, command: str) -> Iterator[None]:
    """The first process holds the lock for all that were launched with it."""
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".lock", timeout=0)
    if processes.rank() == 0:
        with suppress(Timeout):
            lock.acquire()
    try:
        if not processes.gather(lock.is_locked)[0]:
            raise InputError(
                f"Another `foice {command}` is writing to {out}; wait for it, or choose another --out."
            )
        yield
    finally:
        lock.release()
