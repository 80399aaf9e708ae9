"""`foice metrics`."""

from pathlib import Path

from ...report.terminal import show_json, show_limits, show_run
from ...results.run import Run
from ...results.summary import summary
from ...workflows.metrics import metrics

__all__ = ["metrics", "show"]


def show(run: Run, report: Path | None, json: bool) -> None:
    if json:
        show_limits(run)
        show_json(summary(run))
    else:
        show_run(run, report)
