"""A run at other thresholds, with no scoring again."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from foice_eer_metric import InputError

from ...results.analysis import analyse
from ...results.records import Provenance, ResultRow
from ...results.rows import Measuring, Threshold, Thresholds
from ...results.runs import RunData
from ...results.score_files.scales import Scale
from ...results.slicing import Slicing
from ..store import Folder

_FALSE_ALARM_RATE = 0.01
_MEASURED = ("results", "pooled", "by", "cross", "own_corpus")
# No threshold bears on these, but one changes how the resamples are drawn.
_FIXED_INTERVALS = ("eer_interval", "auc_interval", "miss_rate_interval", "min_dcf_interval")


@dataclass(frozen=True)
class Measurement:
    """A run at its own thresholds, with all that it takes to show it at others."""

    run: RunData
    measuring: Measuring
    files: str  # in words
    controls: Mapping[str, str] = field(default_factory=dict)  # the label for each flag that advice may name
    scale: Scale | None = None  # of a score file
    data: Folder | None = None  # the built dataset, to play the mistakes from

    @property
    def turned_scale(self) -> Scale | None:
        """The file's own, where a higher score means real."""
        return self.scale if self.scale and self.scale.higher_is == "real" else None


class Slider(NamedTuple):
    minimum: float
    maximum: float
    value: float
    step: float
    label: str
    info: str


@dataclass(frozen=True)
class Moved:
    """Where the thresholds of a measurement stand."""

    measurement: Measurement
    preset: Thresholds
    position: float | None = None  # of the slider, once the visitor has moved it from the preset

    @classmethod
    def of(cls, measurement: Measurement) -> "Moved":
        return cls(measurement, measurement.run.thresholds)

    def to_preset(self, name: str) -> "Moved":
        return Moved(self.measurement, PRESETS[name](self.measurement.run))

    def to_position(self, position: float) -> "Moved":
        low, high = _BOUNDS[self.measurement.measuring.score_type]
        return replace(self, position=min(max(position, low), high))

    @property
    def thresholds(self) -> Thresholds:
        if self.position is None:
            return self.preset
        if _common(self.preset) is None:
            shift = self.position
            return {name: Threshold((own.value or 0) + shift, "slider") for name, own in self.preset.items()}
        value = self.position
        if scale := self.measurement.turned_scale:
            # Turned with the scores, so that it keeps its place among them.
            value = float(scale.as_fake(np.append(scale.written, value))[-1])
        return dict.fromkeys(self.preset, Threshold(value, "slider"))

    @property
    def slider(self) -> Slider:
        """As the preset leaves it."""
        common, scale = _common(self.preset), self.measurement.turned_scale
        scores, score_type = self.measurement.run.scores.score, self.measurement.measuring.score_type
        step = 0.001 if score_type == "probability" else 0.01
        if common is None:
            reach = math.ceil(scores.max() - scores.min() + step)
            info = "Each detector has its own. A higher shift calls fewer clips fake."
            return Slider(-reach, reach, 0, step, "Shift the thresholds", info)
        value, info = common, "Scores at or above it are called fake."
        if scale:
            scores, value = scale.written, scale.as_written(common)
            info = "On the file's own scale, where higher means real. Scores at or below it are called fake."
        lowest, highest = _BOUNDS[score_type]
        low = max(lowest, math.floor(min(scores.min(), value, -5)))
        high = min(highest, math.ceil(max(scores.max(), value, 5)))
        return Slider(low, high, float(f"{value:.4g}"), step, "Threshold", info)

    @property
    def run(self) -> RunData:
        own = self.measurement.run
        if self.thresholds == own.thresholds:
            return own
        return measured_again(own, self.thresholds, self.measurement.measuring)


def measured_again(run: RunData, thresholds: Thresholds, measuring: Measuring) -> RunData:
    made = run.provenance
    slicing = Slicing(by=made.get("by", []), cross=made.get("cross", []))
    again = analyse(run.scores, thresholds, measuring, slicing, made)
    rows: dict[str, Any] = {
        key: [
            new | {name: old[name] for name in _FIXED_INTERVALS if name in old}
            for new, old in zip(getattr(again, key), getattr(run, key), strict=True)
        ]
        for key in _MEASURED
    }
    return replace(run, **rows, cross_summary=again.cross_summary, provenance=_recorded(made, thresholds))


def _recorded(made: Provenance, thresholds: Thresholds) -> Provenance:
    if "detectors" not in made:
        return made
    return {
        **made,
        "detectors": {
            name: {**own, "threshold": thresholds[name].value, "threshold_source": thresholds[name].source}
            for name, own in made["detectors"].items()
        },
    }


def _common(thresholds: Thresholds) -> float | None:
    values = {each.value for each in thresholds.values()}
    return values.pop() if len(values) == 1 else None


def _read_off(run: RunData, read: Callable[[ResultRow], float | None]) -> Thresholds:
    """From each detector's first condition that has both classes, over all generators."""
    found: dict[str, Threshold] = {}
    for row in run.pooled:
        if row["eer"] is not None:
            found.setdefault(row["detector"], Threshold(read(row), "slider"))
    if not found:
        raise InputError("That preset needs both real and fake clips.")
    return run.thresholds | found


def _at_false_alarm_rate(row: ResultRow) -> float:
    return next(
        each["threshold"] for each in row["operating_points"] if each["false_alarm_rate"] == _FALSE_ALARM_RATE
    )


_BOUNDS = {"log_odds": (-math.inf, math.inf), "probability": (0, 1), "log_probability": (-math.inf, 0)}
PRESETS: dict[str, Callable[[RunData], Thresholds]] = {
    "Default": lambda run: run.thresholds,
    "EER point": lambda run: _read_off(run, lambda row: row["eer_threshold"]),
    "1 % false alarms": lambda run: _read_off(run, _at_false_alarm_rate),
}
