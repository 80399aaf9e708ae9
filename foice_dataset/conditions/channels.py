"""What speech passes through on its way: a room, a lossy codec, a network that drops packets."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, decode, encode, fit_length, power, resample

LOSS_RATE = 0.05
PACKET_MS = 20


# `delay` is in samples, and is given where the container does not remove it.
CODECS: dict[str, dict[str, Any]] = {
    "telephone": {"container": "wav", "codec": "pcm_mulaw", "rate": 8000},
    "g722": {"container": "wav", "codec": "g722", "rate": RATE, "delay": 22},
    "opus": {"container": "ogg", "codec": "libopus", "rate": RATE, "bit_rate": 16_000},
    "mp3": {"container": "mp3", "codec": "libmp3lame", "rate": RATE, "bit_rate": 32_000},
}


def telephone(waveform: Waveform, rng: Generator) -> Waveform:
    """A narrowband call: G.711 µ-law at 8 kHz."""
    return _round_trip(waveform, **CODECS["telephone"])


def g722(waveform: Waveform, rng: Generator) -> Waveform:
    """A wideband call: G.722 at 64 kbit/s."""
    return _round_trip(waveform, **CODECS["g722"])


def opus(waveform: Waveform, rng: Generator) -> Waveform:
    """Opus at 16 kbit/s, as in a voice message."""
    return _round_trip(waveform, **CODECS["opus"])


def mp3(waveform: Waveform, rng: Generator) -> Waveform:
    """MP3 at 32 kbit/s."""
    return _round_trip(waveform, **CODECS["mp3"])


def packet_loss(waveform: Waveform, rng: Generator, loss_rate: float = LOSS_RATE) -> Waveform:
    """Silence in place of some 20 ms packets, with nothing to conceal the loss."""
    size = RATE * PACKET_MS // 1000
    count = math.ceil(len(waveform) / size)
    is_lost = rng.permutation(count) < round(loss_rate * count)
    return np.where(is_lost.repeat(size)[: len(waveform)], np.float32(0), waveform)


def reverb(waveform: Waveform, rng: Generator) -> Waveform:
    """A simulated room with an RT60 of 0.3 to 0.6 s, aligned on the direct sound, at the dry level."""
    import pyroomacoustics as pra
    from scipy.signal import fftconvolve

    pra.constants.set("num_threads", 1)  # its sums depend on the number of threads
    size = rng.uniform((4, 3, 2.5), (8, 6, 3.5))
    absorption, order = pra.inverse_sabine(rng.uniform(0.3, 0.6), size)
    room = pra.ShoeBox(size, fs=RATE, materials=pra.Material(absorption), max_order=min(order, 40))
    mouth, microphone = size * rng.uniform(0.15, 0.4, 3), size * rng.uniform(0.5, 0.75, 3)
    room.add_source(mouth).add_microphone(microphone).compute_rir()
    travel = round(np.linalg.norm(mouth - microphone) / room.c * RATE)
    delay = travel + pra.constants.get("frac_delay_length") // 2
    wet = fftconvolve(waveform, room.rir[0][0])[delay : delay + len(waveform)].astype(np.float32)
    return wet * np.float32(np.sqrt(power(waveform) / max(power(wet), 1e-20)))


def _round_trip(
    waveform: Waveform, container: str, codec: str, rate: int, bit_rate: int | None = None, delay: int = 0
) -> Waveform:
    # The tail fills the codec's last frame, however short the clip.
    padded = np.pad(resample(waveform, RATE, rate), (0, rate // 10))
    return fit_length(decode(encode(padded, rate, container, codec, bit_rate))[delay:], len(waveform))
