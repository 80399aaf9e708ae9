"""A run as text for the terminal."""

from collections.abc import Sequence
from pathlib import Path

from foice_dataset.support import processes

from ..report.cautions import cautions
from ..report.observations import observations
from ..report.sentences import conclusion
from ..report.tables.detectors import shortcuts_table
from ..report.tables.ranking import leaderboard_table
from ..report.tables.results import generators_table, has_several_generators, pooled_table
from ..report.tables.slices import by_table, cross_matrices, cross_summary_table, own_corpus_table
from ..report.tables.table import Table
from ..report.verdict import verdicts
from ..results.runs import REPORT, RunData
from .summary import study_summary
from .terminal import say, show_json, show_table

_MOST_UNASKED_ROWS = 40
_ELSEWHERE = "the HTML report and --json have"


def show_results(run: RunData) -> None:
    """Each dataset's pooled figures, then its generators."""
    generators = generators_table(run)
    _show([pooled_table(run), generators] if has_several_generators(run) else [generators])
    if len(generators) < (rows := len(run.results)):
        say(f"Of the generators' {rows} rows, {_ELSEWHERE} the rest.")


def show_slices(run: RunData) -> None:
    """Whichever of these the run has: slices, own corpus, the leaderboard and shortcuts."""
    is_long = len(run.own_corpus) > _MOST_UNASKED_ROWS
    own_corpus = [] if is_long else [own_corpus_table(run)]
    slices = [by_table(run), *cross_matrices(run), cross_summary_table(run), *own_corpus]
    _show([*slices, leaderboard_table(run), shortcuts_table(run)])
    if is_long:
        say(f"\nFor each generator against the real clips of its own corpus, {_ELSEWHERE} the rows.")


def _show(tables: Sequence[Table]) -> None:
    tables = [table for table in tables if table]
    for table, following in zip(tables, [*tables[1:], None], strict=False):
        say(f"\n{table.title}")
        show_table(table.titles, table.lines(), table.name_count)
        if following is None or following.note != table.note:
            say(table.note)


def show_run(run: RunData, out: Path, json: bool = False) -> None:
    """Of several processes, only the first speaks."""
    if processes.rank() != 0:
        return
    if json:
        show_json(run.record)
        return
    show_results(run)
    show_slices(run)
    changes = verdicts(run.study["cells"]) if run.study else []
    for paragraph in (" ".join(conclusion(run)), *changes, *observations(run), *cautions(run)):
        say(f"\n{paragraph}")
    say(f"\nReport: {(out / REPORT).resolve()}")


def show_summary(run: RunData, out: Path) -> None:
    """A study on one screen. The report has the rest."""
    if processes.rank() == 0 and run.study:
        for line in study_summary(run, run.study, (out / REPORT).resolve()):
            say(line)
