"""Scoring the speech of whole recordings, each channel by itself."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TypedDict

from foice_dataset.audio import RATE, Waveform, stream_channels
from foice_dataset.support.progress import track

from ..detectors.base import Detector
from .speech import SHORTEST_SPEECH_SECONDS, Span, find_speech
from .stream import Audio, Stream
from .windows import DEFAULT_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS, window_samples, windows


class Channel(TypedDict):
    number: int | None  # from 1; None if the recording has one channel, or copies of one
    speech_seconds: float
    windows: list[list[Span]]  # where the speech in each lies


class Recording(TypedDict):
    """What the stream keeps beside the scores, which are in the order of these channels' windows."""

    seconds: float
    channels: list[Channel]
    warnings: list[str]  # about the file, such as that it is cut short


def speech_window(detector: Detector, seconds: float | None = None) -> int:
    """In samples. By default the window that the detector was calibrated with, its input length, or 4 s."""
    if seconds is None and (calibration := detector.calibration):
        seconds = (calibration["recordings"] or calibration)["window_seconds"]
    usual = LONGEST_WINDOW_SECONDS if detector.input_samples else DEFAULT_WINDOW_SECONDS
    return window_samples(detector, seconds or usual)


def speech_stream(detector: Detector, window: int, cache: bool, max_seconds: float | None = None) -> Stream:
    """Describes each piece of audio as a `Recording`. `window` is in samples."""
    cut = partial(_cut_speech, rate=detector.sampling_rate, length=window, max_seconds=max_seconds)
    return Stream(detector, cut, ["speech", window, detector.sampling_rate], cache)


def _cut_speech(
    audio: Audio, rate: int, length: int, max_seconds: float | None
) -> tuple[Recording, Iterator[Waveform]]:
    """The audio is decoded once to find the speech and again to cut it out, so it is never held whole."""
    warnings: list[str] = []
    found, seconds = find_speech(stream_channels(audio, RATE, max_seconds, warnings.append))
    channels = {
        index: Channel(
            number=index + 1 if len(found) > 1 else None, speech_seconds=speech.seconds, windows=[]
        )
        for index, speech in found.items()
    }
    judged = {index: speech for index, speech in found.items() if speech.seconds >= SHORTEST_SPEECH_SECONDS}

    def cut() -> Iterator[Waveform]:
        for index, speech in judged.items():
            pieces = (piece[index] for piece in stream_channels(audio, rate))
            for start, window in windows(speech.cut(pieces, rate), length):
                channels[index]["windows"].append(speech.locate(start / rate, (start + len(window)) / rate))
                yield window

    total = sum(
        math.ceil(sum(end - start for start, end in speech.spans) * rate / length)
        for speech in judged.values()
    )
    recording = Recording(seconds=seconds, channels=list(channels.values()), warnings=warnings)
    return recording, track(cut(), "Scoring", total, "window")
