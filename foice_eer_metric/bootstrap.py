"""Seeded resampling of clips or speakers, and the intervals made from it.

Clips that fall between the same corners of the ROC line are interchangeable. So a resample draws a count
for each such stratum, or for each speaker, and not an index for each clip. Nothing is sorted twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from .curve import REJECTED_REAL_WEIGHT, Curve, SortedScores
from .inputs import InputError, Labels, Scores
from .records import Difference, Interval, ResampledUnit

Counts = NDArray[np.float64]  # how often each speaker or stratum is drawn, with a column for each resample

CONFIDENCE = 0.95
MIN_SPEAKERS = 8
_MAX_CORNERS = 512  # a curve with more is resampled in a cheaper way
_COUNTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Resampler:
    """Draws speakers where each class has enough of them, and otherwise clips within each class."""

    is_fake: Labels
    speakers: NDArray[np.intp] | None
    resamples: int
    seed: int

    @classmethod
    def of(cls, is_fake: Labels, speakers: Any, resamples: int, seed: int) -> "Resampler":
        if resamples < 2:
            raise InputError(f"resamples is {resamples}; expected at least 2.")
        if speakers is None:
            return cls(is_fake, None, resamples, seed)
        if len(speakers) != len(is_fake):
            raise InputError(f"Found {len(speakers)} speakers for {len(is_fake)} clips; expected one each.")
        names = np.asarray(speakers)
        codes = np.unique(names.astype(str) if names.dtype == object else names, return_inverse=True)[1]
        fewest = min(map(len, _speakers_of_classes(codes, is_fake)))
        return cls(is_fake, codes if fewest >= MIN_SPEAKERS else None, resamples, seed)

    @property
    def unit(self) -> ResampledUnit:
        return "clips" if self.speakers is None else "speakers"

    @property
    def degrees_of_freedom(self) -> int:
        return max(len(self.is_fake) - 1, 1) if self.speakers is None else int(self.speakers.max())

    def curves(
        self, systems: Sequence[Scores], cuts: Sequence[float], false_alarm_rate: float
    ) -> Iterator[list[Curve]]:
        """Batches of resampled curves, one for each system, all from the same draws."""
        ranked = [SortedScores.of(scores, self.is_fake) for scores in systems]
        whole = [scores.curve(scores.corners(cuts)) for scores in ranked]
        grids = [_grid(curve, cuts, false_alarm_rate) for curve in whole]
        bins = [grid.searchsorted(scores, "right") for grid, scores in zip(grids, systems, strict=True)]
        if self.speakers is None:
            stratum = self.is_fake.astype(np.int64)
            for part in bins:
                stratum = stratum * (part.max() + 1) + part
            _, counted, sizes = np.unique(stratum, return_index=True, return_counts=True)
            units = np.arange(len(sizes))
            is_large = any(len(curve.thresholds) > _MAX_CORNERS for curve in whole)
            of_class = np.split(sizes, [np.count_nonzero(~self.is_fake[counted])])
            draw = partial(_toss_clips if is_large else _draw_clips, [own for own in of_class if len(own)])
        else:
            counted, units = np.arange(len(self.is_fake)), self.speakers
            draw = partial(_draw_speakers, _speakers_of_classes(units, self.is_fake))
        tallies = [
            _tally(len(grid), bin_of[counted], self.is_fake[counted], units)
            for grid, bin_of in zip(grids, bins, strict=True)
        ]
        rng = np.random.default_rng(self.seed)
        batch = max(1, _COUNTS_AT_ONCE // max(units.max() + 1, *map(len, grids)))
        for done in range(0, self.resamples, batch):
            counts = draw(rng, min(batch, self.resamples - done))
            yield [_accumulate(grid, tally @ counts) for grid, tally in zip(grids, tallies, strict=True)]


def _speakers_of_classes(speakers: NDArray[np.intp], is_fake: Labels) -> list[NDArray[np.intp]]:
    """The distinct speakers of each class that has clips."""
    return [np.flatnonzero(np.bincount(speakers[own])) for own in (~is_fake, is_fake) if own.any()]


def _draw_speakers(of_class: Sequence[NDArray[np.intp]], rng: np.random.Generator, resamples: int) -> Counts:
    n_speakers = max(own[-1] for own in of_class) + 1
    counts = rng.multinomial(n_speakers, np.full(n_speakers, 1 / n_speakers), resamples).T
    # Where speakers belong to one class only, a rare draw lacks a class and has no curve.
    is_whole = np.all([counts[own].any(axis=0) for own in of_class], axis=0)
    return counts[:, is_whole].astype(np.float64)


def _draw_clips(of_class: Sequence[NDArray[np.intp]], rng: np.random.Generator, resamples: int) -> Counts:
    """`of_class` has the sizes of each class's strata."""
    draws = [rng.multinomial(sizes.sum(), sizes / sizes.sum(), resamples).T for sizes in of_class]
    return np.vstack(draws, dtype=np.float64)


