"""Rows of cells as columns under a header, clear of any title."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from foice_eer_metric import InputError

from .words import is_audio_name, is_class_word, is_header_word, is_value, mostly, plain

Cells = tuple[str, ...]  # not a list, which the garbage collector would scan again and again
Row = tuple[int, Cells]  # with its line number

MAX_CELLS = 50_000_000
_ROWS_ABOVE_HEADER = 30


@dataclass(frozen=True)
class Grid:
    """A table before its columns have roles."""

    header: Cells  # a column with no name has ""
    columns: list[list[str]]
    lines: list[int]
    format: str
    encoding: str | None = None
    unit: str = "row"  # what `lines` counts
    passed_over: list[int] = field(default_factory=list)

    def name(self, index: int) -> str:
        return self.header[index] or f"column {index + 1}"

    def listing(self) -> str:
        """The columns, for a message that asks the user to choose among them."""
        return ", ".join(
            name or f"{at + 1} ({self.columns[at][0]!r:.30})" for at, name in enumerate(self.header)
        )


def tidy_rows(rows: Iterable[tuple[int, Iterable[str]]]) -> list[Row]:
    """The rows that are not blank, with cells stripped and trailing empty ones removed."""
    kept = []
    for line, raw in rows:
        cells = tuple(map(str.strip, raw))
        while cells and not cells[-1]:
            cells = cells[:-1]
        if cells:
            kept.append((line, cells))
    return kept


def grid_from(
    rows: list[Row],
    path: Path,
    format: str,
    expected: Collection[str] = (),
    open_ends: Mapping[int, int] = {},
) -> Grid:
    """`expected` are the names of columns that the user spoke of.

    `open_ends` counts the empty cells at the end of each opening line: in a header, columns with no name.
    """
    if _has_numbered_header(rows):
        has_index = rows[0][1][0] == ""
        grid = grid_from(
            [(line, cells[1:] if has_index else cells) for line, cells in rows[1:]], path, format
        )
        return replace(grid, passed_over=[rows[0][0], *grid.passed_over])
    start = _header_index(rows, set(map(plain, expected)))
    header = () if start is None else rows[start][1]
    opening = rows[: _first_with_values(rows) if start is None else start]
    below = rows[len(opening) :]
    width = len(header) or _usual_width(below)
    # A line of full width is a row that lacks its values, unless a header follows and it is unlike the data.
    if header:
        kept = [row for row in opening if len(row[1]) == width and _resembles(row[1], below[1:20])]
    else:
        kept = [row for row in opening if len(row[1]) == width or _resembles(row[1], below[:20])]
    repeats = [line for line, cells in below[1:] if cells == header]  # files joined end to end
    body = kept + [row for row in below if row[1] != header]
    if not body:
        raise InputError(f"{path} has no rows of data; expected one row for each clip.")
    longest = max(len(cells) for _, cells in body)
    if header and width < longest <= width + open_ends.get(rows[start or 0][0], 0):
        header, width = (*header, *[""] * (longest - width)), longest
    elif header and _has_row_names(header, body, format):
        header, width = ("", *header), width + 1
    for line, cells in body:
        if len(cells) > width or (not header and len(cells) < width):
            raise InputError(
                f"{path}, line {line}: expected {width} cells and found {len(cells)}, {list(cells[:6])}. "
                "Check for a missing value, a stray note, or an unquoted comma."
            )
    check_cell_count(len(body), width, path)
    columns = [[cells[index] if index < len(cells) else "" for _, cells in body] for index in range(width)]
    title = [row[0] for row in opening if row not in kept]
    lines = [line for line, _ in body]
    return Grid(header or ("",) * width, columns, lines, format, unit="line", passed_over=title + repeats)


def check_cell_count(n_rows: int, n_columns: int, path: Path) -> None:
    """Empty cells take no room in a file, so a small one can describe a table that fills the memory."""
    if n_rows * n_columns > MAX_CELLS:
        message = (
            f"{path} has {n_rows:,} rows of {n_columns:,} columns, and the limit is {MAX_CELLS:,} cells."
        )
        raise InputError(message, "too_large", limit=MAX_CELLS)


def _has_numbered_header(rows: list[Row]) -> bool:
    """pandas heads columns that have no names 0, 1 and so on, and its index with nothing."""
    if len(rows) < 2:
        return False
    (_, header), (_, first) = rows[:2]
    names = [name for name in header if name]
    return (
        len(names) > 1
        and names == list(map(str, range(len(names))))
        and not is_value(first[-len(names) :][0])
    )


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows[-200:])
    return max(widths, key=widths.__getitem__, default=0)


def _first_with_values(rows: list[Row]) -> int:
    opening = enumerate(rows[:_ROWS_ABOVE_HEADER])
    return next((index for index, (_, cells) in opening if any(map(is_value, cells))), 0)


def _header_index(rows: list[Row], expected: set[str]) -> int | None:
    """Of the opening rows that could be a header, the last with the most header words."""
    best, most, width = None, 0, _usual_width(rows)
    for index, (_, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        known = sum(1 for cell in cells if is_header_word(cell) or plain(cell) in expected)
        is_repeat = best is not None and cells == rows[best][1]
        if known >= most and not is_repeat and _is_header(rows, index, known):
            best, most = index, known
        elif len(cells) == width and all(any(map(is_value, row[1])) for row in rows[index : index + 8]):
            break  # the data has begun; a note such as `Year,2024` is followed by a row with no values
    return best


def _is_header(rows: list[Row], index: int, known: int) -> bool:
    cells, below = rows[index][1], rows[index + 1 : index + 21]
    if known >= 2:
        return not any(map(is_audio_name, cells))
    # A column may be headed `fake`, but only beside a header word.
    values = [cell for cell in cells if is_value(cell) and not (known and is_class_word(cell))]
    if values or len(cells) < _usual_width(below) or _resembles(cells, below):
        return False
    is_first = all(len(above) != len(cells) for _, above in rows[:index])
    columns = zip(cells, *(row[1] for row in below if len(row[1]) == len(cells)), strict=True)
    heads_values = any(
        column and mostly(column, is_value) and not (is_class_word(name) and mostly(column, is_class_word))
        for name, *column in columns
    )
    if known:
        return heads_values or (is_first and not re.search(r"[?!]|\.$", " ".join(cells)))
    return heads_values and is_first and any(map(is_value, below[0][1]))


def _resembles(cells: Cells, rows: list[Row]) -> bool:
    """Whether it holds an id like those of the rows: an audio file's name, or the same but for its digits."""
    shapes = {(index, re.sub(r"\d+", "0", cell)) for _, row in rows for index, cell in enumerate(row)}
    return any(
        is_audio_name(cell) or (re.search(r"\d", cell) and (index, re.sub(r"\d+", "0", cell)) in shapes)
        for index, cell in enumerate(cells)
        if not is_value(cell)
    )


def _has_row_names(header: Cells, rows: list[Row], format: str) -> bool:
    """R's `write.table` opens each row with a name that has no header."""
    if any(len(cells) != len(header) + 1 for _, cells in rows):
        return False
    names = {cells[0] for _, cells in rows}
    are_numbers = all(map(str.isdigit, names))
    if format == "commas":  # where the extra cell may be the rest of a number with a decimal comma
        return are_numbers and len(names) == len(rows) and not all(cells[-1].isdigit() for _, cells in rows)
    return len(names) == len(rows) and (are_numbers or not any(is_audio_name(row[1][1]) for row in rows))
