"""Evaluate a detector, on the sample or on a visitor's own files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

import foice_dataset
from foice_dataset.clips import REAL
from foice_dataset.conditions import CONDITIONS, DEFAULT_CONDITIONS
from foice_eer_metric import InputError

from ...text import joined
from ...workflows.evaluation import Plan, open_datasets, raise_failures, run_detectors
from .. import limits
from ..area import PAGE_ONLY, ResultArea
from ..jobs import step
from ..parts import Result, naming_controls
from ..run_view import DATA, RunView
from ..space import Space
from ..visitor_audio import Uploads, gather_uploads, one_generator, write_manifest
from .controls import detector_menu, split_where

SAMPLE, UPLOADS = "The sample", "My own files"
_COLUMNS = ["speaker", "duration", "generator"]  # all that describes these clips, and has few values
_LABELS = {
    "where": "Where",
    "by": "By",
    "cross": "Cross",
    "trim_silence": "Trim silence",
    "normalize_loudness": "Even out loudness",
    "threshold": "Threshold",
}
_PREPARATIONS = {"trim_silence": "silence trimmed", "normalize_loudness": "loudness evened out"}


class EvaluationForm(NamedTuple):
    detectors: list[str]
    conditions: list[str]
    source: str
    real: list[str] | None = None
    foice: list[str] | None = None
    speecht5: list[str] | None = None
    other: list[str] | None = None
    generator: str = ""  # of the other fakes
    archive: str | None = None
    where: str = ""
    by: list[str] | None = None
    cross: list[str] | None = None
    trim_silence: bool = False
    normalize_loudness: bool = False


def add_evaluation_tab(space: Space) -> None:
    gr.Markdown("How often is a detector wrong on recordings whose truth you know?")
    with gr.Row():
        with gr.Column(scale=1):
            detectors = detector_menu(space.menu, several=True)
        conditions = gr.CheckboxGroup(
            list(CONDITIONS), value=list(DEFAULT_CONDITIONS), label="Conditions", min_width=260
        )
        about = "The sample is small, is not a benchmark, and holds no FOICE audio."
        source = gr.Radio([SAMPLE, UPLOADS], value=SAMPLE, label="Audio", info=about)
    with gr.Column(visible=False) as uploads:
        with gr.Row():
            labels = {"real": "Real speech", "foice": "FOICE fakes", "speecht5": "SpeechT5 fakes"}
            files = [_files(label, name) for name, label in labels.items()]
        with gr.Row():
            files.append(_files("Other fakes", "fake"))
            generator = gr.Textbox("", label="What made the other fakes?", info="One name.", max_length=40)
            archive = gr.File(
                label="Or a zip of real/ and fake/GENERATOR/", height=130, min_width=240, elem_id="zip-file"
            )
    with gr.Accordion("Slices and preparation", open=False):
        with gr.Row():
            slices = [
                gr.Textbox("", label="Where", info="Only these clips.", placeholder="generator=piper,world"),
                gr.Dropdown(_COLUMNS, multiselect=True, label="By", info="A result for each value."),
                gr.Dropdown(
                    _COLUMNS[:-1],
                    multiselect=True,
                    label="Cross",
                    info="Each group of real clips against each generator.",
                ),
            ]
        with gr.Row():
            preparation = [gr.Checkbox(label=_LABELS[name]) for name in _PREPARATIONS]
    source.change(lambda choice: gr.Column(visible=choice == UPLOADS), source, uploads, **PAGE_ONLY)

    def work(**values: Any) -> Result:
        with naming_controls(_LABELS):
            return evaluate_form(space, EvaluationForm(**values)).show(space.store)

    fields = [detectors, conditions, source, *files, generator, archive, *slices, *preparation]
    ResultArea(space, "Evaluate", dict(zip(EvaluationForm._fields, fields, strict=True)), work, "long")


def _files(label: str, name: str) -> gr.File:
    return gr.File(label=label, file_count="multiple", height=130, min_width=240, elem_id=f"{name}-files")


def evaluate_form(space: Space, form: EvaluationForm) -> RunView:
    if not 1 <= len(form.detectors or ()) <= limits.DETECTORS_AT_ONCE:
        raise InputError(f"Choose from 1 to {limits.DETECTORS_AT_ONCE} detectors.")
    if not form.conditions:
        raise InputError("Choose at least one condition.")
    names = [space.menu.validate_name(name) for name in form.detectors]
    is_sample = form.source == SAMPLE
    plan = Plan.of({**form._asdict(), "where": split_where(form.where)}, skip_failures=True, cache=is_sample)
    with space.store.workspace() as folder:
        uploads = Uploads() if is_sample else _uploads(form, folder)
        step("Preparing the audio in each condition")
        data = foice_dataset.build(
            foice_dataset.SAMPLE / "test" if is_sample else write_manifest(uploads.clips, folder),
            folder / ("sample" if is_sample else "uploads"),
            columns=None if is_sample else "id=id,path=path",  # or clips would be named by their paths
            conditions=[name for name in CONDITIONS if name in form.conditions],
            trim_silence=form.trim_silence,
            normalize_loudness=form.normalize_loudness,
            workers=1,
        )
        loaders = {name: partial(space.menu.get, name) for name in names}
        run, failures = run_detectors(loaders, open_datasets([data]), plan)
        raise_failures(failures, "")
        kept = space.store.new_folder()
        data.rename(kept.path / DATA)
    run = replace(
        run,
        skipped=[*uploads.skipped, *run.skipped],
        provenance=run.provenance | {"reading": uploads.reading},
    )
    return RunView.of(run, _facts(form, uploads), _LABELS, data=kept)


def _facts(form: EvaluationForm, uploads: Uploads) -> Mapping[str, str]:
    facts = {"Audio": uploads.description or "the bundled sample"}
    if done := [words for name, words in _PREPARATIONS.items() if getattr(form, name)]:
        facts["Prepared with"] = joined(done)
    return facts


def _uploads(form: EvaluationForm, folder: Path) -> Uploads:
    loose = [(REAL, form.real or []), ("foice", form.foice or []), ("speecht5", form.speecht5 or [])]
    if form.other:
        loose.append((one_generator(form.generator), form.other))
    return gather_uploads(loose, form.archive, folder)
