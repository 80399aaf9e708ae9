"""Seeded resampling of clips or speakers, and the intervals made from it.

Clips that fall between the same corners of the ROC line are interchangeable. So a resample draws a count
for each such stratum, not an index for each clip, and nothing is sorted twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from .curve import Curve, SortedScores
from .inputs import InputError, Labels, Scores
from .records import Difference, Interval, ResampledUnit

CONFIDENCE = 0.95
MIN_SPEAKERS = 8
_MAX_CORNERS = 2048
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
        fewest = min(len(np.unique(codes[is_fake == label])) for label in np.unique(is_fake))
        return cls(is_fake, codes if fewest >= MIN_SPEAKERS else None, resamples, seed)

    @property
    def unit(self) -> ResampledUnit:
        return "clips" if self.speakers is None else "speakers"

    @property
    def degrees_of_freedom(self) -> int:
        return max(len(self.is_fake) - 1, 1) if self.speakers is None else int(self.speakers.max())

    def curves(self, systems: Sequence[Scores], cuts: Sequence[float]) -> Iterator[list[Curve]]:
        """Batches of resampled curves, one for each system, all from the same draws."""
        grids = [_grid(SortedScores.of(scores, self.is_fake), cuts) for scores in systems]
        bins = [grid.searchsorted(scores, "right") for grid, scores in zip(grids, systems, strict=True)]
        stratum = self.is_fake.astype(np.int64)
        for part in bins if self.speakers is None else [*bins, self.speakers]:
            stratum = stratum * (part.max() + 1) + part
        _, member, sizes = np.unique(stratum, return_index=True, return_counts=True)
        rng = np.random.default_rng(self.seed)
        batch = max(1, _COUNTS_AT_ONCE // max(len(sizes), *map(len, grids)))
        for done in range(0, self.resamples, batch):
            counts = self._draw(rng, member, sizes, min(batch, self.resamples - done))
            yield [
                _accumulate(grid, bin_of[member], self.is_fake[member], counts)
                for grid, bin_of in zip(grids, bins, strict=True)
            ]

    def _draw(
        self, rng: np.random.Generator, member: NDArray[np.intp], sizes: NDArray[np.intp], rows: int
    ) -> NDArray[np.int64]:
        classes = [self.is_fake[member] == label for label in np.unique(self.is_fake[member])]
        if self.speakers is None:
            totals = [sizes[strata].sum() for strata in classes]
            draws = [rng.multinomial(n, sizes[c] / n, rows) for c, n in zip(classes, totals, strict=True)]
            return np.hstack(draws)  # strata are sorted by class
        n_speakers = self.degrees_of_freedom + 1
        weights = rng.multinomial(n_speakers, np.full(n_speakers, 1 / n_speakers), rows)
        counts = weights[:, self.speakers[member]] * sizes
        # Where speakers belong to one class only, a rare draw lacks a class and has no curve.
        return counts[np.all([counts[:, strata].any(axis=1) for strata in classes], axis=0)]


def _grid(scores: SortedScores, cuts: Sequence[float]) -> Scores:
    corners = scores.corners(cuts)
    if len(corners) <= _MAX_CORNERS:
        return corners
    # Thinned evenly along the line, which changes the spread of a rate by far less than resampling does.
    far, frr = scores.curve(corners).error_rates()
    after = (far - frr).searchsorted(np.linspace(-1, 1, _MAX_CORNERS // 2))
    return np.unique([-np.inf, np.inf, *cuts, *corners[after], *corners[after - 1]])


def _accumulate(grid: Scores, bins: NDArray[np.intp], is_fake: Labels, counts: NDArray[np.int64]) -> Curve:
    rows = len(counts)
    slots = (np.arange(rows)[:, None] * 2 + is_fake) * len(grid) + bins
    totals = np.bincount(slots.ravel(), counts.ravel(), minlength=rows * 2 * len(grid))
    below = totals.reshape(rows, 2, len(grid)).cumsum(axis=-1)
    return Curve(grid, below[:, 0], below[:, 1])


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
