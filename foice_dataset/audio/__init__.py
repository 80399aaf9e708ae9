"""Decoding, encoding and levels. Audio is mono float32."""

from .coding import (
    MAX_SECONDS,
    RATE,
    UnreadableAudio,
    Waveform,
    decode,
    encode,
    fit_length,
    resample,
    stream,
    to_pcm16,
)
from .levels import is_silent, loudness_dbfs, normalised, power, speech_span, trimmed, unclipped
from .listing import audio_files

__all__ = [
    "MAX_SECONDS",
    "RATE",
    "UnreadableAudio",
    "Waveform",
    "audio_files",
    "decode",
    "encode",
    "fit_length",
    "is_silent",
    "loudness_dbfs",
    "normalised",
    "power",
    "resample",
    "speech_span",
    "stream",
    "to_pcm16",
    "trimmed",
    "unclipped",
]
