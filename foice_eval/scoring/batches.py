"""Work in batches, each prepared while the one before is scored."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def one_ahead(prepare: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """As `map`, with the next item being prepared in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        previous = None
        for item in items:
            started = thread.submit(prepare, item)
            if previous:
                yield previous.result()
            previous = started
        if previous:
            yield previous.result()
