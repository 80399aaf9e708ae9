"""Protocols, manifests, keys and score files: one reader, which the user can overrule."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from foice_eer_metric.problems import InputError, option

from ..support.progress import examples
from .formats import named_grid, read_grid
from .grid import Grid
from .labels import LabelValues, NamedLabels
from .official import IMPLIED_LABEL, recognise_corpus
from .roles import SCORE_ROLES, Columns, Need, Roles
from .table import RUN_LAYOUT, ReadAs, Table, with_counts
from .words import (
    HEADERS,
    Class,
    class_in,
    is_class_word,
    is_flag,
    is_summary_word,
    listed_numbers,
    mostly,
    plain,
)

_ROLES = (*HEADERS, "score_real", "score_fake", "decision", "offset", "duration", "end")
_RUN_COLUMNS = ("detector", "condition", "id", "label", "generator", "speaker", "score")


def read_table(
    path: Path,
    need: Need,
    *,
    columns: Columns = None,
    real_label: LabelValues = (),
    fake_label: LabelValues = (),
    option: str = "columns",
) -> Table:
    """Read a table.

    Args:
        path: A text, JSON, Parquet or spreadsheet file.
        need: What a column with no telling name stands for.
        columns: ROLE=COLUMN,... where a column is a header or a position from 1. `ROLE=` leaves a role out.
        real_label: The labels that mean real. Where one class alone is named, every other value is the other.
        fake_label: The labels that mean fake.
        option: The user's name for `columns`, for messages.
    """
    chosen = chosen_columns(columns, option)
    grid = read_grid(path, [name for name in chosen.values() if name and not name.isdigit()])
    if grid.format == "Parquet" and set(_RUN_COLUMNS) <= set(grid.header):
        # Our own scores, where 1 and higher mean fake whatever the options say of other files.
        found = {role: grid.header.index(role) for role in (*_RUN_COLUMNS, "dataset") if role in grid.header}
        table = _build_table(Roles(grid, path, option, NamedLabels(), found), RUN_LAYOUT)
        return replace(table, score_direction="fake")
    return _with_roles(grid, path, need, chosen, NamedLabels.parse(real_label, fake_label), option)


def as_table(
    cells: Mapping[str, Sequence[object]],
    name: str,
    need: Need = "label",
    *,
    columns: Columns = None,
    real_label: LabelValues = (),
    fake_label: LabelValues = (),
    option: str = "columns",
) -> Table:
    """A table from columns that are already in memory."""
    grid, named = named_grid(cells, Path(name), "datasets"), NamedLabels.parse(real_label, fake_label)
    return _with_roles(grid, Path(name), need, chosen_columns(columns, option), named, option)


def chosen_columns(columns: Columns, keyword: str = "columns") -> dict[str, str]:
    """The column that the user gave for each role."""
    if isinstance(columns, Mapping):
        pairs = [(role, "=", str(column)) for role, column in columns.items()]
    else:
        text = columns if isinstance(columns, str) else ",".join(columns or ())
        # A header may hold a comma, so only one before the next ROLE= separates.
        pairs = [item.partition("=") for item in re.split(r",(?=[^,=]*=)", text.strip(", ")) if item]
    chosen: dict[str, str] = {}
    for given, equals, column in pairs:
        role = given.strip().lower().replace("-", "_")
        if not equals or role not in _ROLES:
            raise InputError(
                f"{option(keyword)} has {given!r}; expected ROLE=COLUMN, with the roles {', '.join(_ROLES)}."
            )
        if role in chosen:
            raise InputError(f"{option(keyword)} gives {role} twice; choose one column for it.")
        chosen[role] = column.strip()
    return chosen


def _with_roles(
    grid: Grid, path: Path, need: Need, chosen: dict[str, str], named: NamedLabels, keyword: str
) -> Table:
    grid, layout = recognise_corpus(grid, has_scores=need == "score")
    roles = Roles(grid, path, keyword, named, settled=set(chosen))
    roles.found = {role: _column_index(column, roles) for role, column in chosen.items() if column}
    roles.guess(need)
    table = _build_table(roles, layout)
    pairs = [role for role in SCORE_ROLES if mostly(table.cells(role)[:20], _is_pair)]
    if pairs:
        return _with_pairs_split(table, roles, pairs[0])
    if "score_real" in roles.found and roles.found["score_real"] == roles.found.get("score_fake"):
        raise InputError(
            f"{option(keyword)} names one column for both classes, but its cells hold one number each."
        )
    return _with_one_score(table)


def _column_index(column: str, roles: Roles) -> int:
    header = roles.grid.header
    for names, wanted in ((header, column), (tuple(map(plain, header)), plain(column) or column)):
        if wanted in names:
            return names.index(wanted)
    if (position := re.fullmatch(r"(?:column ?)?([0-9]+)", column)) and 1 <= int(position[1]) <= len(header):
        return int(position[1]) - 1
    raise InputError(
        f"{roles.path} has no column {column!r}. Its columns are {roles.grid.listing()}; "
        f"give {option(roles.keyword)} a header, or a position from 1."
    )


def _build_table(roles: Roles, layout: str | None) -> Table:
    grid, named = roles.grid, roles.named
    found = dict(sorted(roles.found.items(), key=lambda item: item[1]))
    columns = {role: grid.columns[at] for role, at in found.items()}
    says = {role: class_in(grid.header[at]) for role, at in found.items()}
    labels = named.meaning(columns.get("label", ()), says.get("label"))
    _refuse_absent(named, columns.get("label", []), roles.path)
    rest = [at for at, name in enumerate(grid.header) if at not in found.values() and name != IMPLIED_LABEL]
    rest = [at for at in rest if grid.header[at] or set(grid.columns[at]) - {"", "-"}]
    read_as: ReadAs = {
        "file": roles.path.name,
        "encoding": grid.encoding,
        "format": grid.format,
        "layout": layout,
        "columns": {role: grid.name(at) for role, at in found.items()},
        "ignored": list(map(grid.name, rest)),
        "labels": {value: "fake" if is_fake else "real" for value, is_fake in labels.items()},
        "n_real": None,
        "n_fake": None,
        "passed_over": grid.passed_over,
    }
    one_means = says.get("decision") or says.get("label")
    decisions = named.meaning(columns.get("decision", ()), one_means)
    direction = says.get("score")
    # A bare 0 or 1 that nothing explains is a score like any other, which may run either way.
    if "score" not in found and decisions:
        is_explained = one_means or named.occur_in(decisions) or any(map(is_class_word, decisions))
        direction = "fake" if is_explained else None
    table = Table(
        roles.path,
        grid.lines,
        columns,
        _extra_columns(grid, rest),
        with_counts(read_as, columns.get("label")),
        direction,
        decisions,
        grid.unit,
        grid.listing(),
        roles.keyword,
        {role: grid.header[at] for role, at in found.items()},
    )
    _refuse_summary_rows(table, grid, named)
    return table


def _refuse_summary_rows(table: Table, grid: Grid, named: NamedLabels) -> None:
    """A spreadsheet's "Total" row is no clip, although naming one class would make it one of the other."""
    labels = table.columns.get("label", ())
    odd = {
        cell for cell in set(labels) if not (is_class_word(cell) or is_flag(cell) or named.occur_in([cell]))
    }
    rows = [
        row
        for row, cell in enumerate(labels if odd else ())
        if cell in odd
        and is_summary_word(next((cells[row] for cells in grid.columns if cells[row]), ""))
        and labels.count(cell) < max(2, len(labels) / 10)
    ]
    # Among scores that wait for a key, its value would be taken for a score, and could change their scale.
    last_id = table.cells("id")[-1].rstrip(":")
    if not labels and "score" in table.columns and last_id.isalpha() and is_summary_word(last_id):
        rows.append(len(table) - 1)
    if rows:
        message = f"{table.where(rows[0])} looks like a summary and not a clip; delete that row."
        raise InputError(message, "summary_row", line=table.lines[rows[0]])


