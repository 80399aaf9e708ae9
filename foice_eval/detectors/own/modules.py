"""A user's `nn.Module` that takes a batch of waveforms, as a classifier."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from foice_dataset.audio import Waveform
from foice_dataset.support.files import digest

from ..acceleration.linear import pack_linear_layers
from ..classifiers.base import Classifier, NeededCode
from ..classifiers.state_dicts import unshared
from ..inputs import fitted, trial_signal
from ..options import LoadOptions
from ..torch_detector import choose_device
from .code import Code, users_code
from .description import Description
from .identity import held_values
from .imports import Imports
from .outputs import ABOVE_0, BELOW_1, Reading, by_clip, chosen
from .storing import absolute_reference, store


class Output(NamedTuple):
    logits: Tensor


class Adapted(nn.Module):
    """Called as a `transformers` model is."""

    def __init__(self, network: nn.Module, description: Description, imports: Imports) -> None:
        super().__init__()
        self.network, self.description, self.imports = network, description, imports

    def forward(self, input_values: Tensor) -> Output:
        with self.imports.active():
            values = chosen(self.network(input_values), self.description)
        return Output(by_clip(values, len(input_values), self.description.source))

    def state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        return unshared(super().state_dict(*arguments, **keywords))  # the Trainer saves it as it comes


class ModuleClassifier(Classifier):
    """It takes over the module. `code` is None where the module's classes are in no file."""

    python_object: str | None = None  # set where only this process can build the module again

    def __init__(
        self, network: nn.Module, description: Description, code: Code | None, options: LoadOptions
    ) -> None:
        self.description = description = description.with_attributes_of(network)
        self.code, self.name = code, description.shown_name
        self.sampling_rate, self.input_samples = description.rate, description.input_samples
        self.generators_seen = description.generators_seen or []
        self.reads_opening_only, self.is_identified = self.input_samples is not None, code is not None
        # Before it runs, since a `forward` may keep what it computed.
        self._attributes = digest([_attributes(part) for part in network.modules()])
        self.model = Adapted(network, description, code.imports if code else Imports())
        self.model.float().eval().to(choose_device(options.device))
        example, self._output_layer = self._trial()
        labels = getattr(getattr(network, "config", None), "id2label", None)
        self._reading = Reading.of(example.numpy(), description, options, labels)
        self.fake_classes, self.declares_scale = self._reading.fake_classes, self._reading.declares_scale
        # Only its scores show what else was done to an object in Python, such as adding a hook.
        self._behaviour = None if description.model else [f"{value:.4g}" for value in example[0]]

    @property
    def output_layer(self) -> tuple[str, nn.Linear] | None:
        return self._output_layer

    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        batch = np.stack([fitted(waveform, self.input_samples) for waveform in waveforms])
        return {"input_values": torch.from_numpy(batch)}

    def accelerate(self, device: torch.device, dtype: torch.dtype) -> None:
        super().accelerate(device, dtype)
        if dtype == torch.int8:  # otherwise a user's layers stay as they are
            pack_linear_layers(self.model, dtype)

    def log_odds(self, logits: Tensor) -> Tensor:
        self._reading.check(logits.detach())
        if not self._reading.is_probability:
            return super().log_odds(logits)
        # In training, float32 needs a floor whose gradient it can hold.
        logs = logits.clamp(ABOVE_0 if logits.dtype == torch.float64 else BELOW_1).log()
        return super().log_odds(logs if logits.shape[1] > 1 else logs - (1 - logits).clamp(BELOW_1).log())

    def shift(self, amount: float) -> bool:
        """Undone if what follows the last linear layer changes its effect."""
        before = self.trial_score()
        if not super().shift(amount):
            return False
        if abs(self.trial_score() - before - amount) < 1e-3:
            return True
        super().shift(-amount)
        return False

    def settings_digest(self) -> str:
        code = self.code and [self.code.digest, self.code.inputs]
        settings = self.declared(self.description).settings
        return digest([code, settings, self._attributes, self._behaviour])

    def declared(self, description: Description) -> Description:
        return self._reading.declared_in(description)

    def save(self, folder: Path) -> None:
        description = replace(self.declared(self.description), generators_seen=self.generators_seen)
        code = None if self.python_object else self.code
        store(self.model.network, description, code, folder, self.python_object)

    def needed_code(self) -> NeededCode:
        return {
            "model": absolute_reference(self.description),
            "files": [str(file) for file in self.code.files] if self.code else [],
            "digest": self.code.digest if self.code else None,
        }

    def trial_score(self) -> float:
        return float(self.log_odds(self._trial()[0]))

    def _trial(self) -> tuple[Tensor, tuple[str, nn.Linear] | None]:
        """Its output for one clip, and the linear layer that last gave as many values for that clip."""
        calls = []

        def keep(name: str, layer: nn.Linear, inputs: Any, output: Tensor) -> None:
            calls.append((name, layer, output.shape))

        tensors = [*self.model.parameters(), *self.model.buffers()]
        signal = torch.from_numpy(trial_signal(self.sampling_rate, self.input_samples))[None]
        failure = f"{self.description.source} failed on a waveform of shape {tuple(signal.shape)}"
        with ExitStack() as hooks, torch.no_grad(), users_code(f"{failure}; check `input_samples`"):
            for name, layer in self.model.named_modules():
                if type(layer) is nn.Linear:
                    hooks.enter_context(layer.register_forward_hook(partial(keep, name)))
            logits = self.model.eval()(signal.to(tensors[0].device if tensors else "cpu")).logits
        layers = [(name, layer) for name, layer, shape in calls if shape == logits.shape]
        return logits.cpu().double(), layers[-1] if layers else None


def _attributes(part: nn.Module) -> Any:
    """What a module holds beside its state dict, such as a gain or a filter bank."""
    plain = {key: value for key, value in vars(part).items() if key[0] != "_" and key != "training"}
    return [type(part).__name__, held_values(plain), held_values(dict(part.named_buffers(recurse=False)))]
