"""From a table of scores to a row of figures for each detector, generator and condition."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.clips import REAL
from foice_eer_metric import measure
from foice_eer_metric.records import EerMethod, ScoreType

from .records import ResultRow, ThresholdSource

SCORE_COLUMNS = ["detector", "condition", "id", "label", "generator", "speaker", "score"]
ALL_GENERATORS = "(all)"


class RowKey(NamedTuple):
    detector: str
    generator: str
    condition: str


@dataclass(frozen=True)
class Threshold:
    value: float | None = 0.0  # None leaves it to the score type
    source: ThresholdSource = "default"


@dataclass(frozen=True)
class Measuring:
    """The metric's options, which are the same for every row of a table."""

    method: EerMethod = "interpolated"
    score_type: ScoreType = "log_odds"
    false_alarm_rate: float = 0.01
    seed: int = 0


def clips_by_row(scores: pd.DataFrame, pooled: bool = False) -> Iterator[tuple[RowKey, pd.DataFrame]]:
    """Each generator's clips with all the real clips of the same detector and condition.

    With `pooled`, a condition that has several generators comes first with all of them together.
    """
    for detector, own in scores.groupby("detector", sort=False):
        conditions = dict(list(own.groupby("condition", sort=False)))
        for condition, clips in conditions.items():
            if pooled and clips.generator[clips.label == 1].nunique() > 1:
                yield RowKey(str(detector), ALL_GENERATORS, str(condition)), clips
        for generator in sorted(own.generator[own.label == 1].unique()) or [REAL]:
            for condition, clips in conditions.items():
                is_generator = clips.generator == generator
                if is_generator.any():
                    key = RowKey(str(detector), generator, str(condition))
                    yield key, clips[is_generator | (clips.label == 0)]


def result_rows(
    scores: pd.DataFrame, thresholds: Mapping[str, Threshold], measuring: Measuring, pooled: bool = False
) -> list[ResultRow]:
    return [
        _row(key, clips, thresholds[key.detector], measuring) for key, clips in clips_by_row(scores, pooled)
    ]


def _row(key: RowKey, clips: pd.DataFrame, threshold: Threshold, measuring: Measuring) -> ResultRow:
    figures = measure(
        clips.score.to_numpy(),
        clips.label.to_numpy(),
        threshold=threshold.value,
        method=measuring.method,
        score_type=measuring.score_type,
        false_alarm_rate=measuring.false_alarm_rate,
        intervals=True,
        speakers=speaker_codes(clips),
        seed=measuring.seed,
        warn=False,
    )
    return {
        "detector": key.detector,
        "generator": key.generator,
        "condition": key.condition,
        **figures,
        "threshold_source": threshold.source,
    }


def speaker_codes(clips: pd.DataFrame) -> NDArray[np.intp]:
    """Numbers in the order of the names, so that the order of the rows changes no interval."""
    return pd.factorize(clips.speaker, sort=True)[0]