def _toss_clips(of_class: Sequence[NDArray[np.intp]], rng: np.random.Generator, resamples: int) -> Counts:
    """A multiplier bootstrap: a coin moves each stratum's count up or down by its square root.

    Over many strata the rates vary as with `_draw_clips`, and an interval uses only their variance.
    """
    sizes = np.concatenate(of_class)[:, None]
    counts = rng.integers(2, size=(len(sizes), resamples), dtype=bool).astype(np.float64)
    counts *= 2 * np.sqrt(sizes)
    counts += sizes - np.sqrt(sizes)
    for own, drawn in zip(of_class, np.split(counts, [len(of_class[0])]), strict=True):
        drawn *= own.sum() / drawn.sum(axis=0)
    return counts


def _grid(curve: Curve, cuts: Sequence[float], false_alarm_rate: float) -> Scores:
    """The thresholds of the resampled curves: all corners, or of very many, those that a rate can feel."""
    corners = curve.thresholds
    if len(corners) <= _MAX_CORNERS:
        return corners
    far, frr = curve.error_rates()
    # The EER, the miss rate and the least cost are each read at one point, which a resample moves. Steps
    # that grow with the distance from it resolve every move equally well. Even steps serve the area.
    points = (
        (far >= frr).argmax(),
        (frr <= false_alarm_rate).argmax(),
        (REJECTED_REAL_WEIGHT * frr + far).argmin(),
    )
    steps = np.geomspace(1, len(corners), 48).astype(int)
    near = np.add.outer(points, [*-steps, 0, *steps]).ravel().clip(0, len(corners) - 1)
    after = (far - frr).searchsorted(np.linspace(-1, 1, 48))
    return np.unique([-np.inf, np.inf, *cuts, *corners[near], *corners[after], *corners[after - 1]])


def _tally(n_bins: int, bins: NDArray[np.intp], is_fake: Labels, units: NDArray[np.intp]) -> csr_array:
    """What one draw of each unit adds to each bin of the real clips, and below those, of the fakes."""
    slots = np.where(is_fake, bins + n_bins, bins)
    return csr_array((np.ones(len(units)), (slots, units)), shape=(2 * n_bins, units.max() + 1))


def _accumulate(grid: Scores, totals: NDArray[np.float64]) -> Curve:
    real, fake = (np.ascontiguousarray(side.T).cumsum(axis=-1) for side in np.split(totals, 2))
    return Curve(grid, real, fake)


@dataclass(frozen=True)
class Estimate:
    """A rate in [0, 1] with its resampled values.

    Percentiles of the resamples cover too rarely with few speakers or few errors, and collapse to a point
    with none. So their variance sets the effective number of clips in a Wilson score interval instead.
    """

    value: float
    draws: NDArray[np.float64]
    clips: int
    degrees_of_freedom: int

    @property
    def varies(self) -> bool:
        return 0 < self.value < 1 and self.draws.std() > 1e-12

    def margins(self, quantile: Any) -> tuple[Any, Any]:
        """How far the interval reaches below and above the value."""
        spread = self.value * (1 - self.value)
        size = float(max(self.clips, 1))
        if self.varies:
            size = spread / (self.draws.var() * (1 + 1 / self.degrees_of_freedom))
        pull = quantile**2 / size
        shift = pull * (0.5 - self.value) / (1 + pull)
        half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
        return half - shift, half + shift

    def interval(self) -> Interval:
        below, above = self.margins(_critical_value(self.degrees_of_freedom))
        return [float(np.clip(end, 0, 1)) for end in (self.value - below, self.value + above)]


def paired_difference(first: Estimate, second: Estimate) -> Difference:
    """Second minus first, by Newcombe's paired method. The p-value is the level at which zero is reached."""
    correlation = np.corrcoef(first.draws, second.draws)[0, 1] if first.varies and second.varies else 0.0
    difference, freedom = second.value - first.value, first.degrees_of_freedom

    def combined(one: Any, other: Any) -> Any:
        return np.sqrt(np.maximum(one**2 + other**2 - 2 * correlation * one * other, 0))

    def ends(quantile: Any) -> tuple[Any, Any]:
        first_below, first_above = first.margins(quantile)
        second_below, second_above = second.margins(quantile)
        low = difference - combined(second_below, first_above)
        return low, difference + combined(second_above, first_below)

    quantiles = np.linspace(0, 20, 20_001)
    low, high = ends(quantiles)
    reaching = quantiles[(low <= 0) & (high >= 0)]
    return {
        "a": first.value,
        "b": second.value,
        "difference": difference,
        "interval": [float(end) for end in ends(_critical_value(freedom))],
        "p_value": float(2 * stdtr(freedom, -(reaching[0] if len(reaching) else quantiles[-1]))),
    }


def _critical_value(degrees_of_freedom: int) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))
