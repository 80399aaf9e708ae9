"""A torch model as a detector, which can also be trained and saved."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from foice_dataset.audio import Waveform
from foice_dataset.support.files import digest
from foice_dataset.support.progress import note
from foice_eer_metric.inputs import Scores

from .acceleration.devices import (
    check_precision,
    choose_device,
    core_count,
    inference,
    is_thread_safe,
    on_cores,
)
from .acceleration.layers import accelerate
from .base import Detector

_ACCELERATOR_BATCH = 32
_MOST_PADDING = 0.3  # as a share of a batch's longest clip
_BATCHES_AT_ONCE = 8  # for each core, so that few cores wait for the last clip


class NeededCode(TypedDict):
    """The user's code that a saved model cannot be opened without."""

    model: str | None  # FILE.py:NAME or MODULE:NAME; None for an object that only Python could build
    files: list[str]
    digest: str | None


class Network(Detector):
    """It can be trained and saved as it is built. `prepare` reworks it for scoring alone."""

    model: Any  # takes `inputs(...)` as keywords, and returns something with `logits`
    parameters: int
    revision: str | None = None  # the commit that a Hub model came from
    takes_padding = False  # whether clips of unequal length in one batch score as they do alone
    takes_batches = True
    is_own_code = False  # whether a user wrote its layers, which are then left as they are
    device, batch_size = torch.device("cpu"), 1  # on a CPU a batch only spills out of the cache
    _dtype, _shares_cores = torch.float32, False

    @property
    @abstractmethod
    def output_layer(self) -> tuple[str, nn.Linear] | None:
        """The layer that gives the logits, with its name in `model`."""

    @abstractmethod
    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        """Clips of one length, or of any lengths if `input_samples` or `takes_padding` is set."""

    @abstractmethod
    def settings_digest(self) -> str:
        """Everything but the weights that decides a score."""

    @abstractmethod
    def portable_digest(self) -> str | None:
        """As `settings_digest`, but the same for a saved copy. None if an edit could go unnoticed."""

    def weights_digest(self) -> str:
        return tensors_digest(self.model.state_dict())

    def needed_code(self) -> NeededCode | None:
        return None

    def log_odds(self, logits: Tensor) -> Tensor:
        if logits.shape[1] == 1:
            return logits[:, 0] if self.fake_classes else -logits[:, 0]
        real = [index for index in range(logits.shape[1]) if index not in self.fake_classes]
        return logits[:, list(self.fake_classes)].logsumexp(dim=1) - logits[:, real].logsumexp(dim=1)

    def shift(self, amount: float) -> bool:
        """Add to every score, in the output bias. Returns whether the model has one."""
        if not self.output_layer or (bias := self.output_layer[1].bias) is None:
            return False
        if self.fake_classes:
            bias.data[list(self.fake_classes)] += amount
        else:
            bias.data -= amount
        return True

    def prepare(self) -> Self:
        precision = self.spec.precision
        self.device, self._dtype = choose_device(self.spec.device), getattr(torch, precision)
        check_precision(self.device, precision)
        weights, portable = self.weights_digest(), self.portable_digest()
        self.identity = portable and digest([weights, portable, precision, self.device.type])
        self.provenance = {
            "weights": weights,
            "settings": self.settings_digest(),
            "revision": self.revision,
            "precision": precision,
            "device": self.device.type,
            "input_seconds": self.input_samples and self.input_samples / self.sampling_rate,
        }
        accelerate(self.model, self.device, self._dtype, self.output_layer, self.is_own_code)
        self._runs_foreign_code = not is_thread_safe(self.model)
        self._shares_cores = self.device.type == "cpu" and not self._runs_foreign_code
        if self.device.type != "cpu" and self.takes_batches:
            self.batch_size = _ACCELERATOR_BATCH
        self.clips_at_once = _BATCHES_AT_ONCE * self.batch_size * (core_count() if self._shares_cores else 1)
        return self

    def _score_windows(self, windows: list[Waveform]) -> Scores:
        batches = self._batches([self.input_samples or len(window) for window in windows])
        clips = [[windows[index] for index in batch] for batch in batches]
        if self._shares_cores:
            by_batch = on_cores(self._score_batch, clips, self.device)
        else:  # as one item, which has all the cores that the quota allows
            (by_batch,) = on_cores(lambda whole: list(map(self._score_batch, whole)), [clips], self.device)
        scores = np.empty(len(windows))
        for batch, own in zip(batches, by_batch, strict=True):
            scores[batch] = own
        return scores

    def _batches(self, lengths: list[int]) -> list[list[int]]:
        """Indices of clips that can go together. The longest come first, so that the cores end together."""
        padding = _MOST_PADDING if self.takes_padding else 0
        batches: list[list[int]] = []
        for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
            has_room = batches and len(batches[-1]) < self.batch_size
            if has_room and lengths[index] >= (1 - padding) * lengths[batches[-1][0]]:
                batches[-1].append(index)
            else:
                batches.append([index])
        return batches

    def _score_batch(self, waveforms: list[Waveform]) -> list[float]:
        scores: list[float] = []
        while batch := waveforms[len(scores) : len(scores) + self.batch_size]:
            try:
                scores += self.log_odds(self._logits(self.inputs(batch)).double()).tolist()
            except RuntimeError as error:
                # MPS has no exception type of its own for this.
                if len(batch) == 1 or "out of memory" not in str(error):
                    raise
                self.batch_size = len(batch) // 2
                note(f"Out of memory; continuing with batches of {self.batch_size}.")
        return scores

    def _logits(self, inputs: dict[str, Tensor]) -> Tensor:
        with inference(self.device, self._dtype):
            return self.model(**{name: each.to(self.device) for name, each in inputs.items()}).logits.cpu()


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def tensors_digest(state: Mapping[str, Tensor]) -> str:
    weights = hashlib.sha256()
    for key, tensor in sorted(state.items()):
        weights.update(key.encode())
        weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return weights.hexdigest()[:24]
