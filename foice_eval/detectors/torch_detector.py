"""A torch classifier as a detector."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from foice_dataset.audio import RATE, Waveform, resample
from foice_dataset.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..models.base import WaveformClassifier
from .acceleration import accelerate, has_fast_bfloat16
from .classifiers import Classifier
from .options import LoadOptions
from .windows import LONGEST_WINDOW_SECONDS, window_samples, windows

_ACCELERATOR_BATCH = 32


class TransformersDetector:
    """A classifier made ready to score. It takes over the model, which can then not be trained or saved."""

    def __init__(self, classifier: Classifier, options: LoadOptions) -> None:
        precision, self.device = options.precision, _device(options.device)
        if precision == "bfloat16" and not has_fast_bfloat16(self.device):
            note("This processor has no fast bfloat16, so float32 is likely to be quicker.")
        self.name = classifier.name
        self.sampling_rate = classifier.sampling_rate
        self.input_samples = classifier.input_samples
        self.generators_seen = classifier.generators_seen
        self.provenance = {
            "weights": classifier.weights_digest(),
            "settings": classifier.settings_digest(),
            "revision": classifier.revision,
            "precision": precision,
            "device": self.device.type,
            "input_seconds": self.input_samples and self.input_samples / self.sampling_rate,
        }
        # On a CPU one clip fills the cores, and a batch only spills out of the cache.
        self.batch_size = 1 if self.device.type == "cpu" else _ACCELERATOR_BATCH
        self._classifier = classifier
        self._logits = accelerate(classifier, self.device, getattr(torch, precision))

    def score(self, waveforms: Sequence[Any], sampling_rate: int = RATE) -> Scores:
        """Float64 log-odds of fake for each mono waveform, from the detector's published input."""
        pieces, owners = [], []
        for index, waveform in enumerate(waveforms):
            own = self._pieces(resample(_checked(waveform, index), sampling_rate, self.sampling_rate))
            pieces += own
            owners += [index] * len(own)
        by_length = defaultdict(list)
        for index, piece in enumerate(pieces):
            by_length[self.input_samples or len(piece)].append(index)
        scores = np.empty(len(pieces))
        for indices in by_length.values():
            scores[indices] = self._score_alike([pieces[index] for index in indices])
        return np.bincount(owners, scores) / np.bincount(owners) if pieces else scores

    def _pieces(self, waveform: Waveform) -> list[Waveform]:
        is_long = len(waveform) > LONGEST_WINDOW_SECONDS * self.sampling_rate
        if not is_long or isinstance(self._classifier.model, WaveformClassifier):
            return [waveform]
        length = window_samples(LONGEST_WINDOW_SECONDS, self.sampling_rate, self.input_samples)
        return [window for _, window in windows([waveform], length)]

    def _score_alike(self, waveforms: list[Waveform]) -> list[float]:
        scores: list[float] = []
        while batch := waveforms[len(scores) : len(scores) + self.batch_size]:
            try:
                logits = self._logits(self._classifier.inputs(batch))
                scores += self._classifier.log_odds(logits.cpu().double()).tolist()
            except RuntimeError as error:
                # MPS has no exception type of its own for this.
                if len(batch) == 1 or "out of memory" not in str(error):
                    raise
                self.batch_size = len(batch) // 2
                note(f"Out of memory; going on with batches of {self.batch_size}.")
        return scores


def _device(name: str | None) -> torch.device:
    if name is None and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    try:
        return torch.empty(0, device=name or ("mps" if torch.backends.mps.is_available() else "cpu")).device
    except (RuntimeError, AssertionError):
        raise InputError(f"The device {name!r} is not available here; try cpu.") from None


def _checked(waveform: Any, index: int) -> Waveform:
    samples = np.asarray(waveform)
    if samples.ndim != 1 or not samples.size or not np.isfinite(samples).all():
        raise InputError(
            f"waveforms[{index}] has shape {samples.shape} or holds NaN; "
            "expected a list of mono arrays of finite samples."
        )
    if samples.dtype in (np.int16, np.int32):  # PCM, as scipy's WAV reader returns it
        samples = samples / -float(np.iinfo(samples.dtype).min)
    return samples.astype(np.float32, copy=False)
