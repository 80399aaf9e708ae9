"""The Gradio Space. Torch is not imported until a detector is first asked for, so the page opens quickly."""

import os
from collections.abc import Sequence

import gradio as gr

from ..report.page import stylesheet
from . import limits
from .catalogue import DEFAULT_DETECTORS, Catalogue
from .evaluation_tab import add_evaluation_tab
from .recording_tab import add_recording_tab
from .score_file_tab import add_score_file_tab
from .serving import Scratch

__all__ = ["launch"]

_INTRODUCTION = """
# Does the detector catch the fake?
Test audio deepfake detectors on face-to-voice (FOICE), SpeechT5 or any other speech, in clean, noisy and
denoised audio. **A score is evidence, not proof:** detectors often fail on voices
and generators that are new to them.
"""
_CSS = """
.dark .foice { padding: .6rem .8rem; border-radius: 8px; }
.foice section:first-child h2 { margin-top: .5rem; }
.gradio-container { width: 100%; max-width: 76rem !important; margin: auto; }
"""


def launch(
    detectors: Sequence[str] = DEFAULT_DETECTORS,
    *,
    port: int | None = None,
    host: str | None = None,
    allow_any_hub_model: bool = False,
) -> None:
    """Serve the Space until interrupted.

    Args:
        detectors: The ones that visitors may choose.
        port: By default 7860.
        host: By default GRADIO_SERVER_NAME, or else loopback.
        allow_any_hub_model: Whether visitors may name any Hub id, of which only safetensors are fetched.

    Returns:
        Nothing, once the server has stopped.

    Raises:
        OSError: The port is taken.

    Example:
        >>> launch(["aasist"], port=8000)  # doctest: +SKIP
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    catalogue, scratch = Catalogue(detectors, allow_any_hub_model), Scratch()
    forget = (60, 60 * limits.KEEP_MINUTES)
    with gr.Blocks(title="FOICE detection eval", analytics_enabled=False, delete_cache=forget) as page:
        gr.Markdown(_INTRODUCTION)
        with gr.Tab("Check a recording"):
            add_recording_tab(catalogue)
        with gr.Tab("Evaluate a detector"):
            add_evaluation_tab(catalogue, scratch)
        with gr.Tab("Score file"):
            add_score_file_tab(scratch)
        gr.Markdown(
            f"<small>{limits.STATEMENT} After [arXiv:2510.21004](https://arxiv.org/abs/2510.21004).</small>"
        )
    page.queue(max_size=limits.QUEUE).launch(
        server_name=host,
        server_port=port,
        max_file_size=f"{limits.FILE_MEGABYTES}mb",
        css=_CSS,
        head=f"<style>{stylesheet()}</style>",  # as `css`, Gradio would rewrite its selectors
        # System fonts, so that a visitor's browser calls no third party.
        theme=gr.themes.Default(
            primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]
        ).set(body_text_color_subdued="*neutral_500"),
        footer_links=["api"],
        enable_monitoring=False,
        ssr_mode=False,
    )
