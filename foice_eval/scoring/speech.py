"""Where each channel of a recording holds speech, by Silero VAD. A detector gives rain a score too."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foice_dataset.audio import RATE, Waveform, is_silent, normalised, power
from foice_dataset.support.progress import track

from .windows import DEFAULT_WINDOW_SECONDS, blocks, windows

Span = tuple[float, float]  # the start and the end, in seconds

SHORTEST_SPEECH_SECONDS = 0.5

_FRAME, _CONTEXT = 512, 64  # in samples, as the model takes them
_BLOCK = 256 * _FRAME
# Speech is a run of frames that possibly are, with enough that surely are. It ends with the last that
# probably is, since the model's probability is slow to fall when another sound follows.
_POSSIBLY, _PROBABLY, _SURELY, _FEWEST_SURE_FRAMES = 0.35, 0.8, 0.95, 4
# Frames kept on each side of speech. Quiet ones are kept further out: detectors are trained with pauses.
_MARGIN, _QUIET_MARGIN = 3, 16
_QUIET_POWER = 0.01  # as a share of the power of the speech
_DIGITAL_SILENCE_POWER = 1e-10
# Two channels are the same while one explains this share of the other's power.
_SAME_CHANNEL = 0.98
# An echo is this much weaker than another channel, and rises and falls with it.
_ECHO_POWER, _ECHO_CORRELATION = 0.1, 0.8


@dataclass(frozen=True)
class Speech:
    """What is scored of one channel."""

    spans: list[Span]  # with short pauses
    seconds: float  # without them

    def cut(self, pieces: Iterable[Waveform], rate: int) -> Iterator[Waveform]:
        """The samples within the spans, from consecutive pieces of the channel."""
        edges, position = np.rint(np.ravel(self.spans) * rate), 0
        for block in blocks(pieces, _BLOCK):
            yield block[edges.searchsorted(np.arange(position, position + len(block)), "right") % 2 == 1]
            position += len(block)

    def locate(self, start: float, end: float) -> list[Span]:
        """Where a stretch of what `cut` gives lies in the recording."""
        spans = np.array(self.spans)
        lengths = spans[:, 1] - spans[:, 0]
        before = (lengths.cumsum() - lengths)[:, None]
        found = (spans[:, :1] + np.clip([start, end] - before, 0, lengths[:, None])).round(3)
        return [(first, last) for first, last in found.tolist() if first < last]


def find_speech(pieces: Iterable[Waveform]) -> tuple[dict[int, Speech], float]:
    """The speech of each channel that is not a copy of an earlier one, and the recording's length.

    `pieces` are at 16 kHz, with a row for each channel.
    """
    listeners: list[_Listener] = []
    differ, samples = np.zeros((1, 1), bool), 0
    for block in track(blocks(pieces, _BLOCK), "Finding speech", unit="block"):
        listeners = listeners or [_Listener() for _ in block]
        for listener, channel in zip(listeners, block, strict=True):
            listener.add(channel)
        differ = differ | _differences(block)
        samples += block.shape[1]
    seconds = samples / RATE
    distinct = [index for index in range(len(listeners)) if differ[index, :index].all()]
    powers = {index: np.concatenate(listeners[index].powers) for index in distinct}
    return {
        index: _speech(np.concatenate(listeners[index].probabilities), own, list(powers.values()), seconds)
        for index, own in powers.items()
    }, seconds


def speech_windows(waveform: Waveform, seconds: float = DEFAULT_WINDOW_SECONDS) -> list[Waveform]:
    """The windows that a verdict on this 16 kHz clip rests on: none if it has too little speech."""
    speech = find_speech([waveform[None]])[0][0]
    if speech.seconds < SHORTEST_SPEECH_SECONDS:
        return []
    return [window for _, window in windows(speech.cut([waveform], RATE), round(seconds * RATE))]


class _Listener:
    """Follows one channel, and keeps two numbers for each frame."""

    def __init__(self) -> None:
        self._state = dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))
        self._context = np.zeros(_CONTEXT, np.float32)
        self.probabilities: list[Waveform] = []
        self.powers: list[Waveform] = []

    def add(self, block: Waveform) -> None:
        block = np.pad(block, (0, -len(block) % _FRAME))
        self.powers.append(block.reshape(-1, _FRAME).var(axis=1))
        if is_silent(block):
            self.probabilities.append(np.zeros(len(block) // _FRAME, np.float32))
            return
        # Turned up where it is quiet, which the model would miss.
        samples = np.concatenate([self._context, max(block, normalised(block), key=power)])
        frames = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT + _FRAME)[::_FRAME].copy()
        found, self._state["h"], self._state["c"] = _model().run(
            ["speech_probs", "hn", "cn"], {"input": frames, **self._state}
        )
        self.probabilities.append(found.ravel())
        self._context = samples[-_CONTEXT:].copy()


def _speech(probabilities: Waveform, powers: Waveform, channels: list[Waveform], seconds: float) -> Speech:
    """From the frames of one channel. `channels` has the powers of all."""
    from scipy.ndimage import binary_dilation

    spoken = np.zeros(len(powers), bool)
    for start, end in _runs(probabilities >= _POSSIBLY):
        run = probabilities[start:end]
        is_echo = any(_is_echo(powers[start:end], other[start:end]) for other in channels)
        if (run >= _SURELY).sum() >= _FEWEST_SURE_FRAMES and not is_echo:
            spoken[start : start + np.flatnonzero(run >= _PROBABLY)[-1] + 1] = True
    if not spoken.any():
        return Speech([], 0.0)
    quiet = (powers > _DIGITAL_SILENCE_POWER) & (powers < _QUIET_POWER * powers[spoken].mean())
    kept = binary_dilation(spoken, iterations=_MARGIN)
    kept = binary_dilation(kept, iterations=_QUIET_MARGIN - _MARGIN, mask=quiet)
    spans = np.minimum(_runs(kept) * _FRAME / RATE, seconds).tolist()
    return Speech(list(map(tuple, spans)), min(int(spoken.sum()) * _FRAME / RATE, seconds))


def _is_echo(own: Waveform, other: Waveform) -> bool:
    if own.sum() >= _ECHO_POWER * other.sum() or not (own.std() and other.std()):
        return False
    return np.corrcoef(own, other)[0, 1] > _ECHO_CORRELATION


def _runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and the end of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _differences(block: Waveform) -> NDArray[np.bool_]:
    """For each pair of channels, whether they differ by more than gain and polarity in this block."""
    products = block.astype(float) @ block.T
    energies, is_audible = products.diagonal(), np.array([not is_silent(channel) for channel in block])
    return (products**2 <= _SAME_CHANNEL * np.outer(energies, energies)) & (is_audible[:, None] | is_audible)


@cache
def _model() -> Any:
    """Read from the package's files, since importing `silero_vad` would import torch."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    file = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return onnxruntime.InferenceSession(str(file), options, ["CPUExecutionProvider"])
