"""Score file: the same results from anyone's scores, with no model."""

from pathlib import Path
from typing import Any

import gradio as gr

from ...results.rows import Measuring
from ..inputs.examples import example_scores
from ..inputs.score_files import AUTO, DIRECTIONS, SCORE_TYPES, ScoreForm, measured
from ..outcomes.result import Result
from ..outcomes.runs import shown
from ..outcomes.thresholds import Measurement, Moved
from ..space import Space
from .area import ResultArea
from .controls import add_examples

LABELS = {
    "key": "Key",
    "higher_is": "A higher score means",
    "score_type": "Score type",
    "columns": "Columns",
    "key_columns": "Key columns",
    "real_label": "Real label",
    "where": "Where",
    "by": "By",
    "cross": "Cross",
    "fake_label": "Fake label",
    "partial": "Go on past missing ids",
}


def add_score_file_tab(space: Space) -> None:
    fields: dict[str, Any] = {}

    def add_text(name: str, placeholder: str, info: str | None = None) -> None:
        fields[name] = gr.Textbox("", label=LABELS[name], placeholder=placeholder, info=info)

    with gr.Row():
        fields["scores"] = gr.File(
            label="Scores: an id and a score a line", height=110, min_width=260, elem_id="scores-file"
        )
        fields["key"] = gr.File(
            label="Key: labels, if the scores have none", height=110, min_width=260, elem_id="key-file"
        )
        direction = "Auto is as the column's name says, or fake. ASVspoof systems use real."
        fields["higher_is"] = gr.Radio(DIRECTIONS, value=AUTO, label=LABELS["higher_is"], info=direction)
    examples = gr.Column()
    with gr.Accordion("How to read the files", open=False):
        with gr.Row():
            add_text("columns", "id=1,score=3")
            add_text("key_columns", "id=file,label=key")
            add_text("real_label", "1")
            add_text("fake_label", "0")
        with gr.Row():
            fields["score_type"] = gr.Dropdown(SCORE_TYPES, value=AUTO, label=LABELS["score_type"])
            fields["partial"] = gr.Checkbox(label=LABELS["partial"], info="The ids left out are listed.")
    with gr.Accordion("Slices, by any column of the scores or the key", open=False), gr.Row():
        add_text("where", "codec=alaw,gsm; phase=eval", "Only these clips.")
        add_text("by", "codec", "A result for each value.")
        add_text("cross", "corpus", "Each real group against each generator.")
    ordered = [fields[name] for name in ScoreForm._fields]
    with examples:  # every field is set, or an earlier key or direction would spoil it
        add_examples({"Simulated scores": list(ScoreForm(str(example_scores(space.store))))}, ordered)

    def work(*values: Any) -> Result:
        return shown(Moved.of(measurement(ScoreForm(*values))), space.store)

    ResultArea(space, "Compute", ordered, work, "quick")


def measurement(form: ScoreForm) -> Measurement:
    file, run = measured(form, LABELS, "Move the Threshold slider, or choose a preset.")
    measuring = Measuring(score_type=file.scale.score_type, remedies=file.remedies)
    files = " with ".join(Path(name).name for name in (form.scores, form.key) if name)
    return Measurement(run, measuring, files, LABELS, file.scale)
