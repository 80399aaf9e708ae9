"""Decoding, encoding and levels. Audio is mono float32."""

from .checks import SHORTEST_SECONDS, waveform_faults
from .coding import (
    MAX_SECONDS,
    UnreadableAudio,
    decode,
    encode,
    fit_length,
    resample,
    stream,
    stream_channels,
    to_pcm16,
)
from .listing import audio_files
from .waveforms import (
    RATE,
    Waveform,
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
    "stream_channels",
    "to_pcm16",
    "trimmed",
    "unclipped",
    "waveform_faults",
]
