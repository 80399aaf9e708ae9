"""Whether two systems really differ on the same clips."""

from pathlib import Path
from typing import Any

import pandas as pd

from foice_dataset.clips import Skipped
from foice_dataset.progress import examples
from foice_dataset.tables import match
from foice_eer_metric import Comparison, InputError, compare
from foice_eer_metric.records import EerMethod, ScoreType

from .records import ComparisonRow
from .rows import clips_by_row, speaker_codes
from .score_files import NO_CONDITION, Reading, ScoreFile, read_scores, unmatched


def compare_files(a: Path, b: Path, reading: Reading, method: EerMethod = "interpolated") -> dict[str, Any]:
    """What `foice compare --json` prints. Differences are B minus A.

    `comparisons` has a row for each pair of detectors, generator and condition. With one pair and one
    condition, the top level holds the comparison over all generators.
    """
    first, second = read_scores(a, reading), read_scores(b, reading)
    if not (first.provenance["has_ids"] and second.provenance["has_ids"]):
        raise InputError("Comparing pairs the clips by id, and a file has none; add a column headed `id`.")
    rows: list[ComparisonRow] = []
    overall: Comparison = {}
    skipped, pairs = [*first.skipped, *second.skipped], _detector_pairs(first, second)
    score_types = first.score_type, second.score_type
    for one, other in pairs:
        paired, left_out = _paired(first, second, (one, other), (a.name, b.name), reading.partial)
        skipped += left_out
        thresholds = first.thresholds[one].value, second.thresholds[other].value
        for key, clips in clips_by_row(paired):
            compared = compare_clips(clips, thresholds, method, score_types)
            rows.append(
                {"a": one, "b": other, "generator": key.generator, "condition": key.condition, **compared}
            )
        if len(pairs) == 1 and paired.condition.nunique() == 1:
            overall = compare_clips(paired, thresholds, method, score_types)
    headline = {key: value for key, value in overall.get("eer", {}).items() if key not in ("a", "b")}
    once = list({(clip["id"], clip["reason"]): clip for clip in skipped}.values())
    return {**headline, **overall, "method": method, "comparisons": rows, "skipped": once}


def compare_clips(
    clips: pd.DataFrame,
    thresholds: tuple[float | None, float | None],
    method: EerMethod,
    score_types: tuple[ScoreType, ScoreType] = ("log_odds", "log_odds"),
) -> Comparison:
    """Clips with two scores each, in `score` and `score_b`."""
    return compare(
        clips.score,
        clips.score_b,
        clips.label,
        thresholds=thresholds,
        method=method,
        score_types=score_types,
        speakers=speaker_codes(clips),
    )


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
) -> tuple[pd.DataFrame, list[Skipped]]:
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
