"""The choices that decide an evaluation, whatever the detectors and the datasets."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

from foice_eer_metric import InputError
from foice_eer_metric.records import EerMethod

from ...detectors.windows import check_window
from ...results.slicing import Slicing

ThresholdChoice = float | Literal["validation"] | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`evaluate` describes each field."""

    split: str = "test"
    window: float | None = None
    threshold: ThresholdChoice = None
    method: EerMethod = "interpolated"
    slicing: Slicing = field(default_factory=Slicing)
    limit: int | None = None
    shortcuts: bool = False
    skip_failures: bool = False
    cache: bool = True
    # A study names the conditions of its further datasets CONDITION@DATASET.
    marks_further_datasets: bool = False

    def __post_init__(self) -> None:
        if self.window is not None:
            check_window(self.window)
        is_number = not isinstance(self.threshold, str) and math.isfinite(self.threshold or 0)
        if not is_number and self.threshold != "validation":
            raise InputError(f"The threshold is {self.threshold!r}; expected a number or 'validation'.")
        if self.method not in get_args(EerMethod):
            raise InputError(f"The method is {self.method!r}; expected 'interpolated' or 'nearest'.")
