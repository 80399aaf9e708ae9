"""The options of `metrics` and `compare`."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from .common import Add, add_slicing, add_where, list_of, number, whole_number

_KEY = "ids and labels, for scores that have none"
_DIRECTIONS = "fake", "real"
_DIRECTION = "default: as the column's name says, or fake. A run is never turned round"
_SCORE_TYPES = "probability", "log_probability", "log_odds"
_SCORE_TYPE = f"{', '.join(_SCORE_TYPES)}; default: probability if all lie within [0, 1], or else log_odds"
_COLUMNS = "a header or a position from 1 for id, label, score, score_real, score_fake, generator or speaker"
_EACH = ". Twice, for A and then B"


def _one_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def chosen(text: str) -> str:
        if (word := text.lower().replace("-", "_")) not in choices:
            raise ArgumentTypeError(f"invalid choice: {text!r} (choose from {', '.join(choices)})")
        return word

    return chosen


def add_reading(add: Add) -> None:
    add("--real-label", type=list_of(str), metavar="L1,L2", help="the labels that mean real, such as 1")
    add("--fake-label", type=list_of(str), metavar="L1,L2", help="or those that mean fake")
    add("--partial", action="store_true", help="go on past missing and extra ids, and list them")


def add_metrics(add: Add) -> None:
    add("scores", type=Path, help="a score file or a run")
    add("--key", type=Path, metavar="FILE", help=_KEY)
    add("--higher-is", type=_one_of(_DIRECTIONS), metavar="{fake,real}", help=_DIRECTION)
    add("--score-type", type=_one_of(_SCORE_TYPES), metavar="TYPE", help=_SCORE_TYPE)
    add("--columns", action="append", metavar="ROLE=COLUMN,...", help=_COLUMNS)
    add("--key-columns", action="append", metavar="ROLE=COLUMN,...", help="the same for the key")
    add("--detector", action="append", metavar="NAME", help="only this detector; may be repeated")
    add("--condition", action="append", metavar="NAME", help="only this condition; may be repeated")
    add_slicing(add)
    add("--threshold", type=number, metavar="T", help="on the file's own scale; default: even odds")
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
    add("b", type=Path, metavar="B", nargs="?", default=None, help="another, on the same clips; default: A")
    add("--key", action="append", type=Path, metavar="FILE", help=_KEY + _EACH)
    directions, score_types = list_of(_one_of(_DIRECTIONS)), list_of(_one_of(_SCORE_TYPES))
    add("--higher-is", action="extend", type=directions, metavar="{fake,real}", help=_DIRECTION + _EACH)
    add("--score-type", action="extend", type=score_types, metavar="TYPE", help=_SCORE_TYPE + _EACH)
    add("--columns", action="append", metavar="ROLE=COLUMN,...", help=_COLUMNS + _EACH)
    add("--key-columns", action="append", metavar="ROLE=COLUMN,...", help="the same for the key" + _EACH)
    add("--detector", action="append", metavar="NAME", help="only this detector" + _EACH)
    add("--condition", action="append", metavar="NAME", help="only this condition" + _EACH)
    add_where(add)
