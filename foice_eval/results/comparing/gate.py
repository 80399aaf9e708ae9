"""The checks for a CI job: whether a run is worse than a stored one, or past fixed limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foice_dataset.support.progress import examples
from foice_eer_metric import Difference, InputError

from ..records import Rate, ResultRow
from ..rows import RowKey, clips_by_row, paired
from ..runs import RunData
from .pairs import compare_clips

SIGNIFICANCE = 0.05
GATED_RATES: tuple[Rate, ...] = ("eer", "far", "frr")
_SAME_SCORES = 1e-3  # in log-odds; another processor rounds otherwise


@dataclass(frozen=True)
class Regression:
    key: RowKey
    rate: Rate
    change: Difference
    p_value: float  # adjusted
    thresholds: tuple[float | None, float | None]  # before and now
    same_scores: bool  # then only the threshold can be the cause


@dataclass(frozen=True)
class Excess:
    row: ResultRow
    rate: Rate
    limit: float


def regressions(baseline: RunData, run: RunData) -> list[Regression]:
    """Each error rate that rose significantly, allowing for how many were tested."""
    tests = []
    for old, new in _detector_pairs(baseline, run):
        both = paired(
            run.scores[run.scores.detector == new], baseline.scores[baseline.scores.detector == old]
        )
        both = both.rename(columns={"score": "score_b", "score_b": "score"})
        thresholds = baseline.thresholds[old].value, run.thresholds[new].value
        is_same = bool(np.allclose(both.score, both.score_b, rtol=0, atol=_SAME_SCORES))
        for key, clips in clips_by_row(both):
            compared = compare_clips(clips, thresholds, run.provenance["method"])
            tests += [
                Regression(key, rate, compared[rate], compared[rate]["p_value"], thresholds, is_same)
                for rate in GATED_RATES
                if rate in compared
            ]
    adjusted = holm([test.p_value for test in tests])
    return [
        replace(test, p_value=p_value)
        for test, p_value in zip(tests, adjusted, strict=True)
        if p_value < SIGNIFICANCE and test.change["difference"] > 0
    ]


def _detector_pairs(baseline: RunData, run: RunData) -> list[tuple[str, str]]:
    old, new = list(baseline.thresholds), run.provenance["detectors"]
    if len(old) == 1 or len(new) == 1:
        return [(one, other) for one in old for other in new]
    # In format 1, a detector's name was the path that the user gave.
    pairs = [(one, name) for name, each in new.items() for one in old if one in (name, each.get("source"))]
    if len(pairs) < len(new):
        raise InputError(
            f"The baseline has the detectors {examples(old)} and this run {examples(new)}. "
            "Expected the same names, or a single detector on one side."
        )
    return pairs


def excesses(rows: Sequence[ResultRow], limits: Mapping[Rate, float]) -> list[Excess]:
    """A rate that cannot be measured has not been shown to be within its limit."""
    return [
        Excess(row, rate, limit)
        for row in rows
        for rate, limit in limits.items()
        if (value := row[rate]) is None or value > limit
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the nominal level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1).tolist()
