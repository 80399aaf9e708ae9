"""A torch model that can be scored, trained and saved."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from foice_dataset.audio import Waveform


class NeededCode(TypedDict):
    """The user's code that a saved model cannot be opened without."""

    model: str | None  # FILE.py:NAME or MODULE:NAME; None for an object that only Python could build
    files: list[str]
    digest: str | None


class Classifier(ABC):
    name: str
    model: Any  # takes `inputs(...)` as keywords, and returns something with `logits`
    fake_classes: tuple[int, ...]  # all others are real
    sampling_rate: int
    input_samples: int | None  # the most that it takes of a clip
    generators_seen: list[str]
    revision: str | None = None  # the commit that a Hub model came from
    reads_opening_only = False  # whether its published input is one window, however long the clip
    declares_scale = True  # False where a single output may or may not be log-odds
    takes_padding = False  # whether clips of unequal length in one batch score as they do alone
    is_identified = True  # whether the digests cover all that decides a score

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

    def identity(self) -> str:
        """As `settings_digest`, but the same for a saved copy."""
        return self.settings_digest()

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a detector that opens with no options."""

    def accelerate(self, device: torch.device, dtype: torch.dtype) -> None:
        """Rework the model for inference. It can then no longer be trained or saved."""
        self.model.eval().requires_grad_(False).to(device)
        if dtype != torch.float32 and self.output_layer:
            from ..acceleration.linear import Float32Linear

            # Logits in bfloat16 have so few values that clips would tie.
            name, layer = self.output_layer
            self.model.set_submodule(name, Float32Linear(layer))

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

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())

    def weights_digest(self) -> str:
        return tensors_digest(self.model.state_dict())


def tensors_digest(state: Mapping[str, Tensor]) -> str:
    weights = hashlib.sha256()
    for key, tensor in sorted(state.items()):
        weights.update(key.encode())
        weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return weights.hexdigest()[:24]
