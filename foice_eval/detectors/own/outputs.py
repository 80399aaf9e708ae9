"""Reading what a user's model returns. Neither the fake class nor the scale is ever guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..old_labels import fake_classes
from ..options import LoadOptions
from .description import Description

# Probabilities of 0 and 1 would have infinite log-odds. These are the nearest that float64 holds.
ABOVE_0, BELOW_1 = float(np.finfo(float).tiny), float(np.finfo(float).epsneg)
_WHERE = "in a YAML file or as an attribute of the model"


@dataclass(frozen=True)
class Reading:
    """What each column of a model's output means."""

    name: str
    columns: int
    fake_classes: tuple[int, ...]
    is_probability: bool
    declares_scale: bool

    @classmethod
    def of(
        cls,
        example: np.ndarray,
        description: Description,
        options: LoadOptions,
        labels: Mapping[int, str] | None = None,
    ) -> "Reading":
        """`labels` are those that the model names itself, if it does."""
        name, columns = description.source, example.shape[1]
        is_softmax = columns > 1 and (example >= 0).all() and np.allclose(example.sum(axis=1), 1, 0, 1e-6)
        fake = fake_classes(_labels(columns, description, options, labels), options, name)
        if is_softmax and description.output is None:
            note(
                f"The outputs of {name} sum to 1, so they are read as probabilities; `output` says otherwise."
            )
        is_probability = description.output == "probability" or (description.output is None and is_softmax)
        reading = cls(
            name, columns, fake, bool(is_probability), description.output is not None or columns > 1
        )
        reading.check(example)
        return reading

    def check(self, values: Any) -> None:
        if values.shape[1] != self.columns:
            raise InputError(
                f"{self.name} gave {values.shape[1]} values for a clip, and {self.columns} for another; "
                "expected a value for each class, not for each frame."
            )
        if self.is_probability and (values.min() < 0 or values.max() > 1):
            raise InputError(f"{self.name} gave a value outside [0, 1], but its `output` is probability.")

    def log_odds(self, values: np.ndarray) -> Scores:
        self.check(values)
        logits = np.log(values.clip(ABOVE_0)) if self.is_probability else values
        if self.columns > 1:
            is_fake = np.isin(range(self.columns), self.fake_classes)
            return logsumexp(logits[:, is_fake], axis=1) - logsumexp(logits[:, ~is_fake], axis=1)
        if self.is_probability:
            logits = logits - np.log((1 - values).clip(BELOW_1))
        return logits[:, 0] if self.fake_classes else -logits[:, 0]

    def declared_in(self, description: Description) -> Description:
        """So that a stored copy needs no options."""
        return replace(
            description,
            fake_index=list(self.fake_classes) or None,
            real_index=None if self.fake_classes else 0,
            output="probability" if self.is_probability else description.output,
        )


def _labels(
    columns: int, description: Description, options: LoadOptions, own: Mapping[int, str] | None
) -> Mapping[int, str]:
    fake, real = (
        np.ravel([] if each is None else each) for each in (description.fake_index, description.real_index)
    )
    if not len(fake) and not len(real):
        if own and len(own) == columns:
            return own
        if columns == 1:
            return {0: "fake"}  # a score is of fake, as everywhere
        if not options.has_labels:
            raise InputError(
                f"{description.source} gives {columns} values for a clip, and nothing says which is fake. "
                f"Set `fake_index` {_WHERE}, or pass --fake-label INDEX or --real-label INDEX."
            )
        return {index: str(index) for index in range(columns)}
    named = [*fake, *real]
    is_complete = sorted(named) == list(range(columns))
    if max(named) >= columns or (len(fake) and len(real) and not is_complete):
        raise InputError(
            f"`fake_index` or `real_index` of {description.source} does not fit the {columns} value(s) "
            "that it gives for each clip. Give one of the two, counting from 0."
        )
    is_fake = np.isin(range(columns), fake) if len(fake) else ~np.isin(range(columns), real)
    return {index: "fake" if is_fake[index] else "real" for index in range(columns)}


def chosen(returned: Any, description: Description) -> Any:
    """The part of a tuple or a dict that holds the scores."""
    if not isinstance(returned, Mapping | tuple | list):
        return returned
    parts = dict(returned) if isinstance(returned, Mapping) else dict(enumerate(returned))
    index = description.output_index
    if index is None and ("logits" in parts or len(parts) == 1):
        return parts.get("logits", next(iter(parts.values())))
    if isinstance(index, int) and -len(parts) <= index < len(parts):
        return list(parts.values())[index]
    if index in parts:
        return parts[index]
    listed = ", ".join(f"{key}: {_shape(part)}" for key, part in parts.items())
    raise InputError(
        f"{description.source} returns {len(parts)} things ({listed}). Set `output_index` to the one with "
        f"the scores, {_WHERE}."
    )


def by_clip(values: Any, clips: int, name: str) -> Any:
    """An array or a tensor with a row for each clip, however the model squeezed it."""
    sizes: Sequence[int] = [size for size in getattr(values, "shape", ()) if size != 1]
    rest = sizes if clips == 1 else sizes[1:]
    if not hasattr(values, "shape") or len(rest) > 1 or (clips > 1 and sizes[:1] != [clips]):
        raise InputError(
            f"{name} returned {_shape(values)} for {clips} clip(s); expected one value for each clip, "
            "or one for each class."
        )
    return values.reshape(clips, -1)


def _shape(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if hasattr(value, "shape") else type(value).__name__
