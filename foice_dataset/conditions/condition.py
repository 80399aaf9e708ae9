"""A condition as a user chose it, and applying it to clips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from foice_eer_metric import InputError

from ..audio import RATE, Waveform, unclipped
from ..support.files import seed_from

T = TypeVar("T")
Transform = Callable[[Waveform, Generator], Waveform]

_GROUP_SAMPLES = 90 * RATE


@dataclass(frozen=True)
class Together:
    """A step that draws nothing, and is given several clips at once because that is faster."""

    function: Callable[[Sequence[Waveform]], list[Waveform]]


@dataclass(frozen=True)
class Condition:
    name: str
    steps: Sequence[Transform | Together]  # several in a chain
    settings: dict[str, Any]

    @property
    def is_custom(self) -> bool:
        return any("function" in step for step in self.settings.get("steps", [self.settings]))

    def apply(self, waveform: Waveform, clip_id: str, seed: int = 0) -> Waveform:
        """Randomness comes from the clip's id alone, so order and workers change nothing."""
        return next(self.apply_all([(waveform, clip_id)], seed))

    def apply_all(self, clips: Iterable[tuple[Waveform, str]], seed: int = 0) -> Iterator[Waveform]:
        """Exactly what `apply` gives for each (waveform, id), but faster. It reads a group ahead."""
        for group in in_groups(clips):
            waveforms, ids = [waveform for waveform, _ in group], [clip_id for _, clip_id in group]
            for step in self.steps:
                results: Iterable[Waveform]
                if isinstance(step, Together):
                    results = step.function(waveforms)
                else:
                    # Seeded for each step, so that it uses the same random numbers alone and in a chain.
                    rngs = [np.random.default_rng(seed_from(clip_id, seed)) for clip_id in ids]
                    results = map(step, map(np.copy, waveforms), rngs)
                waveforms = list(map(self._validate, results, ids))
            yield from waveforms

    def _validate(self, result: ArrayLike, clip_id: str) -> Waveform:
        waveform = np.array(result, np.float32)  # a copy, since a user's function may reuse its buffer
        if waveform.ndim != 1 or not waveform.size or not np.isfinite(waveform).all():
            message = f"The condition {self.name} gave NaN, empty or multi-channel audio for {clip_id}."
            raise InputError(message, "bad_condition")
        return unclipped(waveform)


def in_groups(clips: Iterable[tuple[Waveform, T]]) -> Iterator[list[tuple[Waveform, T]]]:
    """Enough clips at a time to be fast together, and few enough to take little memory."""
    group, samples = [], 0
    for clip in clips:
        group.append(clip)
        samples += len(clip[0])
        if samples >= _GROUP_SAMPLES:
            yield group
            group, samples = [], 0
    if group:
        yield group
