"""A small study on the bundled sample."""

from pathlib import Path

from foice_dataset import SAMPLE, build
from foice_dataset.support.progress import note

from ..results.runs import check_destination
from ..runs import Run
from .finetune import finetune
from .study import study

ENCODER = "openai/whisper-tiny"
KNOWN, TARGET = "world", "piper"
_STEPS = 50
_QUICK_BATCH = 6  # so that the demo takes under three minutes on two slow cores


def train_sample_detector(data: Path, out: Path, on: str, batch_size: int = 16) -> Path:
    """Two layers of Whisper's smallest encoder: enough to show the tools, and of no use on other audio."""
    return finetune(ENCODER, data, out, on=on, layers=2, steps=_STEPS, batch_size=batch_size)


def run_demo(out: Path) -> Run:
    check_destination(out)
    note("Building the sample in three conditions")
    data = build(SAMPLE, out / "data")
    note(f"Training a small base detector on {KNOWN}")
    base = train_sample_detector(data, out / "checkpoints" / "sample-detector", KNOWN, _QUICK_BATCH)
    return study(
        base,
        data,
        out,
        on=TARGET,
        methods=("plain", "expert"),
        steps=_STEPS,
        batch_size=_QUICK_BATCH,
        encoder=ENCODER,
    )
