"""Whether two systems really differ on the same clips."""

from itertools import combinations, product
from pathlib import Path
from typing import Any

import pandas as pd

from foice_dataset.clips import Skipped
from foice_dataset.support.progress import examples
from foice_dataset.tables import match, stem
from foice_eer_metric import Comparison, InputError, compare, measure
from foice_eer_metric.records import EerMethod, ScoreType

from ..records import ComparisonRow
from ..rows import ALL_GENERATORS, NO_DATASET, speaker_codes, systems, tracked_rows
from ..score_files import NO_CONDITION, Reading, ScoreFile, read_scores
from ..score_files.keys import unmatched
from ..slicing import selected


def compare_files(
    a: Path, b: Path | None, reading: Reading | tuple[Reading, Reading], method: EerMethod = "interpolated"
) -> dict[str, Any]:
    """What `foice compare --json` prints. Differences are B minus A, each at its own threshold.

    `comparisons` has a row for each pair of detectors, dataset, generator and condition. With one pair,
    dataset and condition, the top level holds the comparison over all generators; `pooled` always has it.
    Without `b`, both sides come from `a`.
    """
    readings = (reading, reading) if isinstance(reading, Reading) else reading
    names = a.name, (b or a).name
    first, second = read_scores(a, readings[0]), read_scores(b or a, readings[1])
    _refuse_unpaired(first, second)
    is_within = b is None and readings[0] == readings[1]
    pairs = _pairs_within(first, a) if is_within else _detector_pairs(first, second)
    rows: list[ComparisonRow] = []
    pooled: list[ComparisonRow] = []
    skipped = [*first.skipped, *second.skipped]
    score_types = first.scale.score_type, second.scale.score_type
    overall: Comparison = {}
    for one, other in pairs:
        paired, left_out = _paired(first, second, (one, other), names, readings[0].partial)
        skipped += left_out
        thresholds = first.thresholds[one].value, second.thresholds[other].value
        for key, clips in tracked_rows(paired, "Comparing"):
            compared = compare_clips(clips, thresholds, method, score_types)
            rows.append(_row(one, other, key.generator, clips, compared))
        for clips in systems(paired):
            overall = compare_clips(clips, thresholds, method, score_types)
            pooled.append(_row(one, other, ALL_GENERATORS, clips, overall))
    overall = overall if len(pooled) == 1 else {}
    return {
        **{key: value for key, value in overall.get("eer", {}).items() if key not in ("a", "b")},
        **overall,
        "method": method,
        "comparisons": rows,
        "pooled": pooled,
        "skipped": list({(clip["id"], clip["reason"]): clip for clip in skipped}.values()),
        "warnings": list(dict.fromkeys([*_cautions(first, names[0]), *_cautions(second, names[1])])),
        "read_as": [*first.provenance["read_as"], *second.provenance["read_as"]],
        "reading": list(dict.fromkeys([*first.provenance["reading"], *second.provenance["reading"]])),
    }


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


def _row(a: str, b: str, generator: str, clips: pd.DataFrame, compared: Comparison) -> ComparisonRow:
    dataset, condition = clips.dataset.iloc[0], clips.condition.iloc[0]
    return {"a": a, "b": b, "dataset": dataset, "generator": generator, "condition": condition, **compared}


def _cautions(file: ScoreFile, name: str) -> list[str]:
    """A file that was misread would lose the comparison for that alone."""
    found = []
    for clips in systems(file.scores):
        found += measure(
            clips.score,
            clips.label,
            threshold=file.thresholds[clips.detector.iloc[0]].value,
            score_type=file.scale.score_type,
            false_alarm_rate=0,  # no rate is asked for here, and this one needs no number of real clips
            warn=False,
            remedies=file.remedies,
        )["warnings"]
    return [f"{name}: {warning}" for warning in found]


