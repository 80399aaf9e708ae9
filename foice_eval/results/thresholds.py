"""Where a detector decides: the threshold, the scale that it is on, and where it came from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from foice_eer_metric.inputs import Scores
from foice_eer_metric.records import ScoreType

TypeOrUnknown = ScoreType | Literal["unknown"]
HigherIs = Literal["fake", "real"]
ThresholdSource = Literal[
    "default", "given", "validation", "calibrated", "outdated", "slider", "eer_point", "false_alarm_point"
]

# The name of each type, its lowest score, even odds, and its highest score.
_TYPES: dict[TypeOrUnknown, tuple[str, float, float | None, float]] = {
    "probability": ("probabilities", 0, 0.5, 1),
    "percent": ("percentages", 0, 50.0, 100),
    "log_probability": ("log-probabilities", -math.inf, math.log(0.5), 0),
    "log_odds": ("log-odds", -math.inf, 0.0, math.inf),
    "unknown": ("scores", -math.inf, None, math.inf),
}
_ORIGINS: dict[ThresholdSource, str] = {
    "default": "the default",
    "given": "chosen by the user",
    "validation": "the EER point of the validation split",
    "calibrated": "calibrated",
    "outdated": "from a calibration that does not hold here",
    "slider": "moved by hand, on these same clips",
    "eer_point": "the EER point of these same clips",
    "false_alarm_point": "the point of 1% false alarms on these same clips",
}


@dataclass(frozen=True)
class Scale:
    """The scale of the user's own scores. In a run, a higher score always means fake."""

    score_type: TypeOrUnknown = "log_odds"
    higher_is: HigherIs = "fake"
    # The user's distinct scores, rising, and the run's for each. Rounding never carries a threshold past one.
    written: Scores = field(default_factory=lambda: np.empty(0), compare=False, repr=False)
    _scores: Scores = field(default_factory=lambda: np.empty(0), compare=False, repr=False)

    def among(self, written: Any, scores: Any) -> Self:
        """The scale, knowing these clips' scores as the user wrote them and as a run holds them."""
        distinct, first = np.unique(written, return_index=True)
        return replace(self, written=distinct, _scores=np.asarray(scores)[first])

    @property
    def name(self) -> str:
        return _TYPES[self.score_type][0]

    @property
    def bounds(self) -> tuple[float, float]:
        return _TYPES[self.score_type][1::2]

    @property
    def even_odds(self) -> float | None:
        return _TYPES[self.score_type][2]

    def as_fake(self, values: Any) -> Scores:
        """The user's scores, with higher meaning fake."""
        values = np.asarray(values, float)
        return values if self.higher_is == "fake" else _invert(values, self.score_type)

    def as_written(self, values: Any) -> Scores:
        """A run's scores on the user's scale. Inverting undoes itself."""
        return self.as_fake(values)

    def threshold_as_fake(self, written: float) -> float:
        """The threshold that makes the same decisions on a run's scores."""
        if self.higher_is == "fake":
            return float(written)
        n_fake = int((self.written <= written).sum())
        last_fake, first_real = np.r_[np.inf, self._scores, -np.inf][n_fake : n_fake + 2]
        return float(np.clip(self.as_fake([written])[0], np.nextafter(first_real, np.inf), last_fake))

    def threshold_as_written(self, value: float) -> float:
        """The threshold that makes the same decisions on the user's own scores."""
        if self.higher_is == "fake":
            return value
        n_fake = int((self._scores >= value).sum())
        last_fake, first_real = np.r_[-np.inf, self.written, np.inf][n_fake : n_fake + 2]
        return float(np.clip(self.as_written([value])[0], last_fake, np.nextafter(first_real, -np.inf)))


