"""What decides the scores of a user's detector, in a form that can be hashed."""

import ast
import inspect
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.support.files import digest, file_digest

_WEIGHTS_SUFFIXES = (
    *(".bin", ".ckpt", ".h5", ".joblib", ".keras", ".npy", ".npz", ".onnx", ".pb"),
    *(".pickle", ".pkl", ".pt", ".pth", ".safetensors", ".tflite"),
)


def files_digest(files: Iterable[Path]) -> str:
    return digest(sorted([file.name, file_digest(file)] for file in files))


def with_contents(arguments: Any) -> Any:
    """An argument that names a file stands for what is in it."""
    if isinstance(arguments, Mapping):
        return [[str(key), with_contents(value)] for key, value in arguments.items()]
    if isinstance(arguments, list):
        return [with_contents(value) for value in arguments]
    return file_digest(Path(arguments)) if isinstance(arguments, str) and _is_file(arguments) else arguments


def named_weights(code: Sequence[Path]) -> list[Path]:
    """The files of weights that the code names. A session or a forest that holds them shows no arrays."""
    texts = []
    for file in code:
        with suppress(SyntaxError, ValueError):  # compiled, or never really imported
            nodes = ast.walk(ast.parse(file.read_bytes()))
            texts += [(file, str(node.value)) for node in nodes if isinstance(node, ast.Constant)]
    places = {
        place
        for file, text in texts
        if _names_weights(text)
        for place in (Path(text), file.parent / text.lstrip("/"))  # as in f"{HERE}/model.onnx"
    }
    return sorted({place.resolve() for place in places if _is_file(place)})


def _names_weights(value: Any) -> bool:
    return isinstance(value, str | Path) and str(value).lower().endswith(_WEIGHTS_SUFFIXES)


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (`Path` raises on long text)


def held_values(value: Any, depth: int = 4) -> Any:
    """The numbers, texts and arrays that an object holds, such as weights that it read by itself."""
    if _names_weights(value) and _is_file(value):
        return file_digest(Path(value))
    if isinstance(value, str | int | float | bytes | Path | np.generic | None):
        return repr(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return digest(value.tobytes())
    if inspect.isclass(value) or inspect.ismodule(value) or isinstance(value, logging.Logger) or not depth:
        return None
    if hasattr(value, "state_dict") or hasattr(value, "detach"):
        from ..classifiers.base import tensors_digest

        state = value.state_dict() if hasattr(value, "state_dict") else {"": value}
        return tensors_digest({key: each for key, each in state.items() if hasattr(each, "detach")})
    if isinstance(value, list | tuple):
        return [held_values(each, depth - 1) for each in value]
    entries = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return [[str(key), held_values(each, depth - 1)] for key, each in entries.items()]
