"""A round trip through a lossy codec."""

from typing import NotRequired, TypedDict

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, decode, encode, fit_length, resample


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


def _round_trip(
    waveform: Waveform, container: str, codec: str, rate: int, bit_rate: int | None = None, delay: int = 0
) -> Waveform:
    # The tail fills the codec's last frame, however short the clip.
    padded = np.pad(resample(waveform, RATE, rate), (0, rate // 10))
    return fit_length(decode(encode(padded, rate, container, codec, bit_rate))[delay:], len(waveform))
