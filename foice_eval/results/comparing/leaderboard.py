"""Detectors ranked by their pooled EER over several datasets."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, TypedDict

import pandas as pd

from foice_eer_metric import Difference
from foice_eer_metric.bootstrap import Bootstrap
from foice_eer_metric.intervals import SIGNIFICANCE, mean_of, paired_difference
from foice_eer_metric.records import Interval
from foice_eer_metric.systems import System

from ..rows import paired, plain_condition, speaker_codes

_Row = Mapping[str, Any]
_Detectors = dict[str, dict[str, _Row]]  # the pooled rows of one condition, by detector and dataset


class Standing(TypedDict):
    """A detector's place among the others in one condition, by its pooled EER on each dataset."""

    detector: str
    condition: str
    datasets: list[str]  # those that every detector was scored on
    mean_eer: float
    worst_eer: float
    worst_dataset: str
    rank: int  # by the mean
    rank_by_worst: int
    behind_best: Interval | None  # of its mean EER minus the best one's; all of them hold together at 95 %
    tied_with_best: bool


def leaderboard(scores: pd.DataFrame, pooled: Sequence[_Row]) -> list[Standing]:
    """A ranking for each condition that has several detectors, the best first."""
    conditions: dict[str, _Detectors] = defaultdict(lambda: defaultdict(dict))
    for row in pooled:
        if row["eer"] is not None:
            conditions[plain_condition(row)][row["detector"]][row["dataset"]] = row
    # Any detector might have come out best, so every pair counts as a test.
    tests = sum(math.comb(len(detectors), 2) for detectors in conditions.values())
    return [
        standing
        for condition, detectors in conditions.items()
        if len(detectors) > 1
        for standing in _rank(scores, condition, detectors, tests)
    ]


def _rank(scores: pd.DataFrame, condition: str, detectors: _Detectors, tests: int) -> list[Standing]:
    datasets = [
        name
        for name in next(iter(detectors.values()))
        if all(name in rows for rows in detectors.values())
        and _share_clips(scores, [rows[name] for rows in detectors.values()])
    ]
    if not datasets:
        return []
    eers = {name: {each: rows[each]["eer"] for each in datasets} for name, rows in detectors.items()}
    means = {name: fmean(own.values()) for name, own in eers.items()}
    worsts = {name: max(own.values()) for name, own in eers.items()}
    order = sorted(means, key=means.__getitem__)
    standings = []
    for name in order:
        pairs = [(detectors[order[0]][each], detectors[name][each]) for each in datasets]
        gap = None if name == order[0] else _mean_difference(scores, pairs, tests)
        standing = Standing(
            detector=name,
            condition=condition,
            datasets=datasets,
            mean_eer=means[name],
            worst_eer=worsts[name],
            worst_dataset=max(datasets, key=eers[name].__getitem__),
            rank=1 + sum(other < means[name] for other in means.values()),
            rank_by_worst=1 + sum(other < worsts[name] for other in worsts.values()),
            behind_best=gap["interval"] if gap else [0.0, 0.0],
            tied_with_best=not gap or gap["difference"] <= 0 or gap["p_value"] >= SIGNIFICANCE,
        )
        standings.append(standing)
    return standings


def _share_clips(scores: pd.DataFrame, rows: Sequence[_Row]) -> bool:
    """Whether all these detectors scored some of the same real clips and fakes, which the test pairs."""
    first, *others = (_clips_of(scores, row) for row in rows)
    for other in others:
        first = first[first.id.isin(other.id)]
    return first.label.nunique() == 2


def _mean_difference(scores: pd.DataFrame, pairs: Sequence[tuple[_Row, _Row]], tests: int) -> Difference:
    estimates = []
    for seed, (a, b) in enumerate(pairs):
        clips = paired(_clips_of(scores, a), _clips_of(scores, b))
        systems = [
            System.of(own, clips.label, None, a["method"], "unknown") for own in (clips.score, clips.score_b)
        ]
        bootstrap = Bootstrap(systems, speaker_codes(clips), seed=seed)
        estimates.append([bootstrap.estimates([side], ["eer"])["eer"] for side in (0, 1)])
    best, other = map(mean_of, zip(*estimates, strict=True))
    return paired_difference(best, other, tests)


def _clips_of(scores: pd.DataFrame, row: _Row) -> pd.DataFrame:
    own = scores[scores.detector == row["detector"]]
    return own[(own.dataset == row["dataset"]) & (own.condition == row["condition"])]
