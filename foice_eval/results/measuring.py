"""From a table of scores to the rows of figures of a run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf
from statistics import fmean
from typing import Any

import pandas as pd

from foice_dataset.clips import REAL, check_generator_count
from foice_dataset.selection import groups_of
from foice_dataset.support.progress import track
from foice_eer_metric import InputError, measure
from foice_eer_metric.cautions import describe
from foice_eer_metric.problems import Problem, option
from foice_eer_metric.records import EerMethod

from ..detectors.names import has_seen
from .records import CrossRow, CrossSummary, Provenance
from .rows import (
    ALL_GENERATORS,
    FEWEST_CLIPS,
    SYSTEM,
    Group,
    compact,
    count_rows,
    own_corpus_slices,
    slices_across,
    slices_by,
    speaker_codes,
    systems,
    tracked_rows,
)

MAX_ROWS = 20_000  # of figures, in one table of a run
MAX_DETECTORS = 200
MEASURED = ("results", "pooled", "by", "cross", "own_corpus")  # the tables whose rows hold the metric's keys


def measure_tables(scores: pd.DataFrame, provenance: Provenance) -> dict[str, list[Any]]:
    """Each table of a run but the leaderboard. The provenance holds the thresholds and every setting."""
    check_size(scores, provenance["by"], provenance["cross"])

    def slice_rows(groups: list[Group], description: str) -> list[Any]:
        tracked = track(groups, description, unit="row")
        rows = [measure_row(pd.concat(parts), provenance, **names) for names, parts in tracked]
        return [row | {"too_small": min(row["n_real"], row["n_fake"]) < FEWEST_CLIPS} for row in rows]

    results = [
        measure_row(clips, provenance, generator=key.generator)
        for key, clips in tracked_rows(scores, "Measuring")
    ]
    by = [each for column in provenance["by"] for each in slices_by(scores, column)]
    across = [each for column in provenance["cross"] for each in slices_across(scores, column)]
    cross = slice_rows(across, "Measuring groups of real clips")
    return {
        "results": results,
        "pooled": _pooled_rows(scores, results, provenance),
        "by": slice_rows(by, "Measuring slices"),
        "cross": cross,
        "cross_summary": _cross_summaries(cross),
        "own_corpus": slice_rows(own_corpus_slices(scores), "Measuring each corpus"),
    }


def measure_row(clips: pd.DataFrame, provenance: Provenance, **names: Any) -> dict[str, Any]:
    """The figures for clips that are all of one detector, dataset and condition."""
    system = {name: clips[name].iloc[0] for name in SYSTEM}
    detector = provenance["detectors"][system["detector"]]
    figures: dict[str, Any] = dict(
        measure(
            clips.score.to_numpy(),
            clips.label.to_numpy(),
            threshold=detector["threshold"],
            method=provenance["method"],
            score_type=detector["score_type"],
            false_alarm_rate=provenance["false_alarm_rate"],
            intervals=True,
            speakers=speaker_codes(clips),
            seed=provenance["seed"],
            warn=False,
        )
    )
    if not provenance["asked_rate"]:
        figures["problems"] = [each for each in figures["problems"] if each["code"] != "few_real_clips"]
        figures["warnings"] = [describe(Problem(**each)) for each in figures["problems"]]
    row = {**system, **names, **figures, "threshold_source": detector["threshold_source"]}
    return mark_seen(row, detector)


def mark_seen(row: dict[str, Any], detector: Mapping[str, Any]) -> dict[str, Any]:
    """A row about one generator says whether the detector was trained on it."""
    generator = row["value"] if row.get("column") == "generator" and "value" in row else row.get("generator")
    if generator is None:
        return row
    if generator in (ALL_GENERATORS, REAL):
        return row | {"seen": None}
    return row | {"seen": has_seen(generator, detector["generators_seen"], detector["training_data_known"])}


def inverted_eers(
    scores: pd.DataFrame, method: EerMethod, plainly: float = inf
) -> tuple[float, float] | None:
    """One detector's EER and that of its inverse, if it is worse than chance beyond doubt.

    From an EER of `plainly` on, it is enough to be beyond chance.
    """
    measured = [
        (measure(clips.score, clips.label, method=method, score_type="unknown", warn=False), len(clips))
        for clips in systems(scores)
    ]
    # A detector that is good in some conditions and fooled in others has the right direction.
    if sum((figures["auc"] - 0.5) * size for figures, size in measured if figures["auc"] is not None) >= 0:
        return None
    for figures, _ in measured:
        for data in (each["data"] for each in figures["problems"] if each["code"] == "worse_than_chance"):
            if data["beyond_doubt"] or data["eer"] >= plainly:
                return data["eer"], data["inverted_eer"]
    return None


def check_size(scores: pd.DataFrame, by: Sequence[str], cross: Sequence[str]) -> None:
    """Refuse at once what would take hours to measure, and give a report that no browser opens."""
    check_generator_count(scores.generator[scores.label == 1].nunique())
    if (n_detectors := scores.detector.nunique()) > MAX_DETECTORS:
        message = f"The scores name {n_detectors:,} detectors, and a run holds at most {MAX_DETECTORS}."
        raise InputError(message, "too_many_detectors", limit=MAX_DETECTORS)
    n_rows, n_systems = count_rows(scores), scores.groupby(SYSTEM).ngroups
    is_real = scores.label == 0
    largest = max(
        n_rows,
        n_systems,
        sum(n_systems * groups_of(scores, column).nunique() for column in by),
        sum(n_rows * groups_of(scores, column)[is_real].nunique() for column in cross),
    )
    if largest > MAX_ROWS:
        raise InputError(
            f"This asks for a table of {largest:,} results, and the limit is {MAX_ROWS:,}. "
            f"Choose fewer clips with {option('where')}.",
            "too_many_rows",
            limit=MAX_ROWS,
        )


def _pooled_rows(scores: pd.DataFrame, results: list[Any], provenance: Provenance) -> list[Any]:
    """All the generators together. A system with one generator has been measured already."""
    measured = defaultdict(list)
    for row in results:
        measured[tuple(row[name] for name in SYSTEM)].append(row)
    rows = []
    for clips in systems(compact(scores)):
        own = measured[tuple(clips[name].iloc[0] for name in SYSTEM)]
        row = own[0] if len(own) == 1 else measure_row(clips, provenance)
        rows.append(row | {"generator": ALL_GENERATORS, "seen": None})
    return rows


def _cross_summaries(rows: Sequence[CrossRow]) -> list[CrossSummary]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["detector"], row["dataset"], row["condition"], row["column"], row["real"]].append(row)
    return list(map(_cross_summary, groups.values()))


def _cross_summary(rows: list[CrossRow]) -> CrossSummary:
    eers = {row["generator"]: row["eer"] or 0.0 for row in rows}  # both classes are there, so none is None
    worst = max(rows, key=lambda row: eers[row["generator"]])
    return {
        "detector": worst["detector"],
        "dataset": worst["dataset"],
        "condition": worst["condition"],
        "column": worst["column"],
        "real": worst["real"],
        "n_real": worst["n_real"],
        "generators": len(eers),
        "mean_eer": fmean(eers.values()),
        "worst_eer": eers[worst["generator"]],
        "worst_generator": worst["generator"],
        "frr": worst["frr"],
        "frr_interval": worst["frr_interval"],
    }
