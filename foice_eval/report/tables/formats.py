"""Any table as CSV, Markdown or LaTeX."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from foice_dataset.support.progress import printable

from ...text import markdown_text, spreadsheet_text
from .table import Field, Table

_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after a row's end, a bracket or a star would be read as an option
        "*": "{*}",
        "\u2013": "--",
        "\n": " ",
    }
)
_LINES_ON_A_PAGE = 42
_LATEX_SIZES = {r"\small": 90, r"\footnotesize": 105, r"\scriptsize": 120}  # the characters that fit a line


def to_csv(table: Table) -> str:
    """Fractions at full precision, with both ends of every interval."""
    fields = {key: values for column in table.columns for key, values in column.fields.items()}
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_line, (list(fields), *zip(*fields.values(), strict=True))))
    return text.getvalue()


def _csv_line(fields: Iterable[Field]) -> list[Field]:
    return [printable(spreadsheet_text(each)) if isinstance(each, str) else each for each in fields]


def to_markdown(table: Table) -> str:
    return f"{bare_markdown(table)}\n{_markdown(f'{table.title}. {table.note}')}\n"


def bare_markdown(table: Table) -> str:
    head, *body = (list(map(_markdown, line)) for line in (table.titles, *table.lines()))
    rule = ["---:" if column.is_number else "---" for column in table.shown]
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def _markdown(text: str) -> str:
    return markdown_text(printable(text))


def to_latex(table: Table) -> str:
    """Floats that need booktabs alone. A float cannot break across pages, so a long table makes several."""
    body = list(map(_latex_line, table.lines()))
    head = [*_latex_groups(table), _latex_line(column.title or "" for column in table.shown)]
    lines = [r"% Needs \usepackage{booktabs}."]
    for start in range(0, len(body), _LINES_ON_A_PAGE):
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.note}"
        lines += [
            r"\begin{table}[htbp]",
            rf"\centering{_latex_size(table)}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\caption{{{_latex(caption)}}}",
            r"\smallskip",
            _tabular(
                table,
                [r"\toprule", *head, r"\midrule", *body[start : start + _LINES_ON_A_PAGE], r"\bottomrule"],
            ),
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def bare_latex(table: Table) -> str:
    """A tabular that needs no package."""
    head, *body = map(_latex_line, (table.titles, *table.lines()))
    return _tabular(table, [r"\hline", head, r"\hline", *body, r"\hline"]) + "\n"


def _tabular(table: Table, lines: Sequence[str]) -> str:
    alignment = "".join("r" if column.is_number else "l" for column in table.shown)
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])


def _latex_size(table: Table) -> str:
    width = sum(1 + max(map(len, [column.title or "", *column.flat()])) for column in table.shown)
    return next((size for size, most in _LATEX_SIZES.items() if width <= most), r"\tiny")


def _latex_groups(table: Table) -> list[str]:
    """The headings that span several columns, and the rules under them."""
    cells, rules, start = [], [], 1
    for group, span in table.groups:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
        start += span
    return [" & ".join(cells) + r" \\", " ".join(rules)] if rules else []


def _latex_line(cells: Iterable[str]) -> str:
    return " & ".join(map(_latex, cells)) + r" \\"


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


class TextFormat(NamedTuple):
    title: str
    ending: str
    write: Callable[[Table], str]
    write_bare: Callable[[Table], str]  # the rows alone, for a document that has its own caption


TEXT_FORMATS = {
    "csv": TextFormat("CSV", "csv", to_csv, to_csv),
    "markdown": TextFormat("Markdown", "md", to_markdown, bare_markdown),
    "latex": TextFormat("LaTeX", "tex", to_latex, bare_latex),
}
