"""Seeded resampling of speakers and clips: a Bayesian bootstrap.

A resample gives each speaker a random weight, and each class keeps its size, so no class can go missing
however few speakers it has. A clip of no known speaker has a weight of its own. Such clips are
interchangeable between two corners of the ROC line, so one weight is drawn for each such stratum.
"""

import math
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
_UNSEEN_SPEAKERS = 4  # chosen so that simulations with 5 to 10 speakers cover above 90 %


@dataclass(frozen=True)
class _Sample:
    """How much the clips of one class can tell. Each clip has a share of the class's error rate."""

    speaker_shares: Floats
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
        inflation = bias * (1 + cluster_squares)
        return cls(
            totals.astype(float),
            float(shares @ shares),
            cluster_squares,
            variance,
            by_speaker * bias,
            inflation,
        )

    @property
    def is_too_small(self) -> bool:
        return bool(self.cluster_squares > 1 / _FEWEST_CLUSTERS)

    def clustering(self, rate: float) -> float:
        """Errors at this rate cluster so many times as much as the scores were seen to at their median.

        Rarer errors cluster less, and a few speakers are likely to lack the most unusual one.
        """
        rarity = max(min(rate, 1 - rate), self.cluster_squares / 4)
        return 2 * math.sqrt(rarity * (1 - rarity)) * (1 + _UNSEEN_SPEAKERS * self.cluster_squares)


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
            _correlations_at_median(system, self._speakers[own], self._n_speakers)
            for system, own in zip(systems, everyone, strict=True)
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
            "no_interval": [sample.is_too_small for sample in self._samples_of(members)],
        }
        return [
            Problem(code, {"classes": [name for name, flag in zip(_CLASSES, own, strict=True) if flag]})
            for code, own in flags.items()
            if any(own)
        ]

    def estimates(self, members: Sequence[int] = (0,), names: Sequence[str] = RATES) -> dict[str, Estimate]:
        """Each rate that is defined, as its mean over these systems, and divided by its `range_of`."""
        samples, systems = self._samples_of(members), [self._systems[at] for at in members]
        inflations = [fmean(self._samples[at][label].inflation for at in members) for label in (0, 1)]
        correlations = np.mean([self._correlations[at] for at in members], axis=0)
        estimates = {}
        for name in (name for name in names if all(name in system.rates for system in systems)):
            value = fmean(system.rates[name] for system in systems) / range_of(name)
            draws = np.mean([self._draws[at][name] for at in members], axis=0) / range_of(name)
            weights = _class_weights(name, samples)
            variances = weights**2 * [sample.variance for sample in samples]
            by_speaker = weights**2 @ [sample.speaker_variances for sample in samples] / variances.sum()
            # Satterthwaite's approximation. Lone clips add no doubt, since a rate fixes their variance.
            clusters = 1 / max(float(by_speaker @ by_speaker), 1e-6)
            estimates[name] = Estimate(
                value,
                (draws - draws.mean()) * np.sqrt(variances @ inflations / variances.sum()),
                degrees_of_freedom=round(max(clusters - 1, 1), 1),
                max_clips=_max_clips(
                    name, value, weights, _covariance(samples, correlations, value), systems[0]
                ),
                has_interval=not any(samples[label].is_too_small for label in weights.nonzero()[0]),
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


def _class_weights(rate: str, samples: Sequence[_Sample]) -> Floats:
    """Roughly how much the real clips and the fakes count in a rate."""
    clips = np.array([1 / sample.clip_squares if sample.clip_squares else 0 for sample in samples])
    weights = clips if rate == "accuracy" else np.sign(clips)
    if clips.all() and rate in ("frr", "far", "recall"):
        weights = np.array([1.0, 0.0] if rate == "frr" else [0.0, 1.0])
    return weights / weights.sum()


def _covariance(samples: Sequence[_Sample], correlations: Floats, rate: float) -> Floats:
    """Of the two classes' error rates, relative to the variance of one clip's error."""
    scales = np.sqrt([sample.clustering(rate) for sample in samples])
    alike = np.minimum(correlations * np.outer(scales, scales), 1)
    shares = np.array([sample.speaker_shares for sample in samples])
    covariance = alike * (shares @ shares.T)
    for label, sample in enumerate(samples):
        within = alike[label, label]
        covariance[label, label] = within * sample.cluster_squares + (1 - within) * sample.clip_squares
    return covariance


def _max_clips(rate: str, value: float, weights: Floats, covariance: Floats, system: System) -> float:
    """The bound on a rate's precision where resamples show too little spread, as with few errors."""
    together = float(1 / (weights @ covariance @ weights))
    clips = [1 / each for each in covariance.diagonal().tolist() if each]  # of each class; the fakes are last
    if rate in ("accuracy", "far", "frr", "recall"):
        return together
    if rate == "precision" and system.threshold is not None:
        return max(sum(clips) * float(np.mean(system.scores >= system.threshold)), 1)
    # The smaller class sets the limit. The other helps only as far as the two are seen to overlap.
    fewest = clips[-1] if rate == "f1" else min(clips)
    limit = fewest * (1 + fewest * min(value, 1 - value))
    return min(
        limit, {"eer": together, "balanced_accuracy": together, "miss_rate": clips[-1]}.get(rate, limit)
    )


def _correlations_at_median(system: System, speakers: Codes, n_speakers: int) -> Floats:
    """How alike two clips of one speaker are, for each pair of classes, in lying on the wrong side.

    The side is that of the class's median, so this can be seen even where there are no errors.
    """
    sizes, totals, squares = np.zeros((2, n_speakers)), np.zeros((2, n_speakers)), np.zeros(2)
    for label, ranked in enumerate((system.ranked.real, system.ranked.fake)):
        is_own = system.is_fake == label
        if not n_speakers or not len(ranked):
            continue
        is_high, names = system.scores[is_own] > ranked[(len(ranked) - 1) // 2], speakers[is_own]
        residuals = (1 - 2 * label) * (is_high - is_high.mean()) / (is_high.std() or 1)
        residuals, names = residuals[names != NO_SPEAKER], names[names != NO_SPEAKER]
        sizes[label], totals[label] = (np.bincount(names, each, n_speakers) for each in (None, residuals))
        squares[label] = residuals @ residuals
    pairs = sizes @ sizes.T - np.diag(sizes.sum(axis=1))
    return np.clip((totals @ totals.T - np.diag(squares)) / np.maximum(pairs, 1), 0, 1)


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
