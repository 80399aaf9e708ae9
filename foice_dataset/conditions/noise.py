"""Noise, white or from recordings, added and then perhaps removed."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator

from foice_eer_metric import InputError

from ..audio import MAX_SECONDS, UnreadableAudio, audio_files, decode
from ..audio.waveforms import RATE, Waveform, is_silent, power, unclipped
from ..support.progress import note
from . import rnnoise

DEFAULT_SNR_DB = 10.0
_FLOOR_DB = -40
AFFTDN_OPTIONS = f"noise_reduction=20:noise_floor={_FLOOR_DB}"
_AFFTDN_DELAY = 400
_FRAME = RATE // 50


def noisy(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """Added noise, turned down with the speech if they would clip. Silence stays silent."""
    if recordings:
        recording = _recording(Path(recordings[int(rng.integers(len(recordings)))]))
        # Starting on an audible sample keeps a short clip from drawing only a gap in the recording.
        start = rng.choice(np.flatnonzero(np.abs(recording) >= np.sqrt(power(recording)) / 2))
        noise = np.resize(np.roll(recording, -start), len(waveform))
    else:
        noise = rng.standard_normal(len(waveform), np.float32)
    gain = np.sqrt(power(waveform) / power(noise)) * 10 ** (-snr_db / 20)
    return unclipped(waveform + np.float32(gain) * noise)


def denoised(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """The same audio as `noisy`, through RNNoise."""
    return rnnoise.suppress([noisy(waveform, rng, snr_db, recordings)])[0]


def denoised_fft(
    waveform: Waveform, rng: Generator, snr_db: float = DEFAULT_SNR_DB, recordings: Sequence[str | Path] = ()
) -> Waveform:
    """The same audio as `noisy`, through FFmpeg's `afftdn`: a classical spectral filter, with no network."""
    return afftdn(noisy(waveform, rng, snr_db, recordings), rng)


def afftdn(waveform: Waveform, rng: Generator) -> Waveform:
    # The filter must be told how loud the noise is. So the clip's quietest tenth is brought to that level.
    frames = np.resize(waveform, (max(1, len(waveform) // _FRAME), _FRAME))
    powers = np.square(frames, dtype=np.float64).mean(axis=1)
    if not powers.any():
        return waveform
    gain = 10 ** (_FLOOR_DB / 20) / max(float(np.quantile(powers[powers > 0], 0.1)), 1e-16) ** 0.5
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("abuffer", f"sample_fmt=fltp:sample_rate={RATE}:channel_layout=mono"),
        graph.add("afftdn", AFFTDN_OPTIONS),
        graph.add("abuffersink"),
    ).configure()
    padded = np.pad(gain * waveform, (0, _AFFTDN_DELAY)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(padded[None], "fltp", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    graph.push(frame)
    graph.push(None)
    pieces = []
    with suppress(av.EOFError):
        while True:
            pieces.append(graph.pull().to_ndarray()[0])
    return np.concatenate(pieces, dtype=np.float32)[_AFFTDN_DELAY : len(padded)] / gain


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
        raise InputError(f"Found no usable noise recordings in {folder}; expected audio files.", "no_audio")
    return usable


def _recording(path: Path) -> Waveform:
    return _decoded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=32)
def _decoded(path: Path, modified: int) -> Waveform:
    """Workers outlive a build, so the time of change is part of the key."""
    return decode(path, max_seconds=MAX_SECONDS)
