import json
import os
import subprocess
import sys

import pytest

from foice_dataset.support import progress
from foice_eval.cli.parsing import Command


def parsed(line):
    name, *words = line.split()
    return Command.named(name).parse(words)


def test_a_repeated_list_grows(caplog):
    options = parsed("study d --data x --out o --on a --on b,a --seed 0 --seeds 1")
    assert (options["on"], options["seeds"], caplog.text) == (["a", "b"], [0, 1], "")


@pytest.mark.parametrize(
    ("repeated", "name", "last"),
    [("--seed 1 --seed 2", "seed", 2), ("--splits 1,0,0 --splits 0.5,0.5,0", "splits", [0.5, 0.5, 0])],
)
def test_a_repeated_value_is_never_dropped_silently(caplog, repeated, name, last):
    assert parsed(f"build s --out o {repeated}")[name] == last
    assert f"--{name} is given more than once" in caplog.text


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_redirected_output_is_utf_8_under_any_code_page(tmp_path, flags):
    (tmp_path / "s.csv").write_text("label,generator,score\nreal,,-1\nfake,声,1\nfake,ő,-2\n", "utf-8")
    command = [sys.executable, "-m", "foice_eval", "metrics", tmp_path / "s.csv", *flags]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True
    )
    assert "声" in (json.loads(done.stdout)["by_generator"] if flags else done.stdout.decode())


def test_progress_in_a_log_is_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(progress.log, "propagate", False)
    for _ in progress.track(range(2), "Outer"):
        list(progress.track(range(1), "Inner"))
    lines = capsys.readouterr().err.split("\n")
    assert len(lines) == 5 and all(line.isprintable() for line in lines)
