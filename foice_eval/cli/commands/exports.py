"""`export`."""

from pathlib import Path

from ...report.tables.formats import TEXT_FORMATS
from ...report.tables.results import results_table
from ...results.runs import RunData


def export(run: Path, style: str) -> None:
    print(TEXT_FORMATS[style].write_bare(results_table(RunData.open(run))), end="")
