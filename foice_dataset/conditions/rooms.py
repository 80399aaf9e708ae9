"""Reverberation."""

import numpy as np
from numpy.random import Generator

from ..audio import RATE, Waveform, power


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
