"""`retain` fine-tuning, which holds a network close to its base on all audio but the target's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from foice_dataset.audio import RATE, Waveform, decode, encode, power, unclipped
from foice_dataset.clips import REAL, StoredClip
from foice_dataset.generators import griffin_lim, linear_prediction
from foice_dataset.storage import BuiltDataset
from foice_dataset.support.files import seed_from
from foice_dataset.support.outputs import Output
from foice_dataset.support.progress import track
from foice_eer_metric.problems import InputError, option

from ..detectors.names import has_seen
from ..detectors.network import Network
from ..detectors.pretrained import BareEncoder
from ..detectors.spec import DetectorSpec
from ..models.state_dicts import copy_of
from .data import TrainingData, sample
from .methods import Settings
from .networks import load_base, train_network
from .trainer import UNLABELLED, DetectorTrainer

_DISTILLATION_WEIGHT = 20.0
_REAL_QUANTILE = 0.99
_RESYNTHESISED_CLIPS = 128  # for each vocoder
_RESYNTHESISED_SECONDS = 6


def train_retain(spec: DetectorSpec, dataset: BuiltDataset, settings: Settings, output: Output) -> None:
    try:
        network = load_base(spec, settings)
    except BareEncoder:
        message = f"{spec.name} is a bare encoder, with nothing to retain; use {option('method', 'plain')}."
        raise InputError(message, "bare_encoder") from None
    replay = dataset.find_generators(settings.names("replay"), "train")
    if settings.options["replay"] is None:
        seen = [*network.generators_seen, *settings.seen]
        replay = [name for name in dataset.generators("train") if has_seen(name, seen, True)]
    settings = settings.with_options(replay=[name for name in replay if name not in settings.on])
    train_network(network, dataset, settings, output, RetainTrainer)


def _griffin_lim(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    bands, n_fft = int(rng.choice([64, 80, 128])), int(rng.choice([512, 1024]))
    return griffin_lim(waveform, int(rng.integers(2**31)), bands, n_fft, iterations=int(rng.integers(8, 33)))


def _linear_prediction(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    return linear_prediction(
        waveform, int(rng.integers(2**31)), int(rng.integers(16, 41)), rng.uniform(0, 0.3)
    )


# Named apart from any generator of the dataset, whose clips do carry labels.
VOCODERS = {"resynthesis/griffinlim": _griffin_lim, "resynthesis/lpc": _linear_prediction}


class RetainTrainer(DetectorTrainer):
    """Learns the target, while on all other audio the encoder must still give what the base's gives.

    That other audio is the real clips, replayed generators, and vocoded copies of the real clips. The
    copies take the base's own scores as their labels: taught as fakes, they erased other knowledge.
    """

    def __init__(self, network: Network, data: TrainingData, settings: Settings, folder: Path) -> None:
        self.teacher = copy_of(network.model).eval().requires_grad_(False)
        resynthesised = {name: list(_resynthesise(data.train[REAL], name)) for name in VOCODERS}
        super().__init__(network, replace(data, train=data.train | resynthesised), settings, folder)
        # One condition sets the threshold. The worst of several would lift it above the clean fakes.
        first = min(settings.names("conditions"), key=lambda name: (name != "clean", name))
        self.sets_threshold = [not clip.label and clip.condition == first for clip in self.validation_clips]
        self.teacher.to(self.args.device)
        self.is_target = torch.tensor(
            [name in settings.on for name in self.generators], device=self.args.device
        )
        self.is_copy = torch.tensor([name in VOCODERS for name in self.generators], device=self.args.device)

    @staticmethod
    def shares(settings: Settings) -> dict[str, float]:
        groups: list[tuple[Any, float]] = [(settings.on, 0.5), (VOCODERS, 0.5)]
        if replay := settings.names("replay"):
            groups = [(settings.on, 0.4), (replay, 0.3), (VOCODERS, 0.3)]
        return {name: share / len(names) for names, share in groups for name in names}

    def loss_and_logits(self, model: Any, sources: Tensor, features: dict[str, Any]) -> tuple[Tensor, Tensor]:
        # Dropout or fresh batch statistics would look like drift. cuDNN trains an RNN only in training mode.
        for module in self.network.model.modules():
            module.training = isinstance(module, nn.RNNBase)
        is_copy, is_kept = self.is_copy[sources], ~self.is_target[sources]
        with self._encodings(self.network.model) as ours, self._encodings(self.teacher) as theirs:
            labelled, logits = super().loss_and_logits(
                model, sources.masked_fill(is_copy, UNLABELLED), features
            )
            with torch.no_grad():
                taught = self.network.log_odds(self.teacher(**features).logits.float()).sigmoid()
        imitation = F.binary_cross_entropy_with_logits(
            self.network.log_odds(logits), taught, reduction="none"
        )
        drift = F.mse_loss(ours[0][is_kept], theirs[0][is_kept]) / theirs[0].square().mean()
        loss = (
            labelled * (~is_copy).float().mean() + (imitation * is_copy).mean() + _DISTILLATION_WEIGHT * drift
        )
        return loss, logits

    def fit(self) -> dict[str, Any]:
        super().fit()
        return {"threshold_shift": self._recalibrate()}

    def _recalibrate(self) -> float:
        """Move log-odds 0 halfway to the upper edge of the real validation clips, in the output bias.

        Unfamiliar fakes score between real speech and the trained fakes, so this catches more of them.
        Going the whole way gives too many false alarms for new speakers and in noise.
        """
        shift = 0.5 * float(np.quantile(self.validation_scores()[self.sets_threshold], _REAL_QUANTILE))
        return shift if self.network.shift(-shift) else 0.0

    @contextmanager
    def _encodings(self, model: Any) -> Iterator[list[Tensor]]:
        """Collects what the encoder gives, or else what the output layer takes, or else the logits."""
        encodings: list[Tensor] = []

        def keep(values: Any) -> None:
            encodings.append((values if isinstance(values, Tensor) else values[0]).float())

        if not self.network.is_own_code:
            name = getattr(model, "encoder_name", "encoder")
            encoder = model.base_model if model.base_model is not model else getattr(model, name, model)
            hook = encoder.register_forward_hook(lambda _, inputs, output: keep(output))
        elif layer := self.network.output_layer:
            hook = model.get_submodule(layer[0]).register_forward_pre_hook(lambda _, inputs: keep(inputs))
        else:
            hook = model.register_forward_hook(lambda _, inputs, output: keep(output))
        with hook:
            yield encodings


def _resynthesise(real: list[StoredClip], vocoder: str) -> Iterator[StoredClip]:
    clips = sample(real, _RESYNTHESISED_CLIPS)
    for clip in track(clips, "Resynthesising", len(clips)):
        waveform = decode(clip.audio)[: _RESYNTHESISED_SECONDS * RATE]
        made = VOCODERS[vocoder](waveform, np.random.default_rng(seed_from(clip.id)))
        level = np.float32(np.sqrt(power(waveform) / max(power(made), 1e-20)))
        yield replace(clip, audio=encode(unclipped(made * level)), label=1, generator=vocoder)
