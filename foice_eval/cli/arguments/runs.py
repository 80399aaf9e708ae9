"""The options of the commands that score audio."""

from pathlib import Path

from .common import DETECTOR_HELP, Add, list_of, number, whole_number


def add_demo(add: Add) -> None:
    add("--out", type=Path, default=Path("foice-demo"), metavar="DIR", help="default: foice-demo")


def add_run(add: Add) -> None:
    def number_or_validation(text: str) -> float | str:
        return "validation" if text.lower() == "validation" else number(text)

    add("detectors", nargs="+", metavar="DETECTOR", help=DETECTOR_HELP)
    add("--data", type=Path, required=True, help="a folder from `foice build`")
    add("--out", type=Path, required=True, metavar="RUN")
    add(
        "--threshold",
        type=number_or_validation,
        metavar="T",
        help="in log-odds, or `validation` to fix it on that split's clean audio; default: 0",
    )


def add_window(add: Add) -> None:
    add("--window", type=number, metavar="S", help="cover each recording in windows of S seconds")


def add_evaluate(add: Add) -> None:
    add("--split", help="default: test")
    add("--baseline", type=Path, metavar="RUN", help="exit with 3 if significantly worse than this run")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor store cached scores")


def add_study(add: Add) -> None:
    add("--methods", "--method", type=list_of(str), metavar="A,B", help="default: plain,retain")
    add("--seeds", "--seed", type=list_of(whole_number), metavar="0,1,2", help="default: 0")
    add(
        "--also-test",
        type=Path,
        action="append",
        metavar="DATA",
        help="another dataset, with its own real clips",
    )


def add_score(add: Add) -> None:
    add("detector", help=DETECTOR_HELP)
    add("files", nargs="+", type=Path, metavar="FILE")
    add("--threshold", type=number, metavar="T", help="in log-odds; default: 0")


def add_app(add: Add) -> None:
    add("--port", type=whole_number, help="default: 7860")
    add("--host", help="default: 127.0.0.1")
    add(
        "--detector",
        dest="detectors",
        action="append",
        metavar="DETECTOR",
        help="offer this one; may be repeated",
    )
    add("--allow-any-hub-model", action="store_true", help="let visitors name any Hub id, safetensors only")
