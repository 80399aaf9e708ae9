"""`foice export`."""

from pathlib import Path

from ...report.terminal import say
from ...text import counted
from ...workflows.export import export

__all__ = ["export", "show"]


def show(exported: str | list[Path], out: str | Path) -> None:
    if isinstance(exported, str):
        print(exported, end="")
    else:
        say(f"Wrote {counted(len(exported), 'file')} to {Path(out).resolve()}.")
