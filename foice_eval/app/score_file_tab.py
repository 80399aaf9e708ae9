"""Score file: the same results from anyone's scores, with no model."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import gradio as gr
import pyarrow as pa
import pyarrow.parquet as pq

from foice_eer_metric import InputError

from ..results.rows import Measuring
from ..results.runs import RunData
from ..results.score_files import Reading, ScoreFile, as_run, read_scores, summary
from . import limits
from .results_view import ResultsView
from .serving import PAGE_ONLY, SHARED_WORKERS, Scratch, html_slot, serving

EXAMPLE = Path(__file__).with_name("simulated_scores.csv")


def add_score_file_tab(scratch: Scratch) -> None:
    def metrics(scores: str | None, key: str | None, higher_is: Literal["fake", "real"]) -> dict[str, Any]:
        with serving(gr.Progress()):
            return summary(*_measured(scores, key, higher_is), Measuring())

    def show(scores: str | None, key: str | None, higher_is: Literal["fake", "real"]) -> list[Any]:
        with serving(gr.Progress()):
            return view.shown(_measured(scores, key, higher_is)[1], scratch.new_folder())

    with gr.Row():
        scores = gr.File(label="Scores: an id and a score on each line", height=170, elem_id="scores-file")
        key = gr.File(label="Key: ids and labels, if the scores have none", height=170)
        with gr.Column():
            higher_is = gr.Radio(
                ["fake", "real"],
                value="fake",
                label="A higher score means",
                info="ASVspoof systems use real.",
            )
            button = gr.Button("Compute", variant="primary")
            gr.Examples([[str(EXAMPLE)]], scores, example_labels=["Simulated scores"], cache_examples=False)
    status = html_slot(min_height=40)
    view = ResultsView()
    inputs = [scores, key, higher_is]
    button.click(show, inputs, view.outputs, show_progress_on=status, **PAGE_ONLY)
    gr.Button(visible=False).click(
        metrics, inputs, gr.JSON(visible=False), api_name="metrics", **SHARED_WORKERS
    )


def _measured(
    scores: str | None, key: str | None, higher_is: Literal["fake", "real"]
) -> tuple[ScoreFile, RunData]:
    if not scores:
        raise InputError("Upload a score file first.")
    for path in (Path(name) for name in (scores, key) if name):
        _refuse_if_too_long(path)
    file = read_scores(Path(scores), Reading(Path(key) if key else None, higher_is))
    groups = file.scores[file.scores.label == 1].groupby(["detector", "generator", "condition"]).ngroups
    if max(groups, file.scores.groupby(["detector", "condition"]).ngroups) > limits.RESULT_ROWS:
        raise InputError(f"The table would pass the limit of {limits.RESULT_ROWS} rows; use `foice metrics`.")
    return file, as_run(file, Measuring())


def _refuse_if_too_long(path: Path) -> None:
    data = path.read_bytes()
    is_too_long = max(data.count(b"\n"), data.count(b"\r")) > limits.SCORE_ROWS + 100
    if data.startswith(b"PAR1"):
        with suppress(pa.ArrowException):  # the reader says what is wrong
            metadata = pq.read_metadata(path)
            groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            is_too_long = metadata.num_rows > limits.SCORE_ROWS or unpacked > 10e6 * limits.FILE_MEGABYTES
    if is_too_long:
        raise InputError(f"{path.name} is past the limit of {limits.SCORE_ROWS:,} rows; use `foice metrics`.")
