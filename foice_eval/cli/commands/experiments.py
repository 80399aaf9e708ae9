"""`run`."""

import shlex
from contextlib import chdir
from pathlib import Path

from foice_dataset.progress import note

from ..arguments import parser
from ..experiments import command_lines
from . import call


def run(experiment: Path) -> int:
    """Each command reuses the shards, checkpoints and scores that it finds, and so skips what is done."""
    # All are parsed first, so that a mistake in the last step costs no time.
    steps = [(words, vars(parser().parse_args(words))) for words in command_lines(experiment)]
    codes = []
    with chdir(experiment.resolve().parent):  # paths are relative to the file
        for words, options in steps:
            note(f"$ foice {shlex.join(words)}")
            codes.append(call(words, options))
    return max(codes)
