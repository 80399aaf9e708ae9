"""Tables whose rows are parts of recordings: `offset` and `duration`, or `start` and `end`."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

from foice_eer_metric.problems import InputError

from ..clips import Span
from ..tables import Table
from ..tables.words import as_number, is_missing, mostly, plain

_HEADERS = {"offset": "onset|start|begin|offset", "end": "end|stop|offset", "duration": "duration|dur|length"}
_UNIT = "(time)?(in)?(s|secs?|seconds|ms|milliseconds)?"


def with_segment_roles(table: Table, chosen: Collection[str]) -> Table:
    """The table with the roles of a segment, for those that the user has not `chosen`.

    An `offset` alone runs to the end. A `duration` or a `start` alone describes the file, and cuts nothing.
    """
    found: dict[str, str] = {}
    for role, words in _HEADERS.items():
        headers = (
            header
            for word in words.split("|")
            for header, cells in table.extra.items()
            if re.fullmatch(f"(t|time|seg|segment|clip|utt|utterance)?{word}{_UNIT}", plain(header))
            and _holds_times(cells)
        )
        if role not in chosen and (header := next((h for h in headers if h not in found.values()), None)):
            found[role] = header
    roles = {*found, *table.columns}
    has_end = not roles.isdisjoint(("end", "duration")) or "offset" in plain(found.get("offset", ""))
    if "offset" not in roles or not has_end:
        return table
    read_as = table.read_as.copy()
    read_as["columns"] = {**read_as["columns"], **found}
    read_as["ignored"] = [name for name in read_as["ignored"] if name.strip().lower() not in found.values()]
    columns = {**table.columns, **{role: table.extra[header] for role, header in found.items()}}
    return replace(table, columns=columns, read_as=read_as)


def span_of(table: Table, row: int) -> Span | None:
    if "offset" not in table.columns:
        return None
    start, end, duration = (_seconds(table, role, row) for role in ("offset", "end", "duration"))
    start = start or 0.0
    if end is None and duration:
        end = start + duration
    if end == -1 or end == start == 0:  # two ways to say "to the end"
        end = None
    if start < 0 or (end is not None and end <= start):
        raise _bad_segment(table, row, f"the segment {Span(start, end)} s has no length")
    return Span(start, end) if start or end else None


def _bad_segment(table: Table, row: int, problem: str) -> InputError:
    advice = f"Fix it, or pass {table.choice('offset=')} if the rows are whole files."
    return InputError(f"{table.where(row)}: {problem}. {advice}", "bad_segment")


def _seconds(table: Table, role: str, row: int) -> float | None:
    cell = table.columns[role][row] if role in table.columns else ""
    if _is_blank(cell):
        return None
    if not math.isfinite(time := _time(cell)):
        raise _bad_segment(table, row, f"the {role} is {cell!r}, and not a time such as 1.5 or 00:01.5")
    return time / 1000 if re.search("(ms|milliseconds)$", plain(table.read_as["columns"][role])) else time


def _time(cell: str) -> float:
    return sum(as_number(part) * 60**place for place, part in enumerate(reversed(cell.split(":"))))


def _is_blank(cell: str) -> bool:
    return cell in ("", "-") or is_missing(cell)


def _holds_times(cells: list[str]) -> bool:
    given = [cell for cell in cells if not _is_blank(cell)]
    return bool(given) and mostly(given, lambda cell: math.isfinite(_time(cell)))
