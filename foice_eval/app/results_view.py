"""Results on the page, with a threshold that moves without scoring again."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from ..report import page
from ..report.cautions import cautions
from ..report.figures.galleries import further_galleries, main_galleries
from ..report.page import render, render_part
from ..report.sentences import conclusion
from ..results.analysis import analyse
from ..results.rows import Measuring, Threshold
from ..results.runs import REPORT, RESULTS, SCORES, RunData, write_run
from ..results.slicing import Slicing
from . import limits
from .serving import PAGE_ONLY, html_slot, page_part, serving

_STEP = 0.01


class ResultsView:
    """Create it inside a layout. `shown(run, folder)` gives the values for `outputs`."""

    def __init__(self) -> None:
        self.state = gr.State(time_to_live=60 * limits.KEEP_MINUTES)
        with gr.Column(visible=False) as self.section:
            self.summary = html_slot()
            self.threshold = gr.Slider(-10, 10, 0, step=_STEP)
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
            _tables_at,
            [self.state, self.threshold],
            self.table,
            trigger_mode="always_last",
            show_progress="hidden",
            **PAGE_ONLY,
        )

    def shown(self, run: RunData, folder: Path) -> list[Any]:
        write_run(run, render(run), folder)
        charts = render_part("charts", main_galleries(run), further_galleries(run))
        return [
            run,
            gr.Column(visible=True),
            page_part(render_part("summary", conclusion(run), cautions(run))),
            _slider(run),
            _tables(run),
            page_part(charts, render_part("audits", run.audits)),
            [str(folder / name) for name in (REPORT, SCORES, RESULTS)],
        ]


def _common_threshold(run: RunData) -> float | None:
    values = {row["threshold"] for row in run.pooled}
    return values.pop() if len(values) == 1 else None


def _slider(run: RunData) -> gr.Slider:
    common, scores = _common_threshold(run), run.scores.score
    if common is None:
        reach = math.ceil(scores.max() - scores.min()) + 1
        return gr.Slider(
            -reach,
            reach,
            0,
            label="Shift the thresholds",
            info="Each detector has its own, and this is added to it.",
        )
    low, high = math.floor(min(scores.min(), common)), math.ceil(max(scores.max(), common + _STEP))
    return gr.Slider(low, high, common, label="Threshold", info="Scores at or above it are called fake.")


def _tables(run: RunData) -> str:
    placed = [*page.overview_tables(run), *page.generator_tables(run), *page.slice_tables(run)]
    return page_part(render_part("tables", placed))


def _tables_at(run: RunData | None, position: float | None) -> Any:
    if run is None or position is None:
        return gr.skip()
    with serving(gr.Progress()):
        return _tables(_moved(run, position))


def _moved(run: RunData, position: float) -> RunData:
    common = _common_threshold(run)
    # The browser may round the slider's first value to its step, and that is no move.
    if abs(position - (common or 0)) < 0.6 * _STEP:
        return run
    thresholds = {
        row["detector"]: Threshold(row["threshold"] + position if common is None else position, "slider")
        for row in run.pooled
    }
    made = run.provenance
    measuring = Measuring(made["method"], run.pooled[0]["score_type"])
    slicing = Slicing(by=made.get("by", []), cross=made.get("cross", []))
    return replace(analyse(run.scores, thresholds, measuring, slicing, made), provenance=made)
