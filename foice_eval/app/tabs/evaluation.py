"""Evaluate a detector, on the sample or on a visitor's own files."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

import foice_dataset
from foice_dataset.clips import REAL
from foice_dataset.conditions import CONDITIONS, DEFAULT_CONDITIONS
from foice_eer_metric import InputError
from foice_eer_metric.cautions import Remedies

from ...detectors.protocol import ResolvedDetector
from ...results.rows import Measuring
from ...workflows.evaluation import Plan, open_datasets, run_detectors
from .. import limits
from ..inputs.score_files import slicing_of
from ..inputs.sources import gathered, one_generator, write_manifest
from ..inputs.uploads import Uploads
from ..jobs import step
from ..outcomes.result import Result
from ..outcomes.runs import DATA, shown
from ..outcomes.thresholds import Measurement, Moved, measured_again
from ..space import Space
from .area import PAGE_ONLY, ResultArea
from .controls import detector_menu

SAMPLE, UPLOADS = "The sample", "My own files"
_COLUMNS = ["speaker", "duration", "generator"]  # all that describes these clips, and has few values
_CONTROLS = {"trim_silence": "Trim silence", "normalize_loudness": "Even out loudness"}
_MOVE = "Move the Threshold slider, or choose a preset."
_MEASURING = Measuring(
    remedies=Remedies("Its labels may be swapped, or these clips fool it.", _MOVE, _MOVE, _MOVE)
)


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
    with gr.Row():
        detectors = detector_menu(space.catalogue, several=True)
        conditions = gr.CheckboxGroup(
            list(CONDITIONS), value=list(DEFAULT_CONDITIONS), label="Conditions", min_width=260
        )
        about = "The sample is not a benchmark, and holds no FOICE audio."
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
                    info="Each real group against each generator.",
                ),
            ]
        with gr.Row():
            preparation = [gr.Checkbox(label=label) for label in _CONTROLS.values()]
    source.change(lambda choice: gr.Column(visible=choice == UPLOADS), source, uploads, **PAGE_ONLY)

    def work(*fields: Any) -> Result:
        return shown(Moved.of(evaluated(space, EvaluationForm(*fields))), space.store)

    fields = [detectors, conditions, source, *files, generator, archive, *slices, *preparation]
    ResultArea(space, "Evaluate", fields, work, "long")


def _files(label: str, name: str) -> gr.File:
    return gr.File(label=label, file_count="multiple", height=130, min_width=240, elem_id=f"{name}-files")


def evaluated(space: Space, form: EvaluationForm) -> Measurement:
    if not 1 <= len(form.detectors or ()) <= limits.DETECTORS_AT_ONCE:
        raise InputError(f"Choose from 1 to {limits.DETECTORS_AT_ONCE} detectors.")
    if not form.conditions:
        raise InputError("Choose at least one condition.")
    names = [space.catalogue.check(name) for name in form.detectors]
    is_sample = form.source == SAMPLE
    plan = Plan(slicing=slicing_of(form.where, form.by, form.cross), skip_failures=True, cache=is_sample)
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
        detectors = (ResolvedDetector.of(space.catalogue.get(name), name) for name in names)
        run = run_detectors(detectors, open_datasets([data]), plan)
        kept = space.store.new_folder()
        data.rename(kept.path / DATA)
    run.provenance["reading"] = uploads.reading
    run = replace(run, skipped=[*uploads.skipped, *run.skipped])
    # Again, for advice that names the page's controls.
    advised = measured_again(run, run.thresholds, _MEASURING)
    files = "the bundled sample" if is_sample else uploads.description
    return Measurement(advised, _MEASURING, files, _CONTROLS, data=kept)


def _uploads(form: EvaluationForm, folder: Path) -> Uploads:
    loose = [(REAL, form.real or []), ("foice", form.foice or []), ("speecht5", form.speecht5 or [])]
    if form.other:
        loose.append((one_generator(form.generator), form.other))
    return gathered(loose, form.archive, folder)
