"""The error trade-off curve, and every rate that is read off it.

A clip is called fake when its score is at or above the threshold. Missed fakes (FAR) are fakes called
real, and false alarms (FRR) are real clips called fake.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from .inputs import Labels, Scores
from .records import OperatingPoint

# ASVspoof 5: prior of fake 0.05, a rejected real costs 1, an accepted fake 10.
REJECTED_REAL_WEIGHT = (1 * 0.95) / (10 * 0.05)
# A log-likelihood ratio exactly at the Bayes threshold counts as real.
BAYES_THRESHOLD = math.nextafter(math.log(REJECTED_REAL_WEIGHT), math.inf)
_STEPS_AT_ONCE = 65_536


def real_clips_needed(false_alarm_rate: float) -> int:
    """The fewest real clips that resolve a rate: with fewer, a single false alarm already exceeds it."""
    return math.ceil(round(1 / false_alarm_rate, 6)) if false_alarm_rate else 1


def threshold_at(real_scores: ArrayLike, false_alarm_rate: float) -> float:
    """A threshold that calls as many of these real clips fake as the rate allows, and no more."""
    real = np.sort(np.asarray(real_scores, np.float64))
    return SortedScores(real, np.empty(0)).threshold_at(false_alarm_rate)


@dataclass(frozen=True)
class SortedScores:
    real: Scores
    fake: Scores

    @classmethod
    def of(cls, scores: Scores, is_fake: Labels) -> "SortedScores":
        real, fake = scores[~is_fake], scores[is_fake]
        real.sort()
        fake.sort()
        return cls(real, fake)

    def corners(self, also: Iterable[float] = ()) -> Scores:
        """The rising thresholds at which the ROC line can bend, from -inf to inf, with `also` among them.

        The line is straight along a run of one class, so these few points give it exactly.
        """
        thresholds = [np.array([-np.inf, np.inf, *also])]
        for own, other in ((self.real, self.fake), (self.fake, self.real)):
            starts_run = np.zeros(len(own) + 1, bool)
            starts_run[own.searchsorted(other, "left")] = True
            starts_run[own.searchsorted(other, "right")] = True
            thresholds.append(own[starts_run[:-1]])
        merged = np.concatenate(thresholds)
        merged.sort()
        return merged[np.append(True, merged[1:] != merged[:-1])]

    def curve(self, thresholds: Scores) -> "Curve":
        # Counts in 32 bits: on ten million clips, the curve is most of the memory.
        real, fake = (side.searchsorted(thresholds).astype(np.int32) for side in (self.real, self.fake))
        return Curve(thresholds, real, fake)

    def nearest_point(self) -> tuple[float, float]:
        """The mean of FAR and FRR where they are closest, and a threshold that gives that point."""
        n_real, n_fake = len(self.real), len(self.fake)

        def errors(threshold: float) -> tuple[int, int]:
            return int(self.fake.searchsorted(threshold)), n_real - int(self.real.searchsorted(threshold))

        def gap(threshold: float) -> int:
            accepted, rejected = errors(threshold)
            return accepted * n_real - rejected * n_fake  # FAR - FRR in whole numbers, so ties are exact

        candidates = [math.nextafter(max(self.real[-1], self.fake[-1]), math.inf)]
        for scores in (self.real, self.fake):
            crossing = bisect_left(scores, 0, key=gap)
            candidates += scores[max(crossing - 1, 0) : crossing + 1].tolist()
        # Of two equally close points, ASVspoof's routine takes the one that rejects fewer real clips.
        best = min(candidates, key=lambda threshold: (abs(gap(threshold)), -threshold))
        accepted, rejected = errors(best)
        return (accepted / n_fake + rejected / n_real) / 2, self._centre_of_gap_below(best)

    def threshold_at(self, false_alarm_rate: float) -> float:
        """The threshold that misses the fewest fakes within this rate, midway between two scores."""
        n_real, sides = len(self.real), (self.real, self.fake)
        allowed = bisect_right(range(1, n_real + 1), false_alarm_rate, key=lambda count: count / n_real)
        must_pass = self.real[-allowed - 1] if allowed < n_real else -math.inf
        higher = [side[at] for side in sides if (at := side.searchsorted(must_pass, "right")) < len(side)]
        return (
            self._centre_of_gap_below(float(min(higher))) if higher else math.nextafter(must_pass, math.inf)
        )

    def operating_point(self, false_alarm_rate: float) -> OperatingPoint:
        threshold = self.threshold_at(false_alarm_rate)
        return {
            "false_alarm_rate": false_alarm_rate,
            "miss_rate": int(self.fake.searchsorted(threshold)) / len(self.fake),
            "threshold": threshold,
            "resolved": len(self.real) >= real_clips_needed(false_alarm_rate),
        }

    def _centre_of_gap_below(self, score: float) -> float:
        """The same decisions on these clips, with the widest margin for new ones."""
        lower = [side[index - 1] for side in (self.real, self.fake) if (index := side.searchsorted(score))]
        centre = float(max(lower) / 2 + score / 2) if lower else score
        return centre if lower and centre > max(lower) else score

    def cllr(self) -> float:
        nats = np.logaddexp(0, self.real).mean() + np.logaddexp(0, -self.fake).mean()
        return float(nats / (2 * math.log(2)))

    def is_coarse(self) -> bool:
        """Whether the scores are hard decisions, or one value holds over a tenth of a class."""
        sides = (self.real, self.fake)
        steps = [max(1, len(side) // 10) for side in sides]
        tied = any((side[step:] == side[:-step]).any() for side, step in zip(sides, steps, strict=True))
        return tied or all(((side == 0) | (side == 1)).all() for side in sides)


@dataclass(frozen=True)
class Curve:
    """How many clips of each class score below each threshold. Leading axes hold resamples."""

    thresholds: Scores
    real_below: NDArray[Any]
    fake_below: NDArray[Any]

    def decision_rates(self, threshold: float, n_real: int, n_fake: int) -> dict[str, NDArray[np.float64]]:
        """The rates at `threshold`, which must be one of the curve's. FAR or FRR of no clips is NaN.

        A resample's classes are scaled back to their true sizes.
        """
        at = self.thresholds.searchsorted(threshold)
        passed, missed = (
            np.minimum(below[..., at] * _ratio(size, below[..., -1]), size)
            for below, size in ((self.real_below, n_real), (self.fake_below, n_fake))
        )
        caught, rejected = n_fake - missed, n_real - passed
        far, frr = _ratio(missed, n_fake, np.nan), _ratio(rejected, n_real, np.nan)
        return {
            "accuracy": _ratio(caught + passed, n_real + n_fake),
            "precision": _ratio(caught, caught + rejected),
            "recall": _ratio(caught, n_fake),
            "f1": _ratio(2 * caught, 2 * caught + rejected + missed),
            "far": far,
            "frr": frr,
            "balanced_accuracy": 1 - (far + frr) / 2,
        }

    def error_rates(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """FAR and FRR at every threshold."""
        n_real, n_fake = self.real_below[..., -1:], self.fake_below[..., -1:]
        return self.fake_below / n_fake, (n_real - self.real_below) / n_real

    def ranking_rates(self, false_alarm_rate: float) -> dict[str, NDArray[np.float64]]:
        """The rates that depend on the order of the scores alone. Both classes must be present."""
        far, frr = self.error_rates()
        after = (far >= frr).argmax(axis=-1)
        far_before, far_after = _take(far, after - 1), _take(far, after)
        lead, lag = _take(frr, after - 1) - far_before, far_after - _take(frr, after)
        return {
            "eer": far_before + (far_after - far_before) * (lead / (lead + lag)),
            "auc": np.clip(1 - _area_under(frr, far), 0, 1),
            "miss_rate": _take(far, (frr <= false_alarm_rate).argmax(axis=-1)),
            "min_dcf": (REJECTED_REAL_WEIGHT * frr + far).min(axis=-1),
        }

    def min_cllr(self) -> float:
        """Cllr after the best monotone calibration, in bits. The curve must be one, with every corner."""
        below = self.real_below, self.fake_below
        # The hull of the pieces' hulls is that of the whole, and needs little memory.
        starts = range(0, len(self.thresholds), _STEPS_AT_ONCE)
        pieces = [_convex_hull(np.stack([side[at : at + _STEPS_AT_ONCE] for side in below])) for at in starts]
        hull = _convex_hull(np.hstack(pieces))
        shares = np.diff(hull) / hull[:, -1:]
        nats = -xlogy(shares, shares / shares.sum(axis=0)).sum()
        return abs(float(nats / (2 * math.log(2))))


def _convex_hull(below: NDArray[Any]) -> NDArray[Any]:
    """Of these (2, N) counts of real and fake clips, the points that pooling adjacent violators keeps."""
    from scipy.optimize import isotonic_regression  # slow to import, and reading a table needs none of it

    below = below[:, np.append(True, np.diff(below.sum(axis=0)) > 0)]
    if below.shape[1] == 1:
        return below
    real, fake = np.diff(below)
    return below[:, isotonic_regression(fake / (real + fake), weights=real + fake).blocks]


def _ratio(count: Any, total: Any, empty: float = 0.0) -> NDArray[np.float64]:
    # What rounding leaves of an empty sum of weights counts as nothing.
    return np.where(total > 1e-9, count / np.maximum(total, 1e-9), empty)


def _area_under(y: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
    """As `np.trapezoid`, with one temporary array where that makes three."""
    widths = np.diff(x)
    return (np.einsum("...i,...i", widths, y[..., 1:]) + np.einsum("...i,...i", widths, y[..., :-1])) / 2


def _take(values: NDArray[np.float64], index: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.take_along_axis(values, np.expand_dims(index, -1), axis=-1)[..., 0]
