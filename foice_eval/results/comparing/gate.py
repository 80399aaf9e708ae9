"""The check for a CI job: whether a run is worse than a stored one, or past fixed limits."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd

from foice_dataset.support.progress import examples
from foice_eer_metric import Comparison, InputError, compare
from foice_eer_metric.intervals import SIGNIFICANCE, holm
from foice_eer_metric.records import ProblemRecord

from ..rows import clips_by_row, paired, speaker_codes

if TYPE_CHECKING:
    from ..run import Run

GATED_RATES = ("eer", "far", "frr")
_SAME_SCORES = 1e-3  # in log-odds; another processor rounds otherwise
_FEWEST_SPEAKERS = 8


class Gate(TypedDict):
    """Each failure's data has `detector`, `generator`, `condition`, `dataset`, `rate` and `value`.

    A "past_limit" adds `limit`. A "regression" adds `before`, the adjusted `p_value` and both `thresholds`.
    So does a "moved_threshold", which is a regression of a detector that gives the baseline's scores.
    """

    passed: bool
    has_baseline: bool
    limits: dict[str, float]
    failures: list[ProblemRecord]


def check_gate(run: "Run", baseline: "Run | None", limits: Mapping[str, float | None]) -> Gate | None:
    """`limits` has the highest value allowed for "eer", "far" and "frr". None if nothing is asked."""
    given = {rate: limit for rate, limit in limits.items() if limit is not None}
    if baseline is None and not given:
        return None
    failures = [*(_regressions(baseline, run) if baseline else ()), *_excesses(run.results, given)]
    return Gate(passed=not failures, has_baseline=baseline is not None, limits=given, failures=failures)


def _regressions(baseline: "Run", run: "Run") -> list[ProblemRecord]:
    """Each error rate that rose significantly, allowing for how many were tested. The largest rise first."""
    tests: list[ProblemRecord] = []
    for old, new in _detector_pairs(baseline, run):
        both = paired(
            run.scores[run.scores.detector == new], baseline.scores[baseline.scores.detector == old]
        )
        thresholds = baseline.thresholds[old].value, run.thresholds[new].value
        is_same = thresholds[0] != thresholds[1] and np.allclose(both.score, both.score_b, 0, _SAME_SCORES)
        for key, clips in clips_by_row(both):
            compared: Mapping[str, Any] = _compare(clips, thresholds, run)
            for rate in (rate for rate in GATED_RATES if rate in compared):
                change = compared[rate]
                data = {**key._asdict(), "rate": rate, "before": change["a"], "value": change["b"]}
                data |= {"p_value": change["p_value"], "thresholds": list(thresholds)}
                tests.append({"code": "moved_threshold" if is_same else "regression", "data": data})
    for test, p_value in zip(tests, holm([test["data"]["p_value"] for test in tests]), strict=True):
        test["data"]["p_value"] = p_value
    worse = [test for test in tests if test["data"]["p_value"] < SIGNIFICANCE and _rise(test) > 0]
    return sorted(worse, key=_rise, reverse=True)


def _rise(test: ProblemRecord) -> float:
    return float(test["data"]["value"] - test["data"]["before"])


def _compare(clips: pd.DataFrame, thresholds: tuple[float | None, float | None], run: "Run") -> Comparison:
    """Few speakers can show almost nothing about other voices, so then the gate asks about these alone."""
    speakers = speaker_codes(clips)
    by_class = (speakers[clips.label == label] for label in (0, 1))
    has_enough = all(_effective_speakers(own) >= _FEWEST_SPEAKERS for own in by_class if len(own))
    return compare(
        clips.score_b,
        clips.score,
        clips.label,
        thresholds=thresholds,
        method=run.provenance["method"],
        score_types=("log_odds", "log_odds"),
        speakers=speakers if has_enough else None,
    )


def _effective_speakers(speakers: np.ndarray) -> float:
    unknown, *sizes = np.bincount(speakers + 1).tolist()
    return len(speakers) ** 2 / (unknown + sum(size**2 for size in sizes))


def _detector_pairs(baseline: "Run", run: "Run") -> list[tuple[str, str]]:
    old, new = baseline.provenance["detectors"], run.provenance["detectors"]
    if len(old) == 1 or len(new) == 1:
        return [(one, other) for one in old for other in new]
    by_source = {each.get("source"): name for name, each in old.items() if each.get("source")}
    pairs = [
        (name if name in old else by_source.get(each.get("source"), ""), name) for name, each in new.items()
    ]
    if not all(one for one, _ in pairs):
        raise InputError(
            f"The baseline has the detectors {examples(old)} and this run has {examples(new)}. "
            "Expected the same names, or a single detector on one side.",
            "other_detectors",
        )
    return pairs


def _excesses(rows: Sequence[Mapping[str, Any]], limits: Mapping[str, float]) -> Iterator[ProblemRecord]:
    """A rate that cannot be measured has not been shown to be within its limit."""
    for row in rows:
        place = {key: row[key] for key in ("detector", "generator", "condition", "dataset")}
        for rate, limit in limits.items():
            if row[rate] is None or row[rate] > limit:
                yield {
                    "code": "past_limit",
                    "data": {**place, "rate": rate, "value": row[rate], "limit": limit},
                }
