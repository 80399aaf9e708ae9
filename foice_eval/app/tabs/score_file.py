"""Score file: the same results from anyone's scores, with no model."""

from pathlib import Path
from typing import Any, get_args

import gradio as gr

from foice_eer_metric import InputError
from foice_eer_metric.records import ScoreType

from ...results.run import Run, measure_run
from ...results.score_files import read_scores
from ...text import counted, share
from ...workflows.metrics import reading_of
from ..area import ResultArea
from ..jobs import step
from ..parts import Offer, Result, naming_controls, part
from ..run_view import RunView
from ..space import Space
from ..store import Store
from ..table_limits import refuse_if_too_large, refuse_if_too_long
from ..uploads import example_scores, uploaded
from .controls import split_where

AUTO = "auto"
DIRECTIONS = (AUTO, "fake", "real")
SCORE_TYPES = (AUTO, *get_args(ScoreType))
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
    "threshold": "Threshold",
}


def add_score_file_tab(space: Space) -> None:
    fields: dict[str, Any] = {}

    def add_text(name: str, placeholder: str, info: str | None = None) -> None:
        fields[name] = gr.Textbox("", label=LABELS[name], placeholder=placeholder, info=info)

    gr.Markdown("You have a detector's scores already. How good are they? No audio or model is needed.")
    with gr.Row():
        fields["scores"] = gr.File(
            label="Scores: an id and a score on each line", height=110, min_width=260, elem_id="scores-file"
        )
        fields["key"] = gr.File(
            label="Key: labels, if the scores have none", height=110, min_width=260, elem_id="key-file"
        )
        direction = "Auto follows the column's name and the file's format, and asks if they leave it unclear."
        fields["higher_is"] = gr.Radio(DIRECTIONS, value=AUTO, label=LABELS["higher_is"], info=direction)
    with gr.Row(elem_classes="examples") as examples:
        gr.HTML("Try an example:", padding=False)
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
        add_text("cross", "corpus", "Each group of real clips against each generator.")
    area = ResultArea(space, "Compute", fields, lambda **values: show_scores(space.store, **values), "quick")
    # Every field is set, or an earlier key or direction would spoil the example.
    example = {name: each.value for name, each in fields.items()} | {
        "scores": str(example_scores(space.store))
    }
    area.add_examples(examples, {"Simulated scores": example})


def show_scores(store: Store, **fields: Any) -> Result:
    try:
        with naming_controls(LABELS):
            run = measure_upload(**fields)
    except InputError as error:
        if error.code not in ("unclear_direction", "unclear_labels"):
            raise
        question, offers = _both_readings(error)
        return Result(part("notice", question), "", [store.new_folder()], offers)
    facts = {
        "Files": " with ".join(Path(name).name for name in (fields["scores"], fields.get("key")) if name)
    }
    offers = []
    if bare := run.provenance.get("bare_labels"):
        counts = run.scores.drop_duplicates(["dataset", "id"]).label.value_counts()
        facts["Labels"] = (
            f"{bare['fake']} was taken for fake ({counted(counts.get(1, 0), 'clip')}), "
            f"and {bare['real']} for real ({counts.get(0, 0):,})"
        )
        offers = [Offer(f"Swap the labels: {bare['real']} is fake", _fake_label(bare["real"]))]
    return RunView.of(run, facts, LABELS, offers=offers).show(store)


def measure_upload(scores: str | None, key: str | None = None, where: str = "", **fields: Any) -> Run:
    """For the page and the endpoint alike."""
    if not scores:
        raise InputError("Upload a score file first.")
    files = {"scores": uploaded(scores), "key": uploaded(key) if key else None}
    step(f"Reading {Path(scores).name}")
    for path in filter(None, files.values()):
        refuse_if_too_long(path)
    given = {name: value for name, value in fields.items() if value and value != AUTO}
    run, _ = read_scores(scores, reading_of(given | {"key": files["key"], "where": split_where(where)}))
    refuse_if_too_large(run)
    step("Measuring")
    return measure_run(run)


def _both_readings(error: InputError) -> tuple[str, list[Offer]]:
    eers = {side: share(error.data[f"eer_if_{side}"]) for side in ("fake", "real")}
    if error.code == "unclear_direction":
        question = (
            "Does a higher score mean fake or real? The file does not say, and the two give opposite results."
        )
        return question, [
            Offer(f"Higher means {side}: EER {eer}", {"higher_is": side}) for side, eer in eers.items()
        ]
    label = str(error.data["label"])
    changes = {"fake": _fake_label(label), "real": {"real_label": label, "fake_label": ""}}
    question = (
        f"Does the label {label} mean fake or real? The file does not say, and the two give opposite results."
    )
    return question, [Offer(f"{label} means {side}: EER {eer}", changes[side]) for side, eer in eers.items()]


def _fake_label(label: str) -> dict[str, str]:
    return {"fake_label": label, "real_label": ""}
