"""What every tab does around a visitor's request: errors, progress, cancelling and scratch files."""

import html
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from foice_dataset.progress import reported_to
from foice_eer_metric import InputError

from . import limits
from .catalogue import SAMPLE_DETECTOR, Catalogue

# Quick requests share two workers, and an evaluation has its own, so that neither starves the other.
SHARED_WORKERS: dict[str, Any] = {"concurrency_id": "quick", "concurrency_limit": 2}
PAGE_ONLY: dict[str, Any] = {**SHARED_WORKERS, "api_visibility": "private"}


class Cancelled(BaseException):
    """Not an Exception, so that no library's handler takes it for a failure of its own."""


@contextmanager
def serving(progress: gr.Progress, cancel: threading.Event | None = None) -> Iterator[None]:
    """Show progress, stop when `cancel` is set, and let a visitor's mistake reach them as plain text."""

    def listen(description: str, done: int, total: int | None) -> None:
        if cancel and cancel.is_set():
            raise Cancelled
        progress((done, total), desc=description)

    try:
        with reported_to(listen):
            yield
    except Cancelled:
        raise gr.Error("The evaluation was cancelled.", title="Cancelled", print_exception=False) from None
    except InputError as error:
        uploads = re.escape(get_upload_folder())
        message = re.sub(rf"{uploads}[/\\]\w+[/\\]", "", str(error))
        raise gr.Error(html.escape(message, quote=False), print_exception=False) from None


class Scratch:
    """Private folders for results, removed when they are old and when the server stops."""

    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="foice-app-")
        threading.Thread(target=self._sweep_for_ever, daemon=True).start()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root.name))

    def sweep(self) -> None:
        for folder in Path(self._root.name).iterdir():
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > 60 * limits.KEEP_MINUTES:
                    shutil.rmtree(folder)

    def _sweep_for_ever(self) -> None:
        while True:
            time.sleep(60)
            self.sweep()


def html_slot(min_height: int | None = None) -> gr.HTML:
    return gr.HTML(min_height=min_height, apply_default_css=False, padding=False)


def page_part(*parts: str) -> str:
    return f'<div class="foice">{"".join(parts)}</div>'


def detector_menu(catalogue: Catalogue, several: bool = False) -> gr.Dropdown:
    hint = (
        f"{SAMPLE_DETECTOR} is a toy, trained on first use in about a minute."
        if SAMPLE_DETECTOR in catalogue.names
        else None
    )
    return gr.Dropdown(
        catalogue.names,
        value=catalogue.names[:1] if several else catalogue.names[0],
        label="Detectors" if several else "Detector",
        info=hint,
        multiselect=several,
        allow_custom_value=catalogue.allow_any_hub_model,
    )
