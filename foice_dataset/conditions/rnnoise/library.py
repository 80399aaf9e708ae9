"""The RNNoise library in pyrnnoise's wheel: its weights, and its own way of running them."""

import ctypes
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foice_eer_metric import InputError

from ...audio import Waveform

LIBRARY_RATE = 48_000
FRAME = 480
DELAY = 2 * FRAME


class _Array(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("size", ctypes.c_int),
        ("data", ctypes.c_void_p),
    )


def exports_weights() -> bool:
    """Whether the library shows more than its public functions. That depends on how it was linked."""
    return hasattr(_binding().lib, "rnnoise_arrays") and hasattr(_binding().lib, "rnn_biquad")


def weights(name: str, dtype: DTypeLike = np.float32) -> NDArray:
    array = _arrays()[name]
    return np.frombuffer(ctypes.string_at(array.data, array.size), dtype)


def high_passed(pcm: NDArray[np.int16]) -> Waveform:
    """Through the filter with which RNNoise removes hum and any offset."""
    samples = pcm.astype(np.float32)
    memory, zeros, poles = np.array([[0, 0], [-2, 1], [-1.99599, 0.996]], np.float32)
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in (samples, memory, samples, zeros, poles)]
    _binding().lib.rnn_biquad(*pointers, len(samples))
    return samples


def frame_by_frame(pcm: NDArray[np.int16]) -> NDArray[np.int16]:
    """The library's own output for whole frames, which is late by `DELAY`."""
    binding = _binding()
    state = binding.create()
    try:
        return np.concatenate([binding.process_mono_frame(state, part)[0] for part in pcm.reshape(-1, FRAME)])
    finally:
        binding.destroy(state)


@cache
def _arrays() -> dict[str, _Array]:
    table = ctypes.pointer(_Array.in_dll(_binding().lib, "rnnoise_arrays"))
    count = 0
    while table[count].name:
        count += 1
    return {array.name.decode(): array for array in table[:count]}


@cache
def _binding() -> ModuleType:
    """The binding alone. The rest of pyrnnoise 0.3.8, the newest for macOS 14, fails to import."""
    package = find_spec("pyrnnoise")
    spec = package and PathFinder.find_spec("pyrnnoise.rnnoise", package.submodule_search_locations)
    if not spec or not spec.loader:
        raise InputError("The denoised condition needs RNNoise; run: pip install pyrnnoise")
    binding = module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding
