"""Figures and users' names as text."""

import re
from collections.abc import Iterable, Sequence


def percent(rate: float | None, digits: int = 1, sign: str = "") -> str:
    return "n/a" if rate is None else f"{100 * rate:{sign}.{digits}f}"


def eer_digits(eer: float | None) -> int:
    """Papers give a small EER two decimals."""
    return 2 if eer and eer < 0.1 else 1


def share(value: float, rate: str = "") -> str:
    """A rate in a sentence. One that is nearly none or nearly all is not rounded to that."""
    digits = 2 if 0 < min(value, 1 - value) < 0.01 else eer_digits(value) if rate == "eer" else 1
    return f"{percent(value, digits).removesuffix('.0')}%"


def joined(names: Iterable[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def names_in(names: str | Sequence[str]) -> list[str]:
    """A list of names, from a list or from one text with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))


def counted(number: int, noun: str) -> str:
    """As in "1 clip" and "1,200 clips"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
