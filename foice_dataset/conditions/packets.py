"""Packets that a call loses."""

import math

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform

LOSS_RATE = 0.05
PACKET_MS = 20


def packet_loss(waveform: Waveform, rng: Generator, loss_rate: float = LOSS_RATE) -> Waveform:
    """Silence in place of some 20 ms packets, with nothing to conceal the loss.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Draws the packets.
        loss_rate: The share of the packets to lose.

    Returns:
        The audio with its gaps.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> packets = packet_loss(tone, np.random.default_rng(0), loss_rate=0.1).reshape(50, -1)
        >>> sum(not packet.any() for packet in packets)
        5
    """
    size = RATE * PACKET_MS // 1000
    count = math.ceil(len(waveform) / size)
    is_lost = rng.permutation(count) < round(loss_rate * count)
    return np.where(is_lost.repeat(size)[: len(waveform)], np.float32(0), waveform)
