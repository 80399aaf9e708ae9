"""Making `evaluate.load("foice_eer")` resolve from any folder."""

import tempfile
from pathlib import Path


def register() -> None:
    """Make `evaluate.load("foice_eer")` work from any folder.

    Example:
        >>> import evaluate
        >>> register()
        >>> evaluate.load("foice_eer").compute(predictions=[0.1, 0.9], references=[0, 1])["eer"]
        0.0
    """
    import evaluate

    # For a bare name, `evaluate` falls back on the entry of its modules cache that is named after this
    # script, and imports the `foice_eer.py` there. That points at the installed package, so it stays current.
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "evaluate-metric--foice_eer.py")
        script.write_text("from .foice_eer import FoiceEer\n")
        script.with_name("foice_eer.py").write_text(
            "from foice_eer_metric.foice_eer_metric import FoiceEer\n"
        )
        evaluate.load(str(script))
