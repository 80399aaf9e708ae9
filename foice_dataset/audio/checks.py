"""What can be amiss with a recording that decodes all the same."""

import numpy as np

from .levels import SILENCE_DBFS, is_silent
from .samples import Waveform

SHORTEST_SECONDS = 0.25
# Unrelated channels sum to the energy that they have apart. Far less means that they cancel.
_CANCELLED_SHARE = 0.1


class Checks:
    """Follows a recording as it is decoded."""

    def __init__(self) -> None:
        self.seconds, self.is_audible = 0.0, False
        self._energy_apart = self._energy_summed = 0.0

    def add(self, block: Waveform, rate: int) -> None:
        """`block` has a column for each channel."""
        self.seconds += len(block) / rate
        if not self.is_audible and block.size:
            self.is_audible = not all(map(is_silent, block.T))
        if block.shape[1] > 1:
            self._energy_apart += float(np.square(block).sum())
            self._energy_summed += float(np.square(block.sum(axis=1)).sum())

    def reasons(self, stated_seconds: float | None, tolerance: float) -> list[str]:
        found = []
        if stated_seconds is not None and abs(self.seconds - stated_seconds) > tolerance:
            found.append(
                f"it decodes to {self.seconds:.2f} s where its header states {stated_seconds:.2f} s, "
                "so it may be damaged or cut short"
            )
        if not self.is_audible:
            found.append(f"it is silent (never above {SILENCE_DBFS:g} dBFS)")
        elif self._energy_summed < _CANCELLED_SHARE * self._energy_apart:
            found.append("its channels cancel in the mix to mono; save one channel alone")
        if round(self.seconds, 6) < SHORTEST_SECONDS:
            found.append(too_short(self.seconds))
        return found


def too_short(seconds: float) -> str:
    return f"it lasts {seconds:.3f} s, which is too short to judge"
