"""The Gradio Space. The page opens at once, and torch and the first detector load behind it."""

import os
import signal
import threading
from collections.abc import Sequence

from .catalogue import DEFAULT_DETECTORS
from .server import serving

__all__ = ["launch"]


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
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too deletes the uploads
    with serving(detectors, port, host, allow_any_hub_model) as space:
        space.page.block_thread()
