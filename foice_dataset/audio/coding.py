"""Audio files to float32 and back, through PyAV alone."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from foice_eer_metric import InputError

from .checks import Checks
from .waveforms import RATE, Waveform

Warn = Callable[[str], None]

MAX_SECONDS = 3600.0

# Containers that hold their own audio. Playlists and concat scripts name other files and addresses.
_CONTAINERS = "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,au,caf,amr,asf,avi,nistsphere,wv"
# Detectors listen close to 8 kHz, where the default filter already rolls off.
_RESAMPLING = {"filter_size": "128", "cutoff": "0.99"}
_GSM_FRAME_BYTES = 33


class UnreadableAudio(InputError):
    """A file that gives no usable audio. The message is the reason, without the file's name."""


def stream_channels(
    source: Path | bytes,
    rate: int = RATE,
    max_seconds: float | None = None,
    warn: Warn | None = None,
    mix: bool = False,
) -> Iterator[Waveform]:
    """Consecutive pieces of (channels, samples), so that a recording's length costs no memory.

    After the last piece, `warn` gets each fault of the recording, such as "it is silent".
    """
    try:
        with ExitStack() as stack:
            # A file object, never a name: FFmpeg would read a name such as "http:..." as an address.
            file = io.BytesIO(source) if isinstance(source, bytes) else stack.enter_context(source.open("rb"))
            if not file.read(1):
                raise UnreadableAudio("the file is empty")
            container = stack.enter_context(_open(file))
            if not container.streams.audio:
                raise UnreadableAudio("the file has no audio track")
            _check_length((container.duration or 0) / av.time_base, max_seconds)
            samples, checks = 0, Checks(mix) if warn else None
            for piece in _resample_blocks(_blocks(container.decode(audio=0), checks, mix), rate):
                samples += piece.shape[1]
                _check_length(samples / rate, max_seconds)
                if not np.isfinite(piece).all():
                    raise UnreadableAudio("the audio holds NaN or infinite samples")
                yield piece
            if not samples:
                raise UnreadableAudio("the file holds no samples")
            if warn and checks:
                for reason in checks.faults(container, file):
                    warn(reason)
    except UnreadableAudio:
        raise
    except (av.FFmpegError, ValueError) as error:
        raise UnreadableAudio(f"not audio, or damaged ({getattr(error, 'strerror', error)})") from None
    except OSError as error:
        raise UnreadableAudio(f"cannot be opened ({error.strerror})") from None


def stream(
    source: Path | bytes, rate: int = RATE, max_seconds: float | None = None, warn: Warn | None = None
) -> Iterator[Waveform]:
    """`stream_channels`, mixed to mono."""
    return (piece[0] for piece in stream_channels(source, rate, max_seconds, warn, mix=True))


def decode(
    source: Path | bytes, rate: int = RATE, max_seconds: float | None = None, warn: Warn | None = None
) -> Waveform:
    return np.concatenate(list(stream(source, rate, max_seconds, warn)))


def encode(
    waveform: Waveform,
    rate: int = RATE,
    container: str = "flac",
    codec: str = "flac",
    bit_rate: int | None = None,
) -> bytes:
    """16-bit audio in a container; lossless by default."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", container, options={"fflags": "+bitexact"}) as output:
        track: Any = output.add_stream(codec, rate, layout="mono")
        if bit_rate:
            track.bit_rate = bit_rate
        if codec == "flac":
            # The lightest compression is several times faster, and long frames decode in fewer calls.
            track.options = {"compression_level": "0", "frame_size": "4608"}
        frame = av.AudioFrame.from_ndarray(to_pcm16(waveform)[None], "s16", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux(track.encode(frame))
        output.mux(track.encode(None))
    return buffer.getvalue()


def resample(waveform: Waveform, rate: int, new_rate: int) -> Waveform:
    if rate == new_rate:
        return waveform
    # The tail flushes the filter, which would otherwise swallow a very short clip.
    padded = np.pad(waveform.astype(np.float32, copy=False), (0, rate // 20))
    resampled = np.concatenate(list(_resample_blocks([(padded[None], rate)], new_rate)), axis=1)[0]
    return resampled[: max(1, round(len(waveform) * new_rate / rate))]


def to_pcm16(waveform: Waveform) -> NDArray[np.int16]:
    return np.clip(np.rint(waveform * 32768), -32768, 32767).astype(np.int16)


def _open(file: BinaryIO) -> InputContainer:
    # By its name alone, FFmpeg would take any bytes for GSM.
    known_format = "gsm" if _is_raw_gsm(file) else None
    options = {"format_whitelist": known_format or _CONTAINERS, "protocol_whitelist": "none"}
    options["max_size"] = "65536"  # bytes in a packet of WAV, whose default is small and slow
    return av.open(file, "r", known_format, options=options, metadata_errors="ignore")


def _is_raw_gsm(file: BinaryIO) -> bool:
    """GSM 06.10 has no header, but each frame starts with the same four bits."""
    file.seek(0)
    starts = file.read(100 * _GSM_FRAME_BYTES)[::_GSM_FRAME_BYTES]
    file.seek(0)
    return len(starts) >= 5 and all(byte >> 4 == 0xD for byte in starts)


def _check_length(seconds: float, limit: float | None) -> None:
    if limit is not None and seconds > limit:
        raise UnreadableAudio(f"longer than the limit of {limit:g} s")


def _blocks(
    frames: Iterable[av.AudioFrame], checks: Checks | None, mix: bool
) -> Iterator[tuple[Waveform, int]]:
    """Blocks of (channels, samples), with the first frame's number of channels or, mixed, with one."""
    to_float, wanted = av.AudioResampler("flt"), 1 if mix else 0
    for frame in frames:
        if frame.format.name == "s16":  # the common case needs no filter graph
            blocks: list[NDArray[Any]] = [frame.to_ndarray() * np.float32(1 / 32768)]
        else:
            frame.pts = None
            blocks = [converted.to_ndarray() for converted in to_float.resample(frame)]
        channels = frame.layout.nb_channels
        wanted = wanted or channels
        for block in (each.reshape(-1, channels) for each in blocks):
            if checks:
                checks.add(block, frame.sample_rate)
            # FFmpeg's own downmix would make a stereo copy 3 dB louder than the mean does.
            rows = block.T if channels == wanted else block.mean(axis=1)[None].repeat(wanted, axis=0)
            yield rows.astype(np.float32, copy=False), frame.sample_rate


def _resample_blocks(blocks: Iterable[tuple[Waveform, int]], rate: int) -> Iterator[Waveform]:
    resamplers: list[av.AudioResampler] = []

    def convert(frames: Iterable[av.AudioFrame | None]) -> Iterator[Waveform]:
        channels = [each.resample(frame) for each, frame in zip(resamplers, frames, strict=True)]
        for together in zip(*channels, strict=True):
            yield np.concatenate([frame.to_ndarray() for frame in together], dtype=np.float32)

    for block, block_rate in blocks:
        if block_rate == rate:
            yield block
            continue
        resamplers = resamplers or [
            av.AudioResampler("flt", "mono", rate, options=_RESAMPLING) for _ in block
        ]
        frames = [av.AudioFrame.from_ndarray(np.ascontiguousarray(row)[None], "flt", "mono") for row in block]
        for frame in frames:
            frame.sample_rate = block_rate
        yield from convert(frames)
    yield from convert([None] * len(resamplers))
