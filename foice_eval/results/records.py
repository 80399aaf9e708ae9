"""The records of `results.json`. docs/formats.md describes them."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from foice_eer_metric import Comparison, Metrics
from foice_eer_metric.records import EerMethod, Interval

Rate = Literal[
    "eer",
    "accuracy",
    "precision",
    "recall",
    "f1",
    "far",
    "frr",
    "balanced_accuracy",
    "auc",
    "miss_rate",
    "min_dcf",
]
ThresholdSource = Literal["default", "given", "validation", "slider"]
Role = Literal["target", "seen", "unseen"]
Outcome = Literal["gained", "lost separation", "shifted threshold", "within noise"]


class ResultRow(Metrics):
    """One detector's figures for one generator against the real clips, in one condition."""

    detector: str
    generator: str
    condition: str
    threshold_source: ThresholdSource
    # In a study:
    base: NotRequired[str]
    training: NotRequired[str]  # "base", or the fine-tuning method
    seed: NotRequired[int | None]
    role: NotRequired[Role]
    change: NotRequired[Comparison | None]  # from the base; None in the base's own rows


class ComparisonRow(Comparison):
    """Two detectors on one generator, in one condition."""

    a: str
    b: str
    generator: str
    condition: str


class MeanDifference(TypedDict):
    a: float
    b: float
    difference: float
    interval: Interval


class MeanChange(TypedDict):
    """What one fine-tuning method changed for one generator and condition, as the mean over seeds."""

    base: str
    training: str
    generator: str
    condition: str
    role: Role
    seeds: int
    eer: MeanDifference
    far: MeanDifference
    frr: MeanDifference
    recall: MeanDifference
    balanced_accuracy: MeanDifference
    outcome: Outcome


class Study(TypedDict):
    """What fine-tuning gained and forgot."""

    on: list[str]  # the generators that were trained on
    verdict: list[str]
    cells: list[MeanChange]


class DetectorProvenance(TypedDict):
    """A user's own detector adds the keys of its `provenance`."""

    window_seconds: float | None
    threshold: float | None
    threshold_source: ThresholdSource
    generators_seen: list[str]
    # Of a model that we load:
    weights: NotRequired[str]
    settings: NotRequired[str]
    revision: NotRequired[str | None]
    precision: NotRequired[str]
    device: NotRequired[str]
    input_seconds: NotRequired[float | None]


class DatasetProvenance(TypedDict):
    name: str
    fingerprint: str
    conditions: dict[str, dict[str, Any]]
    preparation: dict[str, Any]


class Provenance(TypedDict, total=False):
    """How a run was made."""

    version: str
    method: EerMethod
    notice: str | None
    # From scoring a dataset:
    split: str
    detectors: dict[str, DetectorProvenance]
    datasets: list[DatasetProvenance]
    # From a score file:
    files: dict[str, str]  # the hash of each
    higher_is: str
    has_ids: bool


def interval_of(row: Mapping[str, Any], rate: str) -> Interval | None:
    return row.get(f"{rate}_interval")
