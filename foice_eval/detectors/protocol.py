"""What a detector must offer, and the one form in which the rest of the code calls it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from foice_dataset.audio import RATE, Waveform
from foice_eer_metric import InputError

from .windows import window_samples


@runtime_checkable
class Detector(Protocol):
    """`score` is all that a detector needs: mono waveforms in, and the log-odds of fake for each out.

    It may also have `name`, `sampling_rate`, `input_samples` (the most that it takes at once),
    `batch_size`, `generators_seen`, and `provenance` (a dict that identifies it, so that its scores
    are cached).
    """

    def score(self, waveforms: Sequence[Waveform], sampling_rate: int = RATE) -> Any: ...


@dataclass(frozen=True)
class ResolvedDetector:
    """A detector with its optional attributes filled in."""

    source: Detector
    name: str
    sampling_rate: int
    input_samples: int | None
    clips_at_once: int
    generators_seen: list[str]
    provenance: dict[str, Any] | None

    @classmethod
    def of(cls, detector: Detector, name: str | None = None) -> "ResolvedDetector":
        return cls(
            detector,
            name or str(getattr(detector, "name", type(detector).__name__)),
            getattr(detector, "sampling_rate", RATE),
            getattr(detector, "input_samples", None),
            # Several batches, so that an accelerator finds some clips of equal length.
            4 * max(1, getattr(detector, "batch_size", 1)),
            list(getattr(detector, "generators_seen", [])),
            getattr(detector, "provenance", None),
        )

    def window_samples(self, seconds: float) -> int:
        return window_samples(seconds, self.sampling_rate, self.input_samples)

    def scores(self, waveforms: Sequence[Waveform], names: Sequence[str]) -> list[float]:
        """One finite score for each waveform. `names` say in an error which one failed."""
        if not waveforms:
            return []
        scores = np.asarray(self.source.score(waveforms, sampling_rate=self.sampling_rate), np.float64)
        if scores.shape != (len(waveforms),):
            raise InputError(
                f"{self.name} returned shape {scores.shape} for {len(waveforms)} clips, "
                f"starting with {names[0]}; expected one score for each."
            )
        if not np.isfinite(scores).all():
            first = int(np.isfinite(scores).argmin())
            raise InputError(f"{self.name} scored {names[first]} as {scores[first]}; expected a number.")
        return scores.tolist()
