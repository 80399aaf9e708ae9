"""The page, and the server that runs it."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import gradio as gr
from gradio.utils import get_upload_folder

from ..report.page import stylesheet
from . import limits
from .api import add_endpoints, working_snippets
from .menu import Menu
from .parts import TEMPLATES
from .space import Space
from .store import open_store
from .tabs.check import add_check_tab
from .tabs.evaluation import add_evaluation_tab
from .tabs.score_file import add_score_file_tab

_INTRODUCTION = """
# Does the detector catch the fake?
Test audio deepfake detectors on face-to-voice (FOICE), SpeechT5 or any other speech.
"""
_CREDIT = "The method follows [arXiv:2510.21004](https://arxiv.org/abs/2510.21004)."
_SWEEP_SECONDS = 30


@contextmanager
def serving(
    detectors: Sequence[str],
    port: int | None,
    host: str | None,
    allow_any_hub_model: bool,
    max_seconds: float,
) -> Iterator[Space]:
    """A running server, which leaves no file behind."""
    menu = Menu(detectors, allow_any_hub_model, _prepare_device())
    with open_store(Path(get_upload_folder())) as store, _uploading_to(store.served), working_snippets():
        space = Space(
            gr.Blocks(title="FOICE detection eval", analytics_enabled=False), menu, store, max_seconds
        )
        _add_contents(space)
        space.sweep()
        _listen(space, port, host)
        # So that the first visitor need not wait for it.
        space.jobs.start(lambda: menu.get(menu.names[0]))
        stopped = threading.Event()
        threading.Thread(target=_sweep_until, args=[stopped, space], daemon=True).start()
        try:
            yield space
        finally:
            stopped.set()
            space.page.close(verbose=False)


def _prepare_device() -> str | None:
    """ZeroGPU starts only a Space that has a GPU function, and has no real GPU outside of one."""
    if os.environ.get("SPACES_ZERO_GPU", "").lower() not in ("1", "t", "true"):
        return None
    import spaces

    spaces.GPU(lambda: None)  # never called: scoring on the CPU spends none of a visitor's GPU quota
    return "cpu"


@contextmanager
def _uploading_to(folder: Path) -> Iterator[None]:
    """Gradio takes its folder from the environment alone."""
    before = get_upload_folder()
    os.environ["GRADIO_TEMP_DIR"] = str(folder)
    try:
        yield
    finally:
        os.environ["GRADIO_TEMP_DIR"] = before


def _add_contents(space: Space) -> None:
    with space.page:
        gr.Markdown(_INTRODUCTION, elem_id="introduction")
        with gr.Tab("Check a recording"):
            add_check_tab(space)
        with gr.Tab("Evaluate a detector"):
            add_evaluation_tab(space)
        with gr.Tab("Score file"):
            add_score_file_tab(space)
        gr.Markdown(f"<small>{limits.statement(space.max_seconds)} {_CREDIT}</small>", elem_id="limits")
        add_endpoints(space)


def _listen(space: Space, port: int | None, host: str | None) -> None:
    # The page cuts a larger file to this, so that the server can name it and keep the files beside it.
    upload_bytes = limits.recording_megabytes(space.max_seconds) * limits.MEGABYTE + 1
    # System fonts, so that a visitor's browser calls no third party. The colours are for WCAG AA.
    theme = gr.themes.Default(
        primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]
    ).set(
        body_text_color_subdued="*neutral_600",
        body_text_color_subdued_dark="*neutral_300",
        block_info_text_color="*neutral_600",
        block_label_text_color="*neutral_600",
        input_placeholder_color="*neutral_500",
        input_placeholder_color_dark="*neutral_400",
        button_primary_background_fill="*primary_600",
        button_primary_background_fill_hover="*primary_700",
        color_accent="*primary_600",
        link_text_color="*primary_700",
        link_text_color_dark="*primary_300",
    )
    space.page.queue().launch(
        server_name=host,
        server_port=port,
        max_file_size=upload_bytes,
        max_threads=limits.JOBS + 16,  # each call to an endpoint holds one while it waits
        # As `css`, Gradio would rewrite the selectors.
        head=TEMPLATES.get_template("head.html.jinja").render(
            report_css=stylesheet(), upload_bytes=upload_bytes
        ),
        theme=theme,
        footer_links=["api"],
        enable_monitoring=False,
        ssr_mode=False,
        prevent_thread_lock=True,
    )


def _sweep_until(stopped: threading.Event, space: Space) -> None:
    while not stopped.wait(_SWEEP_SECONDS):
        try:
            space.sweep()
        except OSError:
            logging.getLogger(__name__).exception("Could not delete old files")
