"""Progress and notes: on standard error, or to a listener such as the app."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track(items: Iterable[T], description: str, total: int | None = None, unit: str = "clip") -> Iterator[T]:
    listener = _listener.get()
    if listener is None:
        # In a log file a bar cannot redraw itself, so it speaks less often.
        interval = 0.1 if sys.stderr.isatty() else 10
        yield from tqdm(items, description, total, unit=unit, leave=False, mininterval=interval, delay=0.5)
        return
    for done, item in enumerate(items):
        listener(description, done, total)
        yield item


def note(message: str) -> None:
    if _listener.get() is None:
        tqdm.write(printable(message), file=sys.stderr)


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
