"""A user's `nn.Module`, or a `transformers` model in memory, as a network."""

import copy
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
from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...models.state_dicts import copy_of, load_checkpoint, unshared
from ..acceleration.devices import choose_device, on_cores
from ..description import STORED, Description
from ..network import NeededCode, Network, count_parameters, tensors_digest
from ..seeding import seeded
from ..spec import DetectorSpec
from .code import REMEMBERED, Code, users_code
from .imports import Imports
from .outputs import ABOVE_0, BELOW_1, DescribedDetector, choose_output, one_row_each
from .storing import absolute_reference, cannot_store, code_of_module, rebuild, store


class _Output(NamedTuple):
    logits: Tensor


class Wrapped(nn.Module):
    """Called as a `transformers` model is."""

    has_channel_axis = False

    def __init__(self, network: nn.Module, name: str, output_index: Any, imports: Imports) -> None:
        super().__init__()
        self.network, self.name, self.output_index, self.imports = network, name, output_index, imports

    def forward(self, input_values: Tensor) -> _Output:
        with self.imports.active():
            returned = self.network(input_values[:, None] if self.has_channel_axis else input_values)
        values = choose_output(returned, self.output_index, self.name)
        return _Output(one_row_each(values, len(input_values), self.name))

    def state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        # The Trainer saves it as it comes.
        return unshared(super().state_dict(*arguments, **keywords))


class ModuleNetwork(DescribedDetector, Network):
    """It takes over the module. `code` is None where the module's classes are in no file."""

    is_own_code = True
    _python_object: str | None = None  # set where only this process can build the module again

    def __init__(self, spec: DetectorSpec, description: Description, network: Any, code: Code | None) -> None:
        super().__init__(spec, description.with_attributes_of(network, spec.name))
        self._code, self.device = code, choose_device(spec.device)
        imports = code.imports if code else Imports()
        self.model = Wrapped(network, self.name, self.description.output_index, imports).float().eval()
        self._find_input_shape()
        example, self._output_layer = self._trial()
        self._learn_format(example.numpy(), getattr(getattr(network, "config", None), "id2label", None))
        self.parameters = count_parameters(network)
        # Only its scores show what else it depends on, such as a configuration file or a hook.
        self._behaviour = [f"{value:.4g}" for value in example[0]]

    @property
    def output_layer(self) -> tuple[str, nn.Linear] | None:
        return self._output_layer

    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        return {"input_values": torch.from_numpy(np.stack(list(map(self.description.preprocess, waveforms))))}

    def log_odds(self, logits: Tensor) -> Tensor:
        if (shares := self._probabilities(logits)) is None:
            return super().log_odds(logits)
        # In training, float32 needs a floor whose gradient it can hold.
        logs = shares.clamp(ABOVE_0 if shares.dtype == torch.float64 else BELOW_1).log()
        return super().log_odds(logs if self._columns != 1 else logs - (1 - shares).clamp(BELOW_1).log())

    def trial_score(self, seed: int = 0) -> float:
        return float(self.log_odds(self._trial(seed=seed)[0]))

    def refuse_changed_code(self) -> None:
        saved = self.description.stored.trial_score if self.description.stored else None
        is_as_saved = not self.spec.overrides and not self.spec.overrides_classes
        if saved is not None and is_as_saved and not np.isclose(self.trial_score(), saved, 1e-3, 1e-2):
            raise InputError(
                f"{self.name} scores differently than when it was saved, so its code has changed. Restore "
                f"the code, or accept the change by deleting `trial_score` in {self.description.file}.",
                "changed_code",
            )

    def shift(self, amount: float) -> bool:
        """Undone if what follows the last linear layer changes its effect."""
        before = self.trial_score()
        if not super().shift(amount):
            return False
        if abs(self.trial_score() - before - amount) < 1e-3:
            return True
        super().shift(-amount)
        return False

    def weights_digest(self) -> str:
        return tensors_digest(self.model.network.state_dict(prefix="network."))

    def settings_digest(self) -> str:
        return digest([self._code and self._code.digest, self._scoring_settings(), self._behaviour])

    def portable_digest(self) -> str | None:
        return self.settings_digest() if self._code else None

    def needed_code(self) -> NeededCode:
        reference, code = absolute_reference(self.description), self._code
        return {
            "model": reference and shareable_path(reference),
            "files": [shareable_path(file) for file in code.files] if code else [],
            "digest": code.digest if code else None,
        }

    def make_storable(self, remember: bool) -> None:
        super().make_storable(remember)
        if self.description.model or self._python_object:
            return
        network, plain = self.model.network, DetectorSpec(None, name=self.name, device="cpu")
        again = rebuild(self, network, plain, self._full_description())
        if again and repr(again.model.network) == repr(network):
            self.description, self._code = again.description, again._code
            return
        if not remember:
            raise cannot_store(network)
        self._python_object = f"{type(network).__name__}-{digest([repr(network), self.settings_digest()])}"
        REMEMBERED[self._python_object] = _copy(network, self.name).cpu()
        note(
            f"{self.name} cannot be rebuilt from its class alone. To open its checkpoint in another process, "
            f"add `model` and `arguments` to the {STORED} there."
        )

    def save(self, folder: Path) -> None:
        score = self.trial_score()
        is_repeatable = np.isclose(score, self.trial_score(seed=1), atol=1e-4)  # or it differs by device
        facts: dict[str, Any] = {"trial_score": score if is_repeatable else None}
        facts |= {"python_object": self._python_object} if self._python_object else {}
        store(self, self.model.network, self._full_description(), folder, **facts)

    def _find_input_shape(self) -> None:
        """With or without a channel axis. A convolution reads a single clip as a channel, so try two."""
        on_cores(self.model.to, [self.device], self.device)
        failures = []
        for clips in (2, 1):
            for self.model.has_channel_axis in (False, True):
                try:
                    together, alone = self._trial(clips)[0], self._trial()[0]
                except InputError as error:
                    failures.append(error)
                    continue
                if together.shape[1] == alone.shape[1]:
                    # Some normalise over the whole batch, and a score must not depend on its batch-mates.
                    self.takes_batches = clips > 1 and torch.allclose(together[:1], alone, 1e-3, 1e-4)
                    return
        # A model that ran and gave an unusable output says more than one that did not run.
        raise min(failures[-2:], key=lambda error: error.code == "cannot_load")

    def _trial(self, clips: int = 1, seed: int = 0) -> tuple[Tensor, tuple[str, nn.Linear] | None]:
        """Its output for noise, and the linear layer that last gave as many values."""
        calls = []

        def keep(name: str, layer: nn.Linear, inputs: Any, output: Tensor) -> None:
            calls.append((name, layer, output.shape))

        # Training may have moved it.
        device = next(
            (each.device for each in (*self.model.parameters(), *self.model.buffers())), self.device
        )
        noise = self._noise()
        batch = self.inputs([noise, 3 * noise[::-1]][:clips])["input_values"]
        length = f"{batch.shape[1]:,} samples (`input_samples`)"
        failure = f"{self.name} failed on {length}, with or without a channel axis"
        with ExitStack() as hooks, torch.no_grad(), seeded(seed), users_code(failure):
            for name, layer in self.model.eval().named_modules():
                if type(layer) is nn.Linear:
                    hooks.enter_context(layer.register_forward_hook(partial(keep, name)))
            (logits,) = on_cores(lambda each: self.model(each.to(device)).logits.cpu(), [batch], device)
        layers = [(name, layer) for name, layer, shape in calls if shape == logits.shape]
        return logits.double(), layers[-1] if layers else None


