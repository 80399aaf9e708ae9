"""Check a recording: one verdict, the score along the waveform, and a stress test."""

from functools import partial

import gradio as gr

from .. import limits
from ..inputs.examples import RECORDINGS, example_recording
from ..outcomes.recordings import checked
from ..space import Space
from .area import PAGE_ONLY, ResultArea
from .controls import add_examples, detector_menu


def add_recording_tab(space: Space) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            # `gr.Audio` refuses mp4, webm and caf, which the decoder reads.
            audio = gr.File(label="Recording: audio or video", height=110, elem_id="recording-file")
            examples = {label: str(example_recording(space.store, label)) for label in RECORDINGS}
            add_examples(examples, [audio])
        with gr.Column():
            detector = detector_menu(space.catalogue)
            with gr.Accordion("Record with the microphone", open=False):
                microphone = gr.Audio(
                    sources=["microphone"],
                    type="filepath",
                    label=f"It stops at {limits.CLIP_SECONDS} s",
                    editable=False,
                    buttons=[],
                    elem_id="microphone",
                )
    microphone.start_recording(None, js=f"() => stopRecordingWithin({limits.CLIP_SECONDS})")
    microphone.change(lambda path: path, microphone, audio, **PAGE_ONLY)
    ResultArea(space, "Check", [audio, detector], partial(checked, space.catalogue, space.store), "quick")
