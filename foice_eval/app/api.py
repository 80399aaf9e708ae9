"""The two endpoints, and the snippets that call them. Their fields are their own, apart from the page's."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from gradio import routes
from gradio_client import handle_file

from ..results.summary import summary
from .jobs import Notice
from .parts import TEMPLATES, naming_controls
from .space import Space
from .store import link_to
from .tabs.score_file import AUTO, DIRECTIONS, SCORE_TYPES, measure_upload
from .uploads import example_recording, example_scores
from .verdict_card import judge_upload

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
    "cross": "columns whose groups of real clips are compared with each generator",
    "fake_label": "the labels that mean fake",
    "partial": "whether to go on past missing and extra ids",
}


def add_endpoints(space: Space) -> None:
    _add_score(space)
    _add_metrics(space)


@contextmanager
def working_snippets() -> Iterator[None]:
    """Gradio's own snippets do not run with these fields, and it has no setting for others."""
    own = routes.generate_code_snippets, routes.generate_cli_snippet

    def for_code(name: str, endpoint: Any, root: str, **_: Any) -> dict[str, str]:
        return {
            each: _snippet(each, name, endpoint, root.rstrip("/"))
            for each in ("python", "javascript", "bash")
        }

    def for_cli(endpoints: dict[str, Any]) -> dict[str, str]:
        return {name: _snippet("cli", name, endpoint, "{space_id}") for name, endpoint in endpoints.items()}

    routes.generate_code_snippets, routes.generate_cli_snippet = for_code, for_cli
    try:
        yield
    finally:
        routes.generate_code_snippets, routes.generate_cli_snippet = own


def _snippet(language: str, name: str, endpoint: Any, root: str) -> str:
    file, second, *_ = endpoint["parameters"]
    example = Path(file["example_input"]["path"])
    values = {second["parameter_name"]: second["parameter_default"]} if name == "/score" else {}
    known = {"root": root, "endpoint": name, "field": file["parameter_name"], "values": values}
    macros = TEMPLATES.get_template("snippets.jinja").make_module(
        known | {"file": example.name, "link": link_to(example)}
    )
    return str(getattr(macros, language)())


def _add_score(space: Space) -> None:
    def score(audio: str | None, detector: str) -> dict[str, Any]:
        def work() -> dict[str, Any]:
            path, result = judge_upload(space, audio, detector)
            return {"results": [{"file": path.name, **result}], "skipped": []}

        return _answer(space, work)

    fields = [_file(example_recording(space.store)), gr.Textbox(space.menu.names[0])]
    meanings = {"audio": f"a recording of up to {space.max_seconds:g} s", "detector": "a detector's name"}
    others = ", or any Hub id" if space.menu.allow_any_hub_model else ""
    description = (
        'Give a verdict on one recording, under "results", with its reason and the score of each window. '
        f"The detectors are {', '.join(space.menu.names)}{others}."
    )
    _publish(score, fields, meanings, description)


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
        given = {name: value for name, value in locals().items() if name in _METRICS_FIELDS}

        def work() -> dict[str, Any]:
            with naming_controls({name: name for name in given}):
                return summary(measure_upload(**given))

        return _answer(space, work)

    fields = [
        *(_file(example_scores(space.store)) for _ in ("scores", "key")),
        gr.Radio(DIRECTIONS, value=AUTO),
        gr.Radio(SCORE_TYPES, value=AUTO),
        *(gr.Textbox("") for _ in range(7)),
        gr.Checkbox(),
    ]
    description = (
        "Measure a score file. It returns the EER, the rates at the threshold and their 95% intervals, "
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
    """With an example on this server. Gradio's own is a PDF on GitHub, which the server would fetch."""
    field, place = gr.File(), example.as_posix()
    field.example_payload = lambda: {**handle_file(place), "url": place}  # type: ignore[method-assign]
    return field


def _answer(space: Space, work: Callable[[], dict[str, Any]]) -> Any:
    job = space.jobs.start(work)
    job.has_ended.wait()
    if isinstance(job.outcome, Notice):
        message = html.escape(space.store.without_paths(job.outcome.text), quote=False)
        raise gr.Error(message, print_exception=False)
    return _without_path_keys(job.outcome)


def _without_path_keys(value: Any) -> Any:
    """Gradio and its clients take any object with a text under `path` for a file, and try to fetch it."""
    if isinstance(value, list):
        return list(map(_without_path_keys, value))
    if not isinstance(value, dict):
        return value
    return {
        "path_" if key == "path" and isinstance(item, str) else key: _without_path_keys(item)
        for key, item in value.items()
    }
