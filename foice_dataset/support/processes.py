"""The processes that `torchrun` or `accelerate launch` started, or just this one."""

import atexit
import os
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from foice_eer_metric import InputError

K = TypeVar("K")
T = TypeVar("T")

_is_alone = ContextVar("is_alone", default=False)
_we_connected = Event()


def rank() -> int:
    return _launched("RANK", 0)


def count() -> int:
    return _launched("WORLD_SIZE", 1)


def count_here() -> int:
    """On this machine."""
    return _launched("LOCAL_WORLD_SIZE", 1)


@cache
def machine() -> str:
    """The processor, for figures that hold on this machine alone."""
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return f"{model[1] if model else platform.processor() or platform.machine()}, {os.cpu_count()} cores"


def are_connected() -> bool:
    """Whether the program has set up `torch.distributed` already, as a training script does."""
    distributed = sys.modules.get("torch.distributed")
    is_set_up = distributed is not None and distributed.is_available() and distributed.is_initialized()
    return is_set_up and not _we_connected.is_set()


@contextmanager
def alone(is_alone: bool = True) -> Iterator[None]:
    """Work as if no other process had been launched."""
    token = _is_alone.set(is_alone)
    try:
        yield
    finally:
        _is_alone.reset(token)


def is_mine(audio_hash: str) -> bool:
    """The hash says whose work a clip is, so the processes need not talk until the end."""
    return int(audio_hash, 16) % count() == rank()


def my_turns(work: Sequence[T]) -> dict[int, T]:
    """This process's share, by position, of a list that all have. Even, where hashes would be too few."""
    return {position: work[position] for position in range(rank(), len(work), count())}


def gather(value: T) -> list[T]:
    """Every process's value, in every process."""
    values = [value] * count()
    if count() > 1:
        from torch import distributed

        group = _group()
        try:
            distributed.all_gather_object(values, value, group=group)
        except RuntimeError as error:
            raise InputError(
                "Lost another process of this job; its own output says why. "
                "Finished work is kept, and the same command resumes."
            ) from error
    return values


def meet() -> None:
    """Wait for the others. Long work starts so, since one that died unmet would be waited for, not missed."""
    gather(None)


def merge(mapping: dict[K, T]) -> dict[K, T]:
    """The entries of every process's mapping, in every process."""
    return {key: value for share in gather(mapping) for key, value in share.items()}


def _launched(variable: str, by_itself: int) -> int:
    return by_itself if _is_alone.get() else int(os.environ.get(variable, by_itself))


@cache
def _group() -> Any:
    from torch import distributed

    # One process may have found all its scores in the cache while another has hours of work left.
    patience = timedelta(days=7)
    if not distributed.is_initialized():
        distributed.init_process_group(timeout=patience)
        _we_connected.set()
        atexit.register(distributed.destroy_process_group)
    return distributed.new_group(backend="gloo", timeout=patience)
