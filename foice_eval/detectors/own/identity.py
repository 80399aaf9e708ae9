"""What decides the scores of a user's detector, in a form that can be hashed."""

import inspect
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.files import digest, file_digest


def files_digest(files: Iterable[Path]) -> str:
    return digest(sorted([file.name, file_digest(file)] for file in files))


def with_contents(arguments: Any) -> Any:
    """An argument that names a file stands for what is in it."""
    if isinstance(arguments, Mapping):
        return [[str(key), with_contents(value)] for key, value in arguments.items()]
    if isinstance(arguments, list):
        return [with_contents(value) for value in arguments]
    is_file = isinstance(arguments, str) and os.path.isfile(arguments)  # noqa: PTH113 (`Path` raises on long text)
    return file_digest(Path(arguments)) if is_file else arguments


def held_values(value: Any, depth: int = 4) -> Any:
    """The numbers, texts and arrays that an object holds, such as weights that it read by itself."""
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
