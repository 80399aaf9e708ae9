"""The command, or the Python call, that is making a run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_command: ContextVar[str | None] = ContextVar("command", default=None)


@contextmanager
def made_by(command: str) -> Iterator[None]:
    """Runs that are made within the block record this command, unless an outer block names one."""
    token = _command.set(_command.get() or command)
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> str:
    return _command.get() or ""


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
