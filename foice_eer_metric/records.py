"""The choices that the metric takes, and the records that it returns. The metric card defines each key."""

from typing import Any, Literal, TypedDict

EerMethod = Literal["interpolated", "nearest"]
ScoreType = Literal["probability", "log_probability", "log_odds", "percent"]
Scale = Literal[ScoreType, "unknown"]
ResampledUnit = Literal["clips", "speakers"]
Interval = list[float]  # the lower and the upper end


class ProblemRecord(TypedDict):
    """A `Problem` as JSON holds it."""

    code: str
    data: dict[str, Any]


class Intervals(TypedDict, total=False):
    """95 % intervals, which are there on request."""

    eer_interval: Interval | None
    accuracy_interval: Interval | None
    precision_interval: Interval | None
    recall_interval: Interval | None
    f1_interval: Interval | None
    far_interval: Interval | None
    frr_interval: Interval | None
    balanced_accuracy_interval: Interval | None
    auc_interval: Interval | None
    miss_rate_interval: Interval | None
    min_dcf_interval: Interval | None
    act_dcf_interval: Interval | None
    resampled: ResampledUnit


class OperatingPoint(TypedDict):
    """The threshold that misses the fewest fakes, with false alarms of at most `false_alarm_rate`."""

    false_alarm_rate: float
    miss_rate: float
    threshold: float
    resolved: bool  # whether there are enough real clips for that rate


class Metrics(Intervals):
    """One detector's figures. Rates are fractions, and `undefined` gives the reason for each None."""

    eer: float | None
    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    far: float | None
    frr: float | None
    balanced_accuracy: float | None
    auc: float | None
    miss_rate: float | None
    min_dcf: float | None
    act_dcf: float | None
    cllr: float | None
    min_cllr: float | None
    operating_points: list[OperatingPoint]
    eer_threshold: float | None
    threshold: float | None
    score_type: Scale
    method: EerMethod
    false_alarm_rate: float
    n_real: int
    n_fake: int
    undefined: dict[str, str]
    problems: list[ProblemRecord]
    warnings: list[str]  # the problems in words


class Difference(TypedDict):
    """One rate of two detectors on the same clips. The difference is b minus a."""

    a: float
    b: float
    difference: float
    interval: Interval | None
    p_value: float  # 1 where there is no interval


class Comparison(TypedDict, total=False):
    """The difference in each rate that is defined."""

    eer: Difference
    accuracy: Difference
    precision: Difference
    recall: Difference
    f1: Difference
    far: Difference
    frr: Difference
    balanced_accuracy: Difference
    auc: Difference
    miss_rate: Difference
    min_dcf: Difference
    resampled: ResampledUnit
    problems: list[ProblemRecord]
