"""What a file's scores mean: their type, and which class a higher one stands for. Right, or stop."""

import re
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from foice_dataset.tables import Table
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores, as_scores
from foice_eer_metric.problems import option
from foice_eer_metric.records import EerMethod, ScoreType

from ..measuring import inverted_eers
from ..records import BareLabels
from ..thresholds import HigherIs, Scale, Threshold, TypeOrUnknown

# Where a fact came from: the user, a column's name, the format's standard, the scores' range, or nothing.
Source = Literal["given", "columns", "format", "guessed", "assumed", "run"]

_SOURCES: dict[Source, str] = {
    "given": "as given",
    "columns": "as its columns say",
    "format": "as in ASVspoof's format",
    "guessed": "guessed from their range",
    "assumed": "assumed",
    "run": "as the run stored them",
}
# What a column's name can say, the most specific first.
_TYPE_NAMES: dict[ScoreType, re.Pattern[str]] = {
    "log_odds": re.compile(r"logit|llr|\blog ?odds|\blog ?(likelihood|prob\w*) ratio"),
    "log_probability": re.compile(r"(log|\bln) ?(p\b|prob|posterior|softmax)|\b(p|prob\w*) log\b"),
    "percent": re.compile(r"percent|\bpct\b|\bperc\b|%"),
    "probability": re.compile(r"prob|posterior|softmax|sigmoid|confidence|\bconf\b|\bp\b"),
}
_ASVSPOOF_ID = re.compile(r"(?:.*/)?(?:(?:LA|PA|DF)_[TDE]_\w+|[TDE]_\d{10})(?:\.flac|\.wav)?")
_ROUNDING = 1e-4
_PLAINLY_INVERTED = 0.7  # an EER that, once it is beyond chance, leaves no doubt even on a dozen clips


class Meaning(NamedTuple):
    scale: Scale
    score_type_source: Source
    higher_is_source: Source

    @property
    def record(self) -> dict[str, str]:
        return {
            "score_type": self.scale.score_type,
            "score_type_source": self.score_type_source,
            "higher_is": self.scale.higher_is,
            "higher_is_source": self.higher_is_source,
        }

    @property
    def description(self) -> str:
        kind = f"{self.scale.name} ({_SOURCES[self.score_type_source]})"
        if self.scale.score_type == "unknown":
            kind = "on an unclear scale"
        direction = f", and a higher one means {self.scale.higher_is} ({_SOURCES[self.higher_is_source]})"
        return kind if self.higher_is_source == "run" else kind + direction


def read_scale(
    table: Table, key: Table | None, score_type: ScoreType | None, higher_is: HigherIs | None
) -> tuple[Scores, Meaning]:
    """One score for each row as it is written, and what it means. What the user states comes first."""
    values = table.scores()
    if table.is_run:
        return values, Meaning(Scale(), "run", "run")
    signed: ScoreType | None = "percent" if table.has_percent_signs else None
    _refuse_out_of_range(table, values, score_type or signed)
    named = signed or (None if values.ndim == 2 else _type_from_name(table.header_of("score"), values))
    scores, found = as_scores(values, score_type or named)
    source_of_type: Source = "given" if score_type else "columns" if named or values.ndim == 2 else "guessed"
    direction, source = _direction(table, key, higher_is)
    meaning = Meaning(Scale(found, direction), source_of_type, source)
    return scores, meaning._replace(scale=default_threshold(scores, meaning).scale)


def default_threshold(written: Scores, meaning: Meaning) -> Threshold:
    """Even odds, unless one detector's own scores do not bear out the type that the whole file suggests."""
    scale, source = meaning.scale, meaning.score_type_source
    if (scale.score_type == "log_odds" and source == "guessed" and not _has_both_signs(written)) or (
        scale.score_type == "percent" and source != "given" and written.max() <= 1
    ):
        scale = replace(scale, score_type="unknown")
    return Threshold(scale.even_odds, "default", scale)


