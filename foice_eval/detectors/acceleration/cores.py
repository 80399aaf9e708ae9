"""One clip for each core, with the weights shared.

Cores that split one clip wait for the slowest of them at every layer, so one busy core stalls them all.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import joblib
import torch
from torch import nn

T = TypeVar("T")
U = TypeVar("U")

# Code whose `forward` is known to keep nothing between calls. Wav2Vec2-Conformer's, for one, keeps a table.
_STATELESS_FAMILIES = (
    *("audio_spectrogram_transformer", "data2vec", "hubert", "sew", "sew_d"),
    *("unispeech", "unispeech_sat", "wav2vec2", "wavlm", "whisper"),
)
_STATELESS_CODE = (
    *("torch.nn.", "transformers.activations.", "foice_eval.models.", "foice_eval.detectors.acceleration."),
    *(f"transformers.models.{family}." for family in _STATELESS_FAMILIES),
)


def core_count() -> int:
    """Torch knows `OMP_NUM_THREADS` and `set_num_threads`, and joblib a container's quota."""
    return min(torch.get_num_threads(), joblib.cpu_count())


def on_cores(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """As `list(map(function, items))`, under the caller's gradient mode. `function` must be thread-safe.

    Fewer items than cores share all the cores out, so a single item gets them all.
    """
    items, cores, threads_before = list(items), core_count(), torch.get_num_threads()
    threads = max(1, cores // max(1, len(items)))
    context, is_inference, has_grad = (
        copy_context(),
        torch.is_inference_mode_enabled(),
        torch.is_grad_enabled(),
    )

    def run(item: T) -> U:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        with torch.inference_mode(is_inference), torch.set_grad_enabled(has_grad):
            return context.copy().run(function, item)

    try:
        return list(map(run, items) if threads == cores else _pool(cores).map(run, items))
    finally:
        # Each thread has its own count, but a new thread starts with whichever was set last.
        if threads != threads_before or cores != threads_before:
            torch.set_num_threads(threads_before)


def is_thread_safe(model: nn.Module) -> bool:
    """Whether several clips may pass through it at once. Anyone else's code or hook may keep state."""
    return all(
        f"{type(part).__module__}.".startswith(_STATELESS_CODE)
        and not (part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part))
        for part in model.modules()
    )


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    """Kept, because oneDNN remembers its kernels by thread."""
    return ThreadPoolExecutor(cores, "foice-core")


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
