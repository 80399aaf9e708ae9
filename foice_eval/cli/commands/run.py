"""`foice run`."""

import shlex
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from foice_dataset.support.options import Option
from foice_dataset.support.progress import note

from ..experiments import command_lines
from ..parsing import prepare


def run(
    experiment: Annotated[
        Path, Option("A file of commands, each with its flags as keys.", "EXPERIMENT.yaml", positional=True)
    ],
) -> int:
    """Each command reuses the shards, checkpoints and scores that it finds, and so skips what is done."""
    # All are parsed first, so that a mistake in the last step costs no time.
    steps = [(words, prepare(words)) for words in command_lines(experiment)]
    codes = []
    with chdir(experiment.resolve().parent):  # paths are relative to the file
        for words, step in steps:
            note(f"$ foice {shlex.join(words)}")
            codes.append(step())
    return max(codes)


def show(exit_code: int) -> int:
    return exit_code
