"""Every command and option. An option that is not given is left out, so each default has one home."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from foice_dataset.version import VERSION

_DETECTOR = "a Hub id, a folder, aasist, aasist-l, or NAME:CHECKPOINT (aasist, aasist-l, tcm, sun, ren)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="foice", description="Does a deepfake detector catch face-to-voice speech?")
    root.add_argument("--version", action="version", version=VERSION)
    subparsers = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *groups) in _COMMANDS.items():
        command = subparsers.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        for add_options in groups:
            add_options(command.add_argument)
    return root


Add = Callable[..., Any]


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def whole_number(text: str) -> int:
    if (value := int(text)) < 0:
        raise ValueError(text)
    return value


def _list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",") if item.strip()]

    return comma_separated


def _demo(add: Add) -> None:
    add("--out", type=Path, default=Path("foice-demo"), metavar="DIR", help="default: foice-demo")


def _build(add: Add) -> None:
    add(
        "source", help="a folder of real/ and fake/<generator>/, a manifest, or a `datasets` folder or Hub id"
    )
    add("--out", type=Path, required=True, metavar="DATA")
    add(
        "--protocol",
        dest="protocols",
        action="append",
        metavar="[SPLIT=]FILE",
        help="ids and labels of the audio",
    )
    add("--config", help="the config of a `datasets` source")
    add(
        "--conditions",
        type=_list_of(str),
        metavar="A,B",
        help="clean, noisy, denoised (the default three), telephone, opus, mp3, reverb, or module:function",
    )
    add("--noise", type=Path, metavar="DIR", help="noise recordings; default: white noise")
    add(
        "--snr",
        dest="snr_db",
        type=_list_of(number),
        metavar="DB",
        help="default: 10; a sweep is --snr=-5,0,10",
    )
    add(
        "--splits",
        type=_list_of(number),
        metavar="0.6,0.2,0.2",
        help="speaker-disjoint train, validation and test",
    )
    add("--trim-silence", action="store_true", help="remove leading and trailing silence")
    add("--normalize-loudness", action="store_true", help="bring every clip to one level")
    add("--max-seconds", type=number, metavar="S", help="skip longer clips; default: 3600")
    add("--seed", type=whole_number, help="for the noise, the rooms and the splits; default: 0")
    add("--workers", type=whole_number, metavar="N", help="default: every core")


def _synthesize(add: Add) -> None:
    add("generator", help="speecht5, piper, world or griffinlim")
    add("source", type=Path, help="a folder that holds real/")
    add("--model", help="a SpeechT5 Hub id or folder, or a Piper voice name or .onnx file")
    add("--vocoder", help="SpeechT5's HiFi-GAN")
    add("--speaker-model", help="an x-vector model, which embeds each real clip for SpeechT5")
    add("--speaker-embeddings", metavar="FILE", help="instead, one voice as .npy or each speaker's as .npz")
    add("--transcriber", help="for clips with no text; default: openai/whisper-base")
    add("--seed", type=whole_number, help="default: 0")


def _data(add: Add) -> None:
    add("data", type=Path, help="a folder from `foice build`")


def _json(add: Add) -> None:
    add("--json", action="store_true", help="print JSON alone")


def _loading(add: Add) -> None:
    add(
        "--fake-label",
        metavar="LABEL",
        help="the name or index of the fake class, where id2label does not tell",
    )
    add("--trust-remote-code", action="store_true", help="let a model run code of its own")


def _precision(add: Add) -> None:
    add("--precision", type=str.lower, choices=["float32", "bfloat16"], help="default: float32")


def _hearing(add: Add) -> None:
    _precision(add)
    add("--window", type=number, metavar="S", help="cover each recording in windows of S seconds")


def _device(add: Add) -> None:
    add("--device", help="default: cuda or mps when present, otherwise cpu")


def _eer_method(add: Add) -> None:
    add(
        "--method",
        type=str.lower,
        choices=["interpolated", "nearest"],
        help="nearest is the ASVspoof convention",
    )


def _run(add: Add) -> None:
    def number_or_validation(text: str) -> float | str:
        return "validation" if text.lower() == "validation" else number(text)

    add("detectors", nargs="+", metavar="DETECTOR", help=_DETECTOR)
    add("--data", type=Path, required=True, help="a folder from `foice build`")
    add("--out", type=Path, required=True, metavar="RUN")
    add(
        "--threshold",
        type=number_or_validation,
        metavar="T",
        help="in log-odds, or `validation` to fix it on that split's clean audio; default: 0",
    )


def _evaluate(add: Add) -> None:
    add("--split", help="default: test")
    add("--baseline", type=Path, metavar="RUN", help="exit with 3 if significantly worse than this run")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor store cached scores")


def _score(add: Add) -> None:
    add("detector", help=_DETECTOR)
    add("files", nargs="+", type=Path, metavar="FILE")
    add("--threshold", type=number, metavar="T", help="in log-odds; default: 0")


def _reading(add: Add) -> None:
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


def _metrics(add: Add) -> None:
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


def _compare(add: Add) -> None:
    add("a", type=Path, metavar="A", help="a score file or a run")
    add("b", type=Path, metavar="B", help="another, on the same clips")


def _export(add: Add) -> None:
    add("run", type=Path, help="a folder from `foice evaluate` or `foice study`")
    add("--format", dest="style", type=str.lower, choices=["csv", "markdown", "latex"], default="csv")


def _finetune(add: Add) -> None:
    add("detector", help=f"{_DETECTOR}, or a bare encoder")
    add("--data", type=Path, required=True, help="a folder from `foice build`, with a train split")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--method", type=str.lower, choices=["plain", "retain"], help="default: plain")
    add("--seed", type=whole_number, help="default: 0")
    add("--layers", type=whole_number, metavar="N", help="keep only the first N layers of a bare encoder")


def _study(add: Add) -> None:
    add("--methods", "--method", type=_list_of(str), metavar="A,B", help="default: plain,retain")
    add("--seeds", "--seed", type=_list_of(whole_number), metavar="0,1,2", help="default: 0")
    add(
        "--also-test",
        type=Path,
        action="append",
        metavar="DATA",
        help="another dataset, with its own real clips",
    )


def _training(add: Add) -> None:
    add("--on", type=_list_of(str), required=True, metavar="G1,G2", help="the generators to fine-tune on")
    add(
        "--seen",
        type=_list_of(str),
        metavar="G1,G2",
        help="generators that the base knew and does not record",
    )
    add("--replay", type=_list_of(str), metavar="G1,G2", help="for retain, or `none`; default: the seen ones")
    add("--conditions", type=_list_of(str), metavar="A,B", help="to train under; default: clean")
    add("--steps", type=whole_number, help="default: six passes over the clips, within 20 to 5000")
    add("--batch-size", type=whole_number, metavar="N", help="default: 16")
    add("--learning-rate", type=number, metavar="RATE", help="default: by model")


def _app(add: Add) -> None:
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


_COMMANDS: dict[str, tuple[Any, ...]] = {
    "demo": ("Run a small study on the bundled sample.", _demo),
    "build": ("Turn audio into a dataset, under each condition.", _build),
    "synthesize": ("Add fakes to a source folder, from its real clips.", _synthesize),
    "audit": ("Look for shortcuts and leaks in a dataset.", _data, _json),
    "evaluate": (
        "Score a dataset and write a report.",
        _run,
        _evaluate,
        _hearing,
        _eer_method,
        _device,
        _loading,
        _json,
    ),
    "score": ("Give verdicts on single recordings.", _score, _hearing, _device, _loading, _json),
    "metrics": ("Compute results from anyone's score file.", _metrics, _reading, _eer_method, _json),
    "compare": ("Test whether two systems really differ.", _compare, _reading, _eer_method, _json),
    "export": ("Print a run's table as CSV, Markdown or LaTeX.", _export),
    "finetune": ("Fine-tune a detector.", _finetune, _training, _precision, _loading),
    "study": (
        "Measure what fine-tuning gains and forgets.",
        _run,
        _study,
        _training,
        _hearing,
        _loading,
        _json,
    ),
    "app": ("Serve the Space on this machine.", _app),
    "register": ('Make evaluate.load("foice_eer") work from any folder.',),
}
