"""Changing one cue of a clip at a time, to see which shortcuts a detector takes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from foice_dataset.audio import RATE, Waveform, decode, encode, power, resample, trimmed, unclipped
from foice_dataset.clips import StoredClip


class Change(NamedTuple):
    cue: Literal["silence", "loudness", "bandwidth"]
    apply: Callable[[Waveform], Waveform]
    gain_db: float = 0.0  # from the level of the original


CHANGES = {
    "silence trimmed": Change("silence", trimmed),
    "0.5 s of silence added at each end": Change("silence", lambda waveform: np.pad(waveform, RATE // 2)),
    "12 dB quieter": Change("loudness", np.copy, -12),  # many corpora have no room to be louder
    "band above 4 kHz removed": Change(
        "bandwidth", lambda waveform: resample(resample(waveform, RATE, 8000), 8000, RATE)
    ),
}


def changed_clips(clips: Iterable[StoredClip]) -> Iterator[StoredClip]:
    """Each clip under each change, which stands as its condition."""
    for clip in clips:
        waveform = decode(clip.audio)
        for name, change in CHANGES.items():
            changed = change.apply(waveform)
            # Brought back to the level that it had, so that a change of silence is none of loudness.
            gain = np.sqrt(power(waveform) / max(power(changed), 1e-20)) * 10 ** (change.gain_db / 20)
            yield replace(clip, audio=encode(unclipped(changed * np.float32(gain))), condition=name)
