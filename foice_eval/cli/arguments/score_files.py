"""The options of `metrics` and `compare`."""

from pathlib import Path

from .common import Add, number, whole_number


def add_reading(add: Add) -> None:
    add("--key", type=Path, metavar="FILE", help="ids and labels, for scores that have none")
    add("--higher-is", type=str.lower, choices=["fake", "real"], help="default: fake")
    add(
        "--score-type",
        choices=["probability", "log_odds"],
        help="default: probability if all lie within [0, 1]",
    )
    add("--partial", action="store_true", help="go on past missing and extra ids, and list them")
    add("--detector", metavar="NAME", help="only this detector of a run")
    add("--condition", metavar="NAME", help="only this condition of a run")


def add_metrics(add: Add) -> None:
    add("scores", type=Path, help="a score file or a run")
    add(
        "--threshold",
        type=number,
        metavar="T",
        help="on the file's own scale; default: 0.5 or 0, by score type",
    )
    add(
        "--false-alarm-rate",
        type=number,
        metavar="RATE",
        help="at which the miss rate is read; default: 0.01",
    )
    add("--seed", type=whole_number, help="for the intervals; default: 0")
    add("--report", type=Path, metavar="FILE", help="also write the HTML report")


def add_compare(add: Add) -> None:
    add("a", type=Path, metavar="A", help="a score file or a run")
    add("b", type=Path, metavar="B", help="another, on the same clips")
