"""`foice finetune`."""

from pathlib import Path

from ...report.terminal import say
from ...workflows.finetune import finetune

__all__ = ["finetune", "show"]


def show(folder: Path) -> None:
    say(f"The detector and its model card are in {folder}.")
