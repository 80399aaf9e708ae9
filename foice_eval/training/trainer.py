"""The `Trainer`, with balanced batches, our labels, the paper's losses and sharpness-aware steps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from foice_dataset.audio import RATE, Waveform, decode, resample
from foice_dataset.clips import REAL, StoredClip
from foice_dataset.conditions import Condition
from foice_dataset.support import processes
from foice_dataset.support.progress import track
from foice_eer_metric import measure
from foice_eer_metric.inputs import Scores
from foice_eer_metric.problems import InputError, option

from ..detectors.acceleration.devices import choose_device
from ..detectors.network import Network
from ..detectors.pretrained import quiet_transformers
from ..models.base import WaveformClassifier
from .data import TRAINING_SECONDS, Augmentation, Pools, TrainingData, augmentations, clips_in
from .methods import Settings

Item = list[tuple[Waveform, str]]  # clips that stay in one batch, each with its generator

UNLABELLED = -100  # the value that cross-entropy ignores
_VALIDATIONS = 3


@dataclass(frozen=True)
class Draws:
    """Pairs of a real clip and a fake. A pair depends on its index alone, so a resumed run sees the same."""

    pools: Pools
    shares: dict[str, float]  # of the fakes, by generator
    network: Network
    length: int
    seed: int
    augmentations: Sequence[Augmentation] = ()

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Item:
        rng = np.random.default_rng([self.seed, index])
        generator = str(rng.choice(list(self.shares), p=list(self.shares.values())))
        # One for both, so that it tells nothing of the class. Half of the pairs stay as they are.
        condition = None
        if self.augmentations and rng.random() < 0.5:
            condition = self.augmentations[int(rng.integers(len(self.augmentations)))].draw(rng)
        return [(self._crop(name, condition, rng), name) for name in (REAL, generator)]

    def _crop(self, generator: str, condition: Condition | None, rng: np.random.Generator) -> Waveform:
        pool, rate = self.pools[generator], self.network.sampling_rate
        waveform = decode(pool[rng.integers(len(pool))].audio, rate)
        length = _crop_samples(self.network)
        start = rng.integers(max(len(waveform) - length, 0) + 1)
        crop = waveform[start : start + length]
        if condition:
            changed = condition.apply(resample(crop, rate, RATE), "a training clip", int(rng.integers(2**63)))
            crop = resample(changed, RATE, rate)
        # A model of fixed input fills a short clip in its own way. For the others a batch must be even.
        return crop if self.network.input_samples else np.resize(crop, length)


class OneDeviceArguments(TrainingArguments):
    """One device for each process.

    With several GPUs and no launcher, the `Trainer` would multiply the batch sizes and use `DataParallel`.
    """

    _chosen: torch.device | None = None

    def use(self, device: torch.device) -> None:
        self._chosen = device
        torch.cuda.set_device(device)  # where `accelerate` puts the model and the batches

    @property
    def device(self) -> torch.device:
        return self._chosen or super().device

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class DetectorTrainer(Trainer):
    """In a batch, "sources" holds each clip's place in `generators`, where real is 0."""

    def __init__(self, network: Network, data: TrainingData, settings: Settings, folder: Path) -> None:
        shares, device = self.shares(settings), choose_device(network.spec.device)
        self.network, self.validation_clips = network, clips_in(data.validation)
        self.generators = [REAL, *shares]
        self.is_mixed_precision = network.spec.precision == "bfloat16"
        pairs, steps = settings.options["batch_size"] // 2, settings.options["steps"] or 0
        # Often enough that an interruption loses little, however long the run.
        interval = min(-(-steps // _VALIDATIONS), 500)
        arguments = OneDeviceArguments(
            str(folder),
            max_steps=steps,
            per_device_train_batch_size=pairs,
            per_device_eval_batch_size=1,  # clips differ in length, and padding would change their scores
            learning_rate=settings.options["learning_rate"] or 0,
            warmup_steps=steps // 10,
            seed=settings.seed,
            eval_strategy="steps",
            eval_steps=interval,
            save_steps=interval,
            save_total_limit=1,
            load_best_model_at_end=True,
            metric_for_best_model="selection",
            greater_is_better=False,
            label_names=["sources"],
            remove_unused_columns=False,
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
            use_cpu=device.type == "cpu",
            dataloader_pin_memory=False,
            ddp_find_unused_parameters=True,  # layer drop leaves some out of each step
        )
        if device.type == "cuda" and processes.count() == 1:
            arguments.use(device)
        if not network.is_own_code:  # a user's code may count on the usual layout
            network.model.to(memory_format=torch.channels_last)  # AASIST's convolutions run faster so
        length, augmented = steps * pairs * processes.count(), augmentations(settings.names("augment"))
        super().__init__(
            network.model,
            arguments,
            self._collate,
            Draws(data.train, shares, network, length, settings.seed, augmented),
            [_opening(clip, network) for clip in self.validation_clips],
            compute_metrics=lambda output: _validation_figures(*output),
            callbacks=[_Progress(f"Fine-tuning ({settings.method})")],
        )
        self.remove_callback(PrinterCallback)

    @staticmethod
    def shares(settings: Settings) -> dict[str, float]:
        """How the fake half of the batches is divided among generators."""
        return dict.fromkeys(settings.on, 1 / len(settings.on))

    def fit(self) -> dict[str, Any]:
        """Train or resume, ending on the best checkpoint. Returns any settings that were found on the way."""
        # The Trainer writes this file last, so a checkpoint that a kill cut short is passed over.
        states = Path(str(self.args.output_dir)).glob("checkpoint-*/trainer_state.json")
        finished = [path.parent for path in states if path.read_text().rstrip().endswith("\n}")]
        latest = max(finished, key=lambda folder: int(folder.name.split("-")[1]), default=None)
        with quiet_transformers():
            self.train(resume_from_checkpoint=str(latest) if latest else None)
        return {}

    def validation_scores(self) -> Scores:
        """The log-odds of `validation_clips` under the present weights."""
        with quiet_transformers():
            return np.asarray(self.predict(self.eval_dataset).predictions, float)  # type: ignore[arg-type]

    def _collate(self, items: Sequence[Item]) -> dict[str, Any]:
        waveforms, names = zip(*(clip for item in items for clip in item), strict=True)
        sources = torch.tensor([self.generators.index(name) for name in names])
        return {**self.network.inputs(waveforms), "sources": sources}

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(self.args.device.type, torch.bfloat16, enabled=self.is_mixed_precision):
            return self.loss_and_logits(model, *_split_inputs(inputs))[0]

    def loss_and_logits(self, model: Any, sources: Tensor, features: dict[str, Any]) -> tuple[Tensor, Tensor]:
        is_fake, is_labelled = sources > 0, sources != UNLABELLED
        if not isinstance(self.network.model, WaveformClassifier):
            logits = model(**features).logits.float()
            log_odds, targets = self.network.log_odds(logits[is_labelled]), is_fake[is_labelled].float()
            return nn.functional.binary_cross_entropy_with_logits(log_odds, targets), logits
        (fake_class,) = self.network.fake_classes
        labels = {"labels": torch.where(is_fake, fake_class, 1 - fake_class)}
        if names := self.network.model.config.generator_names:
            classes = sources.new_tensor(generator_classes(self.generators, names))
            labels["generator_labels"] = classes[sources.clamp(min=0)]
        output = model(
            **features, **{name: each.where(is_labelled, UNLABELLED) for name, each in labels.items()}
        )
        return output.loss, output.logits.float()

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        loss = super().training_step(model, inputs, *args, **kwargs)
        if radius := getattr(self.model, "sharpness_radius", 0):
            with sharpness_aware(model, radius):
                super().training_step(model, inputs, *args, **kwargs)
        return loss

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        sources, features = _split_inputs(self._prepare_inputs(inputs))
        with torch.no_grad():
            return None, self.network.log_odds(model(**features).logits), sources


def generator_classes(generators: Sequence[str], names: Sequence[str]) -> list[int]:
    """A generator that the head knows keeps its class. New ones take the others in turn."""
    known = [names.index(name.lower()) if name.lower() in names else None for name in generators]
    free = cycle([index for index in range(1, len(names)) if index not in known] or range(1, len(names)))
    return [next(free) if index is None else index for index in known]


def _crop_samples(network: Network) -> int:
    return network.input_samples or TRAINING_SECONDS * network.sampling_rate


def _opening(clip: StoredClip, network: Network) -> Item:
    return [(decode(clip.audio, network.sampling_rate)[: _crop_samples(network)].copy(), clip.generator)]


def _split_inputs(inputs: dict[str, Any]) -> tuple[Tensor, dict[str, Any]]:
    return inputs["sources"], {name: value for name, value in inputs.items() if name != "sources"}


def _validation_figures(scores: Any, sources: Any) -> dict[str, float]:
    if not np.isfinite(scores).all():
        message = f"Training diverged, and the scores are NaN; try a lower {option('learning_rate')}."
        raise InputError(message, "diverged")
    against_real = [np.isin(sources, (0, source)) for source in np.unique(sources[sources > 0])]
    figures: list[Any] = [
        measure(scores[rows], sources[rows] > 0, score_type="log_odds", warn=False) for rows in against_real
    ]
    eer, cllr = (fmean(each[name] for each in figures) for name in ("eer", "cllr"))
    # Small validation sets tie on EER, often at 0. The better calibrated checkpoint then wins.
    return {"eer": eer, "selection": eer + 1e-6 * cllr}


@contextmanager
def sharpness_aware(model: nn.Module, radius: float) -> Iterator[None]:
    """Sharpness-aware minimisation: the gradient that counts is taken a step along the present one."""
    parameters = [parameter for parameter in model.parameters() if parameter.grad is not None]
    gradients: list[Any] = [parameter.grad for parameter in parameters]
    scale = radius / (nn.utils.get_total_norm(gradients) + 1e-12)
    originals = [parameter.detach().clone() for parameter in parameters]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.data.add_(gradient * scale)
    model.zero_grad()
    momenta = {module: module.momentum for module in model.modules() if isinstance(module, nn.BatchNorm1d)}
    for norm in momenta:
        norm.momentum = 0.0  # the same batch must not count twice in the running statistics
    yield
    for norm, momentum in momenta.items():
        norm.momentum = momentum
    for parameter, original in zip(parameters, originals, strict=True):
        parameter.data.copy_(original)


class _Progress(TrainerCallback):
    def __init__(self, description: str) -> None:
        self.description = description

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        left = state.max_steps - state.global_step
        self.steps = track(range(left), self.description, left, "step")
        next(self.steps, None)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        next(self.steps, None)
