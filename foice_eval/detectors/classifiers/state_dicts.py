"""Reading weights as their authors saved them, without running any code that a file holds."""

import argparse
import copy
from collections.abc import Mapping
from pathlib import Path, PosixPath
from typing import Any, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

StateDict = dict[str, Tensor]
M = TypeVar("M", bound=nn.Module)

# Where training scripts put the weights, beside the epoch and the optimiser.
_CONTAINERS = ("state_dict", "model_state_dict", "model_state", "model", "net")
# What `DataParallel` and `torch.compile` put before each name.
_WRAPPERS = ("_orig_mod.", "module.", "_orig_mod.")
# Inert values that such scripts save too: their options, and a best EER from NumPy 1 or 2.
_SCALAR = np.float64(0).__reduce__()[0]
_INERT: list[Any] = [
    argparse.Namespace,
    PosixPath,
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64")),
]


def read_state_dict(path: Path) -> StateDict:
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a checkpoint such as best.pth.")
    try:
        state = _read(path)
    except Exception:  # torch raises a different type for each way that a file can be broken
        state = None
    if isinstance(state, Mapping):
        state = next((state[key] for key in _CONTAINERS if isinstance(state.get(key), Mapping)), state)
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(
            f"{path} is truncated, damaged, or not a plain PyTorch state dict. Download it again, or save "
            "the weights alone with torch.save(model.state_dict(), FILE)."
        )
    return {str(key): value for key, value in state.items()}


def _read(path: Path) -> Any:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    with torch.serialization.safe_globals(_INERT):
        return torch.load(path, map_location="cpu", weights_only=True)


def unwrapped(state: StateDict) -> StateDict:
    for prefix in _WRAPPERS:
        state = _without(prefix, state)
    return state


def _without(prefix: str, state: StateDict) -> StateDict:
    if not all(key.startswith(prefix) for key in state):
        return state
    return {key.removeprefix(prefix): value for key, value in state.items()}


def load_checkpoint(module: nn.Module, path: Path, name: str) -> None:
    """Strictly: a layer left at random would still give scores."""
    saved, expected = read_state_dict(path), module.state_dict()
    # The module may itself have a part named `module`, and Lightning saves a network under `model`.
    readings = (saved, unwrapped(saved), _without("model.", unwrapped(saved)))
    state = max(readings, key=lambda each: len(each.keys() & expected.keys()))
    if complaint := mismatch(state, expected):
        raise InputError(f"{path} does not fit {name}: {complaint}. Check `model` and `arguments`.")
    module.load_state_dict(state)


def mismatch(state: StateDict, expected: StateDict) -> str:
    """How the tensors differ from those expected; empty if they do not."""
    sized = [key for key in state if key in expected and not nn.parameter.is_lazy(expected[key])]
    faults = {
        "it lacks": [key for key in expected if key not in state],
        "the model has no": [key for key in state if key not in expected],
        "the shape differs for": [key for key in sized if state[key].shape != expected[key].shape],
    }
    return "; ".join(f"{fault} {examples(keys, 2)}" for fault, keys in faults.items() if keys)


def unshared(state: Mapping[str, Tensor]) -> StateDict:
    """As safetensors needs them: no two tensors tied, and none a view."""
    return {key: value.clone(memory_format=torch.contiguous_format) for key, value in state.items()}


def write_state_dict(module: nn.Module, path: Path) -> None:
    safetensors.torch.save_file(unshared(module.state_dict()), path)


def copy_of(module: M) -> M:
    """`deepcopy` alone refuses a tensor that was computed from parameters, as `weight_norm` keeps."""
    held = (value for part in module.modules() for value in vars(part).values())
    computed = [value for value in held if isinstance(value, Tensor) and not value.is_leaf]
    return copy.deepcopy(module, {id(value): value.detach().clone() for value in computed})
