"""The kinds of value, and the options that several commands share."""

import math
from collections.abc import Callable
from typing import Any

Add = Callable[..., Any]

DETECTOR_HELP = (
    "a Hub id, a folder, starter, aasist, aasist-l, NAME:CHECKPOINT (aasist, aasist-l, tcm, sun, ren), "
    "FILE.py:NAME, MODULE:NAME, FILE.onnx or FILE.yaml"
)


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise ValueError(text)
    return value


def whole_number(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",") if item.strip()]

    return comma_separated


def add_json(add: Add) -> None:
    add("--json", action="store_true", help="print JSON alone")


def add_eer_method(add: Add) -> None:
    add(
        "--method",
        type=str.lower,
        choices=["interpolated", "nearest"],
        help="nearest is the ASVspoof convention",
    )


def add_where(add: Add) -> None:
    add("--where", action="append", metavar="COLUMN=V[,V]", help="only these clips; may be repeated")


def add_slicing(add: Add) -> None:
    add_where(add)
    add("--by", type=list_of(str), metavar="COLUMN", help="a result for each value; numbers are binned")
    add(
        "--cross", type=list_of(str), metavar="COLUMN", help="each group of real clips against each generator"
    )
