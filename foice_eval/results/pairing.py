"""Two sets of scores paired clip by clip, and the differences between them."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import pandas as pd

from foice_dataset.clips import Skipped
from foice_dataset.support.progress import examples
from foice_dataset.tables import match, stem
from foice_eer_metric import InputError, compare, measure
from foice_eer_metric.cautions import describe
from foice_eer_metric.problems import Problem, option
from foice_eer_metric.records import EerMethod

from ..text import counted
from .measuring import check_size
from .rows import ALL_GENERATORS, UNNAMED, speaker_codes, systems, tracked_rows
from .run import Run
from .score_files.keys import list_unmatched
from .thresholds import Threshold


@dataclass(frozen=True)
class Side:
    name: str
    run: Run
    follows: bool = False  # it lacks a column that the other's clips were chosen by


def compare_sides(first: Side, second: Side | None, method: EerMethod, partial: bool) -> dict[str, Any]:
    """Differences are B minus A, each at its own threshold. One side alone compares its own detectors."""
    pairs = _detector_pairs(first, second) if second else _pairs_within(first)
    sides = first, second or first
    for side in sides:
        check_size(side.run.scores, (), ())
        if not side.run.provenance["has_ids"]:
            raise InputError(
                f"Clips are paired by id, and {side.name} has none; "
                f"name them with {option('columns', 'id=COLUMN')}.",
                "no_ids",
            )
    rows, pooled = [], []
    skipped = [clip for side in sides for clip in side.run.skipped]
    for a, b in pairs:
        paired, left_out = _pair_clips(sides, (a, b), partial)
        skipped += left_out
        compared = functools.partial(
            _compare_clips, a, b, sides[0].run.thresholds[a], sides[1].run.thresholds[b], method
        )
        rows += [compared(key.generator, clips) for key, clips in tracked_rows(paired, "Comparing")]
        pooled += [compared(ALL_GENERATORS, clips) for clips in systems(paired)]
    problems = [each for side in (sides if second else [first]) for each in _find_problems(side)]
    only = pooled[0] if len(pooled) == 1 else {}
    return {
        **{
            key: value
            for key, value in only.items()
            if key not in ("a", "b", "dataset", "generator", "condition")
        },
        "method": method,
        "comparisons": rows,
        "pooled": pooled,
        "training_data": _training_data(sides),
        "skipped": list({(clip["id"], clip["reason"]): clip for clip in skipped}.values()),
        "problems": [*only.get("problems", ()), *problems],
        "warnings": list(
            dict.fromkeys(f"{each['data']['file']}: {describe(Problem(**each))}" for each in problems)
        ),
        "read_as": [record for side in sides for record in side.run.provenance["read_as"]],
        "reading": list(dict.fromkeys(line for side in sides for line in side.run.provenance["reading"])),
    }


def _compare_clips(
    a: str, b: str, one: Threshold, other: Threshold, method: EerMethod, generator: str, clips: pd.DataFrame
) -> dict[str, Any]:
    compared = compare(
        clips.score,
        clips.score_b,
        clips.label,
        thresholds=(one.value, other.value),
        method=method,
        score_types=(one.scale.score_type, other.scale.score_type),
        speakers=speaker_codes(clips),
    )
    dataset, condition = clips.dataset.iloc[0], clips.condition.iloc[0]
    return {"a": a, "b": b, "dataset": dataset, "generator": generator, "condition": condition, **compared}


def _training_data(sides: tuple[Side, Side]) -> dict[str, dict[str, Any]]:
    """What each detector was trained on. A name that both sides have stands for both."""
    records = defaultdict(list)
    for side in sides:
        for name, detector in side.run.provenance["detectors"].items():
            records[name].append(detector)
    return {
        name: {
            "generators_seen": sorted({seen for each in own for seen in each["generators_seen"]}),
            "training_data_known": all(each["training_data_known"] for each in own),
        }
        for name, own in records.items()
    }


def _find_problems(side: Side) -> list[dict[str, Any]]:
    found = []
    for clips in systems(side.run.scores):
        threshold = side.run.thresholds[clips.detector.iloc[0]]
        figures = measure(
            clips.score,
            clips.label,
            threshold=threshold.value,
            score_type=threshold.scale.score_type,
            warn=False,
        )
        found += [each for each in figures["problems"] if each["code"] != "few_real_clips"]
    return [{"code": each["code"], "data": each["data"] | {"file": side.name}} for each in found]


def _pairs_within(side: Side) -> list[tuple[str, str]]:
    if len(side.run.thresholds) == 1:
        raise InputError(
            f"{side.name} gives one detector, {examples(side.run.thresholds)}. Name a second file or run, "
            f"or give two values for {option('detector')} or {option('condition')}.",
            "nothing_to_compare",
        )
    return list(combinations(side.run.thresholds, 2))


def _detector_pairs(first: Side, second: Side) -> list[tuple[str, str]]:
    ones, others = list(first.run.thresholds), list(second.run.thresholds)
    if len(ones) == 1 or len(others) == 1:
        return list(product(ones, others))
    if set(ones) != set(others):
        raise InputError(
            f"One run has the detectors {examples(ones)} and the other {examples(others)}. Expected the same "
            f"names, or a single detector on one side; choose one for each with {option('detector')}.",
            "unpaired_detectors",
        )
    return [(name, name) for name in ones]


def _pair_clips(
    sides: tuple[Side, Side], detectors: tuple[str, str], partial: bool
) -> tuple[pd.DataFrame, list[Skipped]]:
    one, other = (
        side.run.scores[side.run.scores.detector == name] for side, name in zip(sides, detectors, strict=True)
    )
    for column in ("dataset", "condition"):
        if one[column].nunique() == other[column].nunique() == 1:
            names = [name for name in pd.unique(pd.concat([one[column], other[column]])) if name != UNNAMED]
            one, other = (
                clips.assign(**{column: " against ".join(names) or UNNAMED}) for clips in (one, other)
            )
        elif any(set(clips[column]) == {UNNAMED} for clips in (one, other)):
            several = sorted({*one[column], *other[column]} - {UNNAMED})
            raise InputError(
                f"One side has the {column}s {examples(several, 8)} and the other names none; "
                f"choose one with {option('where', f'{column}={several[0]}')}.",
                "unpaired_systems",
            )
    keys = ["dataset", "condition", "id"]
    other = other.assign(id=_ids_as_in(one, other))[[*keys, "label", "score"]]
    both = one.merge(other, "outer", keys, suffixes=("", "_b"), indicator="(side)")
    found_in = both["(side)"]
    # Where one side alone could choose clips, the other's remaining clips are outside the choice.
    missing, extra = (
        [] if side.follows else _clip_names(both[found_in == alone])
        for side, alone in zip(sides, ("left_only", "right_only"), strict=True)
    )
    both = both[found_in == "both"]
    skipped = list_unmatched(missing, extra, sides[1].name, sides[0].name, partial and not both.empty)
    if conflicts := both.id[both.label != both.label_b].tolist():
        message = f"The two sides disagree on {counted(len(conflicts), 'label')}: {examples(conflicts)}."
        raise InputError(message, "conflicting_labels", ids=conflicts)
    return both, skipped


def _clip_names(clips: pd.DataFrame) -> list[str]:
    return [f"{name} ({condition})" for name, condition in zip(clips.id, clips.condition, strict=True)]


def _ids_as_in(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """The other's clips under the first's ids, matched by whichever of ids and paths fit best."""
    ours, theirs = "id", "id"
    if len(ways := list(product(_naming_columns(one), _naming_columns(other)))) > 1:
        ours, theirs = max(ways, key=lambda way: len(_stems(one[way[0]]) & _stems(other[way[1]])))
    id_of = dict(zip(one[ours], one.id, strict=True))
    known, names = list(id_of), other[theirs].unique().tolist()
    rows = zip(names, match(names, known), strict=True)
    return (
        other[theirs].map({name: id_of[known[row]] for name, row in rows if row is not None}).fillna(other.id)
    )


def _naming_columns(clips: pd.DataFrame) -> list[str]:
    return ["id", "path"] if "path" in clips and clips.path.fillna("").ne("").all() else ["id"]


def _stems(names: pd.Series) -> set[str]:
    return set(map(stem, names.unique()))
