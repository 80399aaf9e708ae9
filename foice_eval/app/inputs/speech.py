"""Where a recording holds speech, by Silero VAD. A detector gives a score to rain as well."""

import threading
from functools import cache
from typing import Any

from foice_dataset.audio import RATE, Waveform, is_silent, normalised

Span = tuple[float, float]  # the start and the end, in seconds

_LISTENING = threading.Lock()  # the model keeps a state from frame to frame


def speech_spans(waveform: Waveform) -> list[Span]:
    if is_silent(waveform):
        return []
    with _LISTENING:
        model = _model()
        import torch
        from silero_vad import get_speech_timestamps

        # At one level, so that quiet speech is heard too.
        found = get_speech_timestamps(torch.tensor(normalised(waveform)), model, sampling_rate=RATE)
    return [(span["start"] / RATE, span["end"] / RATE) for span in found]


@cache
def _model() -> Any:
    import torch

    threads = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(threads)  # importing it leaves every model in the process with one
    return load_silero_vad()
