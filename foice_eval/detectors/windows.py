"""Covering a whole recording with windows of one length."""

from collections.abc import Iterable, Iterator

import numpy as np

from foice_dataset.audio import Waveform
from foice_eer_metric import InputError

SHORTEST_WINDOW_SECONDS = 0.1
LONGEST_WINDOW_SECONDS = 30.0


def windows(pieces: Iterable[Waveform], length: int) -> Iterator[tuple[int, Waveform]]:
    """Each window with its first sample. The last one reaches back, so that it is as long as the others."""
    held: list[Waveform] = []
    start, count, previous = 0, 0, np.zeros(0, np.float32)
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= length:
            samples = np.concatenate(held)
            for offset in range(0, count - length + 1, length):
                previous = samples[offset : offset + length]
                yield start, previous
                start += length
            held, count = [samples[count - count % length :]], count % length
    if count:
        last = np.concatenate([previous, *held])[-length:]
        yield start + count - len(last), last


def window_samples(seconds: float, rate: int, input_samples: int | None) -> int:
    """A window is never longer than the detector's input, which would leave part of it unscored."""
    check_window(seconds)
    samples = round(seconds * rate)
    return min(samples, input_samples or samples)


def check_window(seconds: float) -> None:
    if not SHORTEST_WINDOW_SECONDS <= seconds <= LONGEST_WINDOW_SECONDS:
        raise InputError(
            f"--window is {seconds:g}; expected {SHORTEST_WINDOW_SECONDS:g} to "
            f"{LONGEST_WINDOW_SECONDS:g} seconds."
        )
