"""`foice compare`."""

from typing import Any

from ...report.terminal import show_comparison, show_json
from ...workflows.compare import compare

__all__ = ["compare", "show"]


def show(compared: dict[str, Any], json: bool) -> None:
    (show_json if json else show_comparison)(compared)
