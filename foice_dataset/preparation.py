"""From a clip's file to the waveform that every condition starts from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from .audio import MAX_SECONDS, UnreadableAudio, decode, to_pcm16, waveform_faults
from .audio.waveforms import RATE, Waveform, normalised, trimmed, unclipped
from .clips import Clip, Span
from .support.files import digest

_MAX_OVERSHOOT = 0.5  # seconds by which a segment may pass the end of its recording, as in Kaldi
_ROUNDING = 0.05  # of the times in a table, in seconds


class Loaded(NamedTuple):
    clip: Clip
    waveform: Waveform | None  # None where it is unreadable, and the one fault says why
    faults: list[str]


@dataclass(frozen=True)
class Preparation:
    trim_silence: bool = False
    normalize_loudness: bool = False
    max_seconds: float = MAX_SECONDS
    seed: int = 0

    def load(self, clips: Iterable[Clip]) -> Iterator[Loaded]:
        """Consecutive segments of one recording share its decoding."""
        for (path, is_whole), same in groupby(clips, lambda clip: (clip.path, clip.span is None)):
            faults: list[str] = []
            limit = self.max_seconds if is_whole else max(self.max_seconds, MAX_SECONDS)
            try:
                recording = decode(path, max_seconds=limit, warn=faults.append)
            except UnreadableAudio as error:
                recording, faults = None, [str(error)]
            yield from (self._prepare(clip, recording, faults) for clip in same)

    def _prepare(self, clip: Clip, waveform: Waveform | None, faults: list[str]) -> Loaded:
        if waveform is None:
            return Loaded(clip, None, faults)
        if clip.span:
            try:
                waveform = self._cut(waveform, clip.span)
            except UnreadableAudio as error:
                return Loaded(clip, None, [str(error)])
            faults = faults or waveform_faults(waveform)
        if self.trim_silence:
            waveform = trimmed(waveform)
            faults = faults or [f"once trimmed {fault}" for fault in waveform_faults(waveform)]
        return Loaded(clip, normalised(waveform) if self.normalize_loudness else waveform, faults)

    def _cut(self, recording: Waveform, span: Span) -> Waveform:
        seconds = len(recording) / RATE
        start, end = span.start, span.end or seconds
        if end > seconds + _ROUNDING and abs(end - start - seconds) <= _ROUNDING:
            segment = recording  # the file is cut already, and the times say where it came from
        else:
            segment = recording[round(start * RATE) : round(end * RATE)]
            if end > seconds + _MAX_OVERSHOOT or not len(segment):
                raise UnreadableAudio(f"its segment, {span} s, is not within the file's {seconds:.2f} s")
        if len(segment) / RATE > self.max_seconds:
            raise UnreadableAudio(f"longer than the limit of {self.max_seconds:g} s")
        return segment


def audio_digest(waveform: Waveform) -> str | None:
    """The same for every copy of a clip, in any lossless format. Digital silence is nobody's copy."""
    samples = to_pcm16(unclipped(waveform))
    return digest(samples.tobytes()) if samples.any() else None
