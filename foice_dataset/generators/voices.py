"""What a generator is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass

from ..audio import Waveform
from ..clips import Clip

Voice = Callable[[Clip, Waveform, int], Waveform]  # a real clip, its audio and a seed, to a fake


@dataclass(frozen=True)
class Models:
    """Hub ids or paths. A generator's own entry holds the defaults."""

    model: str | None = None
    vocoder: str | None = None
    speaker_model: str | None = None
    speaker_embeddings: str | None = None
