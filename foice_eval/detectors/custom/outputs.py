"""Reading what a user's model returns. Neither the fake class nor the scale is ever guessed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from foice_dataset.support.progress import note
from foice_eer_metric.inputs import Scores
from foice_eer_metric.problems import InputError, option

from ..base import Detector, ScoringFailure, UnclearOutput
from ..description import Description
from ..inputs import trial_signal
from ..labels import fake_classes
from ..spec import DetectorSpec

# Probabilities of 0 and 1 would have infinite log-odds. These are the nearest that float64 holds.
ABOVE_0, BELOW_1 = float(np.finfo(float).tiny), float(np.finfo(float).epsneg)
_WHERE = "in its YAML file or as an attribute of the model"


class DescribedDetector(Detector):
    """A user's model, with what its description and its first output say about it."""

    description: Description
    _format: "_OutputFormat | None" = None

    def make_storable(self, remember: bool) -> None:
        """Training and calibration take its values as they are, so their scale must be clear first."""
        if not self.description.output and not self.description.stored:
            with suppress(ScoringFailure):
                self.score([trial_signal(self.sampling_rate, self.input_samples)], self.sampling_rate)

    def _describe(self, spec: DetectorSpec, description: Description) -> None:
        self.spec, self.name, self.description = spec, spec.name, description
        self.sampling_rate, self.input_samples = description.rate, description.input_samples
        self.generators_seen = description.generators_seen or []
        self.training_data_known = description.training_data_known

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
        is_softmax = _sums_to_one(example)
        if is_softmax and description.output is None:
            note(f"The outputs of {self.name} sum to 1, so they are read as probabilities.")
        is_probability = description.output == "probability" or (description.output is None and is_softmax)
        self._format = _OutputFormat(self.name, columns, bool(is_probability))
        self._format.check(example)
        # What we stored was trained or calibrated on its values as they are.
        self.scale_known = bool(description.output or columns > 1 or description.stored)
        self.classes_known = not is_undirected or spec.real_label is not None

    def _log_odds(self, values: np.ndarray) -> Scores:
        assert self._format
        self._format.check(values)
        logits = np.log(values.clip(ABOVE_0)) if self._format.is_probability else values
        if values.shape[1] > 1:
            is_fake = np.isin(range(values.shape[1]), self.fake_classes)
            return logsumexp(logits[:, is_fake], axis=1) - logsumexp(logits[:, ~is_fake], axis=1)
        if self._format.is_probability:
            logits = logits - np.log((1 - values).clip(BELOW_1))
        return logits[:, 0] if self.fake_classes else -logits[:, 0]

    def _full_description(self) -> Description:
        """With all that options and the first output have settled, so that a stored copy needs neither."""
        if self._format is None:
            return self.description
        return self.description.replace(
            fake_index=list(self.fake_classes) or None,
            real_index=None if self.fake_classes else [0],
            output="probability" if self._format.is_probability else self.description.output,
        )

    def _scoring_settings(self) -> dict[str, Any]:
        return self._full_description().replace(generators_seen=None).stated


@dataclass(frozen=True)
class _OutputFormat:
    name: str
    columns: int
    is_probability: bool

    def check(self, values: Any) -> None:
        if values.shape[1] != self.columns:
            reason = f"gave {values.shape[1]} values for one clip and {self.columns} for another"
            raise ScoringFailure(
                f"{self.name} {reason}; expected one for each class, not each frame.", reason
            )
        if self.is_probability and (values.min() < 0 or values.max() > 1):
            reason = "gave a value outside [0, 1]"
            raise ScoringFailure(f"{self.name} {reason}, but its `output` is probability.", reason)


def _sums_to_one(values: np.ndarray) -> bool:
    """A service rounds its probabilities, and so does half precision."""
    if values.shape[1] == 1 or not ((values >= 0) & (values <= 1)).all():
        return False
    is_rounded = (values == values.round(4)).all() or (values == values.astype(np.float16)).all()
    return bool(np.allclose(values.sum(axis=1), 1, 0, 0.02 if is_rounded else 1e-6))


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