def refuse_unclear_direction(
    clips: pd.DataFrame, meaning: Meaning, bare: BareLabels | None, method: EerMethod, name: str
) -> None:
    """Stop where a detector is plainly worse than chance, and an assumption of ours may be the cause."""
    is_assumed = meaning.higher_is_source in ("format", "assumed")
    fake = bare["fake"] if bare and bare["assumed"] else None
    if meaning.higher_is_source in ("given", "run") or not (is_assumed or fake):
        return
    found = {
        key: inverted_eers(own, method, _PLAINLY_INVERTED)
        for key, own in clips.groupby("detector", sort=False)
    }
    if not (inverted := {key: eers for key, eers in found.items() if eers}):
        return
    detector, eers = next(iter(inverted.items()))
    if not is_assumed:
        raise InputError(
            f"The labels of {name} are unclear: the EER is {eers[0]:.2%} if {fake} means fake, and "
            f"{eers[1]:.2%} if it means real. Say which with {option('real_label', fake)} or "
            f"{option('fake_label', fake)}.",
            "unclear_labels",
            label=fake,
            eer_if_fake=eers[0],
            eer_if_real=eers[1],
        )
    as_fake, as_real = eers if meaning.scale.higher_is == "fake" else eers[::-1]
    message = (
        f"The direction of the scores in {name} is unclear: the EER is {as_fake:.2%} if a higher score means "
        f"fake, and {as_real:.2%} if it means real. Say which with {option('higher_is', 'real')} or "
        f"{option('higher_is', 'fake')}."
    )
    if len(inverted) < len(found):
        message += f" Not every detector is affected, so read this one alone: {option('detector', detector)}."
    elif fake:
        message += f" If the label {fake} means real, pass {option('real_label', fake)} instead."
    raise InputError(message, "unclear_direction", eer_if_fake=as_fake, eer_if_real=as_real, bare_labels=bare)


def _has_both_signs(scores: Scores) -> bool:
    """Rounding carries a log-probability a little over 0."""
    return bool(scores.min() < -_ROUNDING and scores.max() > _ROUNDING)


def _type_from_name(header: str, values: Scores) -> TypeOrUnknown | None:
    """None where the name says nothing. A name that the values contradict leaves the type unknown."""
    words = re.sub(r"[^a-z%]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())
    named = next((kind for kind, pattern in _TYPE_NAMES.items() if pattern.search(words)), None)
    lowest, highest = values.min(), values.max()
    if named == "log_odds" or named is None:
        return named
    if named == "log_probability":
        return named if highest <= 0 and not re.search(r"log_?(2|10)", header.lower()) else "unknown"
    # Up to 10, a `confidence` may as well be a rating.
    if lowest >= 0 and (2 if named == "percent" else 10) < highest <= 100:
        return "percent"
    if named == "probability" and _has_both_signs(values):
        return None  # such as a `confidence` that is a logit
    return named if named == "probability" and lowest >= 0 and highest <= 1 else "unknown"


def _direction(table: Table, key: Table | None, given: HigherIs | None) -> tuple[HigherIs, Source]:
    # A value for each class, or a decision that names its class, leaves nothing to invert.
    is_settled = "score_fake" in table.columns or table.has_decisions_only
    if given and not (table.score_direction and is_settled):
        return given, "given"
    if table.score_direction:
        return table.score_direction, "columns"
    return ("real", "format") if _is_asvspoof_format(table, key) else ("fake", "assumed")


def _is_asvspoof_format(table: Table, key: Table | None) -> bool:
    """The forms that the official scorers read: a `cm-score` column, or lines with no header."""
    header = table.header_of("score")
    if header or table.has_decisions_only:
        return re.sub(r"[\W_]", "", header.lower()) == "cmscore"
    has_attacks_and_keys = "generator" in table.columns and set(table.cells("label")) <= {"bonafide", "spoof"}
    is_their_key = key is not None and (key.read_as["layout"] or "").startswith("ASVspoof")
    return has_attacks_and_keys or is_their_key or bool(_ASVSPOOF_ID.fullmatch(table.cells("id")[0]))


def _refuse_out_of_range(table: Table, values: Scores, score_type: ScoreType | None) -> None:
    scale = Scale(score_type or "unknown")
    low, high = scale.bounds
    if len(outside := np.argwhere((values < low) | (values > high))):
        expected = f"at most {high}" if low == -np.inf else f"from {low} to {high}"
        raise InputError(
            f"{table.where(outside[0, 0])}: the score is {values[tuple(outside[0])]:g}, and {scale.name} are "
            f"{expected}. Check {option('score_type')}.",
            "out_of_range",
        )
