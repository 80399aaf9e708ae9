"""Added noise: white, or from recordings."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from foice_eer_metric import InputError

from ..audio import MAX_SECONDS, UnreadableAudio, Waveform, audio_files, decode, is_silent, power, unclipped
from ..support.progress import note

DEFAULT_SNR_DB = 10.0


def noisy(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """Added noise. Silence stays silent.

    Args:
        waveform: Mono samples at 16 kHz.
        rng: Draws the noise.
        snr_db: The signal-to-noise ratio, taken over the whole clip.
        recordings: Files of noise, of which one is drawn. By default the noise is white.

    Returns:
        The mixture, turned down whole if it would clip.

    Example:
        >>> import numpy as np
        >>> tone = 0.1 * np.sin(np.arange(16_000, dtype=np.float32) / 5)
        >>> noise = noisy(tone, np.random.default_rng(0), snr_db=20) - tone
        >>> round(float(tone.std() / noise.std()))
        10
    """
    if recordings:
        recording = _recording(Path(recordings[int(rng.integers(len(recordings)))]))
        # Starting on an audible sample keeps a short clip from drawing only a gap in the recording.
        start = rng.choice(np.flatnonzero(np.abs(recording) >= np.sqrt(power(recording)) / 2))
        noise = np.resize(np.roll(recording, -start), len(waveform))
    else:
        noise = rng.standard_normal(len(waveform), np.float32)
    gain = np.sqrt(power(waveform) / power(noise)) * 10 ** (-snr_db / 20)
    return unclipped(waveform + np.float32(gain) * noise)


def noise_recordings(folder: Path) -> list[Path]:
    usable = []
    for path in audio_files(folder):
        try:
            if is_silent(_recording(path)):
                raise UnreadableAudio("it is silent")
            usable.append(path)
        except (UnreadableAudio, OSError) as error:
            note(f"Skipped the noise recording {path}: {error}")
    if not usable:
        raise InputError(f"Found no usable noise recordings in {folder}; expected audio files.")
    return usable


def _recording(path: Path) -> Waveform:
    return _decoded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _decoded(path: Path, modified: int) -> Waveform:
    """Workers outlive a build, so the time of change is part of the key."""
    return decode(path, max_seconds=MAX_SECONDS)
