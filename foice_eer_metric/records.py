"""The choices that the metric takes, and the records that it returns. The metric card defines each key."""

from typing import Literal, TypedDict

EerMethod = Literal["interpolated", "nearest"]
ScoreType = Literal["probability", "log_odds", "log_probability"]
ResampledUnit = Literal["clips", "speakers"]
Interval = list[float]  # the lower and the upper end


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
    """A threshold that rejects at most `false_alarm_rate` of the real clips, and misses the fewest fakes."""

    false_alarm_rate: float
    miss_rate: float
    threshold: float
    resolved: bool  # whether there are enough real clips for that rate


class Metrics(Intervals):
    """One detector's figures. Rates are fractions, and `undefined` gives the reason for each None."""

    eer: float | None
    accuracy: float
    precision: float
    recall: float
    f1: float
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
    threshold: float
    score_type: ScoreType
    method: EerMethod
    false_alarm_rate: float
    n_real: int
    n_fake: int
    undefined: dict[str, str]
    warnings: list[str]


class Difference(TypedDict):
    """One rate of two detectors on the same clips. The difference is b minus a."""

    a: float
    b: float
    difference: float
    interval: Interval
    p_value: float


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
