"""Timing shared by the benchmarks."""

import time
from statistics import median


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
