"""Reading what a user's model returns. Neither the fake class nor the scale is ever guessed."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from foice_dataset.audio import RATE, Waveform
from foice_dataset.support.progress import note
from foice_eer_metric.inputs import Scores
from foice_eer_metric.problems import InputError, option

from ..base import Detector, ScoringFailure, UnclearOutput
from ..description import Description
from ..labels import fake_classes
from ..spec import DetectorSpec

# Probabilities of 0 and 1 would have infinite log-odds. These are the nearest that float64 holds.
ABOVE_0, BELOW_1 = float(np.finfo(float).tiny), float(np.finfo(float).epsneg)
_RANGES = {"probability": (0, 1), "percent": (0, 100), "log_probability": (-math.inf, 0)}
_TOTALS: dict[Any, int] = {"probability": 1, "percent": 100}
_WHERE = "in its YAML file or as an attribute of the model"


class DescribedDetector(Detector):
    """A user's model, with what its description and its first output say about it."""

    _columns: int | None = None  # how many values it gives for a clip, once it has given any
    _lowest, _highest = math.inf, -math.inf  # of those values so far

    def __init__(self, spec: DetectorSpec, description: Description) -> None:
        self.spec, self.name, self.description = spec, spec.name, description
        self.sampling_rate, self.input_samples = description.sampling_rate or RATE, description.input_samples
        self.reads_opening_only = self.input_samples is not None
        self.generators_seen = description.generators_seen or []
        self.training_data_known = description.training_data_known
        self._output = description.output
        # What we stored was trained or calibrated on its values as they are.
        self.scale_known = bool(description.output or description.stored)

    def make_storable(self, remember: bool) -> None:
        """Training and calibration take its values as they are, so their scale must be clear first."""
        if not self.scale_known:
            with suppress(ScoringFailure):
                self.score(self._test_signals(), self.sampling_rate)

    def refuse_changed_code(self) -> None:
        """Only a stored module has a score to compare with."""

    def trial_score(self) -> float:
        return float(super()._checked_scores([self._noise()])[0])

    def _noise(self) -> Waveform:
        """Always the same. On it, a model shows what kind of output it has."""
        length = self.input_samples or 4 * self.sampling_rate
        return np.random.default_rng(0).normal(0, 0.1, length).astype(np.float32)

    def _test_signals(self) -> list[Waveform]:
        """So unlike each other that a model's scores for them spread widely."""
        noise = self._noise()
        tone = np.sin(2 * np.pi * 220 / self.sampling_rate * np.arange(len(noise)))
        return [each.astype(np.float32) for each in (noise, noise / 100, (5 * noise).clip(-1, 1), tone / 2)]

    def _learn_format(self, example: np.ndarray, labels: Mapping[int, str] | None = None) -> None:
        """`labels` are those that the model names itself, if it does."""
        description, spec, columns = self.description, self.spec, example.shape[1]
        is_undirected = columns == 1 and not (description.fake_index or description.real_index)
        if is_undirected and str(spec.fake_label) in ("1", "['1']", "[1]"):
            spec = replace(spec, fake_label=None)  # the score of class 1, as a sigmoid gives it
        if is_undirected and spec.real_label is not None and spec.on_label_conflict == "ignore":
            raise UnclearOutput(
                f"{self.name} gives a single score, and {option('real_label')} may be meant for another. "
                f"Set `real_index: 0` {_WHERE} if a high score means real, or else `fake_index: 0`.",
                "unknown_classes",
            )
        try:
            self.fake_classes = fake_classes(_labels(columns, description, spec, labels), spec)
        except InputError as error:
            raise UnclearOutput(str(error), error.code, **error.data) from None
        for scale, total in _TOTALS.items():
            if not self._output and _sums_to(total, example):
                note(f"The outputs of {self.name} sum to {total}, so its `output` is taken as {scale}.")
                self._output = scale
        self._columns, self.classes_known = columns, not is_undirected or spec.real_label is not None
        self.scale_known |= columns > 1 or bool(self._output)
        self._probabilities(example)  # refuses values that do not fit `output`

    def _probabilities(self, values: Any) -> Any:
        """An array's or a tensor's values as probabilities; None if they are logits."""
        if values.shape[1] != self._columns:
            reason = f"gave {values.shape[1]} values for one clip and {self._columns} for another"
            raise ScoringFailure(f"{self.name} {reason}; expected one for each class, not frame.", reason)
        if self._output not in _RANGES:
            return None
        low, high = _RANGES[self._output]
        if values.min() < low or values.max() > high:
            reason = f"gave a value outside [{low}, {high}]"
            raise ScoringFailure(f"{self.name} {reason}, but its `output` is {self._output}.", reason)
        return values / high if high else math.e**values

    def _log_odds(self, values: np.ndarray) -> Scores:
        if (shares := self._probabilities(values)) is not None:
            values = np.log(shares.clip(ABOVE_0))
            if self._columns == 1:
                values -= np.log((1 - shares).clip(BELOW_1))
        if self._columns == 1:
            return values[:, 0] if self.fake_classes else -values[:, 0]
        is_fake = np.isin(range(values.shape[1]), self.fake_classes)
        return logsumexp(values[:, is_fake], axis=1) - logsumexp(values[:, ~is_fake], axis=1)

    def _checked_scores(self, clips: list[Waveform]) -> Scores:
        """Stops if the scores look like another scale than log-odds, and no test signal rules that out."""
        scores = super()._checked_scores(clips)
        if self.scale_known or not (scale := self._suspected_scale(scores)):
            return scores
        # The logarithm of a level is at most 0 too, but only for audio that stays within full scale.
        too_loud = [100 * self._noise()] if scale == "log_probability" else []
        for signal in self._test_signals() + too_loud:
            with suppress(ScoringFailure):
                if not (scale := self._suspected_scale(super()._checked_scores([signal]))):
                    return scores
        raise UnclearOutput(
            f"Every score of {self.name} lies within {list(_RANGES[scale])}, so they may not be log-odds. "
            f"Set `output` to {scale} or log_odds, {_WHERE}.",
            "unclear_output",
            scale=scale,
        )

    def _suspected_scale(self, scores: Scores) -> str:
        """The scale that these and all earlier values look like; empty if they may pass as log-odds."""
        values = scores if self.fake_classes else -scores
        self._lowest, self._highest = min(self._lowest, values.min()), max(self._highest, values.max())
        if self._lowest >= 0 and self._highest <= 1:
            return "probability"
        if 0 <= self._lowest < 50 and 20 < self._highest <= 100:  # log-odds of 20 are rare
            return "percent"
        # Lower values mean real on either scale.
        return "log_probability" if math.log(0.5) <= self._highest <= 0 else ""

    def _full_description(self) -> Description:
        """With all that options and the first output have settled, so that a stored copy needs neither."""
        if self._columns is None:
            return self.description
        fake = list(self.fake_classes) or None
        return self.description.replace(
            fake_index=fake, real_index=None if fake else [0], output=self._output
        )

    def _scoring_settings(self) -> dict[str, Any]:
        return self._full_description().replace(generators_seen=None).stated


