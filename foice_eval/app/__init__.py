"""The Gradio Space. The page opens at once, and torch and the first detector load behind it."""

import os
import signal
import threading
from collections.abc import Sequence
from typing import Annotated

from foice_dataset.support.options import Option, Positive, WholeNumber, command

from . import limits

__all__ = ["launch"]

DEFAULT_DETECTORS = (
    "starter",
    "antideepfake-small",
    "spectra-aasist3",
    "aasist",
    "aasist-l",
    "sample-detector",
)


@command
def launch(
    detectors: Annotated[
        Sequence[str],
        Option(
            "A detector that visitors may choose; may be repeated.",
            "DETECTOR",
            flags=("--detector",),
            commas=False,
        ),
    ] = DEFAULT_DETECTORS,
    *,
    port: Annotated[WholeNumber | None, Option("The port, by default 7860.")] = None,
    host: Annotated[str | None, Option("The address, by default GRADIO_SERVER_NAME or 127.0.0.1.")] = None,
    allow_any_hub_model: Annotated[
        bool, Option("Let visitors name any Hub id. Only its settings and safetensors are fetched.")
    ] = False,
    max_seconds: Annotated[
        Positive, Option("The longest recording to check. The limit on its file size grows with it.", "S")
    ] = limits.CLIP_SECONDS,
) -> None:
    """Serve the Space until interrupted.

    Raises:
        OSError: The port is taken.

    Example:
        >>> launch(["aasist"], port=8000, max_seconds=600)  # doctest: +SKIP
    """
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from .server import serving  # Gradio is slow to import

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too deletes the uploads
    with serving(detectors, port, host, allow_any_hub_model, max_seconds) as space:
        space.page.block_thread()
