"""The processes that `torchrun` or `accelerate launch` started, or just this one."""

import atexit
import os
import platform
import re
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def is_mine(audio_hash: str) -> bool:
    """The hash says whose work a clip is, so the processes need not talk until the end."""
    return int(audio_hash, 16) % count() == rank()


def gather(value: T) -> list[T]:
    """Every process's value, in every process. Also where they wait for one another."""
    values = [value] * count()
    if count() > 1:
        from torch import distributed

        distributed.all_gather_object(values, value, group=_group())
    return values


def merge(mapping: dict[str, T]) -> dict[str, T]:
    """The entries of every process's mapping, in every process."""
    return {key: value for share in gather(mapping) for key, value in share.items()}


@cache
def _group() -> Any:
    from torch import distributed

    # One process may have found all its scores in the cache while another has hours of work left.
    patience = timedelta(days=7)
    if not distributed.is_initialized():
        distributed.init_process_group(timeout=patience)
        atexit.register(distributed.destroy_process_group)
    return distributed.new_group(backend="gloo", timeout=patience)


@cache
def machine() -> str:
    """The processor, for figures that hold on this machine alone."""
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return f"{model[1] if model else platform.processor() or platform.machine()}, {os.cpu_count()} cores"
