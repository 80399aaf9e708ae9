"""`demo`: a small study on the bundled sample."""

from pathlib import Path
from typing import Annotated

from foice_dataset import SAMPLE, build
from foice_dataset.support.options import Option, command
from foice_dataset.support.outputs import Overwrite, claim
from foice_dataset.support.progress import note

from ..results.run import Run
from ..results.storage import RUN
from .finetune import finetune
from .study import study

ENCODER = "openai/whisper-tiny"
KNOWN, TARGET = "world", "piper"
_STEPS = 50
_QUICK_BATCH = 6  # so that the demo takes under three minutes on two slow cores


def train_sample_detector(
    data: Path, out: Path, on: str, batch_size: int = 16, overwrite: bool = False
) -> Path:
    """Two layers of Whisper's smallest encoder: enough to show the tools, and of no use on other audio."""
    return finetune(
        ENCODER, data, out, on=on, layers=2, steps=_STEPS, batch_size=batch_size, overwrite=overwrite
    )


@command
def demo(
    out: Annotated[Path, Option("The folder for the dataset, the checkpoints and the run.", "DIR")] = Path(
        "foice-demo"
    ),
    *,
    overwrite: Overwrite = False,
) -> Run:
    """Train a small detector on one of the sample's generators, and study fine-tuning it on another.

    Returns:
        The study. The sample holds no FOICE audio, so its figures say nothing about the paper's.

    Example:
        >>> demo("foice-demo").table("changes")  # doctest: +SKIP
    """
    with claim(out, RUN, overwrite):
        note("Building the sample in three conditions")
        data = build(SAMPLE, out / "data", overwrite=overwrite)
        note(f"Training a small base detector on {KNOWN}")
        folder = out / "checkpoints" / "sample-detector"
        base = train_sample_detector(data, folder, KNOWN, _QUICK_BATCH, overwrite)
        return study(
            base,
            data,
            out,
            on=TARGET,
            steps=_STEPS,
            batch_size=_QUICK_BATCH,
            encoder=ENCODER,
            overwrite=overwrite,
        )
