"""`foice metrics` or `foice compare` on simulated files of the size of ASVspoof 2021 DF, within caps.

`--attacks 500` is the largest run that is accepted, and `--attacks 100000` must be refused quickly.

python benchmarks/large_score_files.py [--command compare] [--attacks 500] [--speakers 0] [--report]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from foice_dataset.support.processes import machine

REAL_SHARE = 22_617 / 611_829


def write_files(folder, trials, attacks, speakers):
    """A key and two detectors' scores. With speakers the key is as the organisers', and without, a CSV."""
    rng = np.random.default_rng(0)
    is_fake = rng.random(trials) > REAL_SHARE
    attack, speaker = rng.integers(attacks, size=trials), rng.integers(max(speakers, 1), size=trials)
    ease = (
        np.where(is_fake, rng.uniform(1, 5, attacks)[attack], 0) + rng.normal(0, 0.3, speakers + 1)[speaker]
    )
    rows = [
        (f"S{who}", f"DF_E_{2_000_000 + row}", f"A{how:03}" if fake else "-", "spoof" if fake else "bonafide")
        for row, (who, how, fake) in enumerate(zip(speaker, attack, is_fake, strict=True))
    ]
    if speakers:
        header, line = "", "{} {} nocodec vcc2020 {} {} notrim eval traditional_vocoder - - - -\n"
    else:
        header, line = "id,attack,label\n", "{1},{2},{3}\n"
    (folder / "key.txt").write_text(header + "".join(line.format(*row) for row in rows))
    for name in "ab":
        scores = zip(rows, 3 - 2 * (ease + rng.normal(size=trials)), strict=True)
        (folder / f"{name}.txt").write_text("".join(f"{row[1]} {score:.6f}\n" for row, score in scores))


def run_within_caps(command, gigabytes, seconds):
    """The exit code, the seconds taken and the peak memory in MB."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 2**30),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=cap)
    _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1024


def main(options, folder):
    write_files(folder, options.trials, options.attacks, options.speakers)
    files = [folder / "a.txt", folder / "b.txt"] if options.command == "compare" else [folder / "a.txt"]
    command = [
        sys.executable,
        "-m",
        "foice_eval",
        options.command,
        *files,
        "--key",
        folder / "key.txt",
        "--json",
    ]
    command += ["--report", folder / "report.html"] if options.report else []
    code, seconds, megabytes = run_within_caps(command, options.gigabytes, options.seconds)
    print(machine())
    print(f"{options.trials:,} trials, {options.attacks:,} attacks, {options.speakers} speakers: exit {code}")
    print(f"{seconds:.1f} s and {megabytes:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", choices=["metrics", "compare"], default="metrics")
    parser.add_argument("--trials", type=int, default=611_829)
    parser.add_argument("--attacks", type=int, default=110)
    parser.add_argument("--speakers", type=int, default=93, help="0 resamples clips")
    parser.add_argument("--report", action="store_true", help="also draw the report of `metrics`")
    parser.add_argument("--gigabytes", type=float, default=3, help="the cap on memory")
    parser.add_argument("--seconds", type=int, default=180, help="the cap on processor time")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
