"""One function for each command. Only the module of the command that was typed is imported."""

from typing import Any


def taken(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove these options, where they were given, and return them."""
    return {name: options.pop(name) for name in names if name in options}
