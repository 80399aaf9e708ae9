"""Check a recording: one verdict, and where in the recording it comes from."""

from functools import partial

import gradio as gr

from ..area import PAGE_ONLY, ResultArea
from ..space import Space
from ..uploads import EXAMPLE_RECORDINGS, example_recording
from ..verdict_card import show_verdict
from .controls import detector_menu


def add_check_tab(space: Space) -> None:
    gr.Markdown("Is this voice real or fake? **A verdict is evidence, not proof.**")
    with gr.Row():
        with gr.Column():
            # `gr.Audio` refuses mp4, webm and caf, which the decoder reads.
            audio = gr.File(label="Recording: audio or video", height=110, elem_id="recording-file")
            with gr.Accordion("Record with the microphone", open=False):
                microphone = gr.Audio(
                    sources=["microphone"],
                    type="filepath",
                    label=f"It stops at {space.max_seconds:g} s",
                    editable=False,
                    buttons=[],
                    elem_id="microphone",
                )
        with gr.Column():
            detector = detector_menu(space.menu)
    with gr.Row(elem_classes="examples") as examples:
        gr.HTML("Try an example:", padding=False)
    microphone.start_recording(None, js=f"() => stopRecordingWithin({space.max_seconds})")
    # Clearing the microphone leaves the file alone, which may be an upload by then.
    microphone.change(lambda path: path or gr.skip(), microphone, audio, **PAGE_ONLY)
    fields = {"audio": audio, "detector": detector}
    area = ResultArea(space, "Check", fields, partial(show_verdict, space), "quick")
    files = {label: example_recording(space.store, folder) for label, folder in EXAMPLE_RECORDINGS.items()}
    area.add_examples(examples, {label: {"audio": str(path)} for label, path in files.items()})
