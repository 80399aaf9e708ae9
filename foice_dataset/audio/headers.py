"""What a file's first bytes say about it."""

import io
from typing import BinaryIO

import av
from av.container import InputContainer

# For the other formats FFmpeg estimates a length from the bit rate, which healthy files need not keep to.
_STATE_A_LENGTH = {"wav", "flac", "aiff", "au", "nistsphere", "wv", "ogg", "mov", "matroska", "mp3"}
_UNKNOWN_WAV_SIZE = 0x7FFF_0000  # a program that writes to a pipe states about 2 or 4 GB
_GSM_FRAME_BYTES = 33
_OGG_HEADER_BYTES, _LONGEST_OGG_PAGE = 27, 65_307
_END_OF_STREAM = 0x04


def is_raw_gsm(file: BinaryIO) -> bool:
    """GSM 06.10 has no header, but each frame starts with the same four bits."""
    file.seek(0)
    starts = file.read(100 * _GSM_FRAME_BYTES)[::_GSM_FRAME_BYTES]
    file.seek(0)
    return len(starts) >= 5 and all(byte >> 4 == 0xD for byte in starts)


def stated_seconds(container: InputContainer, file: BinaryIO) -> float | None:
    """The length of the first audio track, where the header gives one. Moves the file's position."""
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


def lacks_its_end(container: InputContainer, file: BinaryIO) -> bool:
    """An Ogg file states no length, but marks its last page. Moves the file's position."""
    if container.format.name != "ogg":
        return False
    file.seek(max(0, file.seek(0, io.SEEK_END) - 2 * _LONGEST_OGG_PAGE))
    page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    if len(page) < _OGG_HEADER_BYTES:
        return True
    flags, segments = page[5], page[_OGG_HEADER_BYTES - 1]
    body = _OGG_HEADER_BYTES + segments
    return not flags & _END_OF_STREAM or len(page) < body + sum(page[_OGG_HEADER_BYTES:body])


def length_tolerance(container: InputContainer) -> float:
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
