"""From a table of scores to all the results of a run."""

from dataclasses import replace

import pandas as pd

from .comparing.leaderboard import leaderboard
from .records import Provenance
from .rows import Measuring, Thresholds, pooled_rows, result_rows, with_dataset
from .runs import RunData
from .slices import cross_rows, cross_summaries, own_corpus_rows, rows_by
from .slicing import Slicing, column_named, selected


def analyse(
    scores: pd.DataFrame,
    thresholds: Thresholds,
    measuring: Measuring,
    slicing: Slicing,
    provenance: Provenance,
) -> RunData:
    """The caller adds what the scores do not tell, such as the skipped clips and the audits."""
    scores = selected(with_dataset(scores), slicing.where)
    by, cross = ([column_named(scores, name) for name in names] for names in (slicing.by, slicing.cross))
    pooled = pooled_rows(scores, thresholds, measuring)
    # Advice to turn a detector round would be wrong where it beats chance on a whole dataset.
    upright = {row["detector"] for row in pooled if row["eer_interval"] and row["eer_interval"][1] < 0.5}
    measuring = replace(measuring, upright=frozenset(upright))
    if any(row["detector"] in upright and (row["eer"] or 0) > 0.5 for row in pooled):
        pooled = pooled_rows(scores, thresholds, measuring)
    crossed = [row for column in cross for row in cross_rows(scores, column, thresholds, measuring)]
    return RunData(
        scores,
        result_rows(scores, thresholds, measuring),
        {**provenance, "method": measuring.method, "where": slicing.where, "by": by, "cross": cross},
        pooled=pooled,
        by=[row for column in by for row in rows_by(scores, column, thresholds, measuring)],
        cross=crossed,
        cross_summary=cross_summaries(crossed),
        own_corpus=own_corpus_rows(scores, thresholds, measuring),
        leaderboard=leaderboard(scores, pooled),
    )
