"""Commands on two machines: network namespaces that reach only each other, and share a disk."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack
from itertools import count

import pytest
from support import ROOT, Loudness, stored

import foice_dataset
from foice_dataset import build
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_eval import Run, evaluate, score

# For each line of its input, a machine starts a worker as torchrun does. Forking saves importing torch again.
MACHINE = """
import json, multiprocessing, os, signal, sys
import torch.distributed
import foice_dataset.building, foice_eval.workflows.evaluate, foice_eval.scoring.cache
from foice_dataset.storage import shards
from foice_eval.cli import main
from support import Loudness

class Logged(Loudness):
    def score(self, waveforms, sampling_rate):
        log(len(waveforms))
        return super().score(waveforms)

def log(clips):
    global done
    if done >= job["dies_after"]:
        os.kill(os.getpid(), signal.SIGKILL)
    done += clips
    os.write(1, b"." * clips)

def work():
    os.environ["MASTER_PORT"] = str(job["port"])
    for stream, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(name + os.environ["RANK"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC), stream)
    if job["words"][0] != "evaluate":
        sys.exit(main(job["words"]))
    foice_eval.evaluate(Logged({"folder": os.getcwd()}), *job["words"][1:])

done, encode = 0, shards.encode
shards.encode = lambda waveform: log(1) or encode(waveform)
foice_eval.scoring.cache.SAVE_EVERY_SECONDS = 0
for job in map(json.loads, sys.stdin):
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    print(worker.exitcode, flush=True)
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True, timeout=30)


@pytest.fixture
def namespaces():
    if not shutil.which("ip") or os.geteuid() != 0:
        pytest.skip("network namespaces need root and iproute2's `ip`")
    names = [f"foice-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    with ExitStack() as stack:
        try:
            for name in names:
                ip("netns", "add", name)
                stack.callback(ip, "netns", "delete", name)
            ip(
                "-n",
                names[0],
                "link",
                "add",
                "wire",
                "type",
                "veth",
                "peer",
                "name",
                "wire",
                "netns",
                names[1],
            )
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces are not allowed here: {error.stderr.decode().strip()}")
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            ip("-n", name, "link", "set", "wire", "up")
            ip("-n", name, "link", "set", "lo", "up")
        yield names


@pytest.fixture
def on_both(namespaces, tmp_path):
    """Runs a command on each machine. Returns their exit codes, and how many clips each worked on."""
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "192.0.2.1", "GLOO_SOCKET_IFNAME": "wire"}
    machines = [
        subprocess.Popen(
            ["ip", "netns", "exec", name, sys.executable, "-c", MACHINE],
            env={**os.environ, **job, "RANK": str(rank), "PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"},
            cwd=tmp_path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        for rank, name in enumerate(namespaces)
    ]
    ports = count(29500)

    def run(*words, second_adds=(), second_dies_after=999):
        port = next(ports)
        for machine, own, limit in zip(machines, ((), second_adds), (999, second_dies_after), strict=True):
            line = json.dumps({"words": [*map(str, words), *own], "port": port, "dies_after": limit})
            print(line, file=machine.stdin, flush=True)
        codes = []
        for machine in machines:
            assert select.select([machine.stdout], [], [], 120)[0], "a machine hangs"
            codes.append(int(machine.stdout.readline()))
        outputs = [(tmp_path / f"out{rank}").read_text() for rank in range(2)]
        return codes, [len(output) - len(output.lstrip(".")) for output in outputs]

    yield run
    for machine in machines:
        os.killpg(machine.pid, signal.SIGKILL)
        machine.communicate(timeout=30)


def test_build_and_evaluate_share_their_work_and_resume_after_a_kill(on_both, source, small_data, tmp_path):
    for name in ("a", "b", "c"):
        shutil.copytree(source / "fake/piper", source / "fake" / name)
    (source / "fake/a/empty.wav").touch()
    command = ["build", source, "--out", "data", "--conditions", "noisy", "--workers", 1, "--json"]
    for mistake, message in ((["--seed", "1"], "differ in their"), (["--out", "own"], "one that they share")):
        assert on_both(*command, second_adds=mistake) == ([1, 1], [0, 0])
        assert message in (tmp_path / "err0").read_text()

    # There are six shards of two clips, and the second machine dies in the middle of its second.
    assert on_both(*command, second_dies_after=3) == ([1, -signal.SIGKILL], [6, 3])
    assert "the same command resumes" in (tmp_path / "err0").read_text()
    assert "Traceback" not in (tmp_path / "err0").read_text() and not (tmp_path / "data/foice.json").exists()
    assert on_both(*command) == ([0, 0], [0, 4])
    assert json.loads((tmp_path / "out0").read_text())["n_skipped"] == 1
    assert (tmp_path / "out1").read_text() == "...."
    alone = build(source, tmp_path / "alone", conditions=["noisy"], workers=1)
    assert BuiltDataset.open(tmp_path / "data").shards == BuiltDataset.open(alone).shards
    assert stored(tmp_path / "data") == stored(alone) and not (tmp_path / "data/shards/unfinished").exists()

    codes, before = on_both("evaluate", small_data, "run", second_dies_after=7)
    assert codes == [1, -signal.SIGKILL] and min(before) >= 7
    codes, after = on_both("evaluate", small_data, "run")
    run, expected = Run.open(tmp_path / "run"), evaluate(Loudness(), small_data)
    # To check its cache, a machine scores 3 reference clips, and then the first 2 of its own again.
    assert codes == [0, 0] and after[0] == 3 + 2
    assert sum(before + after) - 4 * 3 - 2 * 2 == len(expected.scores) == 64
    assert run.scores.score.equals(expected.scores.score) and run.scores.id.equals(expected.scores.id)


def test_calibrate_and_score_share_their_work_and_do_not_wait_for_a_lost_machine(
    on_both, source, small_data, tmp_path
):
    code = (
        "class Mine:\n    def score(self, waveforms, sampling_rate):\n"
        "        return [float(each.std()) - 5 for each in waveforms]\n"
    )
    (tmp_path / "mine.py").write_text(code)
    command = "calibrate", "mine.py:Mine", "--data", small_data, "--out", "model", "--false-alarm-rate", 0.25
    assert on_both(*command)[0] == on_both("score", "model", source, "--json")[0] == [0, 0]
    assert json.loads((tmp_path / "out0").read_text()) == score(tmp_path / "model", source)
    assert not (tmp_path / "out1").read_text()

    (tmp_path / "mine.py").write_text(
        f"import os\nassert os.environ['RANK'] == '0', 'no weights here'\n{code}"
    )
    codes, _ = on_both("score", "mine.py:Mine", source, "--json")
    assert codes == [1, 1] and "no weights here" in (tmp_path / "err1").read_text()
    assert "Lost another process" in (tmp_path / "err0").read_text()


def test_one_process_of_a_training_script_builds_by_itself(source, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert len(foice_dataset.load("clean", source, "test", workers=1)) == 6
    monkeypatch.setattr(processes, "are_connected", lambda: True)
    assert len(stored(build(source, tmp_path / "data", conditions=["clean"], workers=1))) == 6
