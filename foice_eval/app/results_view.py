"""Results on the page, with a threshold that moves without scoring again."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from ..report.figures import galleries
from ..report.page import render, render_part
from ..report.sentences import cautions, conclusion
from ..report.tables.results import results_table
from ..results.rows import ALL_GENERATORS, Measuring, Threshold, result_rows
from ..results.runs import REPORT, RESULTS, SCORES, RunData, write_run
from . import limits
from .serving import PAGE_ONLY, html_slot, page_part, serving


class ResultsView:
    """Create it inside a layout. `shown(run, folder)` gives the values for `outputs`."""

    def __init__(self) -> None:
        self.state = gr.State(time_to_live=60 * limits.KEEP_MINUTES)
        with gr.Column(visible=False) as self.section:
            self.summary = html_slot()
            self.threshold = gr.Slider(
                -10, 10, 0, step=0.01, label="Threshold", info="Scores at or above it are called fake."
            )
            self.table = html_slot()
            self.charts = html_slot()
            self.downloads = gr.File(
                label="Download the report and the scores", file_count="multiple", interactive=False
            )
        self.outputs = [
            self.state,
            self.section,
            self.summary,
            self.threshold,
            self.table,
            self.charts,
            self.downloads,
        ]
        self.threshold.change(
            _table_at,
            [self.state, self.threshold],
            self.table,
            trigger_mode="always_last",
            show_progress="hidden",
            **PAGE_ONLY,
        )

    def shown(self, run: RunData, folder: Path) -> list[Any]:
        write_run(run, render(run), folder)
        threshold, scores = run.results[0]["threshold"], run.scores.score
        low, high = math.floor(min(scores.min(), threshold)), math.ceil(max(scores.max(), threshold + 0.01))
        audit = [render_part("audit_findings", run.audit)] if run.audit else []
        return [
            run,
            gr.Column(visible=True),
            page_part(render_part("summary", conclusion(run), cautions(run))),
            gr.Slider(low, high, threshold),
            page_part(render_part("results", results_table(run))),
            page_part(render_part("charts", galleries(run)), *audit),
            [str(folder / name) for name in (REPORT, SCORES, RESULTS)],
        ]


def _table_at(run: RunData | None, threshold: float | None) -> Any:
    if run is None or threshold is None:
        return gr.skip()
    with serving(gr.Progress()):
        first, rows = run.results[0], run.results
        if threshold != first["threshold"]:
            moved = dict.fromkeys(run.scores.detector.unique(), Threshold(threshold, "slider"))
            pooled = first["generator"] == ALL_GENERATORS
            rows = result_rows(run.scores, moved, Measuring(score_type=first["score_type"]), pooled)
        return page_part(render_part("results", results_table(replace(run, results=rows))))
