"""Figures and users' names as text."""

import re
from collections.abc import Collection, Iterable, Sequence


def percent(rate: float | None, digits: int = 1, sign: str = "") -> str:
    return "n/a" if rate is None else f"{100 * rate:{sign}.{digits}f}"


def share(value: float, digits: int = 1) -> str:
    """A rate in a sentence. One that is nearly none or nearly all is not rounded to that."""
    while 0 < value < 1 and round(100 * value, digits) in (0, 100) and digits < 4:
        digits += 1
    return f"{round(100 * value, digits):g}%"


def counted(number: int, noun: str) -> str:
    """As in "1 clip" and "1,200 clips"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(names: Iterable[str], word: str = "and") -> str:
    *others, last = names
    return f"{', '.join(others)} {word} {last}" if others else last


def some(names: Collection[str], most: int = 4) -> str:
    """As in "a, b and c" and "a, b, c and 12 more"."""
    return joined(
        names if len(names) <= most else [*list(names)[: most - 1], f"{len(names) - most + 1:,} more"]
    )


def capitalize(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the names in the text as they are."""
    return text[:1].upper() + text[1:]


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def names_in(names: str | Sequence[str]) -> list[str]:
    """A list of names, from a list or from one text with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))
