"""The figures for each slice of a table of scores."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from foice_dataset.support.progress import track

from .records import CrossRow, CrossSummary, Measured, SliceRow
from .rows import Measuring, Thresholds, measured, systems
from .slicing import MOST_GROUPS, NO_VALUE, describes_fakes_alone, groups_of

FEWEST_CLIPS = 10  # of each class; with fewer, one clip moves a rate by more than ten points
CORPUS = "corpus"
_GROUP = "(group)"


def rows_by(
    scores: pd.DataFrame, column: str, thresholds: Thresholds, measuring: Measuring
) -> list[SliceRow]:
    rows: list[SliceRow] = []
    for clips in _grouped_systems(scores, column):
        uses_all_real = describes_fakes_alone(clips, clips[_GROUP].rename(column))
        real = clips[clips.label == 0]
        groups = (clips[clips.label == 1] if uses_all_real else clips).groupby(_GROUP, observed=True)
        for value, own in track(groups, f"Measuring by {column}", groups.ngroups, "row"):
            figures = measured(pd.concat([real, own]) if uses_all_real else own, thresholds, measuring)
            rows.append(
                {
                    "column": column,
                    "value": value,
                    **figures,
                    "all_real_clips": uses_all_real,
                    "too_small": _is_too_small(figures),
                }
            )
    return rows


def cross_rows(
    scores: pd.DataFrame, column: str, thresholds: Thresholds, measuring: Measuring
) -> list[CrossRow]:
    """Each group of real clips against each generator."""
    pairs = [
        (real, fake)
        for clips in _grouped_systems(scores, column)
        for real in _parts(clips[clips.label == 0], _GROUP)
        for fake in _parts(clips[clips.label == 1], "generator")
    ]
    return _crossed(pairs, column, thresholds, measuring)


def own_corpus_rows(scores: pd.DataFrame, thresholds: Thresholds, measuring: Measuring) -> list[CrossRow]:
    """Each generator against the real clips of its own corpus, where there are some."""
    column = next((name for name in scores if name.casefold() == CORPUS), None)
    if column is None or scores[column].nunique() > MOST_GROUPS:
        return []
    pairs = [
        (own[own.label == 0], fake)
        for clips in _grouped_systems(scores, column)
        for own in _parts(clips[clips[_GROUP] != NO_VALUE], _GROUP)
        if own.label.nunique() == 2
        for fake in _parts(own[own.label == 1], "generator")
    ]
    return _crossed(pairs, column, thresholds, measuring)


def cross_summaries(rows: Sequence[CrossRow]) -> list[CrossSummary]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["detector"], row["dataset"], row["condition"], row["column"], row["real"]].append(row)
    return list(map(_summary, groups.values()))


def _summary(rows: list[CrossRow]) -> CrossSummary:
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


def _grouped_systems(scores: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    # Grouped over the whole table, so that every detector has the same bins.
    return systems(scores.assign(**{_GROUP: groups_of(scores, column)}))


def _parts(clips: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    return [part for _, part in clips.groupby(column, observed=True)]


def _crossed(
    pairs: Sequence[tuple[pd.DataFrame, pd.DataFrame]],
    column: str,
    thresholds: Thresholds,
    measuring: Measuring,
) -> list[CrossRow]:
    rows: list[CrossRow] = []
    for real, fake in track(pairs, f"Measuring across {column}", len(pairs), "row"):
        figures = measured(pd.concat([real, fake]), thresholds, measuring)
        rows.append(
            {
                "column": column,
                "real": real[_GROUP].iloc[0],
                "generator": fake.generator.iloc[0],
                **figures,
                "too_small": _is_too_small(figures),
            }
        )
    return rows


def _is_too_small(figures: Measured) -> bool:
    return min(figures["n_real"], figures["n_fake"]) < FEWEST_CLIPS
