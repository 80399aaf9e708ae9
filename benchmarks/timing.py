"""Timing and memory readings shared by the benchmarks."""

import subprocess
import sys
import time
from contextlib import suppress
from statistics import median

import psutil


def race(contestants, rounds=5):
    """Median seconds and last result of each function. They take turns, so that drift affects all alike."""
    results = {name: run() for name, run in contestants.items()}  # the first call warms up
    seconds = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            start = time.perf_counter()
            results[name] = run()
            seconds[name].append(time.perf_counter() - start)
    return {name: median(times) for name, times in seconds.items()}, results


def peak_megabytes(*arguments):
    """The most memory that `python ARGUMENTS` and its workers held together. Shared pages count twice."""
    with psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"python {arguments} failed")
    return peak / 1e6
