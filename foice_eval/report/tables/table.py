"""A table: a DataFrame for programs, and columns of text for people."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from ...results.rows import FEWEST_CLIPS, SYSTEM, plain_condition
from ...results.run import Run
from ...text import percent
from ..wording import Row, describe_problem, problems_of

RATES = {
    "eer": "EER",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "far": "Missed fakes",
    "frr": "False alarms",
}
_OTHER_RATES = {
    "mean_eer": "Mean EER",
    "worst_eer": "Worst EER",
    "eer_against_all": "EER on all corpora",
    "eer_before": "EER before",
    "eer_after": "EER after",
    "miss_rate": "Missed fakes",
    "flipped": "Flipped",
}
_FORMS = {"times_real_time": "{:,.1f}", "cllr": "{:.3f}", "min_cllr": "{:.3f}"}
_TITLES = {
    "n_real": "Real clips",
    "n_fake": "Fakes",
    "cllr": "Cllr",
    "min_cllr": "min Cllr",
    "times_real_time": "Speed, times real time",
}
# The metric gives 0 or 1 for these when a class is absent, which would read as a result.
_NEEDS = {"recall": ["n_fake"], "precision": ["n_real", "n_fake"], "f1": ["n_real", "n_fake"]}
_MARKS = {"no_interval": "no interval", "one_speaker": "one voice"}


@dataclass(frozen=True)
class Bar:
    value: float
    colour: str  # its name in `colours`
    before: float | None = None
    direction: str = ""  # of the change from `before`


@dataclass(frozen=True)
class Column:
    title: str
    texts: list[str]
    is_number: bool = False
    asides: Sequence[str] = ()  # small text beside each cell, such as its interval
    heading: str = ""  # above its title, in a study's picture
    bold: Sequence[bool] = ()
    bars: Sequence[Bar | None] = ()

    def flat(self) -> list[str]:
        pairs = zip_longest(self.texts, self.asides)
        return [f"{text} ({aside})" if aside else text for text, aside in pairs]


@dataclass(frozen=True)
class Table:
    title: str
    frame: pd.DataFrame  # with numbers as numbers, and rates as fractions
    columns: list[Column]
    note: str = ""
    label: str = ""  # in LaTeX
    to_latex: Callable[["Table"], str] | None = None  # for a layout of its own

    def __len__(self) -> int:
        return len(self.columns[0].texts) if self.columns else 0

    @property
    def titles(self) -> list[str]:
        return [each.title for each in self.columns]

    @property
    def name_count(self) -> int:
        """How many columns come before the first number."""
        return [*(each.is_number for each in self.columns), True].index(True)

    @property
    def longest_bar(self) -> float:
        bars = [bar for each in self.columns for bar in each.bars if bar]
        return max([0.01, *(max(bar.value, bar.before or 0) for bar in bars)])

    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(each.flat() for each in self.columns), strict=True))


def records(run: Run, rows: Iterable[Row]) -> pd.DataFrame:
    """A run's rows, flat: with both ends of each interval, the threshold, and what limits each row."""
    # What holds for the whole run is said once, and not beside each row.
    everywhere = set.intersection(*({each.code for each in problems_of(row)} for row in run.pooled))
    found = pd.DataFrame([_record(run, row, everywhere) for row in rows])
    empty = [key for key in found if key != "seen" and found[key].isna().all()]
    return found.astype(dict.fromkeys(empty, float))


def _record(run: Run, row: Row, left_out: set[str]) -> dict[str, Any]:
    record = {key: value for key, value in row.items() if not isinstance(value, list | dict)}
    for key in filter(lambda key: key.endswith("_interval"), row):
        rate = key.removesuffix("_interval")
        record[f"{rate}_low"], record[f"{rate}_high"] = row[key] or (None, None)
    for rate, counts in _NEEDS.items():
        if any(row.get(count) == 0 for count in counts):
            record |= dict.fromkeys(interval_keys([rate]))
    # A row that sums up others has their threshold.
    pooled: Sequence[Row] = run.pooled
    behind = (each for each in pooled if all(each[key] == row.get(key, each[key]) for key in SYSTEM[:2]))
    threshold = run.threshold_of(row if "threshold" in row else next(behind))
    problems = [each for each in problems_of(row) if each.code not in left_out]
    is_small = any(0 < row.get(count, 0) < FEWEST_CLIPS for count in ("n_real", "n_fake"))
    marks = {"seen": row.get("seen") and "role" not in row, "few clips": is_small}
    marks |= {_MARKS[each.code]: True for each in problems if each.code in _MARKS}
    return record | {
        "condition": plain_condition(row) if {"dataset", "condition"} <= row.keys() else row.get("condition"),
        "threshold": threshold.value,
        "threshold_source": threshold.source,
        "file_threshold": threshold.written,
        "too_small": is_small,
        "remark": ", ".join(mark for mark, applies in marks.items() if applies),
        "notes": " ".join(map(describe_problem, problems)),
    }


def rows_of(frame: pd.DataFrame) -> list[Row]:
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]


def interval_keys(rates: Iterable[str]) -> list[str]:
    return [rate + end for rate in rates for end in ("", "_low", "_high")]


def decimals(run: Run) -> int:
    """Of every rate in a run's tables. A second one has meaning only on many clips."""
    return 2 if any(row["n_real"] + row["n_fake"] >= 2000 for row in run.pooled) else 1


def column(frame: pd.DataFrame, key: str, digits: int = 1, title: str | None = None) -> Column:
    """Names as they are, rates in percent, and other numbers as they suit."""
    values = frame[key]
    if rate := (RATES | _OTHER_RATES).get(key):
        texts = [percent(None if pd.isna(each) else each, digits) for each in values]
        return Column(title or f"{rate} %", texts, is_number=True)
    title = _TITLES.get(key, key.replace("_", " ").capitalize()) if title is None else title
    if not pd.api.types.is_numeric_dtype(values):
        return Column(title, list(map(str, values.fillna(""))))
    form = _FORMS.get(key, "{:,.0f}" if (values.dropna() % 1 == 0).all() else "{:.3f}")
    return Column(title, ["n/a" if np.isnan(each) else form.format(each) for each in values], is_number=True)


def with_intervals(shown: Column, frame: pd.DataFrame, rate: str, digits: int) -> Column:
    ends = zip(frame[f"{rate}_low"], frame[f"{rate}_high"], strict=True)
    asides = [
        "" if pd.isna(low) else f"{percent(low, digits)}\u2013{percent(high, digits)}" for low, high in ends
    ]
    return replace(shown, asides=asides)


def pivot(frame: pd.DataFrame, index: list[str], across: str) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The first row for each line of a matrix, and for each of its columns the rows in that order."""
    lines = frame.drop_duplicates(index).reset_index(drop=True)
    parts = frame.groupby(across, sort=False)
    return lines, {str(name): lines[index].merge(part, "left", index) for name, part in parts}
