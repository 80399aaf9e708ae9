"""`finetune`, `study` and `demo`."""

from pathlib import Path
from typing import Any

import foice_eval

from ...workflows.demo import run_demo
from ..results import show_run, show_summary
from ..terminal import say


def finetune(**options: Any) -> None:
    say(f"The detector and its model card are in {foice_eval.finetune(**options)}.")


def study(out: Path, json: bool = False, **options: Any) -> None:
    show_run(foice_eval.study(out=out, **options), out, json)


def demo(out: Path) -> None:
    show_summary(run_demo(out), out)
