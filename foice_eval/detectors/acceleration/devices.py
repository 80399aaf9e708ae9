"""Where a model runs: choosing the device, its arithmetic, and one clip for each core of a CPU.

Cores that split one clip wait for the slowest of them at every layer, so one busy core stalls them all.
"""

import os
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from foice_dataset.support.progress import note
from foice_eer_metric.problems import InputError, option

T = TypeVar("T")
U = TypeVar("U")

# Code whose `forward` is known to keep nothing between calls. Wav2Vec2-Conformer's, for one, keeps a table.
_STATELESS_FAMILIES = (
    *("audio_spectrogram_transformer", "data2vec", "hubert", "sew", "sew_d"),
    *("unispeech", "unispeech_sat", "wav2vec2", "wavlm", "whisper"),
)
_STATELESS_CODE = (
    *("torch.nn.", "transformers.activations.", "foice_eval.models.", "foice_eval.detectors.acceleration."),
    "transformers.utils.output_capturing.",  # the hooks behind `hidden_states`, which use a context variable
    *(f"transformers.models.{family}." for family in _STATELESS_FAMILIES),
)
# Two threads on MPS kill the process, and CUDA's precision flags are global.
_ACCELERATOR = threading.RLock()
_FEWEST_ROWS = 24  # that are worth a thread
_LONG_PRODUCT = 1000  # rows
_own_cores = ContextVar("own_cores", default=1)  # of the item that `on_cores` is working on


def choose_device(name: str | None) -> torch.device:
    if name in (None, "cuda") and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    # Before macOS 15.1, MPS refuses a convolution with more than 65,536 outputs.
    has_mps = torch.backends.mps.is_available() and torch.backends.mps.is_macos_or_newer(15, 1)
    try:
        return torch.empty(0, device=name or ("mps" if has_mps else "cpu")).device
    except (RuntimeError, AssertionError, ImportError):
        message = f"The device {name!r} is not available here; try {option('device', 'cpu')}."
        raise InputError(message, "no_device") from None


def check_precision(device: torch.device, precision: str) -> None:
    if precision == "bfloat16" and lacks_fast_bfloat16(device):
        note("This processor has no fast bfloat16, so float32 is likely to be quicker.")
    if precision == "int8" and not has_onednn():
        raise InputError(f"int8 needs an x86 processor; use {option('precision', 'float32')}.", "no_int8")
    if precision == "int8" and device.type != "cpu":
        advice = f"use {option('device', 'cpu')} or {option('precision', 'bfloat16')}"
        raise InputError(f"int8 runs on a CPU, and not on {device}; {advice}.", "no_int8")


def has_onednn() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def lacks_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return not torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):  # before 2.11, torch cannot tell
        return False
    features = torch.cpu.get_capabilities()
    return not any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@contextmanager
def inference(device: torch.device, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Run a model in this precision. Move its inputs, and fetch its outputs, within the block too."""
    with ExitStack() as stack:
        if device.type != "cpu":
            stack.enter_context(_ACCELERATOR)
        if device.type == "cuda":
            stack.enter_context(without_tf32())
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, dtype == torch.bfloat16):
            yield


@contextmanager
def without_tf32() -> Iterator[None]:
    """CUDA may round float32 to TF32. The older `allow_tf32` raises once a program has used these flags."""
    cudnn: Any = torch.backends.cudnn
    with ExitStack() as stack:
        for backend in (cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul):
            if backend.fp32_precision == "tf32":
                backend.fp32_precision = "ieee"
                stack.callback(setattr, backend, "fp32_precision", "tf32")
        yield


def core_count() -> int:
    """Torch knows `OMP_NUM_THREADS` and `set_num_threads`, and joblib a container's quota."""
    return min(torch.get_num_threads(), joblib.cpu_count())


def on_cores(function: Callable[[T], U], items: Iterable[T], device: torch.device) -> list[U]:
    """As `list(map(function, items))`, under the caller's gradient mode. `function` must be thread-safe.

    Fewer items than cores share all the cores out, so a single item gets them all. Work for any device but
    the CPU stays on the calling thread.
    """
    if device.type != "cpu":
        with _ACCELERATOR:
            return list(map(function, items))
    items, cores, threads_before = list(items), core_count(), torch.get_num_threads()
    threads = max(1, cores // max(1, len(items)))
    context = copy_context()
    context.run(_own_cores.set, threads)
    is_inference, has_grad = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def run(item: T) -> U:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        with torch.inference_mode(is_inference), torch.set_grad_enabled(has_grad):
            return context.copy().run(function, item)

    try:
        return list(map(run, items) if threads == cores else _pool(cores, "clip").map(run, items))
    finally:
        # Each thread has its own count, but a new thread starts with whichever was set last.
        if threads_before > 1:
            torch.set_num_threads(threads_before)


def map_rows(function: Callable[[NDArray[Any]], NDArray[Any]], rows: NDArray[Any]) -> NDArray[Any]:
    """Share a single-threaded product out among the cores that `on_cores` gave this item."""
    parts = min(_own_cores.get(), len(rows) // _FEWEST_ROWS)
    if parts < 2:
        return function(rows)
    if len(rows) < _LONG_PRODUCT:
        torch.set_num_threads(1)  # its idle threads spin on those cores for longer than the product takes
    return np.concatenate(list(_pool(os.cpu_count() or 1, "rows").map(function, np.array_split(rows, parts))))


def is_thread_safe(model: nn.Module) -> bool:
    """Whether several clips may pass through it at once. Anyone else's code or hook may keep state."""
    return all(
        f"{getattr(code, '__module__', '')}.".startswith(_STATELESS_CODE) and "forward" not in vars(part)
        for part in model.modules()
        for code in (type(part), *part._forward_hooks.values(), *part._forward_pre_hooks.values())
    )


@cache
def _pool(cores: int, work: str) -> ThreadPoolExecutor:
    """Kept, because oneDNN remembers its kernels by thread."""
    return ThreadPoolExecutor(cores, f"foice-{work}")


if hasattr(os, "register_at_fork"):  # a forked child has none of the threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
