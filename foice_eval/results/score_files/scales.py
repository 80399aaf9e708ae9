"""The scale that a file's scores are on, and turning them round so that higher means fake."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foice_dataset.tables import Table
from foice_eer_metric import InputError
from foice_eer_metric.cautions import Remedies
from foice_eer_metric.inputs import Scores, as_scores, word_is_fake
from foice_eer_metric.records import ScoreType

from ..rows import DETECTOR_REMEDIES
from .options import Direction, Reading

Source = Literal["given", "guessed", "assumed", "columns", "run"]

RUN_LAYOUT = "foice run"
_SOURCES: dict[Source, str] = {
    "given": "as given",
    "guessed": "guessed from their range",
    "assumed": "assumed",
    "columns": "as its columns say",
}
_NAMES: dict[ScoreType, str] = {
    "probability": "probabilities",
    "log_probability": "log-probabilities",
    "log_odds": "log-odds",
}
_TURNED: dict[ScoreType, str] = {
    "probability": "1 minus the file's score",
    "log_probability": "ln(1 - exp(s)) of the file's score s",
    "log_odds": "the file's score, negated",
}


@dataclass(frozen=True)
class Scale:
    written: Scores  # the distinct scores as the file has them, rising
    score_type: ScoreType
    score_type_source: Source = "run"
    higher_is: Direction = "fake"
    higher_is_source: Source = "run"

    @property
    def description(self) -> str:
        if self.higher_is_source == "run":
            return f"{_NAMES[self.score_type]} of fake, as the run stored them"
        return (
            f"{_NAMES[self.score_type]} ({_SOURCES[self.score_type_source]}), "
            f"and a higher one means {self.higher_is} ({_SOURCES[self.higher_is_source]})"
        )

    @property
    def of_thresholds(self) -> str:
        """What the thresholds in the results are compared with."""
        return _TURNED[self.score_type] if self.higher_is == "real" else "the file's score"

    def as_fake(self, values: Scores) -> Scores:
        """The file's scores or thresholds, with higher meaning fake."""
        return values if self.higher_is == "fake" else _turned(values, self.score_type)

    def as_written(self, threshold: float) -> float:
        """A threshold of the results as the one that makes the same decisions on the file's own scores."""
        if self.higher_is == "fake":
            return threshold
        # Rounding may not carry it past a score. For turned scores, one at or below it is called fake.
        n_fake = int((self.as_fake(self.written) >= threshold).sum())
        last_fake = self.written[n_fake - 1] if n_fake else -np.inf
        first_real = self.written[n_fake] if n_fake < len(self.written) else np.inf
        inverse = _turned(np.array([threshold]), self.score_type)[0]
        return float(np.clip(inverse, last_fake, np.nextafter(first_real, -np.inf)))

    def printed(self, threshold: float) -> str:
        """A threshold on the file's own scale, with as many digits as its decisions need."""
        exact = self.as_written(threshold)
        side: Literal["left", "right"] = "left" if self.higher_is == "fake" else "right"
        texts = (f"{exact:.{digits}g}" for digits in range(4, 18))
        place = self.written.searchsorted(exact, side)
        return next(text for text in texts if self.written.searchsorted(float(text), side) == place)


def scale_of(table: Table, reading: Reading) -> tuple[Scores, Scale]:
    """One score for each row, as it is written, and what it means."""
    values = table.scores()
    if table.read_as["layout"] == RUN_LAYOUT:
        return values, Scale(np.unique(values), "log_odds")
    _refuse_out_of_range(table, values, reading)
    scores, score_type = as_scores(values, reading.score_type)
    # A value for each class, or a decision that names its class, leaves nothing to turn round.
    is_settled = table.score_direction and (values.ndim == 2 or table.has_decisions_only)
    source: Source = "columns" if table.score_direction else "assumed"
    higher_is = table.score_direction or "fake"
    if reading.higher_is and not is_settled:
        higher_is, source = reading.higher_is, "given"
    type_source: Source = "given" if reading.score_type else "guessed"
    return scores, Scale(np.unique(scores), score_type, type_source, higher_is, source)


