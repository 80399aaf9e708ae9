"""From a table of scores to a row of figures for each detector, generator and condition."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from foice_dataset.clips import REAL
from foice_eer_metric import measure

SCORE_COLUMNS = ["detector", "condition", "id", "label", "generator", "speaker", "score"]
CELL = ("detector", "generator", "condition")
ALL_GENERATORS = "(all)"

Row = dict[str, Any]


@dataclass(frozen=True)
class Threshold:
    value: float | None = 0.0  # None leaves it to the score type
    source: str = "default"  # or "given", or "validation"


def cells(scores: pd.DataFrame, pooled: bool = False) -> Iterator[tuple[tuple[str, str, str], pd.DataFrame]]:
    """Each generator's clips with all the real clips of the same detector and condition.

    With `pooled`, a condition that has several generators comes first with all of them together.
    """
    for detector, own in scores.groupby("detector", sort=False):
        conditions = dict(list(own.groupby("condition", sort=False)))
        for condition, clips in conditions.items():
            if pooled and clips.generator[clips.label == 1].nunique() > 1:
                yield (str(detector), ALL_GENERATORS, str(condition)), clips
        for generator in sorted(own.generator[own.label == 1].unique()) or [REAL]:
            for condition, clips in conditions.items():
                is_generator = clips.generator == generator
                if is_generator.any():
                    yield (str(detector), generator, str(condition)), clips[is_generator | (clips.label == 0)]


def _measured(clips: pd.DataFrame, threshold: Threshold, **options: Any) -> Row:
    figures = measure(
        clips.score.to_numpy(),
        clips.label.to_numpy(),
        threshold=threshold.value,
        intervals=True,
        speakers=speaker_codes(clips),
        warn=False,
        **{"score_type": "log_odds", **options},
    )
    return {**figures, "threshold_source": threshold.source}


def result_rows(
    scores: pd.DataFrame, thresholds: Mapping[str, Threshold], pooled: bool = False, **options: Any
) -> list[Row]:
    return [
        {**dict(zip(CELL, cell, strict=True)), **_measured(clips, thresholds[cell[0]], **options)}
        for cell, clips in cells(scores, pooled)
    ]


def speaker_codes(clips: pd.DataFrame) -> Any:
    """Numbers in the order of the names, so that the order of the rows changes no interval."""
    return pd.factorize(clips.speaker, sort=True)[0]
