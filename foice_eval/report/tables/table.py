"""A table as plain data, and the kinds of column that it is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from ...results.records import interval_of
from ...results.rows import NO_DATASET
from ...results.runs import RunData
from ...results.score_files.scales import Scale
from ...text import eer_digits, percent

Field = str | float | bool | None
Row = Mapping[str, Any]  # any of the records in a run
Rows = Sequence[Row]

TOO_FEW = "too few clips"


@dataclass(frozen=True)
class Column:
    title: str | None  # None keeps it for CSV alone
    texts: list[str]  # what people read
    fields: dict[str, list[Field]]  # what CSV holds, by header
    is_number: bool = False
    intervals: list[str] = field(default_factory=list)
    is_lead: bool = False  # stressed, and shown with its intervals even where room is short
    group: str = ""  # a heading that it shares with its neighbours

    def flat(self) -> list[str]:
        if not self.is_lead or not self.intervals:
            return self.texts
        pairs = zip(self.texts, self.intervals, strict=True)
        return [f"{text} ({interval})" if interval else text for text, interval in pairs]

    def hidden(self) -> "Column":
        return replace(self, title=None)

    def of(self, name: str, **changes: Any) -> "Column":
        """As one of several like columns, each for a dataset or a detector."""
        fields = {f"{key}:{name}": values for key, values in self.fields.items()}
        return replace(self, fields=fields, **changes)


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    note: str
    is_matrix: bool = False  # its columns are alike, so it keeps its shape even on a narrow screen

    def __len__(self) -> int:
        return len(self.columns[0].texts)

    @property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if column.title is not None]

    @property
    def titles(self) -> list[str]:
        return [f"{column.group} {column.title}".strip() for column in self.shown]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each shared heading, with the number of columns under it."""
        return [(group, len(list(own))) for group, own in groupby(column.group for column in self.shown)]

    @property
    def name_count(self) -> int:
        """How many columns come before the first number."""
        return [*(column.is_number for column in self.shown), True].index(True)

    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.flat() for column in self.shown), strict=True))


def names(title: str, rows: Rows, key: str) -> Column:
    return Column(title, [row[key] for row in rows], {key: [row[key] for row in rows]})


def numbers(title: str, rows: Rows, key: str, text: Callable[[Any], str] = "{:,}".format) -> Column:
    values = [row.get(key) for row in rows]
    return Column(title, ["n/a" if each is None else text(each) for each in values], {key: values}, True)


def rates(title: str, rows: Rows, key: str, digits: int = 1, is_lead: bool = False) -> Column:
    """In percent with its interval. CSV holds fractions at full precision. An empty row is a gap."""
    values = [row.get(key) if _is_defined(row, key) else None for row in rows]
    ends = [interval_of(row, key) if _is_defined(row, key) else None for row in rows]
    fields: dict[str, list[Field]] = {key: values}
    if any(f"{key}_interval" in row for row in rows):
        fields[f"{key}_low"] = [each[0] if each else None for each in ends]
        fields[f"{key}_high"] = [each[1] if each else None for each in ends]
    places = [max(digits, eer_digits(value)) if "eer" in key else digits for value in values]
    return Column(
        f"{title} %",
        [percent(value, own) if row else "" for row, value, own in zip(rows, values, places, strict=True)],
        fields,
        is_number=True,
        intervals=[
            "\u2013".join(percent(end, own) for end in each or ())
            for each, own in zip(ends, places, strict=True)
        ],
        is_lead=is_lead,
    )


def _is_defined(row: Row, rate: str) -> bool:
    """The metric gives 0 or 1 for these when a class is absent, which would read as a result."""
    needs = {"recall": ["n_fake"], "precision": ["n_real", "n_fake"], "f1": ["n_real", "n_fake"]}
    return all(row.get(count) != 0 for count in needs.get(rate, ()))


def remarks(rows: Rows, key: str, remark: str) -> Column:
    """Words beside the rows for which `key` is true."""
    texts = [remark if row[key] else "" for row in rows]
    return Column("" if any(texts) else None, texts, {key: [row[key] for row in rows]})


def counts(rows: Rows) -> list[Column]:
    return [numbers("Real", rows, "n_real"), numbers("Fake", rows, "n_fake")]


def system_names(
    run: RunData, rows: Rows, keys: Sequence[str] = ("detector", "dataset", "condition")
) -> list[Column]:
    """A column that is the same throughout the run is left to CSV."""
    columns = {key: names(key.capitalize(), rows, key) for key in keys}
    return [column if varies(run, key) else column.hidden() for key, column in columns.items()]


def varies(run: RunData, key: str) -> bool:
    rows: Rows = run.results
    return len({row[key] for row in rows}) > 1


def thresholds(run: RunData, rows: Rows) -> list[Column]:
    """For CSV, which has no note. A row that sums up others gets the threshold of those."""
    measured = [row if "threshold" in row else _behind(run, row) for row in rows]
    return [
        numbers("Threshold", measured, "threshold").hidden(),
        names("From", measured, "threshold_source").hidden(),
        *file_thresholds(run, measured),
    ]


def file_thresholds(run: RunData, rows: Rows) -> list[Column]:
    """For CSV, where the file's own scale differs."""
    if not is_turned(run):
        return []
    return [Column(None, [], {"file_threshold": [as_written(run, row) for row in rows]})]


def is_turned(run: RunData) -> bool:
    """Whether the scores come from a file in which higher means real."""
    return run.provenance.get("higher_is") == "real"


def as_written(run: RunData, row: Row) -> float:
    """A row's threshold on the scale of the user's file. Turning scores round undoes itself."""
    scale = Scale(np.empty(0), row["score_type"], higher_is="real" if is_turned(run) else "fake")
    return float(scale.as_fake(np.array([row["threshold"]]))[0])


def _behind(run: RunData, summary: Row) -> Row:
    own = [row for row in run.pooled if row["detector"] == summary["detector"]]
    own = [row for row in own if row["dataset"] == summary.get("dataset", row["dataset"])]
    if len({row["threshold"] for row in own}) == 1:
        return own[0]
    return {"threshold": None, "threshold_source": "one for each dataset"}


def digits_for(rows: Rows) -> int:
    """A second decimal only where there are clips enough to give it meaning."""
    return 2 if any(row["n_real"] + row["n_fake"] >= 2000 for row in rows) else 1


def is_named(dataset_or_condition: str) -> bool:
    """A score file names neither."""
    return dataset_or_condition != NO_DATASET
