"""Properties of a clip, such as its loudness, that should not reveal whether it is fake."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..audio import RATE, UnreadableAudio, Waveform, active_span, decibels, frame_levels_db, power, stream
from ..clips import StoredClip
from ..storage import BuiltDataset, count_clips
from ..support.progress import track
from .findings import FindingKind


@dataclass(frozen=True)
class Cue:
    kind: FindingKind
    unit: str
    resolution: float  # finer differences, such as what normalising leaves, do not rank clips
    remedy: str
    option: str | None = None  # of `build`, which removes the cue


_FRAME, _HOP = 512, 256  # of the spectrum
_BLOCK = 64 * RATE  # samples measured at a time: a whole number of hops, and of the frames of the levels
_SILENCE = Cue("silence", "s", 0.01, "Build again with silence trimmed.", "trim_silence")
CUES = {
    "duration": Cue(
        "duration", "s", 0.01, "Use the same sentences in both classes, or cut clips to similar lengths."
    ),
    "leading silence": _SILENCE,
    "trailing silence": _SILENCE,
    "loudness": Cue("loudness", "dBFS", 0.5, "Build again with loudness normalized.", "normalize_loudness"),
    "bandwidth": Cue("bandwidth", "kHz", 0.125, "Pass both classes through one sampling rate and codec."),
}


@dataclass(frozen=True, slots=True)
class Measured:
    id: str
    split: str
    generator: str
    speaker: str
    corpus: str | None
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
    sound = _Sound()
    for block in _blocks(stream(clip.audio)):
        sound.add(block)
    steps = (cue.resolution for cue in CUES.values())
    rounded = tuple(round(value / step) * step for value, step in zip(sound.cues(), steps, strict=True))
    return Measured(clip.id, split, clip.generator, clip.speaker, _corpus(clip), rounded)


def _corpus(clip: StoredClip) -> str | None:
    value = next((value for name, value in clip.extra.items() if name.casefold() == "corpus"), None)
    return f"{value:.15g}" if isinstance(value, float) else value


class _Sound:
    """The cues of a recording, gathered block by block so that its length costs little memory."""

    def __init__(self) -> None:
        self.samples, self.energy = 0, 0.0
        self._levels: list[Waveform] = []
        self._spectra: list[NDArray[np.float64]] = []
        self._overlap = np.empty(0, np.float32)

    def add(self, block: Waveform) -> None:
        from scipy.signal import spectrogram  # slow to import, and reading a stored audit needs none

        self.samples += len(block)
        self.energy += power(block) * len(block)
        self._levels.append(frame_levels_db(block))
        joined, frame = np.concatenate([self._overlap, block]), min(_FRAME, self.samples)
        if len(joined) >= frame:
            # Welch's estimate. SciPy's own `welch` loops over the frames, and takes six times as long.
            self._spectra.append(spectrogram(joined, RATE, "hann", frame, frame // 2)[2].sum(axis=1))
        self._overlap = block[-_HOP:]

    def cues(self) -> tuple[float, ...]:
        """In the order of CUES."""
        start, end = active_span(np.concatenate(self._levels), self.samples)
        seconds = self.samples / RATE, start / RATE, (self.samples - end) / RATE
        return *seconds, decibels(self.energy / self.samples), self._bandwidth_khz()

    def _bandwidth_khz(self) -> float:
        """The frequency above which only -50 dB of the energy lies."""
        energy = np.sum(self._spectra, axis=0).cumsum(dtype=np.float64)
        frequencies = np.fft.rfftfreq(min(_FRAME, self.samples), 1 / RATE)
        return float(frequencies[energy.searchsorted(energy[-1] * (1 - 1e-5))]) / 1000


def _blocks(pieces: Iterable[Waveform]) -> Iterator[Waveform]:
    held, samples = [], 0
    for piece in pieces:
        held.append(piece)
        samples += len(piece)
        while samples > _BLOCK:
            block, rest = np.split(np.concatenate(held), [_BLOCK])
            yield block
            held, samples = [rest], len(rest)
    yield np.concatenate(held)
