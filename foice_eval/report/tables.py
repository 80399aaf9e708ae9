"""The results in the paper's form, for the page, the terminal, CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..results import Row

RATE_TITLES = {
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
class Table:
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


def percent(rate: float | None, digits: int = 1, sign: str = "") -> str:
    return "n/a" if rate is None else f"{100 * rate:{sign}.{digits}f}"


def results_table(rows: Sequence[Row]) -> Table:
    # A second decimal only where there are clips enough to give it meaning.
    digits = 2 if any(row["n_real"] + row["n_fake"] >= 2000 for row in rows) else 1
    names = [_names(row) for row in rows]
    rates = [
        [
            (
                percent(row[rate], digits),
                "\u2013".join(percent(end, digits) for end in row[f"{rate}_interval"] or ()),
            )
            for rate in RATE_TITLES
        ]
        for row in rows
    ]
    return Table(
        list(names[0]),
        list(RATE_TITLES.values()),
        [list(each.values()) for each in names],
        rates,
        _reading_note(rows),
    )


def _reading_note(rows: Sequence[Row]) -> str:
    units = " or ".join(sorted({row["resampled"] for row in rows}))
    values = sorted({row["threshold"] for row in rows})
    threshold = f"of {values[0]:.3g}" if len(values) == 1 else "of each detector"
    return (
        f"95 % intervals resample {units}. FAR is the share of fakes accepted, FRR of real clips rejected. "
        f"All but EER are at the threshold {threshold} ({_THRESHOLD_SOURCES[rows[0]['threshold_source']]})."
    )


def _names(row: Row) -> dict[str, str]:
    if "training" not in row:
        return {"Detector": row["detector"], "Generator": row["generator"], "Condition": row["condition"]}
    has_own_seed = row["detector"].endswith(f"-seed{row['seed']}")
    return {
        "Detector": row["base"],
        "Training": row["training"] + (f", seed {row['seed']}" if has_own_seed else ""),
        "Generator": row["generator"],
        "Role": row["role"],
        "Condition": row["condition"],
    }


def to_csv(rows: Sequence[Row]) -> str:
    """Fractions at full precision, with both ends of every interval."""
    text = io.StringIO()
    writer = csv.writer(text)
    rates = [f"{rate}{end}" for rate in RATE_TITLES for end in ("", "_low", "_high")]
    writer.writerow([*map(str.lower, _names(rows[0])), "n_real", "n_fake", "threshold", *rates])
    for row in rows:
        # A spreadsheet runs a cell that starts like a formula.
        names = [
            f"'{name}" if re.match(r"\s*[=+\-@]|[\t\r]", name) else name for name in _names(row).values()
        ]
        figures = [
            each for rate in RATE_TITLES for each in (row[rate], *(row[f"{rate}_interval"] or (None, None)))
        ]
        writer.writerow([*names, row["n_real"], row["n_fake"], row["threshold"], *figures])
    return text.getvalue()


def to_markdown(rows: Sequence[Row]) -> str:
    table = results_table(rows)
    rule = ["---"] * len(table.name_titles) + ["---:"] * len(table.rate_titles)
    body = [[markdown_text(cell) for cell in line] for line in table.lines()]
    return "".join(f"| {' | '.join(line)} |\n" for line in (table.titles, rule, *body))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def to_latex(rows: Sequence[Row]) -> str:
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


EXPORTS: dict[str, tuple[str, Callable[[Sequence[Row]], str]]] = {
    "CSV": ("csv", to_csv),
    "Markdown": ("md", to_markdown),
    "LaTeX": ("tex", to_latex),
}
