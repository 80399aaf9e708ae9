"""Evaluate a detector, on the sample or on a visitor's own files."""

import json
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

import foice_dataset
from foice_dataset.audio import RATE, UnreadableAudio, decode, stream, to_pcm16
from foice_dataset.conditions import CONDITIONS, DEFAULT_CONDITIONS
from foice_dataset.progress import track
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

from ..detectors.names import free_name
from ..detectors.protocol import ResolvedDetector
from ..evaluation import Plan, open_datasets, run_detectors
from ..results.mistakes import worst_mistakes
from ..results.slicing import Slicing
from ..runs import Run
from . import limits
from .catalogue import Catalogue
from .results_view import ResultsView
from .serving import PAGE_ONLY, Scratch, detector_menu, html_slot, serving

SAMPLE, UPLOADS = "The sample", "My own files"
_MISTAKES = 3
_COLUMNS = ["speaker", "duration", "generator"]  # all that describes these clips, and has few values


def add_evaluation_tab(catalogue: Catalogue, scratch: Scratch) -> None:
    running: dict[str | None, threading.Event] = {}  # by visitor

    def evaluate(
        detectors: list[str],
        conditions: list[str],
        source: str,
        real: list[str] | None,
        fake: list[str] | None,
        generator: str,
        where: str,
        by: list[str],
        cross: list[str],
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> list[Any]:
        cancel = running[request.session_hash] = threading.Event()
        folder = scratch.new_folder()
        try:
            with serving(progress, cancel):
                names = _checked_detectors(catalogue, detectors)
                slicing = Slicing.of([each for each in (where or "").split(";") if each.strip()], by, cross)
                ordered = [name for name in CONDITIONS if name in conditions]
                if not ordered:
                    raise InputError("Choose at least one condition.")
                if source == SAMPLE:
                    data = foice_dataset.build(
                        foice_dataset.SAMPLE / "test", folder / "data", conditions=ordered, workers=1
                    )
                else:
                    data = _built_from_uploads(real or [], fake or [], generator, ordered, folder)
                run = _run(catalogue, names, data, Plan(slicing=slicing, cache=source == SAMPLE))
                return [*view.shown(run, folder / "run"), *_worst_mistakes(run, data)]
        finally:
            running.pop(request.session_hash, None)
            shutil.rmtree(folder / "uploads", ignore_errors=True)
            shutil.rmtree(folder / "data", ignore_errors=True)

    def stop(request: gr.Request) -> None:
        if cancel := running.get(request.session_hash):
            cancel.set()

    with gr.Row():
        detectors = detector_menu(catalogue, several=True)
        conditions = gr.CheckboxGroup(list(CONDITIONS), value=list(DEFAULT_CONDITIONS), label="Conditions")
        source = gr.Radio(
            [SAMPLE, UPLOADS],
            value=SAMPLE,
            label="Audio",
            info="The sample is not a benchmark, and holds no FOICE audio.",
        )
    with gr.Row(visible=False) as uploads:
        real = gr.File(label="Real speech", file_count="multiple", height=190, elem_id="real-files")
        fake = gr.File(label="Fake speech", file_count="multiple", height=190, elem_id="fake-files")
        generator = gr.Textbox(
            label="What made the fakes?", placeholder="foice, speecht5, ...", max_length=40
        )
    with gr.Accordion("Slices", open=False), gr.Row():
        slices = [
            gr.Textbox("", label="Where", info="Only these clips.", placeholder="generator=piper,world"),
            gr.Dropdown(_COLUMNS, multiselect=True, label="By", info="A result for each value."),
            gr.Dropdown(
                _COLUMNS[:-1], multiselect=True, label="Cross", info="Each real group against each generator."
            ),
        ]
    with gr.Row():
        start = gr.Button("Evaluate", variant="primary", scale=3)
        cancel = gr.Button("Cancel")
    status = html_slot(min_height=40)
    view = ResultsView()
    with view.section:
        heading = gr.Markdown()
        with gr.Row():
            players = [gr.Audio(interactive=False, visible=False, buttons=[]) for _ in range(_MISTAKES)]

    source.change(lambda choice: gr.Row(visible=choice == UPLOADS), source, uploads, **PAGE_ONLY)
    evaluation = start.click(
        evaluate,
        [detectors, conditions, source, real, fake, generator, *slices],
        [*view.outputs, heading, *players],
        show_progress_on=status,
        concurrency_limit=1,
        api_visibility="private",
    )
    # `cancels` takes a waiting request off the queue, and `stop` ends one that is running.
    cancel.click(stop, cancels=evaluation, queue=False, api_visibility="private")


def _checked_detectors(catalogue: Catalogue, detectors: list[str]) -> list[str]:
    if not 1 <= len(detectors or ()) <= limits.DETECTORS_AT_ONCE:
        raise InputError(f"Choose from 1 to {limits.DETECTORS_AT_ONCE} detectors.")
    return [catalogue.check(name) for name in detectors]


def _built_from_uploads(
    real: list[str], fake: list[str], generator: str, conditions: list[str], folder: Path
) -> Path:
    if not real or not fake:
        raise InputError("Upload at least one real file and one fake file.")
    if len(real) + len(fake) > limits.FILES:
        raise InputError(f"That is {len(real) + len(fake)} files, and the limit is {limits.FILES}.")
    seconds = 0.0
    for file in track([*real, *fake], "Checking the files", len(real) + len(fake)):
        with suppress(UnreadableAudio):  # the build names it
            seconds += sum(map(len, stream(Path(file), max_seconds=limits.CLIP_SECONDS))) / RATE
        if seconds > 60 * limits.AUDIO_MINUTES:
            raise InputError(
                f"The files hold more than the limit of {limits.AUDIO_MINUTES} minutes of audio."
            )
    # A manifest, so that the generator's name never becomes a path, and no file is passed over.
    records: list[dict[str, str]] = []
    (folder / "uploads").mkdir()
    for label, files in (("real", real), ("fake", fake)):
        (folder / "uploads" / label).mkdir()
        for file in files:
            name = free_name(f"{label}/{Path(file).name}", [record["id"] for record in records])
            shutil.copyfile(file, folder / "uploads" / name)
            records.append({"id": name, "label": label, "generator": (generator or "")[:40]})
    manifest = folder / "uploads" / "metadata.jsonl"
    manifest.write_text("\n".join(map(json.dumps, records)), "utf-8")
    return foice_dataset.build(
        manifest, folder / "data", conditions=conditions, max_seconds=limits.CLIP_SECONDS, workers=1
    )


def _run(catalogue: Catalogue, names: list[str], data: Path, plan: Plan) -> Run:
    detectors = (ResolvedDetector.of(catalogue.get(name), name) for name in names)
    return run_detectors(detectors, open_datasets([data]), plan)


def _worst_mistakes(run: Run, data: Path) -> list[Any]:
    worst = list(worst_mistakes(run).drop_duplicates("id").head(_MISTAKES).itertuples())
    dataset, wanted = BuiltDataset.open(data), {(clip.id, clip.condition) for clip in worst}
    stored = dataset.clips(dataset.select("test"))
    audio = {key: clip.audio for clip in stored if (key := (clip.id, clip.condition)) in wanted}
    players = [
        gr.Audio(
            (RATE, to_pcm16(decode(audio[clip.id, clip.condition]))),
            label=f"{clip.generator}, {clip.condition}: {clip.score:+.1f} from {clip.detector} "
            f"({Path(clip.id).name})",
            visible=True,
        )
        for clip in worst
    ]
    hidden = [gr.Audio(None, visible=False)] * (_MISTAKES - len(players))
    return [
        "### The worst mistakes" if worst else "No clip is called wrongly at its detector's threshold.",
        *players,
        *hidden,
    ]
