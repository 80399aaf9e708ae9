"""What can be measured of a clip without hearing whether it is fake."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import spectrogram

from ..audio import RATE, UnreadableAudio, Waveform, decode, loudness_dbfs, speech_span
from ..clips import StoredClip
from ..files import digest
from ..progress import track
from ..storage import BuiltDataset, count_clips
from .findings import FindingKind


@dataclass(frozen=True)
class Cue:
    kind: FindingKind
    unit: str
    resolution: float  # finer differences, such as what normalising leaves, do not rank clips
    remedy: str


_TRIM = "Rebuild with --trim-silence."
CUES = {
    "duration": Cue(
        "duration", "s", 0.01, "Use the same sentences in both classes, or cut clips to like lengths."
    ),
    "leading silence": Cue("silence", "s", 0.01, _TRIM),
    "trailing silence": Cue("silence", "s", 0.01, _TRIM),
    "loudness": Cue("loudness", "dBFS", 0.5, "Rebuild with --normalize-loudness."),
    "bandwidth": Cue("bandwidth", "kHz", 0.125, "Pass both classes through one sampling rate and codec."),
}


@dataclass(frozen=True, slots=True)
class Measured:
    id: str
    split: str
    generator: str
    speaker: str
    corpus: str | None
    audio_digest: str | None  # None for digital silence, which is alike everywhere
    cues: tuple[float, ...]  # in the order of CUES


def measure_all(dataset: BuiltDataset) -> Iterator[Measured]:
    for split in dataset.splits:
        shards = dataset.select(split, dataset.plainest_condition)
        for clip in track(dataset.clips(shards), f"Auditing {split}", count_clips(shards)):
            try:
                yield _measure(clip, split)
            except UnreadableAudio:
                continue  # scoring names it


def _measure(clip: StoredClip, split: str) -> Measured:
    waveform = decode(clip.audio)
    start, end = speech_span(waveform)
    cues = (
        len(waveform) / RATE,
        start / RATE,
        (len(waveform) - end) / RATE,
        loudness_dbfs(waveform),
        _bandwidth_khz(waveform),
    )
    steps = (cue.resolution for cue in CUES.values())
    rounded = tuple(round(value / step) * step for value, step in zip(cues, steps, strict=True))
    audio_digest = digest(clip.audio) if waveform.any() else None
    return Measured(clip.id, split, clip.generator, clip.speaker, _corpus(clip), audio_digest, rounded)


def _corpus(clip: StoredClip) -> str | None:
    value = next((value for name, value in clip.extra.items() if name.casefold() == "corpus"), None)
    return f"{value:.15g}" if isinstance(value, float) else value


def _bandwidth_khz(waveform: Waveform) -> float:
    """The frequency above which only -50 dB of the energy lies."""
    # Welch's estimate. SciPy's own `welch` loops over the frames, and takes six times as long.
    frame = min(512, len(waveform))
    frequencies, _, densities = spectrogram(waveform, RATE, "hann", frame, frame // 2)
    density = densities.mean(axis=1)
    energy = density.cumsum(dtype=np.float64)
    return float(frequencies[energy.searchsorted(energy[-1] * (1 - 1e-5))]) / 1000
