"""One function for each command. Only the module of the command that was typed is imported."""

import shlex
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from foice_dataset.support.options import made_by

from ..arguments import COMMANDS


def call(words: Sequence[str], options: dict[str, Any]) -> int:
    """Carry out a command line, given with the options that were parsed from it. Returns the exit code."""
    name = options.pop("command")
    module = import_module(f"{__name__}.{COMMANDS[name].module}")
    with made_by(shlex.join(["foice", *words])):
        return getattr(module, name)(**options) or 0


def taken(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options, where they were given, and return them."""
    return {name: options.pop(name) for name in names if name in options}
