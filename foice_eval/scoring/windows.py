"""Cutting audio into windows of one length as it is decoded."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from foice_dataset.audio import Waveform

from ..detectors.base import Detector

DEFAULT_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 4.0, 30.0

WindowSeconds = Annotated[float, Field(ge=0.1, le=LONGEST_WINDOW_SECONDS)]


def window_samples(detector: Detector, seconds: float) -> int:
    """A window is never longer than the detector's input, which would leave part of it unscored."""
    samples = round(seconds * detector.sampling_rate)
    return min(samples, detector.input_samples or samples)


def blocks(pieces: Iterable[Waveform], length: int) -> Iterator[Waveform]:
    """The same samples, `length` at a time along the last axis. Only the last block can be shorter."""
    held: list[Waveform] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += piece.shape[-1]
        if count >= length:
            *whole, rest = np.split(np.concatenate(held, -1), range(length, count + 1, length), -1)
            yield from whole
            held, count = [rest], count % length
    if count:
        yield np.concatenate(held, -1)


def windows(pieces: Iterable[Waveform], length: int) -> Iterator[tuple[int, Waveform]]:
    """Each window with its first sample. The last one reaches back, so that it is as long as the others."""
    end, window = 0, np.zeros(0, np.float32)
    for block in blocks(pieces, length):
        end += len(block)
        window = block if len(block) == length else np.concatenate([window, block])[-length:]
        yield end - len(window), window
