"""Figures and users' names as text."""

import re
from collections.abc import Sequence


def percent(rate: float | None, digits: int = 1, sign: str = "") -> str:
    return "n/a" if rate is None else f"{100 * rate:{sign}.{digits}f}"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def names_in(names: str | Sequence[str]) -> list[str]:
    """A list of names, from a list or from one text with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))
