"""A run as users hold it: its results, which can be saved with their report."""

from pathlib import Path

from .report.page import render
from .results.runs import RunData, write_run


class Run(RunData):
    """What `evaluate` and `study` return. `Run.open(folder)` reads a stored one.

    Attributes:
        scores: A row for each detector, condition and clip.
        results: A row of figures for each detector, generator and condition.
        provenance: How the run was made.
        skipped: The clips that were left out, with the reasons.
        audit: The dataset's shortcuts and leaks.
        study: What fine-tuning changed, in a study.
    """

    def save(self, folder: Path) -> None:
        """Write `scores.parquet`, `results.json` and `report.html`."""
        write_run(self, render(self), folder)
