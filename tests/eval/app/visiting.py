"""Detectors that a test can steer, for the Space's tests."""

import threading
import time

import numpy as np

PATIENCE = 120  # seconds, for any one wait


class Steered:
    """Gives every clip one score, counts them, and works only while its gate is open."""

    output = "log_odds"

    def __init__(self, name="steered", value=5.0):
        self.name, self.value, self.scored, self.gate = name, value, 0, threading.Event()
        self.gate.set()

    def score(self, waveforms, sampling_rate=16_000):
        self.scored += len(waveforms)
        assert self.gate.wait(PATIENCE)
        return [self.value] * len(waveforms)


class ByLength:
    """Tells clips apart by their length, so that a test decides each score: 2 s gives 0."""

    output = "log_odds"

    def __init__(self, name, slope):
        self.name, self.slope = name, slope

    def score(self, waveforms, sampling_rate=16_000):
        return self.slope * (np.array([len(each) for each in waveforms]) / sampling_rate - 2)


def wait_until(is_done, page=None):
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s"
        page.wait_for_timeout(50) if page else time.sleep(0.05)
