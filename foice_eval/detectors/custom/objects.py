"""The one adapter for a user's object with `score`, or with scikit-learn's `predict_proba`."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.audio import Waveform
from foice_dataset.support.files import digest
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..description import Description
from ..spec import DetectorSpec
from .code import Code, is_module, users_code
from .imports import Imports
from .outputs import DescribedDetector, one_row_each
from .secrets import shareable_record
from .storing import cannot_store, rebuild, store

_HOW_TO_WRAP = "Wrap it in a class whose `score(waveforms, sampling_rate)` gives a value for each waveform"


class ObjectDetector(DescribedDetector):
    """`code` is None for an object from Python. No `score` is called on loading, since it may cost money."""

    _runs_foreign_code = True

    def __init__(self, spec: DetectorSpec, description: Description, built: Any, code: Code | None) -> None:
        self._built, self._code, self._imports = built, code, code.imports if code else Imports()
        super().__init__(spec, description.with_attributes_of(built, spec.name))
        # As an attribute, `input_samples` is only the most that an object takes, and it cuts clips itself.
        self._steps = self.description if description.padding else description
        self.classes_known = bool(self.description.fake_index or self.description.real_index)
        self._batch_size = max(1, _whole_number(built, "batch_size") or 1)
        self.clips_at_once = 4 * self._batch_size
        self.parameters, weights = _whole_number(built, "parameters"), None
        if is_module(built):
            from ..network import count_parameters, tensors_digest

            self.parameters, weights = count_parameters(built), tensors_digest(built.state_dict())
        own = getattr(built, "provenance", None)
        own = own if isinstance(own, Mapping) else {}
        labels = [spec.fake_label, spec.real_label]
        settings = digest([self._scoring_settings(), self._steps.input_samples, labels, str(own)])
        if code:
            self.provenance = {"weights": weights or code.digest, **shareable_record(own)}
            self.provenance["settings"] = digest([settings, code.digest])
        elif own:
            self.provenance = shareable_record(own)
        self.identity = digest([settings, weights, code and code.digest]) if code or own else None
        self.is_estimator = not _accepts_waveforms(getattr(built, "score", None))
        if self.is_estimator:
            self._try_estimator()

    def save(self, folder: Path) -> None:
        # Attributes that were set after it was built are kept as settings.
        settings = self.description.replace(input_samples=self._steps.input_samples)
        if not (detector := self if self._code else rebuild(self, self._built, self.spec, settings)):
            raise cannot_store(self._built)
        if detector._columns is None and self.spec.has_labels:
            detector.trial_score()  # its labels become indices once its output is known
        description = detector._full_description().replace(input_samples=self._steps.input_samples)
        store(self, detector._built, description, folder)

    def _score(self, clips: list[Waveform]) -> Scores:
        if self._steps.preprocessing:
            clips = [self._steps.preprocess(clip) for clip in clips]
        # A `score` may pad its list or normalise over it, and a score must not depend on its batch-mates.
        batches = np.array([len(clip) for clip in clips] if self._batch_size > 1 else range(len(clips)))
        scores = np.empty(len(clips))
        for batch in np.unique(batches):
            values = self._call(list(compress(clips, batches == batch)))
            if self._columns is None:
                self._learn_format(values)
            scores[batches == batch] = self._log_odds(values)
        return scores

    def _call(self, clips: list[Waveform]) -> np.ndarray:
        clips = [clip.copy() for clip in clips]  # it may write to them, and other detectors get them too
        with self._imports.active(), _evaluating(self._built):
            if self.is_estimator:
                returned = self._built.predict_proba(clips)
            else:
                returned = self._built.score(clips, sampling_rate=self.sampling_rate)
        if hasattr(returned, "detach"):
            returned = returned.detach().cpu().double()
        return one_row_each(np.asarray(returned, np.float64), len(clips), self.name)

    def _try_estimator(self) -> None:
        """A scikit-learn estimator's `score(X, y)` is its accuracy, and no score of ours."""
        if not hasattr(self._built, "predict_proba"):
            message = (
                f"The `score` of {self.name} does not take waveforms and `sampling_rate`. {_HOW_TO_WRAP}."
            )
            raise InputError(message, "not_a_detector")
        self._output = self._output or "probability"
        with users_code(f"{_HOW_TO_WRAP}, since `predict_proba` of {self.name} failed on a waveform"):
            example = self._call([self._steps.preprocess(self._noise())])
        self._learn_format(example, dict(enumerate(map(str, getattr(self._built, "classes_", ())))))


def _accepts_waveforms(score: Any) -> bool:
    try:
        signature = inspect.signature(score)
        signature.bind([], sampling_rate=0)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        return True
    return "y" not in signature.parameters or "sampling_rate" in signature.parameters


def _whole_number(built: Any, name: str) -> int | None:
    value = getattr(built, name, None)
    return value if isinstance(value, int) else None


@contextmanager
def _evaluating(built: Any) -> Iterator[None]:
    """A module in training mode would drop units and update its statistics. It gets its mode back."""
    with ExitStack() as stack:
        for part in built.modules() if is_module(built) else ():
            stack.callback(setattr, part, "training", part.training)
            part.training = False
        yield