def _refuse_unpaired(first: ScoreFile, second: ScoreFile) -> None:
    if not (first.provenance["has_ids"] and second.provenance["has_ids"]):
        raise InputError(
            "Comparing pairs the clips by id, and a file has none; name them with --columns id=COLUMN."
        )
    for own, other in ((first, second), (second, first)):
        # One side may lack a column that the other chooses by. Any other unmet condition is refused here.
        met = {name: values for name, values in other.provenance["where"].items() if name not in other.unmet}
        selected(own.scores, {name: values for name, values in own.unmet.items() if met.get(name) != values})


def _pairs_within(file: ScoreFile, path: Path) -> list[tuple[str, str]]:
    if len(file.thresholds) == 1:
        raise InputError(
            f"{path} gives one detector, {examples(file.thresholds)}; name a second file or run, "
            "or give --detector or --condition twice."
        )
    return list(combinations(file.thresholds, 2))


def _detector_pairs(first: ScoreFile, second: ScoreFile) -> list[tuple[str, str]]:
    ones, others = list(first.thresholds), list(second.thresholds)
    if len(ones) == 1 or len(others) == 1:
        return [(one, other) for one in ones for other in others]
    if set(ones) != set(others):
        raise InputError(
            f"One run has the detectors {examples(ones)} and the other {examples(others)}. Expected the "
            "same names, or a single detector on one side; choose with --detector A --detector B."
        )
    return [(name, name) for name in ones]


def _paired(
    first: ScoreFile, second: ScoreFile, detectors: tuple[str, str], files: tuple[str, str], partial: bool
) -> tuple[pd.DataFrame, list[Skipped]]:
    one, other = (
        file.scores[file.scores.detector == name]
        for file, name in zip((first, second), detectors, strict=True)
    )
    for column, unnamed in (("dataset", NO_DATASET), ("condition", NO_CONDITION)):
        if one[column].nunique() == other[column].nunique() == 1:
            names = [name for name in pd.unique(pd.concat([one[column], other[column]])) if name != unnamed]
            one, other = (
                side.assign(**{column: " against ".join(names) or unnamed}) for side in (one, other)
            )
        elif any(set(side[column]) == {unnamed} for side in (one, other)):
            several = sorted({*one[column], *other[column]} - {unnamed})
            raise InputError(
                f"One side has the {column}s {examples(several, 8)} and the other names none; "
                f"choose one with --where {column}=NAME."
            )
    keys = ["dataset", "condition", "id"]
    other = other.assign(id=_ids_as_in(one, other))[[*keys, "label", "score"]]
    joined = one.merge(other, "outer", keys, suffixes=("", "_b"), indicator="(side)")
    side = joined["(side)"]
    # Where one side alone could choose clips, the other's remaining clips are outside the choice.
    missing, extra = (
        [] if file.unmet.keys() - {"detector", "condition"} else _named(joined[side == alone])
        for file, alone in ((first, "left_only"), (second, "right_only"))
    )
    skipped = unmatched(missing, extra, files[1], files[0], partial and (side == "both").any())
    joined = joined[side == "both"]
    if conflicts := joined.id[joined.label != joined.label_b].tolist():
        raise InputError(f"{len(conflicts)} clip(s) have another label in each file: {examples(conflicts)}.")
    return joined, skipped


def _named(clips: pd.DataFrame) -> list[str]:
    return [f"{name} ({condition})" for name, condition in zip(clips.id, clips.condition, strict=True)]


def _ids_as_in(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """The other's clips under the first's ids, matched by whichever of ids and paths fit best."""
    ours, theirs = "id", "id"
    if len(ways := list(product(_naming_columns(one), _naming_columns(other)))) > 1:
        ours, theirs = max(ways, key=lambda way: len(_stems(one[way[0]]) & _stems(other[way[1]])))
    id_of = dict(zip(one[ours], one.id, strict=True))
    known, names = list(id_of), other[theirs].unique().tolist()
    found = {
        name: id_of[known[row]]
        for name, row in zip(names, match(names, known), strict=True)
        if row is not None
    }
    return other[theirs].map(found).fillna(other.id)


def _naming_columns(clips: pd.DataFrame) -> list[str]:
    return ["id", "path"] if "path" in clips and clips.path.fillna("").ne("").all() else ["id"]


def _stems(names: pd.Series) -> set[str]:
    return set(map(stem, names.unique()))
