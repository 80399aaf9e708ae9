"""A text table as a grid. Where a long one is regular below its opening lines, Arrow splits the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foice_eer_metric import InputError

from .grid import Grid, Row, grid_from, tidy_rows
from .words import is_audio_name, is_header_word, is_value

# The rarest in ordinary text comes first, and wins a tie.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SPACED_CELL = re.compile(r'"((?:[^"\\]|\\.)*)"(?!\S)|(\w*\(?\[[^\]]*\]\)?(?!\S)|\S+)')
# Between spaces, the only commas are decimal marks or lie inside [a, b].
_SPACED_NUMBERS = re.compile(
    r"[^,;|\t]+( [-+\u2212]?\d+(,\d+(e[-+]?\d+)?)?| \[[^\]]*\]){1,3}( \w+)?\s*", re.IGNORECASE
)
_OPENING_LINES = 1000  # more than any guess about a title, a header or the separator looks at
_SPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]"  # what Python strips, in Arrow's regular expressions


def text_grid(text: str, path: Path, expected: Collection[str]) -> Grid:
    *opening, rest = text.rstrip("\r\n").split("\n", _OPENING_LINES)
    # Quotes, lists and comments take the reader that knows them.
    if len(opening) == _OPENING_LINES and not any(mark in text for mark in '"[') and "#" not in rest:
        with suppress(InputError):  # the whole text gives the right message
            grid, separator = _line_by_line("\n".join(opening), path, expected)
            if grid.lines[-1] == _OPENING_LINES and (below := _regular_columns(rest, separator, grid)):
                lines = range(_OPENING_LINES + 1, _OPENING_LINES + 1 + len(below[0]))
                columns = [first + more for first, more in zip(grid.columns, below, strict=True)]
                return replace(grid, columns=columns, lines=[*grid.lines, *lines])
    return _line_by_line(text, path, expected)[0]


def _line_by_line(text: str, path: Path, expected: Collection[str]) -> tuple[Grid, str]:
    rows, separator, comments = _split_lines(text, path)
    opening = enumerate(text[:100_000].splitlines()[:100] if separator != " " else (), 1)
    open_ends = {
        number: line[len(line.rstrip(f'{separator}" ')) :].count(separator) for number, line in opening
    }
    grid = grid_from(rows, path, SEPARATORS[separator], expected, open_ends)
    return replace(grid, passed_over=sorted(grid.passed_over + comments)), separator


def _regular_columns(text: str, separator: str, above: Grid) -> list[list[str]] | None:
    """None unless each line is a row of the grid's width, with nothing to tidy and no repeated header."""
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

    names = list(map(str, range(len(above.header))))
    try:
        table = read_csv(
            pa.BufferReader(text.encode()),
            ReadOptions(column_names=names, use_threads=False),
            ParseOptions(delimiter=separator, ignore_empty_lines=False),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    untidy = f"^$|{_SPACE}" if separator == " " else f"^{_SPACE}|{_SPACE}$"
    columns = []
    for index, column in enumerate(table.columns):
        coded = column.combine_chunks().dictionary_encode()  # so that a value is one object, checked once
        # Only a row under a header may lack cells, and one that lacks its first may be blank.
        refused = ["", above.header[0]] if index == 0 or not any(above.header) else []
        is_refused = compute.is_in(coded.dictionary, pa.array(refused, pa.string()))
        if is_refused.true_count or compute.match_substring_regex(coded.dictionary, untidy).true_count:
            return None
        values = coded.dictionary.to_numpy(zero_copy_only=False)
        columns.append(values[coded.indices.to_numpy()].tolist())
    return columns


def _split_lines(text: str, path: Path) -> tuple[list[Row], str, list[int]]:
    """The rows, the separator, and the numbers of the lines that are comments."""
    lines = io.StringIO(text, newline=None).readlines()
    filled = [line[:500] for line in lines[:200] if line.strip()]
    sample = [line for line in filled if not line.startswith("# ")] or filled
    separator = _find_separator(sample)
    width = max((line.count(separator) + 1 for line in sample[-1:]), default=0)
    comments = [
        number
        for number, line in enumerate(lines, 1)
        if line.startswith(("# ", "#\n")) and not _is_row(line, separator, width)
    ]
    for number in comments:
        lines[number - 1] = "\n"
    if separator == " " and ('"' in text or "[" in text):
        return tidy_rows(enumerate(map(_spaced_cells, lines), 1)), separator, comments
    if separator == " ":  # the usual score file, which may be very long
        rows = enumerate(map(tuple, map(str.split, lines)), 1)
        return [row for row in rows if row[1]], separator, comments
    return _separated_rows(lines, separator, path), separator, comments


def _is_telling(cell: str) -> bool:
    cell = cell.strip()
    return is_value(cell) or is_audio_name(cell) or is_header_word(cell)


def _find_separator(lines: list[str]) -> str:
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
        return tidy_rows(_records(lines, separator))
    except csv.Error as error:
        if separator in "|\t":  # corpora write these without quoting, so a quote is part of the text
            return tidy_rows(enumerate((line.split(separator) for line in lines), 1))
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
