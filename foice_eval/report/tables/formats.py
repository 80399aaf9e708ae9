"""Any table as CSV, Markdown or LaTeX."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from foice_dataset.support.progress import printable

from ...text import markdown_text, spreadsheet_text
from .table import Column, Table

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
        "\u2192": r"$\rightarrow$",
        "\n": " ",
    }
)
_LINES_ON_A_PAGE = 42
_LATEX_SIZES = {r"\small": 90, r"\footnotesize": 105, r"\scriptsize": 120}  # the characters that fit a line


def to_csv(table: Table) -> str:
    return table.frame.map(_csv_cell).rename(columns=_csv_cell).to_csv(index=False, lineterminator="\n")


def _csv_cell(value: Any) -> Any:
    return printable(spreadsheet_text(value)) if isinstance(value, str) else value


def to_markdown(table: Table) -> str:
    body = zip(*map(_markdown_cells, table.columns), strict=True)
    rule = ["---:" if column.is_number else "---" for column in table.columns]
    rows = "".join(f"| {' | '.join(line)} |\n" for line in (map(_escape_markdown, table.titles), rule, *body))
    caption = _escape_markdown(f"{table.title}. {table.note}" if table.title else table.note)
    return f"{rows}\n{caption}\n" if caption else rows


def _markdown_cells(column: Column) -> list[str]:
    cells = zip_longest(map(_escape_markdown, column.flat()), column.bold)
    return [f"**{cell}**" if is_bold else cell for cell, is_bold in cells]


def _escape_markdown(text: str) -> str:
    return markdown_text(printable(text))


def to_latex(table: Table) -> str:
    """Floats that need booktabs alone. A table with no title is a plain tabular, which needs no package."""
    if table.to_latex:
        return table.to_latex(table)
    if table.title and _latex_size(table) == r"\tiny" and any(any(each.asides) for each in table.columns):
        table = replace(table, columns=list(map(_with_asides_below, table.columns)))
    body = [_row(map(escape_latex, line)) for line in table.lines()]
    if not table.title:
        head = _row(map(escape_latex, table.titles))
        span = rf"\multicolumn{{{len(table.columns)}}}{{p{{0.9\linewidth}}}}"
        foot = [_row([rf"{span}{{\footnotesize {escape_latex(table.note)}}}"])] if table.note else []
        return _tabular(table, [r"\hline", head, r"\hline", *body, r"\hline", *foot]) + "\n"
    head = _row(map(_stack_title, table.columns))
    lines = [r"% Needs \usepackage{booktabs}."]
    for start in range(0, len(body), _LINES_ON_A_PAGE):  # a float cannot break across pages
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.note}"
        page = body[start : start + _LINES_ON_A_PAGE]
        lines += [
            r"\begin{table}[htbp]",
            rf"\centering{_latex_size(table)}\setlength{{\tabcolsep}}{{3pt}}",
            rf"\caption{{{escape_latex(caption)}}}",
            *([rf"\label{{{table.label}}}"] if table.label and not start else []),
            r"\smallskip",
            r"\makebox[\linewidth]{%",  # one that is wider than the text stays centred, and so on the page
            _tabular(table, [r"\toprule", head, r"\midrule", *page, r"\bottomrule"]) + "}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _title_lines(column: Column) -> list[str]:
    """Broken between words, so that a title does not widen its column."""
    width = max(8, *map(len, [*column.flat(), *column.title.split()]))
    return textwrap.wrap(column.title, width, break_on_hyphens=False) or [""]


def _stack_title(column: Column) -> str:
    first, *others = map(escape_latex, _title_lines(column))
    lines = r"\\".join([first, *others])
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{_alignment(column)}@{{}}}}{lines}\end{{tabular}}" if others else first
    )


def _alignment(column: Column) -> str:
    return "r" if column.is_number else "l"


def _with_asides_below(column: Column) -> Column:
    texts = [text for pair in zip_longest(column.texts, column.asides, fillvalue="") for text in pair]
    return replace(column, texts=texts, asides=())


def escape_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(table: Table, lines: Sequence[str]) -> str:
    alignment = "".join(map(_alignment, table.columns))
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])


def _latex_size(table: Table) -> str:
    width = sum(1 + max(map(len, [*_title_lines(column), *column.flat()])) for column in table.columns)
    return next((size for size, most in _LATEX_SIZES.items() if width <= most), r"\tiny")


class TextFormat(NamedTuple):
    title: str
    ending: str
    write: Callable[[Table], str]


TEXT_FORMATS = {
    "csv": TextFormat("CSV", "csv", to_csv),
    "markdown": TextFormat("Markdown", "md", to_markdown),
    "latex": TextFormat("LaTeX", "tex", to_latex),
}
