"""The records of `results.json`. docs/formats.md describes them."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from foice_dataset.clips import Skipped
from foice_eer_metric import Comparison, Metrics
from foice_eer_metric.records import EerMethod, Interval

from ..detectors.protocol import Calibration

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
ThresholdSource = Literal["default", "given", "validation", "calibrated", "slider"]
Role = Literal["target", "seen", "unseen"]
Outcome = Literal["gained", "lost separation", "shifted threshold", "within noise"]
Direction = Literal["better", "worse", "no clear change"]


class Measured(Metrics):
    """One detector's figures on some clips of one dataset, in one condition."""

    detector: str
    dataset: str
    condition: str
    threshold_source: ThresholdSource


class ResultRow(Measured):
    """The figures for one generator against the real clips. In `pooled`, for all generators together."""

    generator: str
    # In a study:
    base: NotRequired[str]
    training: NotRequired[str]  # "base", or the fine-tuning method
    seed: NotRequired[int | None]
    role: NotRequired[Role]
    change: NotRequired[Comparison | None]  # from the base; None in the base's own rows
    change_from_recalibrated: NotRequired[Comparison]  # where the study has the base recalibrated


class SliceRow(Measured):
    """The figures among the clips that have one value in a column."""

    column: str
    value: str
    all_real_clips: bool  # they are all used where the column describes fakes alone
    too_small: bool


class CrossRow(Measured):
    """The figures for one generator against one group of real clips."""

    column: str
    real: str  # the group's value in that column
    generator: str
    too_small: bool


class CrossSummary(TypedDict):
    """One group of real clips against all the generators."""

    detector: str
    dataset: str
    condition: str
    column: str
    real: str
    n_real: int
    generators: int
    mean_eer: float
    worst_eer: float
    worst_generator: str
    frr: float | None  # its false alarms
    frr_interval: Interval | None


class Standing(TypedDict):
    """A detector's place among the others in one condition, by its pooled EER on each dataset."""

    detector: str
    condition: str
    datasets: list[str]  # those that every detector was scored on
    mean_eer: float
    worst_eer: float
    worst_dataset: str
    rank: int  # by the mean
    rank_by_worst: int
    behind_best: Interval  # the paired 95 % interval of its mean EER minus the best one's
    tied_with_best: bool


class ShortcutRow(TypedDict):
    """How a detector's scores move when one cue is changed in a sample of clips."""

    detector: str
    dataset: str
    cue: Literal["silence", "loudness", "bandwidth"]
    change: str
    clips: int
    real_shift: float | None  # the mean change in log-odds
    fake_shift: float | None
    mean_move: float  # the mean size of the change, in log-odds
    relative_move: float | None  # the same, in standard deviations of the unchanged scores
    flipped: float  # the share of decisions that changed
    eer_before: float | None
    eer_after: float | None
    taken: bool  # whether the detector leans on this cue


class ComparisonRow(Comparison):
    """Two detectors on one generator, in one condition."""

    a: str
    b: str
    generator: str
    condition: str
    dataset: NotRequired[str]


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
    # Not in the studies of earlier releases:
    separation: NotRequired[Direction]  # of the EER
    operating_point: NotRequired[Direction]  # worse if misses or false alarms rose, whatever the other did
    from_recalibrated: NotRequired[dict[str, MeanDifference]]  # `far` and `frr`


class Study(TypedDict):
    """What fine-tuning gained and forgot."""

    on: list[str]  # the generators that were trained on
    verdict: list[str]
    cells: list[MeanChange]


class Speed(TypedDict):
    """Measured on the machine that made the run. It says little of another."""

    times_real_time: float
    this_machine: str


class FailedClip(Skipped):
    """A clip that was left out for one detector alone."""

    detector: str
    dataset: str


class DetectorProvenance(TypedDict):
    """A user's own detector adds the keys of its `provenance`."""

    window_seconds: float | None
    threshold: float | None
    threshold_source: ThresholdSource
    generators_seen: list[str]
    # From format 2 on:
    source: NotRequired[str | None]  # as the user wrote it
    parameters: NotRequired[int | None]
    speed: NotRequired[Speed | None]
    calibration: NotRequired[Calibration | None]
    failed_clips: NotRequired[int]
    warnings: NotRequired[list[str]]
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
    # From format 2 on:
    split_fingerprint: NotRequired[str]
    notice: NotRequired[str | None]
    reading: NotRequired[list[str]]  # how its tables were read
    warnings: NotRequired[list[Skipped]]  # about clips that were kept


class Provenance(TypedDict, total=False):
    """How a run was made."""

    version: str
    method: EerMethod
    notice: str | None
    command: str
    where: dict[str, list[str]]
    by: list[str]
    cross: list[str]
    # From scoring a dataset:
    split: str
    detectors: dict[str, DetectorProvenance]
    datasets: list[DatasetProvenance]
    limit: int | None
    failed: dict[str, str]  # the detectors that have no results, with the reasons
    # From a score file:
    files: dict[str, str]  # the hash of each
    higher_is: str
    has_ids: bool
    read_as: list[Any]
    reading: list[str]  # the same in sentences


def interval_of(row: Mapping[str, Any], rate: str) -> Interval | None:
    return row.get(f"{rate}_interval")
