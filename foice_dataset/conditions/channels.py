"""What speech passes through on its way: a room, a lossy codec, a network that drops packets."""

import math
from typing import NotRequired, TypedDict

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, decode, encode, fit_length, power, resample

LOSS_RATE = 0.05
PACKET_MS = 20


class Codec(TypedDict):
    container: str
    codec: str
    rate: int
    bit_rate: NotRequired[int]
    delay: NotRequired[int]  # in samples, where the container does not remove it


CODECS: dict[str, Codec] = {
    "telephone": {"container": "wav", "codec": "pcm_mulaw", "rate": 8000},
    "g722": {"container": "wav", "codec": "g722", "rate": RATE, "delay": 22},
    "opus": {"container": "ogg", "codec": "libopus", "rate": RATE, "bit_rate": 16_000},
    "mp3": {"container": "mp3", "codec": "libmp3lame", "rate": RATE, "bit_rate": 32_000},
}


def telephone(waveform: Waveform, rng: Generator) -> Waveform:
    """A narrowband call: G.711 µ-law at 8 kHz.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Unused. Every condition takes one.

    Returns:
        The audio after the round trip.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> telephone(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return _round_trip(waveform, **CODECS["telephone"])


def g722(waveform: Waveform, rng: Generator) -> Waveform:
    """A wideband call: G.722 at 64 kbit/s.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Unused. Every condition takes one.

    Returns:
        The audio after the round trip.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> g722(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return _round_trip(waveform, **CODECS["g722"])


def opus(waveform: Waveform, rng: Generator) -> Waveform:
    """Opus at 16 kbit/s, as in a voice message.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Unused. Every condition takes one.

    Returns:
        The audio after the round trip.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> opus(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return _round_trip(waveform, **CODECS["opus"])


def mp3(waveform: Waveform, rng: Generator) -> Waveform:
    """MP3 at 32 kbit/s.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Unused. Every condition takes one.

    Returns:
        The audio after the round trip.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> mp3(tone, np.random.default_rng(0)).shape
        (16000,)
    """
    return _round_trip(waveform, **CODECS["mp3"])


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


def reverb(waveform: Waveform, rng: Generator) -> Waveform:
    """A simulated room with an RT60 of 0.3 to 0.6 s.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Draws the room, and the places of the mouth and the microphone.

    Returns:
        The audio in that room, aligned on the direct sound, at the dry clip's level.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> reverb(tone, np.random.default_rng(0)).shape
        (16000,)
    """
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
