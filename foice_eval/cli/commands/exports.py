"""`export`."""

from pathlib import Path

from ...report.tables import EXPORTS
from ...results.runs import RunData


def export(run: Path, style: str) -> None:
    writers = {name.lower(): writer for name, (_, writer) in EXPORTS.items()}
    print(writers[style](RunData.open(run).results), end="")
