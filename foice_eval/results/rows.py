"""From a table of scores to a row of figures for each detector, dataset, generator and condition."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foice_dataset.clips import REAL
from foice_dataset.support.progress import track
from foice_eer_metric import measure
from foice_eer_metric.cautions import Remedies
from foice_eer_metric.records import EerMethod, ScoreType

from ..detectors.protocol import POLARITY_ADVICE
from .records import Measured, ResultRow, ThresholdSource

# A table of scores may have further columns, which describe its clips.
SCORE_COLUMNS = ["detector", "condition", "id", "label", "generator", "speaker", "score", "dataset"]
# Clips are measured together only within one of each.
SYSTEM = ["detector", "dataset", "condition"]
ALL_GENERATORS = "(all)"
NO_DATASET = "all"  # of a score file


class RowKey(NamedTuple):
    detector: str
    generator: str
    condition: str
    dataset: str


@dataclass(frozen=True)
class Threshold:
    value: float | None = 0.0  # None leaves it to the score type
    source: ThresholdSource = "default"


Thresholds = Mapping[str, Threshold]  # by detector


_FOOLED = "This detector beats chance elsewhere, so its polarity is right, and these clips fool it."
_CALIBRATE = "`foice calibrate` fits a threshold that suits the detector."
DETECTOR_REMEDIES = Remedies(
    polarity=POLARITY_ADVICE,
    log_probability=_CALIBRATE,
    probability="If they are probabilities, declare the detector's `output` as probability.",
    threshold=_CALIBRATE,
)


@dataclass(frozen=True)
class Measuring:
    """The metric's options, which are the same for every row of a table."""

    method: EerMethod = "interpolated"
    score_type: ScoreType = "log_odds"
    false_alarm_rate: float = 0.01
    seed: int = 0
    remedies: Remedies = DETECTOR_REMEDIES
    upright: frozenset[str] = frozenset()  # the detectors that are known to be the right way round

    def remedies_for(self, detector: str) -> Remedies:
        return replace(self.remedies, polarity=_FOOLED) if detector in self.upright else self.remedies


def with_dataset(scores: pd.DataFrame) -> pd.DataFrame:
    return scores if "dataset" in scores else scores.assign(dataset=NO_DATASET)


def plain_condition(row: Measured) -> str:
    """A study's further datasets have their names in their conditions too."""
    return row["condition"].removesuffix(f"@{row['dataset']}")


def systems(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """The clips of each detector, dataset and condition."""
    return [clips for _, clips in with_dataset(scores).groupby(SYSTEM, sort=False)]


def clips_by_row(scores: pd.DataFrame) -> Iterator[tuple[RowKey, pd.DataFrame]]:
    """Each generator's clips with all the real clips of the same detector, dataset and condition."""
    for (detector, dataset), own in with_dataset(scores).groupby(
        ["detector", "dataset"], sort=False, observed=True
    ):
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
    needed = with_dataset(scores).filter([*SYSTEM, "generator", "speaker", "label", "score", "score_b"])
    # The real clips are copied for every generator, and numbers copy far faster than text.
    needed = needed.astype(dict.fromkeys([*SYSTEM, "generator", "speaker"], "category"))
    n_rows = needed[needed.generator != REAL].groupby([*SYSTEM, "generator"], observed=True).ngroups
    return track(clips_by_row(needed), description, n_rows or None, "row")


def result_rows(scores: pd.DataFrame, thresholds: Thresholds, measuring: Measuring) -> list[ResultRow]:
    groups = tracked_rows(scores, "Measuring")
    return [{**measured(clips, thresholds, measuring), "generator": key.generator} for key, clips in groups]


def pooled_rows(scores: pd.DataFrame, thresholds: Thresholds, measuring: Measuring) -> list[ResultRow]:
    """All the generators together, for each detector, dataset and condition."""
    return [
        {**measured(clips, thresholds, measuring), "generator": ALL_GENERATORS} for clips in systems(scores)
    ]


def measured(clips: pd.DataFrame, thresholds: Thresholds, measuring: Measuring) -> Measured:
    """The figures for clips that are all of one detector, dataset and condition."""
    first = clips.iloc[0]
    threshold = thresholds[first.detector]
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
        remedies=measuring.remedies_for(first.detector),
    )
    return {
        "detector": first.detector,
        "dataset": first.dataset,
        "condition": first.condition,
        **figures,
        "threshold_source": threshold.source,
    }


def paired(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The clips that two detectors both scored, with the second's scores in `score_b`."""
    keys = ["dataset", "condition", "id"]
    return with_dataset(first).merge(with_dataset(second)[[*keys, "score"]], on=keys, suffixes=("", "_b"))


def speaker_codes(clips: pd.DataFrame) -> NDArray[np.intp]:
    """Numbers in the order of the names, so that the order of the rows changes no interval."""
    return pd.factorize(clips.speaker, sort=True)[0]
