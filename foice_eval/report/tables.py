"""The results in the paper's form, for the page, the terminal, CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..results.records import Rate, ResultRow, interval_of
from ..text import markdown_text, percent

RATE_TITLES: dict[Rate, str] = {
    "eer": "EER",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "far": "FAR",
    "frr": "FRR",
}
_THRESHOLD_SOURCES = {
    "default": "the default",
    "given": "chosen by the user",
    "slider": "moved by hand on these same clips, which flatters them",
    "validation": "fixed on the validation split",
}
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, a bracket or a star would be read as an option
    "*": "{*}",
}


@dataclass(frozen=True)
class ResultsTable:
    name_titles: list[str]
    rate_titles: list[str]
    names: list[list[str]]
    rates: list[list[tuple[str, str]]]  # in percent: the value, and its interval
    note: str

    @property
    def titles(self) -> list[str]:
        return [*self.name_titles, *(f"{title} %" for title in self.rate_titles)]

    def lines(self) -> list[list[str]]:
        """Flat rows, in which only EER keeps its interval."""
        return [
            [*names, f"{eer} ({interval})" if interval else eer, *(value for value, _ in others)]
            for names, ((eer, interval), *others) in zip(self.names, self.rates, strict=True)
        ]


def results_table(rows: Sequence[ResultRow]) -> ResultsTable:
    # A second decimal only where there are clips enough to give it meaning.
    digits = 2 if any(row["n_real"] + row["n_fake"] >= 2000 for row in rows) else 1
    names = _all_names(rows)
    rates = [
        [
            (
                percent(row[rate], digits),
                "\u2013".join(percent(end, digits) for end in interval_of(row, rate) or ()),
            )
            for rate in RATE_TITLES
        ]
        for row in rows
    ]
    return ResultsTable(
        list(names[0]),
        list(RATE_TITLES.values()),
        [list(each.values()) for each in names],
        rates,
        _reading_note(rows),
    )


def _reading_note(rows: Sequence[ResultRow]) -> str:
    units = " or ".join(sorted({row["resampled"] for row in rows}))
    values = sorted({row["threshold"] for row in rows})
    threshold = f"of {values[0]:.3g}" if len(values) == 1 else "of each detector"
    return (
        f"95 % intervals resample {units}. FAR is the share of fakes accepted, FRR of real clips rejected. "
        f"All but EER are at the threshold {threshold} ({_THRESHOLD_SOURCES[rows[0]['threshold_source']]})."
    )


def _all_names(rows: Sequence[ResultRow]) -> list[dict[str, str]]:
    seeds = {row.get("seed") for row in rows} - {None}
    return [_names(row, len(seeds) > 1) for row in rows]


def _names(row: ResultRow, with_seed: bool) -> dict[str, str]:
    if "training" not in row:
        return {"Detector": row["detector"], "Generator": row["generator"], "Condition": row["condition"]}
    return {
        "Detector": row["base"],
        "Training": row["training"]
        + (f", seed {row['seed']}" if with_seed and row["seed"] is not None else ""),
        "Generator": row["generator"],
        "Role": row["role"],
        "Condition": row["condition"],
    }


def to_csv(rows: Sequence[ResultRow]) -> str:
    """Fractions at full precision, with both ends of every interval."""
    text = io.StringIO()
    writer = csv.writer(text)
    rates = [f"{rate}{end}" for rate in RATE_TITLES for end in ("", "_low", "_high")]
    named = _all_names(rows)
    writer.writerow([*map(str.lower, named[0]), "n_real", "n_fake", "threshold", *rates])
    for row, own in zip(rows, named, strict=True):
        # A spreadsheet runs a cell that starts like a formula.
        names = [f"'{name}" if re.match(r"\s*[=+\-@]|[\t\r]", name) else name for name in own.values()]
        figures = [
            each for rate in RATE_TITLES for each in (row[rate], *(interval_of(row, rate) or (None, None)))
        ]
        writer.writerow([*names, row["n_real"], row["n_fake"], row["threshold"], *figures])
    return text.getvalue()


def to_markdown(rows: Sequence[ResultRow]) -> str:
    table = results_table(rows)
    rule = ["---"] * len(table.name_titles) + ["---:"] * len(table.rate_titles)
    body = [[markdown_text(cell) for cell in line] for line in table.lines()]
    return "".join(f"| {' | '.join(line)} |\n" for line in (table.titles, rule, *body))


def to_latex(rows: Sequence[ResultRow]) -> str:
    table = results_table(rows)
    escapes = str.maketrans({**_LATEX, "\u2013": "--", "\n": " ", "\r": " "})
    head, *body = (
        " & ".join(cell.translate(escapes) for cell in line) + r" \\"
        for line in (table.titles, *table.lines())
    )
    columns = "l" * len(table.name_titles) + "r" * len(table.rate_titles)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            head,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "",
        ]
    )


EXPORTS: dict[str, tuple[str, Callable[[Sequence[ResultRow]], str]]] = {
    "CSV": ("csv", to_csv),
    "Markdown": ("md", to_markdown),
    "LaTeX": ("tex", to_latex),
}
