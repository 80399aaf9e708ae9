"""The commands. Each has a module here, imported only when it is typed, so that `foice --help` is quick."""

import argparse
from typing import NoReturn

from foice_dataset.version import VERSION

SUMMARIES = {
    "demo": "Run a small study on the bundled sample.",
    "build": "Turn audio into a dataset, in each condition.",
    "synthesize": "Add fakes to a source folder, made from its real clips.",
    "audit": "Look for shortcuts and leaks in a dataset.",
    "detectors": "List the detectors that are available by name.",
    "evaluate": "Score a dataset and write a report.",
    "score": "Give a verdict on each recording.",
    "metrics": "Compute results from any score file.",
    "compare": "Test whether two systems really differ.",
    "export": "Export a run's tables, figures and score files.",
    "finetune": "Fine-tune a detector.",
    "study": "Measure what fine-tuning gains and forgets.",
    "calibrate": "Give a detector calibrated scores and a threshold.",
    "run": "Run a whole experiment from one file.",
    "app": "Serve the Space on this machine.",
    "register": 'Make evaluate.load("foice_eer") work from any folder.',
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def require_command(words: list[str]) -> None:
    """Exit after `--help` or `--version`, or unless the words begin with a command."""
    parser = Parser("foice", description="Does an audio deepfake detector catch face-to-voice speech?")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(words[:1])
