"""`export`."""

from typing import Any

from ...workflows import export as exporting
from ..terminal import say


def export(**options: Any) -> None:
    exported = exporting.export(**options)
    if isinstance(exported, str):
        print(exported, end="")
    else:
        say(f"Wrote {len(exported)} file(s) to {options['out'].resolve()}.")
