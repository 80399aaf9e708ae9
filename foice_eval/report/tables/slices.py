"""The tables of `--by` and `--cross`, and each generator against its own corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...results.records import CrossRow
from ...results.runs import RunData
from ...results.slices import FEWEST_CLIPS
from ...results.slicing import NO_VALUE
from .notes import ERRORS, eer_note, note
from .ranking import MOST_WITH_INTERVALS
from .table import (
    TOO_FEW,
    Column,
    Row,
    Rows,
    Table,
    counts,
    digits_for,
    names,
    numbers,
    rates,
    remarks,
    system_names,
    thresholds,
)

_TOO_FEW_MEANS = f"fewer than {FEWEST_CLIPS} of a class"


def by_table(run: RunData) -> Table:
    rows = run.by
    shared = ", ".join(dict.fromkeys(row["column"] for row in rows if row["all_real_clips"]))
    explanation = (
        f"Only fakes have a {shared}, so each value is set against all the real clips." if shared else ""
    )
    return Table(
        f"By {_sliced_by(rows)}",
        [*system_names(run, rows), *_groups(rows, "value", "Value"), *_figures(run, rows)],
        note(run, rows, explanation, ERRORS, _too_few(rows)),
    )


def cross_table(run: RunData) -> Table:
    title = f"Each generator against the real clips of each {_sliced_by(run.cross)}"
    return _pairs_table(run, run.cross, title)


def own_corpus_table(run: RunData) -> Table:
    """Beside its EER against all the real clips, which a difference between corpora can flatter."""
    rows = run.own_corpus
    table = _pairs_table(run, rows, "Each generator against the real clips of its own corpus")
    overall = {_generator_of(row): {"eer_against_all": row["eer"]} for row in run.results}
    against_all = rates(
        "EER, all corpora", [overall[_generator_of(row)] for row in rows], "eer_against_all", digits_for(rows)
    )
    after_eer = 1 + next((at for at, column in enumerate(table.columns) if column.is_lead))
    return replace(table, columns=[*table.columns[:after_eer], against_all, *table.columns[after_eer:]])


def _generator_of(row: Row) -> tuple[str, ...]:
    return row["detector"], row["dataset"], row["condition"], row["generator"]


def _pairs_table(run: RunData, rows: Rows, title: str) -> Table:
    columns = [
        *system_names(run, rows),
        *_groups(rows, "real", "Real clips"),
        names("Generator", rows, "generator"),
        *_figures(run, rows),
    ]
    return Table(title, columns, note(run, rows, ERRORS, _too_few(rows)))


def cross_summary_table(run: RunData) -> Table:
    rows = [{**row, "too_small": row["n_real"] < FEWEST_CLIPS} for row in run.cross_summary]
    digits = digits_for(run.cross)
    columns = [
        *system_names(run, rows),
        *_groups(rows, "real", "Real clips"),
        numbers("Real", rows, "n_real"),
        rates("Mean EER", rows, "mean_eer", digits, is_lead=True),
        rates("Worst EER", rows, "worst_eer", digits),
        names("Worst generator", rows, "worst_generator"),
        rates("False alarms", rows, "frr", digits, is_lead=True),
        numbers("Generators", rows, "generators").hidden(),
        remarks(rows, "too_small", TOO_FEW),
        *thresholds(run, rows),
    ]
    explanation = "The mean and the worst are over the generators. False alarms are the real clips rejected."
    title = f"The real clips of each {_sliced_by(rows)}, against all generators"
    return Table(title, columns, note(run, run.cross, explanation, _too_few(rows)))


def cross_matrix(run: RunData) -> Table:
    """Generators by groups of real clips."""
    return _matrix(run, run.cross)


def cross_matrices(run: RunData) -> list[Table]:
    """The same for each dataset and column, since each has groups of its own."""
    parts = defaultdict(list)
    for row in run.cross:
        parts[row["dataset"], row["column"]].append(row)
    # A dataset that lacks the column would only repeat its generators' rows.
    return [_matrix(run, rows) for rows in parts.values() if any(row["real"] != NO_VALUE for row in rows)]


def _matrix(run: RunData, rows: Sequence[CrossRow]) -> Table:
    has_one_column = len({row["column"] for row in rows}) == 1
    headings = [row["real"] if has_one_column else f"{row['column']}={row['real']}" for row in rows]
    cells: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row, heading in zip(rows, headings, strict=True):
        cells[_generator_of(row)][heading] = row
    lines = [next(iter(own.values())) for own in cells.values()]
    groups = list(dict.fromkeys(headings))
    detector, dataset, condition = system_names(run, lines)
    is_one_of_several = len(set(dataset.texts)) == 1 and dataset.title
    columns = [
        detector,
        dataset.hidden() if is_one_of_several else dataset,
        condition,
        names("Generator", lines, "generator"),
        numbers("Fake", lines, "n_fake"),
    ]
    for group in groups:
        own = [line.get(group, {}) for line in cells.values()]
        column = rates("EER", own, "eer", digits_for(rows), len(groups) <= MOST_WITH_INTERVALS)
        texts = [
            f"{text}*" if row.get("too_small") else text for text, row in zip(column.texts, own, strict=True)
        ]
        columns.append(column.of(group, title=group, texts=texts))
    starred = f"A star marks {TOO_FEW}: {_TOO_FEW_MEANS}." if any(row["too_small"] for row in rows) else ""
    title = f"EER % of each generator against the real clips of each {_sliced_by(rows)}"
    where = f" in {dataset.texts[0]}" if is_one_of_several else ""
    return Table(
        title + where, [*columns, *thresholds(run, lines)], eer_note(run, rows, starred), is_matrix=True
    )


def _groups(rows: Rows, key: str, title: str) -> list[Column]:
    """Where all the rows slice one column, its name heads the values."""
    column = names("Column", rows, "column")
    if len(set(column.texts)) == 1:
        return [column.hidden(), names(column.texts[0], rows, key)]
    return [column, names(title, rows, key)]


def _figures(run: RunData, rows: Rows) -> list[Column]:
    digits = digits_for(rows)
    return [
        rates("EER", rows, "eer", digits, is_lead=True),
        rates("FAR", rows, "far", digits),
        rates("FRR", rows, "frr", digits),
        *counts(rows),
        remarks(rows, "too_small", TOO_FEW),
        *thresholds(run, rows),
    ]


def _sliced_by(rows: Rows) -> str:
    return " and ".join(dict.fromkeys(row["column"] for row in rows))


def _too_few(rows: Rows) -> str:
    return f"{TOO_FEW.capitalize()} means {_TOO_FEW_MEANS}." if any(row["too_small"] for row in rows) else ""
