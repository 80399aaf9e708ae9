"""The records of `results.json`. docs/formats.md describes them."""

from typing import Any, Literal, NotRequired, TypedDict

from foice_dataset.clips import Skipped
from foice_eer_metric import Comparison, Metrics
from foice_eer_metric.records import EerMethod, Interval

from .comparing.study import Role
from .thresholds import HigherIs, ThresholdSource, TypeOrUnknown


class Measured(Metrics):
    """One detector's figures on some clips of one dataset, in one condition."""

    detector: str
    dataset: str
    condition: str
    threshold_source: ThresholdSource


class ResultRow(Measured):
    """The figures for one generator against the real clips. In `pooled`, for all generators together."""

    generator: str
    seen: bool | None  # whether the detector was trained on it; None where that is unknown, and in `pooled`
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
    seen: bool | None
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


class Speed(TypedDict):
    """Measured on the machine that made the run. It says little of another."""

    times_real_time: float
    this_machine: str


class FailedClip(Skipped):
    """A clip that was left out for one detector alone."""

    detector: str
    dataset: str


class DetectorProvenance(TypedDict, total=False):
    """A user's own detector adds the keys of its `provenance`."""

    # In every run:
    threshold: float | None
    threshold_source: ThresholdSource
    threshold_fitted_on: dict[str, Any] | None
    score_type: TypeOrUnknown
    higher_is: HigherIs  # on the user's own scale
    generators_seen: list[str]
    training_data_known: bool
    problems: list[dict[str, Any]]
    warnings: list[str]  # the problems in words
    # From scoring a dataset:
    source: str | None
    window_seconds: float | None
    calibration: dict[str, Any] | None
    classes_known: bool
    is_random: bool
    reference_scores: list[float] | None  # on two clips of the sample
    parameters: int | None
    speed: Speed | None
    failed_clips: int
    # Of a model that we load:
    weights: str
    settings: str
    revision: str | None
    precision: str
    device: str
    input_seconds: float | None


class DatasetProvenance(TypedDict):
    name: str
    fingerprint: str
    conditions: dict[str, dict[str, Any]]
    preparation: dict[str, Any]
    # From format 2 on:
    split_fingerprint: NotRequired[str]
    notice: NotRequired[str | None]
    reading: NotRequired[list[str]]  # how its tables were read
    read_as: NotRequired[list[Any]]
    warnings: NotRequired[list[Skipped]]  # about clips that were kept


class BareLabels(TypedDict):
    """Which of two labels that name no class, such as 0 and 1, was taken for fake."""

    fake: str
    real: str
    assumed: bool  # neither the user nor the column's name said so


class Provenance(TypedDict, total=False):
    """How a run was made."""

    version: str
    command: str
    notice: str | None
    detectors: dict[str, DetectorProvenance]
    method: EerMethod
    false_alarm_rate: float
    asked_rate: bool  # whether the user chose that rate
    seed: int
    where: dict[str, list[str]]
    by: list[str]
    cross: list[str]
    # From scoring a dataset:
    split: str
    datasets: list[DatasetProvenance]
    limit: int | None
    failed: dict[str, str]  # the detectors that have no results, with the reasons
    # From a score file:
    files: dict[str, str]  # the hash of each
    higher_is: HigherIs
    has_ids: bool
    bare_labels: BareLabels | None
    read_as: list[Any]
    reading: list[str]  # the same in sentences
