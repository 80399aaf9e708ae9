import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TypedDict, Unpack

import numpy as np
import pytest

from foice_dataset.support.options import Count, Number, Option, command, current_command
from foice_dataset.support.privacy import shareable, shareable_path
from foice_eer_metric import InputError
from foice_eval.cli.parsing import Command


class Shared(TypedDict, total=False):
    scale: Annotated[Literal["log_odds", "percent"], Option("The scale.", default="log_odds")]
    token: Annotated[str | None, Option("A secret.", python_only=True)]


@command
def work(
    files: Annotated[str | Path | Sequence[str | Path], Option("Files.", positional=True)],
    limit: Annotated[Count | None, Option("At most so many.")] = None,
    *,
    snr_db: Annotated[Number | Sequence[Number], Option("Levels.", flags=("--snr",))] = (10,),
    threshold: Annotated[Number | Literal["validation"] | None, Option("Where to decide.")] = None,
    cache: Annotated[bool, Option("Reuse scores.")] = True,
    **options: Unpack[Shared],
):
    """Work.

    Returns:
        What it was given.
    """
    return {"limit": limit, **options, "command": current_command()}


def test_help_lists_shared_options_with_their_defaults():
    assert inspect.signature(work).parameters["scale"].default == "log_odds"
    assert all(f"\n    {name}: " in work.__doc__ for name in inspect.signature(work).parameters)


def test_a_call_is_completed_converted_and_recorded_without_secrets():
    assert work(Path("/home/some one/a.wav"), np.int64(3), token="secret") == {
        "limit": 3,
        "scale": "log_odds",
        "token": "secret",
        "command": "test_options.work(files='a.wav', limit=3)",
    }


@pytest.mark.parametrize("wrong", [{"limit": 0}, {"limit": 1.5}, {"scale": "x"}, {"threshold": np.nan}])
def test_a_wrong_value_is_refused(wrong):
    with pytest.raises(InputError) as refusal:
        work("a", **wrong)
    assert refusal.value.data == {"name": next(iter(wrong))}


def test_a_mistyped_keyword_is_refused():
    with pytest.raises(TypeError, match=r"treshold.*threshold"):
        work("a", treshold=1)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("a,b c", {"files": ["a,b", "c"]}),
        ("a --snr=-5,0 --snr 10", {"files": ["a"], "snr_db": [-5, 0, 10]}),
        ("a --scale Log-Odds --no-cache", {"files": ["a"], "scale": "log_odds", "cache": False}),
        ("a --threshold -1.5", {"files": ["a"], "threshold": -1.5}),
        ("a --threshold Validation --json", {"files": ["a"], "threshold": "validation", "json": True}),
    ],
)
def test_flags_come_from_the_declaration(line, options):
    assert Command("demo", work, lambda result, json: None).parse(line.split()) == options


@pytest.mark.parametrize("line", ["", "a --limit x", "a --token secret", "a --snr nan", "a --lim 3"])
def test_a_wrong_command_line_exits_with_2(line):
    with pytest.raises(SystemExit) as stop:
        Command("demo", work, lambda result: None).parse(line.split())
    assert stop.value.code == 2


@pytest.mark.parametrize(
    ("argument", "shared"),
    [
        ("/home/some one/data/", "data/"),
        (r"C:\Users\some one\data", "data"),
        ("--data=/srv/a/b", "--data=b"),
        ("tcm:/srv/a/tcm.pth", "tcm:tcm.pth"),
        ("/srv/a/net.py:Net", "net.py:Net"),
        ("lab/detector", "lab/detector"),
        ("https://me:secret@example.org/a/b?key=secret", "https://example.org/a/b"),
        ("https://me:se@cret@example.org/a", "https://example.org/a"),
        ("lab/encoder,/home/me/encoder", "lab/encoder,encoder"),
        (Path.cwd() / "runs" / "a", "runs/a"),
    ],
)
def test_a_shared_argument_holds_no_absolute_path(argument, shared):
    assert shareable_path(argument) == shared


def test_a_shared_sentence_holds_no_absolute_path():
    text = "Cannot open '/srv/a/b.wav' and/or real/c.wav, from https://example.org/a/b?key=secret at 1 m/s"
    assert shareable(text) == "Cannot open 'b.wav' and/or real/c.wav, from https://example.org/a/b at 1 m/s"
