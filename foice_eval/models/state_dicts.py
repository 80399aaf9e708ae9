"""Reading weights as their authors saved them, without running any code that a file holds."""

import argparse
import copy
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

StateDict = dict[str, Tensor]
M = TypeVar("M", bound=nn.Module)

# Where training scripts put the weights, beside the epoch and the optimiser.
_CONTAINERS = ("state_dict", "model_state_dict", "model_state", "model", "net")
# Inert values that such scripts save too: their options, paths from any system, and a best EER from NumPy.
_SCALAR = np.float64(0).__reduce__()[0]
_INERT: list[Any] = [
    argparse.Namespace,
    *(
        (kind, f"{module}.{name}")
        for kind, name in ((PurePosixPath, "PosixPath"), (PureWindowsPath, "WindowsPath"))
        for module in ("pathlib", "pathlib._local")  # the latter in Python 3.13
    ),
    *((_SCALAR, f"numpy.{module}.multiarray.scalar") for module in ("core", "_core")),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int64")),
]
_SAVE_WEIGHTS = "save the weights alone with torch.save(model.state_dict(), FILE)"


def read_state_dict(path: Path) -> StateDict:
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a checkpoint such as best.pth.", "no_checkpoint")
    try:
        state = _read(path)
    except Exception as error:  # torch raises a different type for each way that a file can be broken
        if any(sign in str(error) for sign in ("GLOBAL", "TorchScript")):
            raise InputError(
                f"{path} holds a pickled module or other Python objects, which could run code. If you trust "
                f"it, open it in a loader function and name that as FILE.py:NAME, or {_SAVE_WEIGHTS}.",
                "pickled_module",
            ) from None
        state = None
    if isinstance(state, Mapping):
        state = next((state[key] for key in _CONTAINERS if isinstance(state.get(key), Mapping)), state)
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(
            f"{path} is truncated, damaged, or not a plain PyTorch state dict. Download it again, or "
            f"{_SAVE_WEIGHTS}.",
            "damaged_checkpoint",
        )
    return {str(key): value for key, value in state.items()}


def _read(path: Path) -> Any:
    """Each tensor gets memory of its own. A mapped file would stay resident beside the repacked weights."""
    if path.suffix.lower() == ".safetensors":
        return safetensors.torch.load_file(path, backend="pread")
    with torch.serialization.safe_globals(_INERT):
        return torch.load(path, map_location="cpu", weights_only=True)


def without_prefix(state: StateDict, expected: Collection[str], path: Path) -> StateDict:
    """The tensors under the prefix that leads to most of the expected keys, such as `module.` or `model.`."""
    wanted, votes = set(expected), Counter[str]()
    for key in state:
        starts = [0, *(place + 1 for place, letter in enumerate(key) if letter == ".")]
        votes.update(key[:start] for start in starts if key[start:] in wanted)
    most = max(votes.values(), default=0)
    if votes[""] == most:
        return state
    prefix, *others = [prefix for prefix, count in votes.items() if count == most]
    if others:
        raise InputError(
            f"{path} holds several networks that fit, under {examples([prefix, *others])}. "
            "Save the one that you mean by itself.",
            "several_networks",
            prefixes=[prefix, *others],
        )
    if outside := [key for key in state if not key.startswith(prefix)]:
        note(f"Took the tensors under `{prefix}` from {path.name}, and left out {examples(outside)}.")
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}


def load_checkpoint(module: nn.Module, path: Path, name: str) -> None:
    """Strictly: a layer left at random would still give scores."""
    expected = module.state_dict()
    state = without_prefix(read_state_dict(path), expected, path)
    if complaint := mismatch(state, expected):
        message = f"{path} does not fit {name}: {complaint}. Check `model` and `arguments`."
        raise InputError(message, "wrong_checkpoint")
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


def count_layers(state: StateDict, prefix: str) -> int:
    """The length of the list of modules at this prefix."""
    return len({key.removeprefix(prefix).partition(".")[0] for key in state if key.startswith(prefix)})


def unshared(state: Mapping[str, Tensor]) -> StateDict:
    """As safetensors needs them: no two tensors tied, and none a view."""
    return {key: value.clone(memory_format=torch.contiguous_format) for key, value in state.items()}


def write_state_dict(module: nn.Module, path: Path) -> None:
    safetensors.torch.save_file(unshared(module.state_dict()), path)


def copy_of(module: M) -> M:
    """`deepcopy` alone refuses a tensor that was computed from parameters, as `weight_norm` keeps."""
    held = (value for part in module.modules() for value in vars(part).values())
    computed = [value for value in held if isinstance(value, Tensor) and not value.is_leaf]
    copied = copy.deepcopy(module, {id(value): value.detach().clone() for value in computed})
    for part in filter(parametrize.is_parametrized, copied.modules()):
        kind = type(part)  # shared with the original, and removing a parametrization edits it
        part.__class__ = type(kind.__name__, kind.__bases__, dict(vars(kind)))
    return copied
