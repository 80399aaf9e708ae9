"""Faults of a recording that still decodes, found from its samples and its header."""

import io
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from .waveforms import RATE, SILENCE_DBFS, Waveform, is_silent

SHORTEST_SECONDS = 0.25
# Unrelated channels sum to the energy that they have apart. Far less means that they cancel.
_CANCELLED_SHARE = 0.1
# For the other formats FFmpeg estimates a length from the bit rate, which healthy files need not keep to.
_STATE_A_LENGTH = {"wav", "flac", "aiff", "au", "nistsphere", "wv", "ogg", "mov", "matroska", "mp3"}
_UNKNOWN_WAV_SIZE = 0x7FFF_0000  # a program that writes to a pipe states about 2 or 4 GB
_OGG_HEADER_BYTES, _LONGEST_OGG_PAGE = 27, 65_307
_END_OF_STREAM = 0x04


class Checks:
    """Follows a recording as it is decoded."""

    def __init__(self, is_mixed: bool) -> None:
        self.is_mixed, self.seconds, self.is_audible = is_mixed, 0.0, False
        self._energy_apart = self._energy_summed = 0.0

    def add(self, block: Waveform, rate: int) -> None:
        """`block` has a column for each channel."""
        self.seconds += len(block) / rate
        if not self.is_audible and block.size:
            self.is_audible = not all(map(is_silent, block.T))
        if self.is_mixed and block.shape[1] > 1:
            self._energy_apart += float(np.square(block).sum())
            self._energy_summed += float(np.square(block.sum(axis=1)).sum())

    def faults(self, container: InputContainer, file: BinaryIO) -> list[str]:
        """Call it after the last block. It moves the file's position."""
        found, stated = [], _stated_seconds(container, file)
        if stated is not None and abs(self.seconds - stated) > _length_tolerance(container):
            found.append(
                f"it decodes to {self.seconds:.2f} s where its header states {stated:.2f} s, "
                "so it may be damaged or cut short"
            )
        if self._energy_summed < _CANCELLED_SHARE * self._energy_apart and self.is_audible:
            found.append("its channels cancel in the mix to mono; save one channel alone")
        found += _content_faults(self.seconds, self.is_audible)
        if _lacks_its_end(container, file):
            found.append("its Ogg stream has no end mark, so it may be cut short")
        return found


def waveform_faults(waveform: Waveform) -> list[str]:
    return _content_faults(len(waveform) / RATE, not is_silent(waveform))


def _content_faults(seconds: float, is_audible: bool) -> list[str]:
    found = [] if is_audible else [f"it is silent (never above {SILENCE_DBFS:g} dBFS)"]
    if round(seconds, 6) < SHORTEST_SECONDS:
        found.append(f"it lasts {seconds:.3f} s, which is too short to judge")
    return found


def _stated_seconds(container: InputContainer, file: BinaryIO) -> float | None:
    """The length of the first audio track, where the header gives one."""
    track, format_name = container.streams.audio[0], container.format.name.split(",")[0]
    if format_name not in _STATE_A_LENGTH:
        return None
    if format_name == "mp3" and not track.start_time:  # only the tag with the length gives a start too
        return None
    if format_name == "wav" and track.codec_context.name.startswith("pcm_") and track.bit_rate:
        size = _wav_data_bytes(file)  # FFmpeg replaces a size that the file falls short of
        return size * 8 / track.bit_rate if 0 < size < _UNKNOWN_WAV_SIZE else None
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - max(container.start_time or 0, 0)) / av.time_base
    return None


def _lacks_its_end(container: InputContainer, file: BinaryIO) -> bool:
    """An Ogg file states no length, but marks its last page."""
    if container.format.name != "ogg":
        return False
    file.seek(max(0, file.seek(0, io.SEEK_END) - 2 * _LONGEST_OGG_PAGE))
    page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    if len(page) < _OGG_HEADER_BYTES:
        return True
    flags, segments = page[5], page[_OGG_HEADER_BYTES - 1]
    body = _OGG_HEADER_BYTES + segments
    return not flags & _END_OF_STREAM or len(page) < body + sum(page[_OGG_HEADER_BYTES:body])


def _length_tolerance(container: InputContainer) -> float:
    """In seconds. A lossy codec adds a few frames at the ends, which headers count in different ways."""
    decoder = container.streams.audio[0].codec_context
    if decoder.codec.lossless or decoder.name.startswith("pcm_"):
        return 0.01
    return max(0.1, 4096 / decoder.sample_rate)


def _wav_data_bytes(file: BinaryIO) -> int:
    file.seek(12)
    while len(chunk := file.read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"data":
            return size
        file.seek(size + size % 2, io.SEEK_CUR)
    return 0
