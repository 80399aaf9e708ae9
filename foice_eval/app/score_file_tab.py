"""Score file: the same results from anyone's scores, with no model."""

from pathlib import Path
from typing import Any

import gradio as gr

from foice_eer_metric import InputError

from ..results.rows import Measuring
from ..results.runs import RunData
from ..results.score_files import Reading, ScoreFile, read_scores
from ..results.score_files.summary import as_run, summary
from ..results.slicing import Slicing
from .results_view import ResultsView
from .serving import PAGE_ONLY, SHARED_WORKERS, Scratch, html_slot, serving
from .table_limits import refuse_if_too_large, refuse_if_too_long

EXAMPLE = Path(__file__).with_name("simulated_scores.csv")
AUTO = "auto"
LABELS = {
    "key": "Key",
    "higher_is": "A higher score means",
    "score_type": "Score type",
    "columns": "Columns",
    "key_columns": "Key columns",
    "real_label": "Real label",
}


def add_score_file_tab(scratch: Scratch) -> None:
    # The endpoint's fields take their names from here.
    def metrics(
        scores: str | None,
        key: str | None,
        higher_is: str,
        score_type: str,
        columns: str,
        key_columns: str,
        real_label: str,
        where: str,
        by: str,
        cross: str,
    ) -> dict[str, Any]:
        with serving(gr.Progress()):
            fields = higher_is, score_type, columns, key_columns, real_label, where, by, cross
            return summary(*_measured(scores, key, *fields), Measuring())

    def show(*fields: Any) -> list[Any]:
        with serving(gr.Progress()):
            file, run = _measured(*fields)
            return [" ".join(file.provenance["reading"]), *view.shown(run, scratch.new_folder())]

    with gr.Row():
        scores = gr.File(label="Scores: an id and a score on each line", height=170, elem_id="scores-file")
        key = gr.File(label="Key: ids and labels, if the scores have none", height=170)
        with gr.Column():
            higher_is = gr.Radio(
                [AUTO, "fake", "real"],
                value=AUTO,
                label=LABELS["higher_is"],
                info="Auto is as the column's name says, or fake. ASVspoof systems use real.",
            )
            button = gr.Button("Compute", variant="primary")
            gr.Examples([[str(EXAMPLE)]], scores, example_labels=["Simulated scores"], cache_examples=False)
    with gr.Accordion("How to read the files", open=False), gr.Row():
        reading = [
            gr.Dropdown(
                [AUTO, "probability", "log_probability", "log_odds"], value=AUTO, label=LABELS["score_type"]
            ),
            gr.Textbox("", label=LABELS["columns"], placeholder="id=1,score=3"),
            gr.Textbox("", label=LABELS["key_columns"], placeholder="id=file,label=key"),
            gr.Textbox("", label=LABELS["real_label"], placeholder="1"),
        ]
    with gr.Accordion("Slices, by any column of the scores or the key", open=False), gr.Row():
        slices = [
            gr.Textbox("", label="Where", info="Only these clips.", placeholder="codec=alaw,gsm; phase=eval"),
            gr.Textbox("", label="By", info="A result for each value.", placeholder="codec"),
            gr.Textbox(
                "", label="Cross", info="Each real group against each generator.", placeholder="corpus"
            ),
        ]
    status = html_slot(min_height=40)
    was_read = gr.Textbox(label="What was read", interactive=False, lines=2, elem_id="was-read")
    view = ResultsView()
    inputs = [scores, key, higher_is, *reading, *slices]
    button.click(show, inputs, [was_read, *view.outputs], show_progress_on=status, **PAGE_ONLY)
    gr.Button(visible=False).click(
        metrics, inputs, gr.JSON(visible=False), api_name="metrics", **SHARED_WORKERS
    )


def _measured(scores: str | None, key: str | None, *fields: Any) -> tuple[ScoreFile, RunData]:
    if not scores:
        raise InputError("Upload a score file first.")
    higher_is, score_type, columns, key_columns, real_label, where, by, cross = fields
    for path in (Path(name) for name in (scores, key) if name):
        refuse_if_too_long(path)
    slicing = Slicing.of([each for each in (where or "").split(";") if each.strip()], by, cross)
    reading = Reading(
        Path(key) if key else None,
        None if higher_is == AUTO else higher_is,
        None if score_type == AUTO else score_type,
        columns,
        key_columns,
        real_label,
        where=slicing.where,
        sliced_by=[*slicing.by, *slicing.cross],
        controls=LABELS,
        threshold_remedy="If they are on another scale, move the Threshold slider.",
    )
    file = read_scores(Path(scores), reading)
    refuse_if_too_large(file, slicing)
    return file, as_run(file, Measuring(), slicing)
