"""Progress on standard error or to a listener such as the app, and notes through `logging`."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
Listener = Callable[[str, int, int | None], None]

_SECONDS_BETWEEN_LINES = 15
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class _StandardError(logging.Handler):
    """Shows notes above any progress bar, unless the program has set up logging and takes them itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if _listener.get() is None and not (log.propagate and logging.root.handlers):
            tqdm.write(printable(record.getMessage()), file=sys.stderr)


log = logging.getLogger("foice")
log.setLevel(logging.INFO)
log.addHandler(_StandardError())


def note(message: str) -> None:
    log.info("%s", message)


def track(items: Iterable[T], description: str, total: int | None = None, unit: str = "clip") -> Iterator[T]:
    listener = _listener.get()
    if listener is None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield from tqdm(items, description, total, unit=unit, leave=False, delay=0.5)
        return
    total = len(items) if total is None and isinstance(items, Sized) else total
    listener = listener or _line_writer()
    for done, item in enumerate(items):
        listener(description, done, total)
        yield item


def _line_writer() -> Listener:
    """A bar cannot redraw itself in a log file, so there progress is a plain line now and then."""
    last = time.monotonic()

    def write(description: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            note(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))
            last = time.monotonic()

    return write


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Send progress to `listener(description, done, total)`, which may raise to stop the work."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def printable(text: str) -> str:
    """Keep control characters in a name from steering the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def examples(names: Iterable[object], limit: int = 3) -> str:
    listed = list(map(str, names))
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")