def _sums_to(total: int, values: np.ndarray) -> bool:
    """A service rounds its probabilities, and so does half precision."""
    if values.shape[1] == 1 or values.min() < 0 or values.max() > total:
        return False
    is_rounded = (values == values.round(4)).all() or (values == values.astype(np.float16)).all()
    return bool(np.allclose(values.sum(axis=1), total, 0.02 if is_rounded else 1e-6, 0))


def _labels(
    columns: int, description: Description, spec: DetectorSpec, own: Mapping[int, str] | None
) -> Mapping[int, str]:
    fake, real = description.fake_index or [], description.real_index or []
    if not fake and not real:
        if own and len(own) == columns:
            return own
        if columns == 1:
            return {0: "fake"}  # a score is of fake, as everywhere
        if not spec.has_labels:
            raise InputError(
                f"{spec.name} gives {columns} values for a clip, and nothing says which is fake. "
                f"Set `fake_index` {_WHERE}, or pass {option('fake_label', 'INDEX')}.",
                "unknown_classes",
            )
        return {index: str(index) for index in range(columns)}
    if max(fake + real) >= columns or (fake and real and sorted(fake + real) != list(range(columns))):
        raise InputError(
            f"`fake_index` or `real_index` of {spec.name} does not fit the number of values that it gives "
            f"for a clip, which is {columns}. Give one of the two keys, counting from 0.",
            "bad_label",
        )
    is_fake = [index in fake if fake else index not in real for index in range(columns)]
    return {index: "fake" if is_fake[index] else "real" for index in range(columns)}


def choose_output(returned: Any, index: int | str | None, name: str) -> Any:
    """The part of a tuple or a dict that holds the scores."""
    if not isinstance(returned, Mapping | tuple | list):
        return returned
    parts = dict(returned) if isinstance(returned, Mapping) else dict(enumerate(returned))
    if index is None and ("logits" in parts or len(parts) == 1):
        return parts.get("logits", next(iter(parts.values())))
    if isinstance(index, int) and -len(parts) <= index < len(parts):
        return list(parts.values())[index]
    if isinstance(index, str) and index in parts:
        return parts[index]
    listed = ", ".join(f"{key}: {_shape(part)}" for key, part in parts.items())
    raise UnclearOutput(
        f"{name} has several outputs ({listed}). Set `output_index` to the one with the scores, {_WHERE}.",
        "several_outputs",
    )


def one_row_each(values: Any, clips: int, name: str) -> Any:
    """An array or a tensor with a row for each clip, however the model squeezed it."""
    sizes = [size for size in getattr(values, "shape", ()) if size != 1]
    rest = sizes if clips == 1 else sizes[1:]
    if not hasattr(values, "shape") or len(rest) > 1 or 0 in sizes or (clips > 1 and sizes[:1] != [clips]):
        reason = f"returned {_shape(values)} for a batch of {clips}"
        raise ScoringFailure(f"{name} {reason}; expected a value for each clip, or for each class.", reason)
    return values.reshape(clips, -1)


def _shape(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
