"""The options that load, run and train a detector."""

from pathlib import Path

from .common import DETECTOR_HELP, Add, fraction, list_of, number, whole_number


def add_loading(add: Add) -> None:
    add(
        "--fake-label",
        type=list_of(str),
        metavar="L1,L2",
        help="the names or indices of the fake classes, where the model does not tell",
    )
    add("--real-label", type=list_of(str), metavar="L1,L2", help="or those of the real classes")
    add("--trust-remote-code", action="store_true", help="let a model run code of its own")
    add("--revision", help="the branch, tag or commit of a Hub model")
    add("--subfolder", help="where in its repository or folder the model is")


def add_precision(add: Add) -> None:
    add(
        "--precision",
        type=str.lower,
        choices=["float32", "bfloat16", "int8"],
        help="default: float32; int8 is for scoring on a CPU",
    )


def add_device(add: Add) -> None:
    add("--device", help="default: cuda or mps when present, otherwise cpu")


def add_finetune(add: Add) -> None:
    add("detector", nargs="+", help=f"{DETECTOR_HELP}, or a bare encoder; a probe takes several")
    add("--data", type=Path, required=True, help="a folder from `foice build`, with a train split")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--method", type=str.lower, choices=["plain", "retain", "probe", "expert"], help="default: plain")
    add("--seed", type=whole_number, help="default: 0")
    add("--layers", type=whole_number, metavar="N", help="keep only the first N layers of a bare encoder")


def add_training(add: Add) -> None:
    add(
        "--on", type=list_of(str), required=True, metavar="G1,G2", help="the generators to train on, or `all`"
    )
    add(
        "--seen",
        type=list_of(str),
        metavar="G1,G2",
        help="generators that the base knew and does not record",
    )
    add("--replay", type=list_of(str), metavar="G1,G2", help="for retain, or `none`; default: the seen ones")
    add("--conditions", type=list_of(str), metavar="A,B", help="to train under; default: clean")
    add(
        "--augment",
        type=list_of(str),
        metavar="A,B",
        help="conditions to apply afresh, or `none`; probe and expert: noisy,denoised if they help",
    )
    add(
        "--encoder",
        type=list_of(str),
        metavar="E1,E2",
        help="of an expert's probe; default: openai/whisper-base",
    )
    add(
        "--false-alarm-rate",
        type=fraction,
        metavar="RATE",
        help="the share of real clips that an expert and its base may reject; default: 0.05",
    )
    add("--steps", type=whole_number, help="default: six passes over the clips, within 20 to 5000")
    add("--batch-size", type=whole_number, metavar="N", help="default: 16")
    add("--learning-rate", type=number, metavar="RATE", help="default: by model")
