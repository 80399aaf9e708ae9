"""A torch classifier as a detector."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from foice_dataset.audio import RATE, Waveform
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from .acceleration.cores import core_count, is_thread_safe, on_cores
from .acceleration.int8 import Int8Linear
from .acceleration.linear import has_onednn
from .classifiers.base import Classifier
from .inputs import at_rate, mean_over_windows
from .options import LoadOptions

_ACCELERATOR_BATCH = 32
_MOST_PADDING = 0.3  # as a share of a batch's longest clip
_BATCHES_AT_ONCE = 8  # for each core, so that few cores wait for the last clip


class TorchDetector:
    """A classifier made ready to score. It takes over the model, which can then not be trained or saved."""

    def __init__(self, classifier: Classifier, options: LoadOptions) -> None:
        self.device, self._dtype = choose_device(options.device), getattr(torch, options.precision)
        if options.precision == "bfloat16" and lacks_fast_bfloat16(self.device):
            note("This processor has no fast bfloat16, so float32 is likely to be quicker.")
        if options.precision == "int8":
            _check_int8(self.device)
        self.name = classifier.name
        self.output = "log_odds" if classifier.declares_scale else None
        self.sampling_rate = classifier.sampling_rate
        self.input_samples = classifier.input_samples
        self.parameters = classifier.count_parameters()
        self.generators_seen = classifier.generators_seen
        provenance = {
            "weights": classifier.weights_digest(),
            "settings": classifier.settings_digest(),
            "revision": classifier.revision,
            "precision": options.precision,
            "device": self.device.type,
            "input_seconds": self.input_samples and self.input_samples / self.sampling_rate,
        }
        self.provenance = provenance if classifier.is_identified else None
        # The weights and the code tell the revision, which a stored copy does not record.
        identity = [provenance["weights"], classifier.identity(), options.precision, self.device.type]
        self.foice_identity = identity if classifier.is_identified else None
        # On a CPU a batch only spills out of the cache.
        self.batch_size = 1 if self.device.type == "cpu" else _ACCELERATOR_BATCH
        self._classifier = classifier
        classifier.accelerate(self.device, self._dtype)
        if options.precision == "int8" and Int8Linear not in map(type, classifier.model.modules()):
            note(f"{self.name} has no layers that int8 would speed up, so it runs in float32.")
        self._shares_cores = self.device.type == "cpu" and is_thread_safe(classifier.model)

    @property
    def foice_clips_at_once(self) -> int:
        return _BATCHES_AT_ONCE * self.batch_size * (core_count() if self._shares_cores else 1)

    def score(self, waveforms: Sequence[Any], sampling_rate: int = RATE) -> Scores:
        """Float64 log-odds of fake for each mono waveform, from the detector's published input."""
        clips = at_rate(waveforms, sampling_rate, self.sampling_rate)
        if self._classifier.reads_opening_only:
            return self._score(clips)
        return mean_over_windows(self._score, clips, self.sampling_rate, self.input_samples)

    def _score(self, waveforms: list[Waveform]) -> Scores:
        batches = self._batches([self.input_samples or len(waveform) for waveform in waveforms])
        clips = [[waveforms[index] for index in batch] for batch in batches]
        if self._shares_cores:
            by_batch = on_cores(self._score_batch, clips)
        else:  # as one item, which has all the cores that the quota allows
            (by_batch,) = on_cores(lambda whole: list(map(self._score_batch, whole)), [clips])
        scores = np.empty(len(waveforms))
        for batch, own in zip(batches, by_batch, strict=True):
            scores[batch] = own
        return scores

    def _batches(self, lengths: list[int]) -> list[list[int]]:
        """Indices of clips that can go together. The longest come first, so that the cores end together."""
        padding = _MOST_PADDING if self._classifier.takes_padding else 0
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
                logits = self._logits(self._classifier.inputs(batch))
                scores += self._classifier.log_odds(logits.cpu().double()).tolist()
            except RuntimeError as error:
                # MPS has no exception type of its own for this.
                if len(batch) == 1 or "out of memory" not in str(error):
                    raise
                self.batch_size = len(batch) // 2
                note(f"Out of memory; going on with batches of {self.batch_size}.")
        return scores

    def _logits(self, inputs: dict[str, Tensor]) -> Tensor:
        return infer(self._classifier.model, inputs, self.device, self._dtype)


def infer(model: Any, inputs: dict[str, Tensor], device: torch.device, dtype: torch.dtype) -> Tensor:
    # cuDNN would otherwise round float32 to TF32.
    is_cuda = device.type == "cuda"
    exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if is_cuda else nullcontext()
    with torch.inference_mode(), exact, torch.autocast(device.type, torch.bfloat16, dtype == torch.bfloat16):
        return model(**{name: tensor.to(device) for name, tensor in inputs.items()}).logits


def choose_device(name: str | None) -> torch.device:
    if name in (None, "cuda") and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}"
    try:
        return torch.empty(0, device=name or ("mps" if torch.backends.mps.is_available() else "cpu")).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"The device {name!r} is not available here; try cpu.") from None


def _check_int8(device: torch.device) -> None:
    if not has_onednn():
        raise InputError("int8 needs an x86 processor; use --precision float32.")
    if device.type != "cpu":
        raise InputError(
            f"int8 runs on a CPU, and not on {device}; add --device cpu, or use --precision bfloat16."
        )


def lacks_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return not torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):  # before 2.11, torch cannot tell
        return False
    features = torch.cpu.get_capabilities()
    return not any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
