"""`foice synthesize`."""

from pathlib import Path

from foice_dataset.generators import RECORD, fake_folders, synthesize

from ...report.terminal import say

__all__ = ["show", "synthesize"]


def show(folder: Path, source: str | Path) -> int:
    if not (written := fake_folders(Path(source), folder.name)):
        say("No fake was made, since every real clip was skipped.")
        return 1
    say(f"The fakes are in {', '.join(map(str, written))}.")
    say(f"{folder / RECORD} records how they were made.")
    return 0
