"""An object with `score` that the user named by its code."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.audio import RATE
from foice_dataset.support.files import digest
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..inputs import at_rate, trial_signal
from ..options import LoadOptions
from ..protocol import UnclearOutput
from .code import Code, is_module
from .description import Description
from .identity import held_values
from .outputs import Reading, by_clip
from .storing import store


class ObjectDetector:
    """It is not tried out when it loads, since a call may cost money."""

    def __init__(self, built: Any, description: Description, code: Code, options: LoadOptions) -> None:
        self._built, self._code, self._options = built, code, options
        # As an attribute, `input_samples` is only the most that an object takes, and it cuts clips itself.
        self._fixed_length = description.input_samples
        self._description = description = description.with_attributes_of(built)
        self._reading: Reading | None = None
        self.name = description.shown_name
        self.output = "log_odds" if description.output else None
        self.sampling_rate, self.input_samples = description.rate, description.input_samples
        self.generators_seen = description.generators_seen or []
        self.batch_size = getattr(built, "batch_size", 1)
        self.parameters = getattr(built, "parameters", None)
        if is_module(built):
            self.parameters = sum(each.numel() for each in built.eval().parameters())
        own = getattr(built, "provenance", None) or {}
        labels = [options.fake_label, options.real_label]
        settings = [code.digest, code.inputs, description.settings, self._fixed_length, labels, own]
        if options.has_labels:
            note(
                f"--fake-label and --real-label apply to {self.name} only if it gives a value for each "
                "class. A single score is of fake, unless its YAML file has `real_index: 0`."
            )
        self.provenance = {**own, "weights": digest(held_values(built)), "settings": digest(settings)}

    def score(self, waveforms: Sequence[Any], sampling_rate: int = RATE) -> Scores:
        clips = at_rate(waveforms, sampling_rate, self.sampling_rate)
        if not clips:
            return np.empty(0)
        if self._fixed_length:
            clips = [np.resize(clip, self._fixed_length) for clip in clips]
        with self._code.imports.active():
            returned = self._built.score(clips, sampling_rate=self.sampling_rate)
        if hasattr(returned, "detach"):
            returned = returned.detach().cpu()
        values = by_clip(np.asarray(returned, np.float64), len(clips), self.name)
        if self._reading is None:
            # One score is of fake. Labels in the options are then meant for another detector of the run.
            options = self._options if values.shape[1] > 1 else LoadOptions()
            try:
                self._reading = Reading.of(values, self._description, options)
            except InputError as error:
                raise UnclearOutput(str(error)) from None
        return self._reading.log_odds(values)

    def save(self, folder: Path) -> None:
        if self._reading is None and self._options.has_labels:
            self.score([trial_signal(self.sampling_rate, self.input_samples)], self.sampling_rate)
        description = self._reading.declared_in(self._description) if self._reading else self._description
        store(self._built, replace(description, input_samples=self._fixed_length), self._code, folder)
