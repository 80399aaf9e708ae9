"""Making `evaluate.load("foice_eer")` resolve from any folder."""

import tempfile
from pathlib import Path

import evaluate


def register() -> None:
    """Fill the modules-cache entry that `evaluate` falls back on for a bare name.

    The entry is named after the script that is loaded, and its `foice_eer.py` is what gets imported.
    That one only points at the installed package, so it never goes out of date.
    """
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "evaluate-metric--foice_eer.py")
        script.write_text("from .foice_eer import FoiceEer\n")
        script.with_name("foice_eer.py").write_text(
            "from foice_eer_metric.foice_eer_metric import FoiceEer\n"
        )
        evaluate.load(str(script))
