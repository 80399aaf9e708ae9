"""Where the visitor has put a run's thresholds, with the slider or a preset."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..results.run import Run
from ..results.thresholds import Threshold, ThresholdSource

_FALSE_ALARM_RATE = 0.01


class Control(NamedTuple):
    minimum: float
    maximum: float
    value: float
    step: float
    label: str
    info: str


@dataclass(frozen=True)
class Slider:
    run: Run  # at its own thresholds
    preset: Mapping[str, Threshold]
    position: float | None = None  # once the visitor has moved it from the preset
    is_as_typed: bool = False  # otherwise the page must be told where it stands

    def choose_preset(self, name: str) -> "Slider":
        return Slider(self.run, PRESETS[name](self.run))

    def move_to(self, position: float) -> "Slider":
        within = min(max(position, self.control.minimum), self.control.maximum)
        return replace(self, position=within, is_as_typed=within == position)

    @property
    def has_presets(self) -> bool:
        """They need both real and fake clips."""
        return any(row["eer"] is not None for row in self.run.pooled)

    @property
    def thresholds(self) -> Mapping[str, Threshold]:
        if self.position is None:
            return self.preset
        return {
            name: own.moved_to(self.position + (0 if self._is_common else own.written or 0), "slider")
            for name, own in self.preset.items()
        }

    @property
    def control(self) -> Control:
        scores, threshold = self.run.written_scores, next(iter(self.preset.values()))
        step = 0.001 if threshold.scale.score_type == "probability" else 0.01
        if not self._is_common:
            reach = math.ceil(scores.max() - scores.min() + step)
            info = "Each detector has its own threshold, and all move by this much."
            return Control(-reach, reach, self.position or 0, step, "Shift the thresholds", info)
        side = "above" if threshold.scale.higher_is == "fake" else "below"
        info = f"Scores at or {side} it are called fake."
        if threshold.value is None:
            info += " None is set yet, since the scale of the scores is unclear."
        preset = float(scores.median() if threshold.value is None else threshold.text)
        lowest, highest = threshold.scale.bounds
        low = max(lowest, math.floor(min(scores.min(), preset, -5)))
        high = min(highest, math.ceil(max(scores.max(), preset, 5)))
        return Control(low, high, preset if self.position is None else self.position, step, "Threshold", info)

    @property
    def _is_common(self) -> bool:
        return len({each.value for each in self.preset.values()}) == 1


def _read_off(run: Run, source: ThresholdSource, read: Callable[[Any], float]) -> dict[str, Threshold]:
    """From each detector's first condition that has both classes, over all generators."""
    found: dict[str, Threshold] = {}
    for row in run.pooled:
        if row["eer"] is not None:
            found.setdefault(row["detector"], Threshold(read(row), source, run.threshold_of(row).scale))
    return run.thresholds | found


def _at_false_alarm_rate(row: Any) -> float:
    points = {each["false_alarm_rate"]: each["threshold"] for each in row["operating_points"]}
    return points[_FALSE_ALARM_RATE]


PRESETS: dict[str, Callable[[Run], Mapping[str, Threshold]]] = {
    "Default": lambda run: run.thresholds,
    "EER point": lambda run: _read_off(run, "eer_point", lambda row: row["eer_threshold"]),
    "1% false alarms": lambda run: _read_off(run, "false_alarm_point", _at_false_alarm_rate),
}
