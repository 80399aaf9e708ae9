"""Decoding, encoding and levels. Audio is mono float32."""

# ruff: noqa: F401
from .checks import waveform_faults
from .coding import MAX_SECONDS, UnreadableAudio, decode, encode, resample, stream, stream_channels, to_pcm16
from .listing import audio_files
from .waveforms import (
    RATE,
    Waveform,
    fit_length,
    is_silent,
    normalised,
    power,
    speech_span,
    trimmed,
    unclipped,
)
