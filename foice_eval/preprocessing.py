"""From a clip to a network's input. The catalogue's networks and users' YAML files share these steps."""

from typing import Any, Literal

import numpy as np

Padding = Literal["repeat", "zeros"]
Normalize = Literal["none", "peak", "standard"]

_SHORTEST_INPUT = 400  # one frame of wav2vec2, and of a filter bank
_VARIANCE_FLOOR = 1e-5  # as in fairseq's `layer_norm`; `transformers` adds 1e-7, which differs on quiet clips


def preprocess(
    waveform: Any,
    input_samples: int | None,
    padding: Padding = "repeat",
    normalize: Normalize = "none",
    preemphasis: float = 0.0,
    library: Any = np,
) -> Any:
    """Normalise and pre-emphasise the whole clip, and then cut or pad it along the last axis.

    Without `input_samples`, only a clip shorter than one frame is padded. For a tensor, `library` is torch.
    """
    if normalize == "standard":
        waveform = waveform - waveform.mean(axis=-1, keepdims=True)
        waveform = waveform / ((waveform**2).mean(axis=-1, keepdims=True) + _VARIANCE_FLOOR) ** 0.5
    elif normalize == "peak":
        peak = library.amax(abs(waveform), axis=-1, keepdims=True)
        waveform = waveform / (peak + (peak == 0))
    if preemphasis:
        emphasised = waveform[..., 1:] - preemphasis * waveform[..., :-1]
        waveform = library.concatenate([waveform[..., :1], emphasised], axis=-1)
    length = waveform.shape[-1]
    positions = library.arange(input_samples or max(length, _SHORTEST_INPUT), device=waveform.device)
    repeated = waveform[..., positions % length]
    return repeated * (positions < length) if padding == "zeros" else repeated
