"""The command, or the Python call, that is making a run."""

import os
from collections.abc import Mapping
from typing import Any

from foice_dataset.support.options import current_command, made_by

__all__ = ["current_command", "made_by", "python_call"]


def python_call(function: Any, arguments: Mapping[str, Any]) -> str:
    """The call as it could be written, with no defaults and never the token."""
    defaults = getattr(function, "__wrapped__", function).__kwdefaults__
    written = {name: _literal(value) for name, value in arguments.items() if name != "token"}
    given = [
        f"{name}={text}"
        for name, text in written.items()
        if text not in ("{}", "None", _literal(defaults.get(name)))
    ]
    return f"foice_eval.{function.__name__}({', '.join(given)})"


def _literal(value: Any) -> str:
    if hasattr(value, "tolist"):  # from NumPy or pandas
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    return repr(value) if isinstance(value, str | int | float | dict | None) else f"<{type(value).__name__}>"
