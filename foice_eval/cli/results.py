"""A run as text for the terminal."""

from collections.abc import Sequence
from pathlib import Path

from .. import processes
from ..report.sentences import cautions, conclusion
from ..report.tables import results_table
from ..results.records import ResultRow
from ..results.runs import REPORT, RunData
from .terminal import say, show_json, show_table


def show_results(rows: Sequence[ResultRow]) -> None:
    table = results_table(rows)
    show_table(table.titles, table.lines(), len(table.name_titles))
    say(table.note)


def show_run(run: RunData, out: Path, json: bool = False) -> None:
    """Of several processes, only the first speaks."""
    if processes.rank() != 0:
        return
    if json:
        show_json(run.record)
        return
    show_results(run.results)
    for paragraph in (*conclusion(run), *cautions(run), f"Report: {(out / REPORT).resolve()}"):
        say(f"\n{paragraph}")
