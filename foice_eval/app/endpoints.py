"""The two endpoints. Their fields are their own, so that no control of the page converts them."""

import html
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from gradio_client import handle_file

from ..results.rows import Measuring
from ..results.score_files.summary import summary
from ..scoring.recordings import score_recording
from . import limits
from .inputs.examples import example_recording, example_scores
from .inputs.score_files import AUTO, DIRECTIONS, SCORE_TYPES, ScoreForm, measured
from .inputs.uploads import recording
from .jobs import Notice
from .space import Space
from .store import link_to

T = TypeVar("T")

_SCORE_FIELDS = {
    "audio": f"a recording of up to {limits.CLIP_SECONDS} s",
    "detector": "a detector's name",
}
_METRICS_FIELDS = {
    "scores": "a score file",
    "key": "a file of ids and labels, if the scores have none",
    "higher_is": "what a higher score means",
    "score_type": "the scale of the scores",
    "columns": "ROLE=COLUMN,... in the score file",
    "key_columns": "ROLE=COLUMN,... in the key",
    "real_label": "the labels that mean real",
    "where": "COLUMN=VALUE,VALUE; ... to keep only those clips",
    "by": "columns with a result for each value",
    "cross": "columns whose groups of real clips are set against each generator",
    "fake_label": "the labels that mean fake",
    "partial": "whether to go on past missing and extra ids",
}


def add_endpoints(space: Space) -> None:
    _add_score(space)
    _add_metrics(space)


def _add_score(space: Space) -> None:
    catalogue = space.catalogue

    def score(audio: str | None, detector: str) -> dict[str, Any]:
        def work() -> dict[str, Any]:
            catalogue.check(detector)
            path, _ = recording(audio)
            result = score_recording(catalogue.get(detector), path)
            return {"results": [{"file": path.name, **result}], "skipped": []}

        return _answer(space, work)

    fields = [_file(example_recording(space.store, "Real speech")), gr.Textbox(catalogue.names[0])]
    others = ", or any Hub id" if catalogue.allow_any_hub_model else ""
    description = (
        'Score one recording. Under "results" is its verdict, its score as the log-odds of fake, the '
        f"threshold, and each window's score. The detectors are {', '.join(catalogue.names)}{others}."
    )
    _publish(score, fields, _SCORE_FIELDS, description)


def _add_metrics(space: Space) -> None:
    # Gradio names the fields after these parameters.
    def metrics(
        scores: str | None,
        key: str | None = None,
        higher_is: str = AUTO,
        score_type: str = AUTO,
        columns: str = "",
        key_columns: str = "",
        real_label: str = "",
        where: str = "",
        by: str = "",
        cross: str = "",
        fake_label: str = "",
        partial: bool = False,
    ) -> dict[str, Any]:
        reading = higher_is, score_type, columns, key_columns, real_label
        form = ScoreForm(scores, key, *reading, where, by, cross, fake_label, partial)
        controls = {name: name for name in _METRICS_FIELDS}
        return _answer(
            space, lambda: summary(*measured(form, controls, "That does not affect the EER."), Measuring())
        )

    fields = [
        _file(example_scores(space.store)),
        gr.File(),
        gr.Radio(DIRECTIONS, value=AUTO),
        gr.Radio(SCORE_TYPES, value=AUTO),
        *(gr.Textbox("") for _ in range(7)),
        gr.Checkbox(),
    ]
    description = (
        "Measure a score file. It returns the EER, the rates at the threshold and their 95 % intervals, "
        'over all clips and under "by_generator".'
    )
    _publish(metrics, fields, _METRICS_FIELDS, description)


def _publish(function: Callable[..., Any], fields: list[Any], meanings: dict[str, str], summary: str) -> None:
    for field, meaning in zip(fields, meanings.values(), strict=True):
        field.label, field.visible = meaning, False
    listed = " ".join(f"{name}: {meaning}." for name, meaning in meanings.items())
    gr.Button(visible=False).click(
        function,
        fields,
        gr.JSON(label="result", visible=False),
        api_name=function.__name__,
        api_description=f"{summary} The fields are these. {listed}",
        concurrency_limit=None,  # the jobs are limited
    )


def _file(example: Path) -> gr.File:
    """The API page's snippet sends this example, in place of Gradio's own, which is a PDF."""
    host = os.environ.get("SPACE_HOST")  # on the Hub; elsewhere the caller is likely to be on this machine
    place = f"https://{host}/{link_to(example)}" if host else example.as_posix()
    field = gr.File()
    field.example_payload = lambda: {**handle_file(place), "url": place}  # type: ignore[method-assign]
    return field


def _answer(space: Space, work: Callable[[], T]) -> T | Any:
    job = space.jobs.start(work)
    job.has_ended.wait()
    if isinstance(job.outcome, Notice):
        message = html.escape(space.store.without_paths(job.outcome.text), quote=False)
        raise gr.Error(message, print_exception=False)
    return job.outcome
