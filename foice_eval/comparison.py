"""Whether two systems really differ on the same clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foice_dataset.built import BuiltDataset
from foice_dataset.ids import match
from foice_dataset.progress import examples
from foice_eer_metric import InputError, compare

from .results import Row, cells, speaker_codes
from .runs import Run
from .score_files import NO_CONDITION, Reading, ScoreFile, read_scores, unmatched

SIGNIFICANCE = 0.05
GATED_RATES = {"eer": "EER", "far": "FAR", "frr": "FRR"}


def compare_files(a: Path, b: Path, reading: Reading, method: str = "interpolated") -> dict[str, Any]:
    """What `foice compare --json` prints. Differences are B minus A.

    `comparisons` has a row for each pair of detectors, generator and condition. With one pair and one
    condition, the top level holds the comparison over all generators.
    """
    first, second = read_scores(a, reading), read_scores(b, reading)
    if not (first.provenance["has_ids"] and second.provenance["has_ids"]):
        raise InputError("Comparing pairs the clips by id, and a file has none; add a column headed `id`.")
    rows, pooled, skipped = [], [], [*first.skipped, *second.skipped]
    for names in _detector_pairs(first, second):
        paired, left_out = _paired(first, second, names, (a.name, b.name), reading.partial)
        skipped += left_out
        options = {
            "thresholds": (first.thresholds[names[0]].value, second.thresholds[names[1]].value),
            "score_types": (first.score_type, second.score_type),
            "method": method,
        }
        for (_, generator, condition), clips in cells(paired):
            cell = {"a": names[0], "b": names[1], "generator": generator, "condition": condition}
            rows.append(cell | compare_clips(clips, **options))
        pooled += [(clips, options) for _, clips in paired.groupby("condition")]
    overall = compare_clips(pooled[0][0], **pooled[0][1]) if len(pooled) == 1 else {}
    headline = {key: overall["eer"][key] for key in ("difference", "interval", "p_value") if "eer" in overall}
    once = list({(clip["id"], clip["reason"]): clip for clip in skipped}.values())
    return {**headline, **overall, "method": method, "comparisons": rows, "skipped": once}


def compare_clips(clips: pd.DataFrame, **options: Any) -> Row:
    """Clips with two scores each, in `score` and `score_b`."""
    return compare(clips.score, clips.score_b, clips.label, speakers=speaker_codes(clips), **options)


def check_baseline(baseline: Path, dataset: BuiltDataset, split: str) -> None:
    """Refuse, before anything is scored, a stored run that was made on other clips or conditions."""
    run = Run.open(baseline)
    stored = [each["conditions"] for each in run.provenance.get("datasets", [])]
    ids = {clip.id for clip in dataset.clips(dataset.select(split, dataset.plainest_condition))}
    if stored != [dataset.conditions] or ids != set(run.scores.id):
        raise InputError(
            f"{baseline} was made on other clips or conditions than the {split} split of {dataset.folder}; "
            "evaluate the earlier detector on this data first."
        )


def regressions(rows: Sequence[Row]) -> list[str]:
    """A sentence for each error rate that rose significantly, allowing for how many were tested."""
    tests = [(row, rate) for row in rows for rate in GATED_RATES if rate in row]
    adjusted = holm([row[rate]["p_value"] for row, rate in tests])
    return [
        f"{row['b']} is worse on {row['generator']}, {row['condition']}: {GATED_RATES[rate]} rose from "
        f"{row[rate]['a']:.1%} to {row[rate]['b']:.1%} (adjusted p = {p_value:.2g})."
        for (row, rate), p_value in zip(tests, adjusted, strict=True)
        if p_value < SIGNIFICANCE and row[rate]["difference"] > 0
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the nominal level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _detector_pairs(first: ScoreFile, second: ScoreFile) -> list[tuple[str, str]]:
    ones, others = list(first.thresholds), list(second.thresholds)
    if len(ones) == 1 or len(others) == 1:
        return [(one, other) for one in ones for other in others]
    if set(ones) != set(others):
        raise InputError(
            f"One run has the detectors {examples(ones)} and the other {examples(others)}. "
            "Expected the same names, or a single detector on one side; --detector picks one."
        )
    return [(name, name) for name in ones]


def _paired(
    first: ScoreFile, second: ScoreFile, detectors: tuple[str, str], files: tuple[str, str], partial: bool
) -> tuple[pd.DataFrame, list[dict[str, str]]]:
    one, other = (
        file.scores[file.scores.detector == name]
        for file, name in zip((first, second), detectors, strict=True)
    )
    if one.condition.nunique() == other.condition.nunique() == 1:
        named = dict.fromkeys(
            name for name in (one.condition.iloc[0], other.condition.iloc[0]) if name != NO_CONDITION
        )
        one, other = (side.assign(condition=" against ".join(named) or NO_CONDITION) for side in (one, other))
    known, ids = one.id.unique().tolist(), other.id.unique().tolist()
    renamed = {
        name: name if row is None else known[row] for name, row in zip(ids, match(ids, known), strict=True)
    }
    other = other.assign(id=other.id.map(renamed))[["condition", "id", "label", "score"]]
    joined = one.merge(other, "outer", ["condition", "id"], suffixes=("", "_b"), indicator="side")
    missing, extra = (
        [f"{clip.id} ({clip.condition})" for clip in joined[joined.side == side].itertuples()]
        for side in ("left_only", "right_only")
    )
    skipped = unmatched(missing, extra, files[1], files[0], partial and (joined.side == "both").any())
    joined = joined[joined.side == "both"]
    if conflicts := joined.id[joined.label != joined.label_b].tolist():
        raise InputError(f"{len(conflicts)} clip(s) have another label in each file: {examples(conflicts)}.")
    return joined, skipped