def _refuse_absent(named: NamedLabels, cells: list[str], path: Path) -> None:
    """A mistyped label would leave 0 and 1 with the meaning that the user set out to change."""
    values = set(cells)
    is_unclear = len(values) > 1 and not all(map(is_class_word, values))
    if is_unclear and (named.real or named.fake) and not named.occur_in(values):
        raise InputError(
            f"No label of {path} is {examples(sorted(named.real | named.fake))}; "
            f"give {option('real_label')} one of {examples(sorted(values), 8)}."
        )


def _extra_columns(grid: Grid, indexes: list[int]) -> dict[str, list[str]]:
    extra: dict[str, list[str]] = {}
    for at in indexes:
        name = grid.header[at].strip().lower()
        is_row_number = at == 0 and name in ("", "unnamed: 0") and mostly(grid.columns[at], str.isdigit)
        if not is_row_number:
            extra[name if name and name not in extra else f"{name or 'column'}_{at + 1}"] = grid.columns[at]
    return extra


def _is_pair(cell: str) -> bool:
    return len(listed_numbers(cell)) == 2


def _with_one_score(table: Table) -> Table:
    """`score_real` or `score_fake` alone is the score, with its direction."""
    given: list[Class] = [name for name in get_args(Class) if f"score_{name}" in table.columns]
    if len(given) != 1:
        return replace(table, score_direction="fake") if given else table
    columns = {
        "score" if role == f"score_{given[0]}" else role: cells for role, cells in table.columns.items()
    }
    headers = table.headers | {"score": table.headers[f"score_{given[0]}"]}
    return replace(table, columns=columns, headers=headers, score_direction=given[0])


def _with_pairs_split(table: Table, roles: Roles, role: str) -> Table:
    """Cells such as `[-2.9, 0.1]` hold a value for each class, in an order that only the user knows."""
    at = roles.found[role]
    order = [each for each in roles.found if each in ("score_real", "score_fake")]  # as the user gave them
    if [roles.found[each] for each in order] != [at, at]:
        name = roles.grid.header[at] or at + 1
        raise InputError(
            f"{table.where(0)}: {table.columns[role][0]!r} has a value for each class. "
            f"If fake comes first, pass {roles.choice(f'score_fake={name},score_real={name}')}; "
            f"if real does, {roles.choice(f'score_real={name},score_fake={name}')}."
        )
    pairs = list(map(listed_numbers, table.columns[role]))
    if odd := [row for row, pair in enumerate(pairs) if len(pair) != 2]:
        raise InputError(
            f"{table.where(odd[0])}: found {table.columns[role][odd[0]]!r}; expected two numbers."
        )
    columns = {each: cells for each, cells in table.columns.items() if each not in SCORE_ROLES}
    names = {each: name for each, name in table.read_as["columns"].items() if each not in SCORE_ROLES}
    for index, (each, place) in enumerate(zip(order, ("first", "second"), strict=True)):
        columns[each] = [pair[index] for pair in pairs]
        names[each] = f"the {place} in {roles.grid.name(at)}"
    return replace(
        table, columns=columns, read_as={**table.read_as, "columns": names}, score_direction="fake"
    )
