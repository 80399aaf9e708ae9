"""A table whose columns have roles, and the record of how it was read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from foice_eer_metric.inputs import Scores, word_is_fake
from foice_eer_metric.problems import InputError, option

from ..support.progress import examples, note
from .official import ASVSPOOF_2021
from .text import SEPARATORS
from .words import Class, as_number, class_in, says_decision, says_truth

RUN_LAYOUT = "foice run"


class ReadAs(TypedDict):
    """Every guess that was made in reading a table."""

    file: str
    encoding: str | None
    format: str  # the separator, such as "commas", or "Parquet", "JSON", "JSON Lines" or "sheet NAME"
    layout: str | None  # the public corpus whose protocol it is
    columns: dict[str, str]  # by role
    ignored: list[str]  # the columns with no role
    labels: dict[str, Class]  # what each value of the label column means
    n_real: int | None
    n_fake: int | None
    passed_over: list[int]  # the lines that are a title, a comment or a repeated header


def describe(read_as: ReadAs) -> str:
    """The line or two that a command prints."""
    form = read_as["format"]
    form = f"separated by {form}" if form in SEPARATORS.values() else form
    how = ", ".join(filter(None, (read_as["layout"], read_as["encoding"], form)))
    first = [", ".join(f"{role} = {name}" for role, name in read_as["columns"].items())]
    if read_as["ignored"]:
        first.append(f"no role for {examples(read_as['ignored'], 8)}")
    if read_as["passed_over"]:
        first.append(f"passed over line {examples(read_as['passed_over'], 5)} as a title or comment")
    lines = [f"Read {read_as['file']} ({how}): {'; '.join(first)}."]
    if read_as["n_real"] is not None:
        labels = sorted(read_as["labels"].items(), key=lambda item: (item[1] == "fake", item[0]))
        meant = [f"{value} as {name}" for value, name in labels]
        is_plain = all(word_is_fake(value) == (name == "fake") for value, name in labels)
        meaning = "" if is_plain else f", reading the label {examples(meant, 6)}"
        lines.append(f"It has {read_as['n_real']:,} real and {read_as['n_fake']:,} fake{meaning}.")
    return "\n".join(lines)


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]  # by role
    extra: dict[str, list[str]]  # the columns with no role, by name
    read_as: ReadAs
    # What a higher value of `scores()` means, where the file settles it. A pair always has fake second.
    score_direction: Class | None
    decisions: dict[str, bool]  # whether each value of the column of decisions is fake
    unit: str  # what `lines` counts
    listing: str  # its columns, for a message
    keyword: str  # of the option that chooses among them
    headers: dict[str, str]  # by role; "" for a column that has none

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, role: str) -> list[str]:
        return self.columns.get(role) or [""] * len(self)

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def header_of(self, role: str) -> str:
        return self.headers.get(role, "")

    def choice(self, columns: str) -> str:
        """The option that chooses these columns, as the caller would write it."""
        return option(self.keyword, columns)

    def suggest(self, columns: str) -> str:
        return f"its columns are {self.listing}; name one with {self.choice(columns)}."

    @property
    def is_run(self) -> bool:
        return self.read_as["layout"] == RUN_LAYOUT

    @property
    def has_ids(self) -> bool:
        return not {"id", "path"}.isdisjoint(self.columns)

    @property
    def names_label_class(self) -> bool:
        """Whether the header of the labels says what 1 means, as `is_bonafide` does."""
        return class_in(self.header_of("label")) is not None

    @property
    def has_truth_and_decision(self) -> bool:
        """Whether its headers tell the two apart, as `y_true` and `y_pred` do."""
        return says_truth(self.header_of("label")) and any(map(says_decision, self.extra))

    def ids(self) -> list[str]:
        role = "id" if "id" in self.columns else "path"
        if role not in self.columns:
            raise InputError(f"{self.path} has no column of clip ids: {self.suggest('id=COLUMN')}", "no_ids")
        if "" in (ids := self.columns[role]):
            raise InputError(f"{self.where(ids.index(''))}: the clip id is empty.")
        return ids

    def labels(self) -> list[bool]:
        """True for each fake."""
        if "label" not in self.columns:
            raise InputError(f"{self.path} has no labels: {self.suggest('label=COLUMN')}", "no_labels")
        return self._read_classes(
            "label", {value: name == "fake" for value, name in self.read_as["labels"].items()}
        )

    @property
    def has_decisions_only(self) -> bool:
        return "decision" in self.columns and not {"score", "score_fake"} & set(self.columns)

    @property
    def has_percent_signs(self) -> bool:
        """Whether every score is written as a spreadsheet shows a percentage."""
        cells = self.columns.get("score") or self.columns.get("score_fake") or [""]
        return all(cell.endswith("%") for cell in cells)

    def scores(self) -> Scores:
        """Shape (N,), or (N, 2) ordered real, fake. Decisions alone give 1 for fake and 0 for real."""
        if self.has_decisions_only:
            return np.array(self._read_classes("decision", self.decisions), np.float64)
        if "score_fake" in self.columns:
            return np.column_stack([self._read_numbers("score_real"), self._read_numbers("score_fake")])
        if "score" not in self.columns:
            raise InputError(f"{self.path} has no scores: {self.suggest('score=COLUMN')}", "no_scores")
        return self._read_numbers("score")

    def default_rows(self, selected_by: Collection[str] = ()) -> list[int]:
        """The rows to use: all, but for an ASVspoof 2021 key its `eval` phase, as the official scorer does.

        `selected_by` are the columns that the user selects by. With `phase` among them, every row is used.
        """
        is_2021 = (self.read_as["layout"] or "").startswith(ASVSPOOF_2021)
        phases = self.extra.get("phase", []) if is_2021 and "phase" not in selected_by else []
        rows = [row for row, phase in enumerate(phases) if phase == "eval"]
        if len(rows) in (0, len(self)):
            return list(range(len(self)))
        everything = option("where", f"phase={','.join(sorted(set(phases)))}")
        note(
            f"{self.path.name}: using the {len(rows):,} of {len(self):,} rows in the eval phase, as the "
            f"official scorer does. For all of them, pass {everything}."
        )
        return rows

    def take(self, rows: Sequence[int]) -> "Table":
        """A table of these rows alone."""
        columns = {role: [cells[row] for row in rows] for role, cells in self.columns.items()}
        return replace(
            self,
            lines=[self.lines[row] for row in rows],
            columns=columns,
            extra={name: [cells[row] for row in rows] for name, cells in self.extra.items()},
            read_as=with_counts(self.read_as, columns.get("label")),
        )

    def _read_classes(self, role: str, meaning: dict[str, bool]) -> list[bool]:
        cells = self.columns[role]
        if unknown := [cell for cell in dict.fromkeys(cells) if cell not in meaning]:
            # Naming the real labels would make a fake of a stray value, such as a typing error or a count.
            is_stray = cells.count(unknown[0]) == 1 and set(meaning.values()) == {True, False}
            advice = "Fix that cell, or delete the row if it is no clip."
            if unknown[0] and not is_stray:
                values = examples(map(repr, dict.fromkeys(cells)), 6)
                advice = (
                    f"Fix it, or say which of the values ({values}) mean real with {option('real_label')}."
                )
            raise InputError(
                f"{self.where(cells.index(unknown[0]))}: the {role} is {unknown[0]!r}; expected real, "
                f"bonafide, fake, spoof, 0 or 1 (1 is fake). {advice}",
                "unknown_label",
                value=unknown[0],
            )
        return [meaning[cell] for cell in cells]

    def _read_numbers(self, role: str) -> Scores:
        cells = self.columns[role]
        if self.has_percent_signs:
            cells = [cell.removesuffix("%") for cell in cells]
        try:
            values = np.array(list(map(float, cells)))
        except ValueError:
            values = np.array(list(map(as_number, cells)))
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise InputError(
                f"{self.where(row)}: the score of {self.cells('id')[row] or 'this row'} is {cells[row]!r}; "
                "expected a finite number, with no thousands separator or unit."
            )
        if "," in (text := "".join(cells)) and "." in text:
            with_comma = next(row for row, cell in enumerate(cells) if "," in cell)
            raise InputError(
                f"{self.where(with_comma)}: {cells[with_comma]!r} has a comma and other scores have a "
                "point; use one decimal mark and no thousands separator."
            )
        return values


def with_counts(read_as: ReadAs, labels: list[str] | None) -> ReadAs:
    if labels is None:
        return read_as
    counts = Counter(map(read_as["labels"].get, labels))
    return {**read_as, "n_real": counts["real"], "n_fake": counts["fake"]}
