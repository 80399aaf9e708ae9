"""A round trip through a lossy codec."""

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, decode, encode, fit_length, resample


def through_codec(
    waveform: Waveform, rng: Generator, container: str, codec: str, rate: int, bit_rate: int | None = None
) -> Waveform:
    # The tail fills the codec's last frame, however short the clip.
    padded = np.pad(resample(waveform, RATE, rate), (0, rate // 10))
    return fit_length(decode(encode(padded, rate, container, codec, bit_rate)), len(waveform))