def open_module(spec: DetectorSpec, description: Description, module: Any, code: Code | None) -> Network:
    """A module that others may hold is copied, so that theirs keeps its mode, weights and device."""
    module = _unwrap(module) if code is None else module
    if code is None or not code.imports.roots:
        module = _copy(module, spec.name)
    inner = module.get_base_model() if hasattr(module, "merge_and_unload") else module
    is_stock = type(inner).__module__.startswith(("transformers.", "foice_eval.models."))
    # A stock classifier gets its feature extractor, unless the user describes its input and output.
    if is_stock and not description.replace(generators_seen=None).stated:
        return _as_pretrained(spec, module, None)
    return ModuleNetwork(spec, description, module, code or code_of_module(module))


def open_with_extractor(spec: DetectorSpec, model: Any, extractor: Any) -> Network:
    return _as_pretrained(spec, _copy(_unwrap(model), spec.name), extractor)


def open_remembered(spec: DetectorSpec, description: Description) -> Network:
    """A stored module that has no code to name opens only in the process that stored it."""
    key = (description.stored and description.stored.python_object) or ""
    if key not in REMEMBERED:
        raise InputError(
            f"{spec.name} needs the code of a module that was made in Python. "
            f"Add `model: FILE.py:NAME` and any `arguments` to {description.folder / STORED}.",
            "missing_code",
        )
    network = _copy(REMEMBERED[key], spec.name)
    load_checkpoint(network, description.path(str(description.checkpoint)), spec.name)
    return ModuleNetwork(spec, description, network, code_of_module(network))


def _as_pretrained(spec: DetectorSpec, model: Any, extractor: Any) -> Network:
    from ..pretrained import PretrainedNetwork, read_extractor

    if hasattr(model, "merge_and_unload"):
        model = model.merge_and_unload().requires_grad_(True)
    is_stock = type(model).__module__.startswith("transformers.")
    if not hasattr(model, "config") or (is_stock and not type(model).__name__.endswith("Classification")):
        message = f"{spec.name} is a {type(model).__name__}; expected a model for audio classification."
        raise InputError(message, "not_a_detector")
    try:
        extractor = extractor or read_extractor(replace(spec, source=model.name_or_path), model)
    except (OSError, ValueError):
        raise InputError(
            f"Cannot find the feature extractor of {spec.name}. Pass the pair (model, feature_extractor), or "
            "set `sampling_rate` if the model takes the samples as they are.",
            "no_extractor",
        ) from None
    return PretrainedNetwork(spec, model.float().eval().cpu(), copy.deepcopy(extractor))


def _unwrap(module: Any) -> Any:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    return getattr(module, "_orig_mod", module)  # from `torch.compile`


def _copy(module: Any, name: str) -> Any:
    with users_code(f"Cannot copy {name}"):
        return copy_of(module)
