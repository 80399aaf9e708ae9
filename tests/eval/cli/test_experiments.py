import resource
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from foice_eval import Run
from foice_eval.cli.experiments import command_lines
from foice_eval.cli.parsing import Command

DETECTOR = """
class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        with open("log", "a") as log:
            log.write("." * len(waveforms))
        return [100 * waveform.std() - 5 for waveform in waveforms]
"""
EXPERIMENT = """
export:
  out: tables
build:
  - {source: source, out: plain, conditions: [clean], workers: 1, trim_silence: false}
  - {source: source, out: loud, conditions: noisy, snr: -5, workers: 1, trim-silence: yes}
evaluate:
  detectors: level.py:Level
  where: {generator: [piper]}
  out: run
"""


def test_an_experiment_runs_from_any_folder_and_skips_what_is_done(source, tmp_path, foice):
    (tmp_path / "level.py").write_text(DETECTOR)
    (tmp_path / "experiment.yaml").write_text(EXPERIMENT)
    scored = []
    for _ in range(2):
        foice("run", tmp_path / "experiment.yaml")
        scored.append(len((tmp_path / "log").read_text()))
    assert scored[0] >= 8 and scored[1] - scored[0] <= 6  # a few clips check the stored scores
    run = Run.open(tmp_path / "run")
    assert [(row["dataset"], row["generator"], row["condition"]) for row in run.results] == [
        ("plain", "piper", "clean"),
        ("loud", "piper", "noisy"),
    ]
    assert [each["preparation"]["trim_silence"] for each in run.provenance["datasets"]] == [False, True]
    assert run.provenance["command"] == "foice run experiment.yaml"
    assert list(tmp_path.glob("tables/**/*.tex")) and not (tmp_path / "run/previous").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPERIMENT + "  treshold: 2", "`treshold` is not a key of `evaluate`. Did you mean `threshold`?"),
        (EXPERIMENT + "evalute: {}", "Did you mean `evaluate`?"),
        (EXPERIMENT + "  out: other", "`out` is given twice"),
        (EXPERIMENT + "  append: maybe", "expected true or false"),
        (EXPERIMENT + "  window:", "window"),
        ("evaluate: {detectors: a, out: b}", "needs the key `data`"),
        (EXPERIMENT + "  no_cache: yes\n  no-cache: no", "two spellings"),
        ("evaluate: {detectors: a, data: a, out: [b, c]}", "takes one value"),
        ("build: [", "experiment.yaml"),
        ("", "experiment.yaml"),
    ],
)
def test_a_mistake_is_refused_before_any_work(source, tmp_path, foice, text, message):
    (tmp_path / "experiment.yaml").write_text(text)
    assert message in foice("run", tmp_path / "experiment.yaml", fails=1)
    assert not (tmp_path / "plain").exists()


def test_a_tilde_is_the_home_folder(tmp_path):
    (tmp_path / "experiment.yaml").write_text("audit: {data: ~/data}")
    assert command_lines(tmp_path / "experiment.yaml") == [["audit", str(Path.home() / "data")]]


def test_the_papers_study_is_a_valid_experiment():
    lines = command_lines(ROOT / "experiments/paper.yaml")
    steps = {name: Command.named(name).parse(words) for name, *words in lines}
    assert list(steps) == ["synthesize", "build", "study", "export"]
    assert (steps["study"]["on"], steps["build"]["splits"]) == (["foice"], [0.6, 0.2, 0.2])


@pytest.mark.parametrize("line", ["run aliases.yaml", "run nested.yaml", "metrics nested.json"])
def test_a_deep_file_is_refused_under_a_cap_on_memory_and_time(line):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    command = [sys.executable, "-m", "foice_eval", *line.split()]
    done = subprocess.run(command, cwd=ROOT / "tests/cases/deep-files", preexec_fn=cap, capture_output=True)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
