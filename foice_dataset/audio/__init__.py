"""Decoding, encoding and levels. Audio is mono float32."""

from .checks import SHORTEST_SECONDS, too_short
from .coding import (
    MAX_SECONDS,
    UnreadableAudio,
    decode,
    encode,
    fit_length,
    resample,
    stream,
    to_pcm16,
)
from .levels import (
    active_span,
    decibels,
    frame_levels_db,
    is_silent,
    loudness_dbfs,
    normalised,
    power,
    speech_span,
    trimmed,
    unclipped,
)
from .listing import audio_files
from .samples import RATE, Waveform

__all__ = [
    "MAX_SECONDS",
    "RATE",
    "SHORTEST_SECONDS",
    "UnreadableAudio",
    "Waveform",
    "active_span",
    "audio_files",
    "decibels",
    "decode",
    "encode",
    "fit_length",
    "frame_levels_db",
    "is_silent",
    "loudness_dbfs",
    "normalised",
    "power",
    "resample",
    "speech_span",
    "stream",
    "to_pcm16",
    "too_short",
    "trimmed",
    "unclipped",
]
