"""Which clips make up each row of results: those of a generator, of a slice, or of a group of real clips."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.clips import REAL
from foice_dataset.selection import MAX_GROUPS, NO_VALUE, describes_fakes_alone, groups_of
from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import track

# A table of scores may have further columns, which describe its clips.
SCORE_COLUMNS = ["detector", "condition", "id", "label", "generator", "speaker", "score", "dataset"]
WRITTEN_SCORE = "written_score"  # the column of the user's own scores, where higher meant real in them
# Clips are measured together only within one of each.
SYSTEM = ["detector", "dataset", "condition"]
ALL_GENERATORS = "(all)"
UNNAMED = "all"  # the dataset or the condition of a score file that names none
CORPUS = "corpus"
FEWEST_CLIPS = 10  # of each class in a slice; with fewer, one clip moves a rate by more than ten points
_GROUP = "(group)"
_ROW_NAMES = (*SYSTEM, "generator", "column", "value", "real")

# What tells a row from the others of its system, and its clips in one or more parts.
Group = tuple[dict[str, Any], list[pd.DataFrame]]


class RowKey(NamedTuple):
    detector: str
    generator: str
    condition: str
    dataset: str


def row_name(row: Mapping[str, Any]) -> tuple[Any, ...]:
    """What tells a row from the others in its table."""
    return (*map(row.get, _ROW_NAMES), row["change"] if "cue" in row else None)


def plain_condition(row: Mapping[str, Any]) -> str:
    """A study's further datasets have their names in their conditions too."""
    return str(row["condition"]).removesuffix(f"@{row['dataset']}")


def without_shared_folder(names: list[str]) -> list[str]:
    """Detectors that are named by their checkpoints' absolute paths get names that can be shared."""
    paths = {name for name in set(names) if Path(name).is_absolute()}
    if not paths:
        return names
    shared = os.path.commonpath([Path(path).parent for path in paths])
    return [os.path.relpath(name, shared) if name in paths else name for name in names]


def systems(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """The clips of each detector, dataset and condition."""
    return [clips for _, clips in scores.groupby(SYSTEM, sort=False, observed=True)]


def clips_by_row(scores: pd.DataFrame) -> Iterator[tuple[RowKey, pd.DataFrame]]:
    """Each generator's clips with all the real clips of the same detector, dataset and condition."""
    for (detector, dataset), own in scores.groupby(["detector", "dataset"], sort=False, observed=True):
        conditions = dict(list(own.groupby("condition", sort=False, observed=True)))
        places = {
            name: clips.groupby("generator", observed=True).indices for name, clips in conditions.items()
        }
        for generator in sorted(set(own.generator.unique()) - {REAL}) or [REAL]:
            for condition, clips in conditions.items():
                if generator in places[condition]:
                    is_in_row = np.zeros(len(clips), bool)
                    for name in {generator, REAL} & places[condition].keys():
                        is_in_row[places[condition][name]] = True
                    yield RowKey(detector, generator, condition, dataset), clips.iloc[is_in_row.nonzero()[0]]


def tracked_rows(scores: pd.DataFrame, description: str) -> Iterator[tuple[RowKey, pd.DataFrame]]:
    """`clips_by_row` with progress, and with only the columns that measuring needs."""
    needed = compact(scores)
    return track(clips_by_row(needed), description, count_rows(needed) or None, "row")


def count_rows(scores: pd.DataFrame) -> int:
    return int(scores[scores.label == 1].groupby([*SYSTEM, "generator"], observed=True).ngroups)


def compact(scores: pd.DataFrame) -> pd.DataFrame:
    """The real clips are copied for every row, and categories copy far faster than text."""
    names = [*SYSTEM, "generator", "speaker"]
    return scores.filter([*names, "label", "score", "score_b"]).astype(dict.fromkeys(names, "category"))


def slices_by(scores: pd.DataFrame, column: str) -> list[Group]:
    """The clips that have each value in a column."""
    found: list[Group] = []
    for clips in _grouped_systems(scores, column):
        uses_all_real = describes_fakes_alone(clips, clips[_GROUP].rename(column))
        shared = [clips[clips.label == 0]] if uses_all_real else []
        found += [
            (
                {"column": column, "value": shareable_path(value), "all_real_clips": uses_all_real},
                [*shared, own],
            )
            for value, own in _parts(clips[clips.label == 1] if uses_all_real else clips, _GROUP)
        ]
    return found


def slices_across(scores: pd.DataFrame, column: str) -> list[Group]:
    """Each group of real clips against each generator."""
    return [pair for clips in _grouped_systems(scores, column) for pair in _pairs(clips, column)]


def own_corpus_slices(scores: pd.DataFrame) -> list[Group]:
    """Each generator against the real clips of its own corpus, where there are some."""
    column = next((name for name in scores if name.casefold() == CORPUS), None)
    if column is None or scores[column].nunique() > MAX_GROUPS:
        return []
    return [
        pair
        for clips in _grouped_systems(scores, column)
        for value, own in _parts(clips, _GROUP)
        if value != NO_VALUE
        for pair in _pairs(own, column)
    ]


def resolve_slices(scores: pd.DataFrame, by: Sequence[str], cross: Sequence[str]) -> dict[str, list[str]]:
    """A column of `by` that divides the real clips and not the fakes gives the cross result.

    It stays in `by` too only if one of its slices has both classes, and so an EER.
    """
    kept, crossed = [], list(cross)
    for column in by:
        groups = groups_of(scores, column).rename(column)
        real, fake = (set(groups[scores.label == label].unique()) for label in (0, 1))
        shared = (real & fake) - {NO_VALUE}
        is_crossed = len(real) > 1 and bool(fake) and (len(fake) == 1 or not shared)
        is_crossed &= not describes_fakes_alone(scores, groups)
        crossed += [column] if is_crossed and column not in crossed else []
        kept += [column] if shared or not is_crossed else []
    return {"by": kept, "cross": crossed}


def paired(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The clips that two detectors both scored, with the second's scores in `score_b`."""
    keys = ["dataset", "condition", "id"]
    return first.merge(second[[*keys, "score"]], on=keys, suffixes=("", "_b"))


def speaker_codes(clips: pd.DataFrame) -> NDArray[np.intp]:
    """Numbers in the order of the names, so that the order of rows changes no interval. Unknown is -1."""
    return pd.factorize(clips.speaker.where(clips.speaker != ""), sort=True)[0]


def _grouped_systems(scores: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    # Grouped over the whole table, so that every detector has the same bins.
    return systems(compact(scores).assign(**{_GROUP: groups_of(scores, column)}))


def _parts(clips: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    return [(str(value), part) for value, part in clips.groupby(column, observed=True)]


def _pairs(clips: pd.DataFrame, column: str) -> list[Group]:
    fakes = _parts(clips[clips.label == 1], "generator")
    return [
        ({"column": column, "real": shareable_path(value), "generator": generator}, [real, fake])
        for value, real in _parts(clips[clips.label == 0], _GROUP)
        for generator, fake in fakes
    ]
