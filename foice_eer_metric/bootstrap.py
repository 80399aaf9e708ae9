"""Seeded resampling of speakers and clips: a Bayesian bootstrap.

A resample gives each speaker a random weight, and each class keeps its size, so no class can go missing
however few speakers it has. A clip of no known speaker has a weight of its own. Such clips are
interchangeable between two corners of the ROC line, so one weight is drawn for each such stratum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .curve import REJECTED_REAL_WEIGHT, Curve
from .inputs import NO_SPEAKER, Codes, Scores, as_speakers
from .intervals import Estimate, Floats
from .problems import InputError, Problem
from .records import ResampledUnit
from .systems import RATES, System, range_of

_CLASSES = ("real", "fake")
_MAX_CORNERS = 512  # a curve with more is thinned
_WEIGHTS_AT_ONCE = 1_000_000
# Degrees of freedom assume this correlation within a speaker. An estimate of it fails with few speakers.
_WORKING_CORRELATION = 0.2
# Below this effective number, a class is one clip or mostly one speaker, and shows no spread to resample.
_FEWEST_CLUSTERS = 1.5


@dataclass(frozen=True)
class _Sample:
    """How much the clips of one class can tell. Each clip has a share of the class's error rate."""

    clip_squares: float  # the sum of the squared shares: 1 / clips, where all count alike
    cluster_squares: float  # the same with each speaker's shares added up first
    variance: float  # of the error rate, relative to one clip's, under the working correlation
    speaker_variances: Floats  # each speaker's part in the estimate of it
    inflation: float  # what the bootstrap's variance must be multiplied by, since it is biased low

    @classmethod
    def of(cls, shares: Floats, speakers: Codes, n_speakers: int) -> "_Sample":
        is_named = speakers != NO_SPEAKER
        alone, named = shares[~is_named], shares[is_named]
        totals, squares = (np.bincount(speakers[is_named], each, n_speakers) for each in (named, named**2))
        variances = _WORKING_CORRELATION * totals**2 + (1 - _WORKING_CORRELATION) * squares
        cluster_squares, variance = totals @ totals + alone @ alone, variances.sum() + alone @ alone
        # Resamples vary about the sample's own mean, which has followed the larger clusters.
        by_speaker, by_clip = (
            own * (1 - 2 * share) + share**2 * variance
            for own, share in ((variances, totals), (alone**2, alone))
        )
        seen = by_speaker.sum() + by_clip.sum()
        bias = variance / seen if seen > 1e-9 * variance else 1.0
        return cls(
            shares @ shares, cluster_squares, variance, by_speaker * bias, bias * (1 + cluster_squares)
        )

    def effective_clips(self, correlation: float, rate: float) -> float:
        """`correlation` is that of errors at the median score. Rarer errors cluster less."""
        rarity = min(max(min(rate, 1 - rate), self.cluster_squares / 4), 0.5)
        correlation *= 2 * np.sqrt(rarity * (1 - rarity))
        return float(1 / (correlation * self.cluster_squares + (1 - correlation) * self.clip_squares))


