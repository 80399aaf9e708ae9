"""A text table as a grid. Where a long one is regular below its opening lines, Arrow splits the rest."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foice_eer_metric import InputError

from .grid import Grid, grid_from
from .rows import SEPARATORS, text_rows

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
    rows, separator, comments = text_rows(text, path)
    opening = enumerate(text[:100_000].splitlines()[:100] if separator != " " else (), 1)
    open_ends = {
        number: line[len(line.rstrip(f'{separator}" ')) :].count(separator) for number, line in opening
    }
    grid = grid_from(rows, path, SEPARATORS[separator], expected, open_ends)
    return replace(grid, passed_over=sorted(grid.passed_over + comments)), separator


def _regular_columns(text: str, separator: str, above: Grid) -> list[list[str]] | None:
    """None unless each line is a row of the grid's width, with nothing to tidy and no repeated header."""
    import pyarrow as pa
    from pyarrow import compute, csv

    names = list(map(str, range(len(above.header))))
    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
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
