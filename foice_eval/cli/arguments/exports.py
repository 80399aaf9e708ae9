"""The options of `export`."""

from pathlib import Path

from .common import Add


def add_export(add: Add) -> None:
    add("run", type=Path, help="a folder from `foice evaluate` or `foice study`")
    add("--format", dest="style", type=str.lower, choices=["csv", "markdown", "latex"], default="csv")
