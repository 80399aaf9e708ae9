"""Text, tables and JSON on standard output."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from foice_dataset.support.files import to_json
from foice_dataset.support.progress import printable


def say(text: str) -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    print(to_json(value), end="")


def show_table(titles: Sequence[str], lines: Sequence[Sequence[str]], names: int) -> None:
    """The first `names` columns are text and the rest are numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(titles):
        table.add_column(Text(printable(title)), justify="left" if index < names else "right")
    for line in lines:
        table.add_row(*(Text(printable(cell)) for cell in line))
    Console(width=10_000).print(table)  # a long line is better than a figure cut short


def show_run(run: Any, report: Any = None) -> None:
    """A run on one screen, ending with its finding."""
    from ..cli.results import show_results

    show_results(run)
