"""`foice demo`."""

from pathlib import Path

from ...report.terminal import show_run
from ...results.run import Run
from ...results.storage import REPORT
from ...workflows.demo import demo

__all__ = ["demo", "show"]


def show(run: Run, out: Path) -> None:
    show_run(run, out / REPORT)
