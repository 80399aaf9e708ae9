"""Text as rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from foice_eer_metric import InputError

from .words import is_audio_name, is_header_word, is_value

Cells = tuple[str, ...]  # not a list, which the garbage collector would scan again and again
Row = tuple[int, Cells]  # with its line number

# The rarest in ordinary text comes first, and wins a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SPACED_CELL = re.compile(r'"((?:[^"\\]|\\.)*)"(?!\S)|(\w*\(?\[[^\]]*\]\)?(?!\S)|\S+)')
# Between spaces, the only commas are decimal marks or lie inside [a, b].
_SPACED_NUMBERS = re.compile(
    r"[^,;|\t]+( [-+\u2212]?\d+(,\d+(e[-+]?\d+)?)?| \[[^\]]*\]){1,3}( \w+)?\s*", re.IGNORECASE
)


def tidied(rows: Iterable[tuple[int, Iterable[str]]]) -> list[Row]:
    """The rows that are not blank, with cells stripped and trailing empty ones removed."""
    kept = []
    for line, raw in rows:
        cells = tuple(map(str.strip, raw))
        while cells and not cells[-1]:
            cells = cells[:-1]
        if cells:
            kept.append((line, cells))
    return kept


def text_rows(text: str, path: Path) -> tuple[list[Row], str, list[int]]:
    """The rows, the separator, and the numbers of the lines that are comments."""
    lines = io.StringIO(text, newline=None).readlines()
    filled = [line[:500] for line in lines[:200] if line.strip()]
    sample = [line for line in filled if not line.startswith("# ")] or filled
    separator = _separator(sample)
    width = max((line.count(separator) + 1 for line in sample[-1:]), default=0)
    comments = [
        number
        for number, line in enumerate(lines, 1)
        if line.startswith(("# ", "#\n")) and not _is_row(line, separator, width)
    ]
    for number in comments:
        lines[number - 1] = "\n"
    if separator == " " and ('"' in text or "[" in text):
        return tidied(enumerate(map(_spaced_cells, lines), 1)), separator, comments
    if separator == " ":  # the usual score file, which may be very long
        rows = enumerate(map(tuple, map(str.split, lines)), 1)
        return [row for row in rows if row[1]], separator, comments
    return _separated_rows(lines, separator, path), separator, comments


def _is_telling(cell: str) -> bool:
    cell = cell.strip()
    return is_value(cell) or is_audio_name(cell) or is_header_word(cell)


def _separator(lines: list[str]) -> str:
    """Of the separators that split most lines, the one that lays bare the most scores, labels and names."""
    body = lines[-max(2, len(lines) // 2) :]  # clear of any title
    if all(map(_SPACED_NUMBERS.fullmatch, body)):
        return " "
    telling: Counter[str] = Counter()
    for separator in "\t;|,":
        rows = [next(csv.reader([line], delimiter=separator)) for line in body]
        if 2 * sum(1 for cells in rows if len(cells) > 1) > len(rows):
            telling[separator] = sum(1 for cells in rows for cell in cells if _is_telling(cell))
    return max(telling, key=telling.__getitem__, default=" ")


def _is_row(line: str, separator: str, width: int) -> bool:
    """Whether a line that opens like a comment is a row whose id begins with `#`."""
    first, *rest = line.strip().split(separator)
    if separator == " " or not rest:
        return False
    is_setting = len(rest) == 1 and not re.search(r"\d", first)  # such as `# threshold, 0.5`
    fits = len(rest) + 1 == width and any(map(_is_telling, rest)) and not is_setting
    return fits or is_audio_name(first.strip())


def _spaced_cells(line: str) -> list[str]:
    return [quoted.replace('\\"', '"') or bare for quoted, bare in _SPACED_CELL.findall(line)]


def _separated_rows(lines: list[str], separator: str, path: Path) -> list[Row]:
    try:
        return tidied(_records(lines, separator))
    except csv.Error as error:
        if separator in "|\t":  # corpora write these without quoting, so a quote is part of the text
            return tidied(enumerate((line.split(separator) for line in lines), 1))
        raise InputError(f"{path}, {error}. Is a quote left open?") from None


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    trimmed = lines if separator == "\t" else (line.rstrip() + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and _are_rows(lines[done : reader.line_num], separator, len(cells)):
                raise csv.Error("a quoted cell runs over the rows below it")
            yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {done + 1}: {error}") from None


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether lines that a pair of quotes joins into one row are whole rows by themselves."""
    first, *rest = (line.split(separator) for line in lines)
    whole = [cells for cells in rest if len(cells) >= width]
    if separator in ",;":  # these occur in prose too
        whole = [cells for cells in whole if any(map(_is_telling, cells))]
    return len(first) >= width and bool(whole)
