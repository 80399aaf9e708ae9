"""Carrying out one command line."""

import shlex
from collections.abc import Callable, Sequence
from importlib.util import find_spec

from foice_dataset.support.options import made_by
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric.problems import speaking

from .parsing import Command


def prepare(words: Sequence[str]) -> Callable[[], int]:
    """Parse a command line. The result carries it out, and returns the exit code."""
    if find_spec(f"{__package__}.commands.{words[0]}") is None:
        from .arguments import parser
        from .legacy import call

        parsed = vars(parser().parse_args(words))

        def legacy() -> int:
            with speaking(Command("", lambda: None, lambda result: None).spell):
                return call(words, parsed)

        return legacy
    command = Command.named(words[0])
    with speaking(command.spell):
        options = command.parse(words[1:])

    def run() -> int:
        with speaking(command.spell), made_by(shlex.join(["foice", *map(shareable_path, words)])):
            return command.call(options)

    return run
