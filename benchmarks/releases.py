"""Running the same work in this checkout and in a released one."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def run_python(checkout, *arguments):
    """`python ARGUMENTS`, with the packages of that checkout."""
    environment = {**os.environ, "PYTHONPATH": str(checkout.resolve())}
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(
        command, cwd=checkout, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed in {checkout}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def run_foice(checkout, *arguments):
    return run_python(checkout, "-m", "foice_eval", *arguments)


def processor():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor()
