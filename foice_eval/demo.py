"""A small study on the bundled sample."""

from pathlib import Path

from foice_dataset import SAMPLE, build
from foice_dataset.progress import note

from .results.runs import check_destination
from .runs import Run
from .studies import study
from .training.finetuning import finetune

ENCODER = "openai/whisper-tiny"
KNOWN, TARGET = "world", "piper"
_STEPS = 50


def train_sample_detector(data: Path, out: Path, on: str) -> Path:
    """Two layers of Whisper's smallest encoder: enough to show the tools, and of no use on other audio."""
    return finetune(ENCODER, data, out, on=on, layers=2, steps=_STEPS)


def run_demo(out: Path) -> Run:
    check_destination(out)
    note("Building the sample in three conditions")
    data = build(SAMPLE, out / "data")
    note(f"Training a small base detector on {KNOWN}")
    base = train_sample_detector(data, out / "checkpoints" / "sample-detector", KNOWN)
    return study(base, data, out, on=TARGET, methods=("plain", "expert"), steps=_STEPS, encoder=ENCODER)
