"""Carrying out one command line."""

import shlex
from collections.abc import Callable, Sequence

from foice_dataset.support.options import made_by
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric.problems import speaking

from .parsing import Command


def prepare(words: Sequence[str]) -> Callable[[], int]:
    """Parse a command line. The result carries it out, and returns the exit code."""
    command = Command.named(words[0])
    with speaking(command.spell):
        options = command.parse(words[1:])

    def run() -> int:
        with speaking(command.spell), made_by(shlex.join(["foice", *map(shareable_path, words)])):
            return command.call(options)

    return run
