"""A text, JSON, Parquet or spreadsheet file as columns of cells."""

import io
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from foice_eer_metric import InputError

from ..support.documents import parse_json
from ..support.progress import examples, note
from .grid import Grid, check_cell_count, grid_from, tidy_rows
from .text import text_grid
from .words import is_class_word, is_header_word

# It warns of undecodable characters even in an empty file, and does not name the file.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_grid(path: Path, expected: Collection[str] = ()) -> Grid:
    """`expected` are the names of columns that the user spoke of."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a table such as a CSV.")
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        return _read_parquet(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_spreadsheet(data, path, expected)
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup if data and decoded.unicode_markup else ""
    if "\0" in text:
        raise InputError(f"{path} is not a text table; save it as CSV, Excel, JSON or Parquet.")
    if "\ufffd" in text:
        note(f"{path} has characters that could not be decoded; save it as UTF-8.")
    opening = "".join(text[:200].split())
    if opening.startswith(('{"', "{'", "{}", "[{", "[[", "[]")):
        grid = _read_json(text, path, expected)
    else:
        grid = text_grid(text, path, expected)
    return replace(grid, encoding=decoded.original_encoding)


def named_grid(columns: Mapping[str, Sequence[object]], path: Path, format: str) -> Grid:
    """Columns that have names of their own, so that no header or title is looked for."""
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        found = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise InputError(f"{path}: {found} values; expected one in every column for each clip.")
    if not any(lengths):
        raise InputError(f"{path} has no rows of data; expected one row for each clip.")
    cells = [["" if value is None else str(value) for value in column] for column in columns.values()]
    return Grid(tuple(columns), cells, list(range(1, lengths.pop() + 1)), format)


def _read_parquet(path: Path) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
        described = parse_json((table.schema.metadata or {}).get(b"huggingface", "{}"), "its description")
        table = table.flatten()
        columns = {
            name: column.to_pylist()
            for name, column in zip(table.column_names, table.columns, strict=True)
            if column.type not in (pa.binary(), pa.large_binary())
        }
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from None
    # `datasets` stores a class as a number, and its name beside the table. Many number fake as 0.
    for name, feature in described.get("info", {}).get("features", {}).items():
        if name in columns and "names" in feature:
            classes = dict(enumerate(feature["names"]))
            columns[name] = [classes.get(value, value) for value in columns[name]]
    return named_grid(columns, path, "Parquet")


def _read_spreadsheet(data: bytes, path: Path, expected: Collection[str]) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names
        }
    except CalamineError:
        raise InputError(
            f"{path} is not a text table, nor a spreadsheet that opens; save it as CSV."
        ) from None
    # A sheet of one column is a cover or notes.
    tables = [name for name, rows in sheets.items() if rows and len(rows[0]) > 1] or list(sheets) or [""]
    name, *others = tables
    if others:
        note(f"{path}: read the sheet {name!r} and not {examples(others)}. To read another, move it first.")
    rows = tidy_rows((line, map(_as_shown, cells)) for line, cells in enumerate(sheets.get(name, []), 1))
    open_ends = {line: len(sheets[name][0]) - len(cells) for line, cells in rows[:100]}
    return replace(grid_from(rows, path, f"sheet {name}", expected, open_ends), unit="row")


def _as_shown(value: object) -> str:
    """A spreadsheet holds the id 7 as 7.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_json(text: str, path: Path, expected: Collection[str]) -> Grid:
    try:
        document = parse_json(text, path)
    except InputError as error:
        if "trailing characters" not in str(error):
            raise
    else:
        return _json_document(document, path, expected)
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records[number] = _flatten(parse_json(line, f"{path}, line {number},"))
        except (InputError, AttributeError) as error:
            if getattr(error, "code", None) == "too_deep":
                raise
            raise InputError(f"{path}, line {number}: expected one JSON object on each line.") from None
    grid = named_grid(_by_column(list(records.values()), path), path, "JSON Lines")
    return replace(grid, lines=list(records), unit="line")


def _json_document(value: Any, path: Path, expected: Collection[str]) -> Grid:
    if isinstance(value, list):
        if all(isinstance(item, dict) for item in value):
            return named_grid(_by_column(list(map(_flatten, value)), path), path, "JSON")
        if not all(isinstance(item, list) for item in value):
            raise InputError(f"{path} is a JSON array of mixed things; expected an object for each clip.")
        rows = tidy_rows(
            (row, ("" if cell is None else str(cell) for cell in cells)) for row, cells in enumerate(value, 1)
        )
        return replace(grid_from(rows, path, "JSON", expected), unit="row")
    lists = {key: item for key, item in value.items() if isinstance(item, list)}
    wrapped = [item for item in lists.values() if item and isinstance(item[0], dict)]
    if len(wrapped) == 1:  # {"model": "mine", "results": [{...}, ...]}
        return _json_document(wrapped[0], path, expected)
    if {"columns", "data"} <= set(lists):  # pandas' orient="split"
        return _json_document([lists["columns"], *lists["data"]], path, expected)
    if lists and all(map(is_class_word, value)):  # {"bonafide": [...], "spoof": [...]}
        scored = [{"label": label, "score": score} for label, scores in lists.items() for score in scores]
        return _json_document(scored, path, expected)
    are_names = any(is_header_word(key) or key in expected for key in value)
    are_objects = all(isinstance(item, dict) for item in value.values())
    is_record = are_names and not any(is_header_word(key) or key in expected for key in lists)
    if lists and not is_record and (are_names or any(len(item) > 2 for item in lists.values())):
        return named_grid(lists, path, "JSON")
    if are_names and are_objects:  # pandas' default: {column: {row: cell}}
        index = list(dict.fromkeys(key for column in value.values() for key in column))
        check_cell_count(len(index), len(value), path)
        columns = {name: [column.get(key) for key in index] for name, column in value.items()}
        return named_grid({**columns, "": index}, path, "JSON")
    if are_names:  # JSON Lines of one line
        return _json_document([value], path, expected)
    records = [{"id": key, **(item if are_objects else {"value": item})} for key, item in value.items()]
    return _json_document(records, path, expected)


def _flatten(record: Any, prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in record.items():
        name = prefix + key.strip().lower()
        if isinstance(value, dict):
            flat |= _flatten(value, f"{name}.")
        else:
            flat[name] = value.strip() if isinstance(value, str) else value
    return flat


def _by_column(records: list[dict[str, object]], path: Path) -> dict[str, list[object]]:
    names = dict.fromkeys(name for record in records for name in record)
    check_cell_count(len(records), len(names), path)
    return {name: [record.get(name) for record in records] for name in names}
