"""The options of the commands that score audio."""

from pathlib import Path

from .common import DETECTOR_HELP, Add, fraction, list_of, number, whole_number


def add_demo(add: Add) -> None:
    add("--out", type=Path, default=Path("foice-demo"), metavar="DIR", help="default: foice-demo")


def add_run(add: Add) -> None:
    def number_or_validation(text: str) -> float | str:
        return "validation" if text.lower() == "validation" else number(text)

    add("detectors", nargs="+", metavar="DETECTOR", help=DETECTOR_HELP)
    add(
        "--data",
        type=Path,
        action="append",
        required=True,
        help="a folder from `foice build`; may be repeated",
    )
    add("--skip-failures", action="store_true", help="leave out, and count, clips that a detector fails on")
    add("--out", type=Path, required=True, metavar="RUN")
    add(
        "--threshold",
        type=number_or_validation,
        metavar="T",
        help="in log-odds, or `validation` to fix it on that split; default: 0, or a calibrated one",
    )


def add_window(add: Add) -> None:
    add("--window", type=number, metavar="S", help="cover each recording in windows of S seconds")


def add_evaluate(add: Add) -> None:
    add("--split", help="default: test")
    add("--limit", type=whole_number, metavar="N", help="a seeded, balanced trial on N clips of each dataset")
    add("--append", action="store_true", help="add these detectors and datasets to the run in --out")
    add(
        "--shortcuts",
        action="store_true",
        help="also see how scores move with silence, loudness and bandwidth",
    )
    for rate in ("eer", "far", "frr"):
        add(
            f"--max-{rate}",
            type=fraction,
            metavar="RATE",
            help=f"exit with 3 if any {rate.upper()} is higher, such as 0.05",
        )
    add("--baseline", type=Path, metavar="RUN", help="exit with 3 if significantly worse than this run")
    _add_no_cache(add)


def _add_no_cache(add: Add) -> None:
    add("--no-cache", dest="cache", action="store_false", help="neither read nor store cached scores")


def add_study(add: Add) -> None:
    add(
        "--methods",
        "--method",
        type=list_of(str),
        metavar="A,B",
        help="also probe; default: plain,retain,expert",
    )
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
    add("files", nargs="+", type=Path, metavar="FILE", help="recordings, or folders of them")
    add("--out", type=Path, metavar="FILE.csv", help="write a table of the verdicts")
    add("--threshold", type=number, metavar="T", help="in log-odds; default: 0, or a calibrated one")
    add("--skip-failures", action="store_true", help="exit with 0 although the detector failed on some files")
    _add_no_cache(add)


def add_calibrate(add: Add) -> None:
    add("detectors", nargs="+", metavar="DETECTOR", help=f"{DETECTOR_HELP}; several are fused")
    add("--data", type=Path, required=True, help="a folder from `foice build`, with a validation split")
    add("--out", type=Path, required=True, metavar="DIR")
    add(
        "--false-alarm-rate",
        type=fraction,
        metavar="RATE",
        help="the share of real clips to reject; default: 0.01",
    )
    add("--conditions", type=list_of(str), metavar="A,B", help="to fit on; default: all that the data has")
    add("--skip-failures", action="store_true", help="leave out clips that a detector fails on")


def add_experiment(add: Add) -> None:
    add("experiment", type=Path, metavar="EXPERIMENT.yaml", help="commands, each with its flags as keys")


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