def remedies_for(scale: Scale, tables: list[Table], reading: Reading) -> Remedies:
    """Advice from the whole file as it is written, which a row of the results cannot see."""
    if scale.score_type_source == "run" and not reading.controls:
        return DETECTOR_REMEDIES  # so that a run's results read as `evaluate` wrote them
    advice = reading.threshold_remedy
    if scale.score_type == "log_odds" and scale.score_type_source != "run":
        if scale.written[-1] <= 0:
            advice = f"If they are log-probabilities, {reading.advice('score_type', 'log_probability')}."
        elif scale.written[0] >= 0 and scale.written[-1] <= 1:
            advice = f"If they are probabilities, {reading.advice('score_type', 'probability')}."
    return Remedies(_polarity_remedy(scale, tables, reading), advice, advice, advice)


def _polarity_remedy(scale: Scale, tables: list[Table], reading: Reading) -> str:
    if scale.higher_is_source == "run":
        return "If the detector's classes are swapped, evaluate it again with --fake-label."
    other = "real" if scale.higher_is == "fake" else "fake"
    advice = f"If a higher score means {other}, {reading.advice('higher_is', other)}."
    if "score_real" in tables[0].columns:
        advice = f"If the classes' columns are swapped, name them with {reading.name('columns')}."
    elif tables[0].has_decisions_only and scale.higher_is_source == "columns":
        advice = "Check what the decisions mean."
    # Turning the scores round mends the EER even where it is the labels that are reversed.
    labels, column = tables[-1].read_as["labels"], tables[-1].read_as["columns"].get("label", "")
    names_a_class = any(word_is_fake(word) is not None for word in re.split(r"[\W_]|^is", column.lower()))
    bare = [value for value, meant in labels.items() if meant == "fake" and word_is_fake(value) is None]
    if len(bare) == 1 and not (names_a_class or reading.real_label or reading.fake_label):
        relabel = f"If the label {bare[0]} means real, {reading.advice('real_label', bare[0])}."
        if scale.higher_is_source == "assumed":
            return f"{advice} {relabel}"
        return f"{relabel} Otherwise: {advice}"
    return advice


def _refuse_out_of_range(table: Table, values: Scores, reading: Reading) -> None:
    ranges = {"probability": (0, 1, "within [0, 1]"), "log_probability": (-np.inf, 0, "at most 0")}
    if reading.score_type not in ranges:
        return
    low, high, expected = ranges[reading.score_type]
    if len(outside := np.argwhere((values < low) | (values > high))):
        raise InputError(
            f"{table.where(outside[0, 0])}: the score is {values[tuple(outside[0])]:g}; "
            f"{_NAMES[reading.score_type]} are {expected}. Check {reading.name('score_type')}."
        )


def _turned(values: Scores, score_type: ScoreType) -> Scores:
    """The other class's scores. Those that would round to one number are kept apart by the smallest steps."""
    if score_type == "log_odds":
        return 0 - values
    distinct, positions = np.unique(values, return_inverse=True)
    steps = np.arange(len(distinct))
    # Positive floats sort as their bits do.
    if score_type == "probability":
        bits = np.maximum(1 - distinct, 0).view(np.int64)
        return (np.minimum.accumulate(bits + steps) - steps).view(np.float64)[positions]
    short_of_zero = np.minimum(distinct, -np.finfo(float).tiny)
    near_one = short_of_zero > np.log(0.5)
    logs = np.log(-np.expm1(short_of_zero))
    logs[~near_one] = np.log1p(-np.exp(short_of_zero[~near_one]))  # which keeps the digits of a tiny value
    bits = np.abs(logs).view(np.int64)
    return 0 - (np.maximum.accumulate(bits - steps) + steps).view(np.float64)[positions]
