"""A run as users hold it: its results, which can be saved with their report."""

from pathlib import Path

from .report.page import render
from .results.runs import RunData, write_run


class Run(RunData):
    """What `evaluate` and `study` return. `Run.open(folder)` reads a stored one.

    Attributes:
        scores: A row for each detector, dataset, condition and clip.
        results: A row of figures for each detector, dataset, generator and condition.
        pooled: The same with all generators together.
        by: A row for each slice that `by` asked for.
        cross: A row for each group of real clips and generator that `cross` asked for.
        cross_summary: For each such group, the mean and the worst generator, and its false alarms.
        own_corpus: Each generator against the real clips of its own corpus.
        leaderboard: The detectors' ranks in each condition.
        shortcuts: How each detector's scores move with silence, loudness and bandwidth, on request.
        provenance: How the run was made.
        skipped: The clips that were left out, with the reasons.
        audits: Each dataset's shortcuts and leaks. `audit` is the first one's.
        study: What fine-tuning changed, in a study.
    """

    def save(self, folder: str | Path) -> None:
        """Write `scores.parquet`, `results.json` and `report.html`."""
        write_run(self, render(self), Path(folder))
