"""One detector's scores with their settings, and the rates read from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .curve import BAYES_THRESHOLD, REJECTED_REAL_WEIGHT, Curve, SortedScores
from .inputs import EVEN_ODDS, Labels, Scores, as_scores, as_trials
from .problems import InputError
from .records import EerMethod, Scale

PAPER_NAMES = {
    "eer": "EER",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1-Score",
}
RATES = (*PAPER_NAMES, "far", "frr", "balanced_accuracy", "auc", "miss_rate", "min_dcf", "act_dcf")
USUAL_FALSE_ALARM_RATE = 0.01
OPERATING_RATES = (0.001, 0.01, 0.05, 0.1)


@dataclass(frozen=True)
class System:
    """One detector's scores, with the settings that its rates are read at."""

    scores: Scores
    is_fake: Labels
    ranked: SortedScores
    score_type: Scale
    threshold: float | None  # None where the scale is unknown
    method: EerMethod
    false_alarm_rate: float

    @classmethod
    def of(
        cls,
        predictions: Any,
        references: Any,
        threshold: float | None,
        method: EerMethod,
        score_type: Scale | None,
        fake_index: int = 1,
        false_alarm_rate: float = USUAL_FALSE_ALARM_RATE,
    ) -> "System":
        if method not in get_args(EerMethod):
            raise InputError(f"method is {method!r}; expected 'interpolated' or 'nearest'.")
        if not 0 <= false_alarm_rate <= 1:
            raise InputError(f"false_alarm_rate is {false_alarm_rate}; expected a fraction within [0, 1].")
        if threshold is not None and not math.isfinite(threshold):
            raise InputError(f"threshold is {threshold}; expected a finite number.")
        values, is_fake = as_trials(predictions, references)
        scores, scale = as_scores(values, score_type, fake_index)
        threshold = EVEN_ODDS.get(scale) if threshold is None else float(threshold)
        ranked = SortedScores.of(scores, is_fake)
        return cls(scores, is_fake, ranked, scale, threshold, method, false_alarm_rate)

    @property
    def has_both_classes(self) -> bool:
        return bool(len(self.ranked.real) and len(self.ranked.fake))

    @property
    def cuts(self) -> list[float]:
        return [BAYES_THRESHOLD] if self.threshold is None else [self.threshold, BAYES_THRESHOLD]

    def curve(self) -> Curve:
        return self.ranked.curve(self.ranked.corners(self.cuts))

    def read(self, curve: Curve) -> dict[str, NDArray[np.float64]]:
        sizes = len(self.ranked.real), len(self.ranked.fake)
        rates = {} if self.threshold is None else curve.decision_rates(self.threshold, *sizes)
        if self.has_both_classes:
            rates |= curve.ranking_rates(self.false_alarm_rate)
            if self.score_type == "log_odds":
                at_bayes = curve.decision_rates(BAYES_THRESHOLD, *sizes)
                rates["act_dcf"] = REJECTED_REAL_WEIGHT * at_bayes["frr"] + at_bayes["far"]
        return rates

    @cached_property
    def rates(self) -> dict[str, float]:
        """Every rate that is defined, and min Cllr."""
        curve = self.curve()
        rates = {name: float(value) for name, value in self.read(curve).items() if not np.isnan(value)}
        if self.has_both_classes:
            rates["min_cllr"] = curve.min_cllr()
            if self.method == "nearest":
                rates["eer"] = self.ranked.nearest_point()[0]
        return rates


def range_of(rate: str) -> float:
    return 1 + REJECTED_REAL_WEIGHT if rate == "act_dcf" else 1.0
