"""Detectors ranked by their pooled EER over several datasets."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from foice_eer_metric.records import Interval

from ..records import ResultRow, Standing
from ..rows import paired, plain_condition
from .pairs import compare_clips

_Rows = dict[str, ResultRow]  # one detector's pooled rows in one condition, by dataset


def leaderboard(scores: pd.DataFrame, pooled: Sequence[ResultRow]) -> list[Standing]:
    """A ranking for each condition that has several detectors, the best first."""
    conditions: dict[str, dict[str, _Rows]] = defaultdict(lambda: defaultdict(dict))
    for row in pooled:
        if row["eer"] is not None:
            conditions[plain_condition(row)][row["detector"]][row["dataset"]] = row
    return [
        each for condition, detectors in conditions.items() for each in _ranked(scores, condition, detectors)
    ]


def _ranked(scores: pd.DataFrame, condition: str, detectors: dict[str, _Rows]) -> list[Standing]:
    first, *others = detectors.values()
    if not others:
        return []
    datasets = [name for name in first if all(name in rows for rows in others)]
    datasets = [
        name for name in datasets if _share_clips(scores, [rows[name] for rows in detectors.values()])
    ]
    if not datasets:
        return []
    eers = {name: {each: rows[each]["eer"] or 0.0 for each in datasets} for name, rows in detectors.items()}
    means = {name: fmean(own.values()) for name, own in eers.items()}
    worsts = {name: max(own.values()) for name, own in eers.items()}
    order = sorted(means, key=means.__getitem__)
    standings = []
    for name in order:
        pairs = [(detectors[order[0]][each], detectors[name][each]) for each in datasets]
        behind = [0.0, 0.0] if name == order[0] else _mean_difference(scores, pairs)
        standing = Standing(
            detector=name,
            condition=condition,
            datasets=datasets,
            mean_eer=means[name],
            worst_eer=worsts[name],
            worst_dataset=max(datasets, key=eers[name].__getitem__),
            rank=1 + sum(other < means[name] for other in means.values()),
            rank_by_worst=1 + sum(other < worsts[name] for other in worsts.values()),
            behind_best=behind,
            tied_with_best=behind[0] <= 0,
        )
        standings.append(standing)
    return standings


def _share_clips(scores: pd.DataFrame, rows: Sequence[ResultRow]) -> bool:
    """Whether all these detectors scored some of the same real clips and fakes, which the test pairs."""
    first, *others = (_clips_of(scores, row) for row in rows)
    for other in others:
        first = first[first.id.isin(other.id)]
    return first.label.nunique() == 2


def _mean_difference(scores: pd.DataFrame, pairs: Sequence[tuple[ResultRow, ResultRow]]) -> Interval:
    """Each dataset gives a paired interval. They share no clips, so their margins add in quadrature."""
    differences = []
    for a, b in pairs:
        clips = paired(_clips_of(scores, a), _clips_of(scores, b))
        kinds = a["score_type"], b["score_type"]
        differences.append(compare_clips(clips, (a["threshold"], b["threshold"]), a["method"], kinds)["eer"])
    mean = fmean(each["difference"] for each in differences)
    below, above = (
        math.hypot(*(each["interval"][end] - each["difference"] for each in differences)) / len(differences)
        for end in (0, 1)
    )
    return [mean - below, mean + above]


def _clips_of(scores: pd.DataFrame, row: ResultRow) -> pd.DataFrame:
    own = scores[scores.detector == row["detector"]]
    return own[(own.dataset == row["dataset"]) & (own.condition == row["condition"])]
