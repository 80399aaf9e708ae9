"""The clips that each detector gets most wrong."""

import pandas as pd

from .runs import RunData


def worst_mistakes(run: RunData) -> pd.DataFrame:
    """Every clip that a detector calls wrongly at its own threshold, once, the furthest from it first.

    These are rows of the run's scores, with that distance in `margin`.
    """
    thresholds = run.scores.detector.map({name: each.value for name, each in run.thresholds.items()})
    is_wrong = (run.scores.score >= thresholds) != (run.scores.label == 1)
    wrong = run.scores.assign(margin=(run.scores.score - thresholds).abs())[is_wrong]
    ranked = wrong.sort_values("margin", ascending=False, kind="stable")
    return ranked.drop_duplicates(["detector", "dataset", "id"])