class Bootstrap:
    """The rates of several systems under the same resamples.

    Args:
        systems: Detectors, or parts of their clips, with the same `false_alarm_rate`.
        speakers: One for each clip, or None.
        resamples: How many to draw.
        seed: Of the draws.
        rows: For each system, where its clips stand in `speakers`. By default, each has them all.
    """

    def __init__(
        self,
        systems: Sequence[System],
        speakers: Any,
        resamples: int = 1000,
        seed: int = 0,
        rows: Sequence[Codes] | None = None,
    ) -> None:
        if resamples < 2:
            raise InputError(f"resamples is {resamples}; expected at least 2.")
        self._systems = systems
        self._speakers = as_speakers(speakers, len(speakers if rows else systems[0].scores))
        everyone = rows or [np.arange(len(self._speakers))] * len(systems)
        self._classes = [
            (own[~system.is_fake], own[system.is_fake]) for system, own in zip(systems, everyone, strict=True)
        ]
        self._has_one_voice = self._split_lone_voices()
        self._n_speakers = int(self._speakers.max()) + 1
        self._samples = [[self._sample([own]) for own in classes] for classes in self._classes]
        self._correlations = [
            [
                _correlation_at_median(system.scores[system.is_fake == label], self._speakers[own])
                for label, own in enumerate(classes)
            ]
            for system, classes in zip(systems, self._classes, strict=True)
        ]
        batches = list(self._resample(everyone, rows is None, resamples, seed))
        self._draws = [
            {name: np.concatenate([batch[name] for batch in own]) for name in own[0]}
            for own in zip(*batches, strict=True)
        ]

    @property
    def unit(self) -> ResampledUnit:
        return "speakers" if (self._speakers != NO_SPEAKER).any() else "clips"

    def problems(self, members: Sequence[int] = (0,)) -> list[Problem]:
        """What limits the intervals of the mean of these systems."""
        flags = {
            "one_speaker": [any(self._has_one_voice[at][label] for at in members) for label in (0, 1)],
            "no_interval": list(map(_is_too_few, self._samples_of(members))),
        }
        return [
            Problem(code, {"classes": [name for name, flag in zip(_CLASSES, own, strict=True) if flag]})
            for code, own in flags.items()
            if any(own)
        ]

    def estimates(self, members: Sequence[int] = (0,), names: Sequence[str] = RATES) -> dict[str, Estimate]:
        """Each rate that is defined, as its mean over these systems, and divided by its `range_of`."""
        samples = self._samples_of(members)
        present = [label for label, sample in enumerate(samples) if sample.clip_squares]
        inflations = [fmean(self._samples[at][label].inflation for at in members) for label in (0, 1)]
        correlations = [fmean(self._correlations[at][label] for at in members) for label in (0, 1)]
        estimates = {}
        for name in (name for name in names if all(name in self._systems[at].rates for at in members)):
            value = fmean(self._systems[at].rates[name] for at in members) / range_of(name)
            draws = np.mean([self._draws[at][name] for at in members], axis=0) / range_of(name)
            weights = _class_weights(name, {label: 1 / samples[label].clip_squares for label in present})
            variance = sum(weight**2 * samples[label].variance for label, weight in weights.items())
            inflated = sum(w**2 * samples[at].variance * inflations[at] for at, w in weights.items())
            by_speaker = sum(w**2 * samples[at].speaker_variances for at, w in weights.items())
            # Satterthwaite's approximation. Lone clips add no doubt, since a rate fixes their variance.
            clusters = variance**2 / max(np.dot(by_speaker, by_speaker), 1e-6 * variance**2)
            clips = {label: samples[label].effective_clips(correlations[label], value) for label in weights}
            estimates[name] = Estimate(
                value,
                (draws - draws.mean()) * np.sqrt(inflated / variance),
                degrees_of_freedom=round(max(float(clusters) - 1, 1), 1),
                max_clips=_max_clips(name, value, clips, weights, self._systems[members[0]]),
                has_interval=not any(_is_too_few(samples[label]) for label in weights),
            )
        return estimates

    def _split_lone_voices(self) -> list[list[bool]]:
        """One voice shows nothing of how voices differ, so its clips are resampled one by one."""
        speakers = self._speakers
        counts = [[np.bincount(speakers[own] + 1)[1:] for own in classes] for classes in self._classes]
        is_lone = [[np.count_nonzero(own) == 1 and own.max() > 1 for own in both] for both in counts]
        for classes, flags in zip(self._classes, is_lone, strict=True):
            for own, flag in zip(classes, flags, strict=True):
                if flag:
                    speakers[own] = NO_SPEAKER
        speakers[np.bincount(speakers + 1)[speakers + 1] == 1] = NO_SPEAKER
        return is_lone

    def _samples_of(self, members: Sequence[int]) -> list[_Sample]:
        if len(members) == 1:
            return self._samples[members[0]]
        return [self._sample([self._classes[at][label] for at in members]) for label in (0, 1)]

    def _sample(self, parts: Sequence[Codes]) -> _Sample:
        """Of the mean of a rate over these sets of clips, which may overlap."""
        shares = np.zeros(len(self._speakers))
        for own in parts:
            shares[own] += 1 / (len(parts) * max(len(own), 1))
        rows = parts[0] if len(parts) == 1 else shares.nonzero()[0]
        return _Sample.of(shares[rows], self._speakers[rows], self._n_speakers)

    def _resample(
        self, rows: Sequence[Codes], share_clips: bool, resamples: int, seed: int
    ) -> Iterator[list[dict[str, Floats]]]:
        """Batches of resampled rates, one for each system."""
        systems, is_alone = self._systems, self._speakers == NO_SPEAKER
        grids = [_grid(system) for system in systems]
        slots = [
            grid.searchsorted(system.scores, "right") + len(grid) * system.is_fake
            for grid, system in zip(grids, systems, strict=True)
        ]
        stratum = np.arange(len(is_alone))
        if share_clips:
            stratum = np.ravel_multi_index(slots, [2 * len(grid) for grid in grids])
        _, strata, sizes = np.unique(stratum[is_alone], return_inverse=True, return_counts=True)
        units = self._speakers.copy()
        units[is_alone] = self._n_speakers + strata
        # The mean of so many weights varies this much.
        spreads = np.append(np.ones(self._n_speakers), sizes**-0.5)
        tallies = [
            csr_array((np.ones(len(own)), (slot, units[own])), shape=(2 * len(grid), len(spreads)))
            for grid, slot, own in zip(grids, slots, rows, strict=True)
        ]
        # A weight is 1 + spread * (exponential - 1). The constant part is the same in every resample.
        fixed = [(tally @ (1 - spreads))[:, None] for tally in tallies]
        for tally in tallies:
            tally.data *= spreads[tally.indices]
        rng = np.random.default_rng(seed)
        batch = max(1, _WEIGHTS_AT_ONCE // max(len(spreads), *map(len, grids)))
        for done in range(0, resamples, batch):
            noise = rng.standard_exponential((min(batch, resamples - done), len(spreads))).T.copy()
            yield [
                system.read(_accumulate(grid, tally @ noise + constant))
                for system, grid, tally, constant in zip(systems, grids, tallies, fixed, strict=True)
            ]


def _is_too_few(sample: _Sample) -> bool:
    return bool(sample.cluster_squares > 1 / _FEWEST_CLUSTERS)


def _class_weights(rate: str, clips: dict[int, float]) -> dict[int, float]:
    """Roughly how much each class that has clips counts in a rate."""
    if rate == "accuracy":
        return {label: count / sum(clips.values()) for label, count in clips.items()}
    only = {"frr": 0, "far": 1, "recall": 1}.get(rate)
    return {only: 1.0} if only is not None and only in clips else dict.fromkeys(clips, 1 / len(clips))


def _max_clips(
    rate: str, value: float, clips: dict[int, float], weights: dict[int, float], of: System
) -> float:
    """The bound on a rate's precision where resamples show too little spread, as with few errors."""
    together = 1 / sum(weights[label] ** 2 / count for label, count in clips.items())
    if rate in ("accuracy", "far", "frr", "recall"):
        return together
    if rate == "precision":
        return max(sum(clips.values()) * float(np.mean(of.scores >= of.threshold)), 1)
    # The smaller class sets the limit. The other helps only as far as the two are seen to overlap.
    fewest = clips[1] if rate == "f1" and 1 in clips else min(clips.values())
    limit = fewest * (1 + fewest * min(value, 1 - value))
    return min(
        limit, {"eer": together, "balanced_accuracy": together, "miss_rate": clips.get(1)}.get(rate) or limit
    )


def _correlation_at_median(scores: Scores, speakers: Codes) -> float:
    """How alike one speaker's clips are. The scores show that even where there are no errors."""
    is_named = speakers != NO_SPEAKER
    if not is_named.any():
        return 0.0
    is_high = scores > np.median(scores)
    residuals = (is_high - is_high.mean())[is_named]
    sizes, totals = np.bincount(speakers[is_named]), np.bincount(speakers[is_named], residuals)
    expected = float(sizes @ (sizes - 1) * is_high.var())
    return float(np.clip((totals @ totals - residuals @ residuals) / expected, 0, 1)) if expected else 0.0


def _grid(system: System) -> Scores:
    """The thresholds of the resampled curves: all corners, or of very many, those that a rate can feel."""
    curve = system.curve()
    corners = curve.thresholds
    if len(corners) <= _MAX_CORNERS:
        return corners
    far, frr = curve.error_rates()
    # The EER, the miss rate and the least cost are each read at one point, which a resample moves. Steps
    # that grow with the distance from it resolve every move equally well. Even steps serve the area.
    points = (
        (far >= frr).argmax(),
        (frr <= system.false_alarm_rate).argmax(),
        (REJECTED_REAL_WEIGHT * frr + far).argmin(),
    )
    steps = np.geomspace(1, len(corners), 48).astype(int)
    near = np.add.outer(points, [*-steps, 0, *steps]).ravel().clip(0, len(corners) - 1)
    after = (far - frr).searchsorted(np.linspace(-1, 1, 48))
    return np.unique([-np.inf, np.inf, *system.cuts, *corners[near], *corners[after], *corners[after - 1]])


def _accumulate(grid: Scores, totals: NDArray[np.float64]) -> Curve:
    real, fake = (np.ascontiguousarray(side.T).cumsum(axis=-1) for side in np.split(totals, 2))
    return Curve(grid, real, fake)
