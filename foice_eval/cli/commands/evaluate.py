"""`foice evaluate`."""

from pathlib import Path

from foice_dataset.support import processes
from foice_dataset.support.progress import note

from ...report.terminal import show_json, show_limits, show_run
from ...report.verdict import gate_lines
from ...results.run import Run
from ...results.storage import REPORT
from ...workflows.evaluate import evaluate

__all__ = ["evaluate", "show"]

GATE_EXIT_CODE = 3


def show(run: Run, out: Path, json: bool) -> int:
    if processes.rank() != 0:
        return 0
    if json:
        show_limits(run)
        show_json(run.record)
    else:
        show_run(run, out / REPORT)
    if run.gate:
        note("\n".join(gate_lines(run.gate)))
    return GATE_EXIT_CODE if run.gate and not run.gate["passed"] else 0
