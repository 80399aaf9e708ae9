"""A text, JSON Lines or Parquet file as rows of cells, whichever way it was saved."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bs4 import UnicodeDammit

from foice_eer_metric import InputError

Cells = tuple[str, ...]  # not a list, which the garbage collector would scan again and again
Row = tuple[int, Cells]  # with its line number

_SEPARATORS = ("\t", ";", "|", ",")
_SPACED_DECIMAL_COMMA = re.compile(r"[^,;|\t]+ [-+\u2212]?\d+(,\d+(e[-+]?\d+)?)?\s*", re.IGNORECASE)


def read_rows(path: Path) -> list[Row]:
    """Every row that is not blank or a comment, with cells stripped and trailing empty ones removed."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a table such as a CSV.")
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        return _parquet_rows(path)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text table; save it as CSV, JSON Lines or Parquet.")
    if re.match(r"\s*\[\s*[\[{]", text):
        raise InputError(
            f"{path} is a JSON array; save it as JSON Lines, one object on each line, or as CSV."
        )
    return _json_rows(text, path) if text.lstrip().startswith("{") else _text_rows(text, path)


def _tidied(rows: Iterable[tuple[int, Iterable[str]]]) -> list[Row]:
    kept = []
    for line, raw in rows:
        cells = tuple(map(str.strip, raw))
        while cells and not cells[-1]:
            cells = cells[:-1]
        if cells:
            kept.append((line, cells))
    return kept


def _text_rows(text: str, path: Path) -> list[Row]:
    lines = ["\n" if line.startswith("# ") else line for line in io.StringIO(text, newline=None)]
    separator = _separator([line[:500] for line in lines[:200] if line.strip()])
    if separator is None:
        return _tidied(enumerate(map(str.split, lines), 1))
    if separator != "\t":
        lines = [line.rstrip() + "\n" for line in lines]
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        return _tidied((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        if separator in "|\t":  # corpora write these without quoting, so a quote is part of the text
            return _tidied(enumerate((line.split(separator) for line in lines), 1))
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from None


def _separator(lines: list[str]) -> str | None:
    """The separator that splits the most lines alike, the rarest in ordinary text first; None for spaces."""
    body = lines[-max(2, len(lines) // 2) :]  # clear of any title
    if all(map(_SPACED_DECIMAL_COMMA.fullmatch, body)):
        return None
    for separator in _SEPARATORS:
        widths = Counter(len(cells) > 1 for cells in csv.reader(body, delimiter=separator))
        if widths[True] > widths[False]:
            return separator
    return None


def _json_rows(text: str, path: Path) -> list[Row]:
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records[number] = {key.lower(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError):
            raise InputError(f"{path}, line {number}: expected one JSON object on each line.") from None
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    body = [(number, [_cell(record.get(key)) for key in header]) for number, record in records.items()]
    return _tidied([(0, header), *body])


def _parquet_rows(path: Path) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
    except pa.ArrowException as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from None
    columns = [map(_cell, column.to_pylist()) for column in table.columns]
    return _tidied(enumerate([table.column_names, *zip(*columns, strict=True)]))


def _cell(value: object) -> str:
    return "" if value is None else str(value)
