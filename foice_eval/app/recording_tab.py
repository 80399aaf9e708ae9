"""Check a recording: a verdict, the score along the waveform, and the same under noise."""

from pathlib import Path
from typing import Any

import gradio as gr

import foice_eval
from foice_dataset import SAMPLE
from foice_dataset.audio import RATE, UnreadableAudio, Waveform, decode, encode, to_pcm16
from foice_dataset.conditions import DEFAULT_CONDITIONS, resolve
from foice_dataset.files import cache_dir, replacing
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from ..report.figures.recordings import waveforms_with_scores
from ..report.page import render_part
from . import limits
from .catalogue import Catalogue
from .serving import PAGE_ONLY, SHARED_WORKERS, detector_menu, html_slot, page_part, serving

_TITLES = {"clean": "As uploaded", "noisy": "With noise, 10 dB SNR", "denoised": "Noisy, then denoised"}
_EXAMPLES = {"Real speech": "real", "Piper text to speech": "fake/piper", "WORLD resynthesis": "fake/world"}


def add_recording_tab(catalogue: Catalogue) -> None:
    def score(audio: str | None, detector: str) -> dict[str, Any]:
        with serving(gr.Progress()):
            catalogue.check(detector)
            _decoded(audio)
            result = foice_eval.score_recording(catalogue.get(detector), Path(str(audio)))
            return {"results": [{"file": Path(str(audio)).name, **result}], "skipped": []}

    def check(audio: str | None, detector: str, progress: gr.Progress = gr.Progress()) -> list[Any]:  # noqa: B008
        with serving(progress):
            catalogue.check(detector)
            waveform = _decoded(audio)
            loaded = catalogue.get(detector)
            versions = {each.name: each.apply(waveform, "upload") for each in resolve(DEFAULT_CONDITIONS)}
            results = [
                foice_eval.score_recording(loaded, Path(str(audio)) if name == "clean" else encode(version))
                for name, version in versions.items()
            ]
            charts = waveforms_with_scores(list(versions.values()), results)
            cards = [
                page_part(render_part("verdict", _TITLES[name], result, chart))
                for name, result, chart in zip(versions, results, charts, strict=True)
            ]
            # As 16-bit samples, because Gradio would bring floats to full scale.
            players = [gr.Audio((RATE, to_pcm16(version)), visible=True) for version in versions.values()]
            return [*cards, *players]

    with gr.Row():
        with gr.Column(scale=2):
            audio = gr.Audio(
                sources=["upload", "microphone"],
                type="filepath",
                label="Recording",
                editable=False,
                buttons=[],
            )
            label = "From the sample, which is not a benchmark and holds no FOICE audio"
            gr.Examples(_examples(), audio, example_labels=list(_EXAMPLES), label=label, cache_examples=False)
        with gr.Column():
            detector = detector_menu(catalogue)
            button = gr.Button("Check", variant="primary")
    cards, players = [], []
    with gr.Row():
        for title in _TITLES.values():
            with gr.Column(min_width=260):
                cards.append(html_slot(min_height=60))
                players.append(gr.Audio(label=title, interactive=False, visible=False, buttons=["download"]))
    button.click(check, [audio, detector], [*cards, *players], show_progress_on=cards[0], **PAGE_ONLY)

    # The endpoint takes a plain file and plain text, so that no component converts or second-guesses them.
    inputs = [gr.File(visible=False), gr.Textbox(catalogue.names[0], visible=False)]
    gr.Button(visible=False).click(score, inputs, gr.JSON(visible=False), api_name="score", **SHARED_WORKERS)


def _examples() -> list[list[str]]:
    """As FLAC, because browsers do not play the sample's G.722."""
    paths = [cache_dir("app") / VERSION / f"{Path(folder).name}.flac" for folder in _EXAMPLES.values()]
    for path, folder in zip(paths, _EXAMPLES.values(), strict=True):
        with replacing(path) as scratch:
            scratch.write_bytes(encode(decode(min((SAMPLE / "test" / folder).rglob("*.wav")))))
    return [[str(path)] for path in paths]


def _decoded(audio: str | None) -> Waveform:
    if not audio:
        raise InputError("Upload or record some audio first.")
    try:
        return decode(Path(audio), max_seconds=limits.CLIP_SECONDS)
    except UnreadableAudio as error:
        raise InputError(f"Cannot use {Path(audio).name}: {error}.") from None
