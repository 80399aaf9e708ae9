"""Every command and option. An option that is not given is left out, so each default has one home.

Nothing heavy is imported here, so that `foice --help` is quick.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from foice_dataset.version import VERSION

from .common import Add, add_eer_method, add_json, add_slicing
from .datasets import add_audit, add_build, add_synthesize
from .detectors import add_device, add_finetune, add_loading, add_precision, add_training
from .exports import add_export
from .runs import (
    add_app,
    add_calibrate,
    add_demo,
    add_evaluate,
    add_experiment,
    add_run,
    add_score,
    add_study,
    add_window,
)
from .score_files import add_compare, add_metrics, add_reading


class Command(NamedTuple):
    summary: str
    module: str  # of `commands`, which has a function of the command's name
    options: Sequence[Callable[[Add], None]]


_DETECTOR = (add_precision, add_device, add_loading)
_SCORE_FILES = (add_reading, add_eer_method, add_json)
_REPLACED_LISTS = ("splits",)  # three shares, which make sense only together
COMMANDS = {
    "demo": Command("Run a small study on the bundled sample.", "studies", [add_demo]),
    "build": Command("Turn audio into a dataset, under each condition.", "datasets", [add_build, add_json]),
    "synthesize": Command("Add fakes to a source folder, from its real clips.", "datasets", [add_synthesize]),
    "audit": Command("Look for shortcuts and leaks in a dataset.", "datasets", [add_audit, add_json]),
    "evaluate": Command(
        "Score a dataset and write a report.",
        "runs",
        [add_run, add_evaluate, add_slicing, add_window, add_eer_method, *_DETECTOR, add_json],
    ),
    "score": Command(
        "Give verdicts on recordings, or on folders of them.",
        "recordings",
        [add_score, add_window, *_DETECTOR, add_json],
    ),
    "metrics": Command(
        "Compute results from anyone's score file.", "score_files", [add_metrics, *_SCORE_FILES]
    ),
    "compare": Command(
        "Test whether two systems really differ.", "score_files", [add_compare, *_SCORE_FILES]
    ),
    "export": Command("Give runs' tables, figures and score files.", "exports", [add_export]),
    "finetune": Command("Fine-tune a detector.", "studies", [add_finetune, add_training, *_DETECTOR]),
    "study": Command(
        "Measure what fine-tuning gains and forgets.",
        "studies",
        [add_run, add_study, add_training, add_slicing, add_window, *_DETECTOR, add_json],
    ),
    "calibrate": Command(
        "Give a detector calibrated scores and a threshold.",
        "calibration",
        [add_calibrate, add_window, *_DETECTOR, add_json],
    ),
    "run": Command("Run a whole experiment from one file.", "experiments", [add_experiment]),
    "app": Command("Serve the Space on this machine.", "serving", [add_app]),
    "register": Command('Make evaluate.load("foice_eer") work from any folder.', "serving", []),
}


class _Store(argparse.Action):
    """The default action. A repeated list grows, and a repeated single value is replaced, with a warning."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, self.default)
        if option and earlier is not self.default and earlier != value:
            if isinstance(value, list) and self.dest not in _REPLACED_LISTS:
                value = [*earlier, *(item for item in value if item not in earlier)]
            else:
                print(f"foice: {option} is given more than once; only the last is used.", file=sys.stderr)
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="foice", description="Does a deepfake detector catch face-to-voice speech?")
    root.add_argument("--version", action="version", version=VERSION)
    subparsers = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, _, groups) in COMMANDS.items():
        command = subparsers.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        command.register("action", None, _Store)
        for add_options in groups:
            add_options(command.add_argument)
    return root
