"""95 % intervals and paired tests, from a rate's resampled values and the clips behind it.

Percentiles of the resamples cover too rarely with few speakers or few errors, and collapse to a point with
none. So the resamples' variance sets the effective number of clips in a Wilson score interval instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from .records import Difference, Interval

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
# Margins are computed at each of these normal quantiles, so that a p-value can be read off them.
_AT_CONFIDENCE = 32
_QUANTILES = ndtri((1 + CONFIDENCE) / 2) * np.arange(4 * _AT_CONFIDENCE + 1) / _AT_CONFIDENCE


@dataclass(frozen=True)
class Estimate:
    """A rate in [0, 1], or a mean of such rates."""

    value: float
    deviations: Floats  # one for each resample, scaled so that their variance is the estimate's
    degrees_of_freedom: float
    max_clips: float  # it is never taken to be more precise than a share of so many independent clips
    has_interval: bool = True

    @property
    def variance(self) -> float:
        return float(self.deviations @ self.deviations) / len(self.deviations)

    def margins(self) -> tuple[Floats, Floats]:
        """How far the interval reaches below and above the value, at each of the quantiles."""
        spread = self.value * (1 - self.value)
        per_clip = self.variance / spread if spread > 0 else 0.0
        pull = np.maximum(_student(self.degrees_of_freedom) ** 2 * per_clip, _QUANTILES**2 / self.max_clips)
        clips = 1 / max(per_clip, 1 / self.max_clips)
        return _margin_below(self.value, pull, clips), _margin_below(1 - self.value, pull, clips)

    def interval(self) -> Interval | None:
        if not self.has_interval:
            return None
        below, above = (float(margin[_AT_CONFIDENCE]) for margin in self.margins())
        return [max(self.value - below, 0.0), min(self.value + above, 1.0)]


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Of estimates that share no clips, and were resampled with different seeds."""
    return Estimate(
        fmean(each.value for each in estimates),
        np.mean([each.deviations for each in estimates], axis=0),
        min(each.degrees_of_freedom for each in estimates),
        len(estimates) / fmean(1 / each.max_clips for each in estimates),
        all(each.has_interval for each in estimates),
    )


def paired_difference(first: Estimate, second: Estimate, tests: int = 1) -> Difference:
    """Second minus first, by Newcombe's paired method. The p-value is the level at which zero is reached.

    With several `tests`, the interval and the p-value are adjusted for them by Bonferroni's method.
    """
    difference = second.value - first.value
    result = Difference(a=first.value, b=second.value, difference=difference, interval=None, p_value=1.0)
    if not (first.has_interval and second.has_interval):
        return result
    covariance = float(first.deviations @ second.deviations) / len(first.deviations)
    scale = np.sqrt(first.variance * second.variance)
    correlation = covariance / scale if scale > 1e-20 else 0.0
    # Wilson's margins stop growing at 0 and 1, so with very few speakers Student's interval is the wider.
    student = _student(min(first.degrees_of_freedom, second.degrees_of_freedom)) ** 2
    student = student * max(first.variance + second.variance - 2 * covariance, 0)
    # Two detectors that agree on every clip so far may disagree on the next one.
    one_more = (_QUANTILES / min(first.max_clips, second.max_clips)) ** 2 * max(correlation, 0)

    def combined(one: Floats, other: Floats) -> Floats:
        newcombe = one**2 + other**2 - 2 * correlation * one * other
        return np.maximum.accumulate(np.sqrt(np.maximum(newcombe, student) + one_more))

    (first_below, first_above), (second_below, second_above) = first.margins(), second.margins()
    below, above = combined(second_below, first_above), combined(second_above, first_below)
    critical = -ndtri(SIGNIFICANCE / (2 * tests))
    low, high = (float(difference + np.interp(critical, _QUANTILES, margin)) for margin in (-below, above))
    result["interval"] = [max(low, -1.0), min(high, 1.0)]
    if difference:
        reaching_zero = np.interp(abs(difference), below if difference > 0 else above, _QUANTILES)
        result["p_value"] = min(float(2 * tests * ndtr(-reaching_zero)), 1.0)
    return result


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the nominal level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _margin_below(value: float, pull: Floats, clips: float) -> Floats:
    # Wilson's lower end is too high after one or two events. This continuity correction fades with more.
    events = value * clips
    start = value - min(events, 0.5 / max(events, 0.5)) / clips
    low = (start + pull / 2 - np.sqrt(pull * max(start * (1 - start), 0) + pull**2 / 4)) / (1 + pull)
    return value - np.maximum(low, 0)


@lru_cache(maxsize=256)
def _student(degrees_of_freedom: float) -> Floats:
    """Student's quantiles, at the same levels as the normal ones."""
    return np.abs(stdtrit(degrees_of_freedom, ndtr(-_QUANTILES)))