@dataclass(frozen=True)
class Threshold:
    """A clip is called fake when its score is at or above `value`.

    Attributes:
        value: On the scale of a run's scores. None where that scale is unclear, so that nothing is decided.
        source: Where it came from.
        scale: The scale of the user's own scores.
        fitted_on: The clips behind it: `dataset`, `conditions` and `n_real`, and for a calibration
            `false_alarm_rate` and `window_seconds`.
    """

    value: float | None = 0.0
    source: ThresholdSource = "default"
    scale: Scale = field(default_factory=Scale)
    fitted_on: Mapping[str, Any] | None = field(default=None, compare=False)

    @classmethod
    def from_record(cls, detector: Mapping[str, Any]) -> Self:
        """From a detector's entry in a run's provenance."""
        scale = Scale(detector["score_type"], detector["higher_is"])
        fitted_on = detector["threshold_fitted_on"]
        return cls(detector["threshold"], detector["threshold_source"], scale, fitted_on)

    @property
    def record(self) -> dict[str, Any]:
        return {
            "threshold": self.value,
            "threshold_source": self.source,
            "threshold_fitted_on": self.fitted_on and dict(self.fitted_on),
            "score_type": self.scale.score_type,
            "higher_is": self.scale.higher_is,
        }

    def moved_to(self, written: float, source: ThresholdSource = "given") -> Self:
        """Another threshold on the same scale, given as the user would write it."""
        return replace(self, value=self.scale.threshold_as_fake(written), source=source, fitted_on=None)

    @property
    def written(self) -> float | None:
        """On the user's own scale. Where higher means real there, a score at or below it is called fake."""
        return None if self.value is None else self.scale.threshold_as_written(self.value)

    @property
    def text(self) -> str:
        """`written`, with as many digits as it takes to make the same decisions."""
        if (exact := self.written) is None:
            return "none"
        side: Literal["left", "right"] = "left" if self.scale.higher_is == "fake" else "right"
        texts = (f"{exact:.{digits}g}" for digits in range(12 if self.source == "given" else 3, 18))
        place = self.scale.written.searchsorted(exact, side)
        short = next(text for text in texts if self.scale.written.searchsorted(float(text), side) == place)
        return repr(float(short)).removesuffix(".0")  # 1650, not 1.65e+03

    @property
    def origin(self) -> str:
        clips = self.fitted_on
        if self.value is None:
            return "the scale of the scores is unclear"
        if self.source == "validation" and clips:
            return f"{_ORIGINS[self.source]} of {clips['dataset']}"
        if self.source == "calibrated" and clips:
            return (
                f"calibrated for {100 * clips['false_alarm_rate']:g}% false alarms "
                f"on {clips['n_real']:,} real clips of {clips['dataset']}"
            )
        return _ORIGINS[self.source]

    @property
    def description(self) -> str:
        """Such as "0.5 (the default)"."""
        return f"{self.text} ({self.origin})"


def choose_threshold(
    given: float | None = None, calibration: Mapping[str, Any] | None = None, holds: bool = True
) -> Threshold:
    """A detector's threshold in log-odds: the user's, or else its calibration's, or else even odds.

    `holds` is whether the detector is used as it was calibrated, and still gives the scores that it gave.
    """
    if given is not None:
        return Threshold(float(given), "given")
    if calibration:
        return Threshold(
            calibration["threshold"], "calibrated" if holds else "outdated", Scale(), calibration
        )
    return Threshold()


def _invert(values: Scores, score_type: TypeOrUnknown) -> Scores:
    """The other class's scores. Those that would round to one number are kept apart by the smallest steps."""
    if score_type in ("log_odds", "unknown"):
        return 0 - values
    distinct, positions = np.unique(values, return_inverse=True)
    steps = np.arange(len(distinct))
    # Positive floats sort as their bits do.
    if score_type != "log_probability":
        bits = np.maximum(_TYPES[score_type][3] - distinct, 0).view(np.int64)
        return (np.minimum.accumulate(bits + steps) - steps).view(np.float64)[positions]
    short_of_zero = np.minimum(distinct, -np.finfo(float).tiny)
    near_one = short_of_zero > np.log(0.5)
    logs = np.log(-np.expm1(short_of_zero))
    logs[~near_one] = np.log1p(-np.exp(short_of_zero[~near_one]))  # which keeps the digits of a tiny value
    bits = np.abs(logs).view(np.int64)
    return 0 - (np.maximum.accumulate(bits - steps) + steps).view(np.float64)[positions]
