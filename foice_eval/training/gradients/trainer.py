"""The `Trainer`, taught our labels, the paper's losses and sharpness-aware steps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from foice_dataset.clips import REAL
from foice_dataset.support import processes
from foice_dataset.support.progress import track
from foice_eer_metric import InputError, measure

from ...detectors.classifiers.base import Classifier
from ...detectors.classifiers.pretrained import PretrainedClassifier, quiet_transformers
from ...models.base import WaveformClassifier
from ..augmenting import augmentations
from ..checkpoints import validation_table
from ..data import TrainingData
from ..settings import Settings
from .batches import Draws, collate, openings

UNLABELLED = -100  # the value that cross-entropy ignores
_VALIDATIONS = 3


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
    """`--method plain`. In a batch, "sources" holds each clip's place in `generators`, where real is 0."""

    def __init__(
        self,
        classifier: Classifier,
        data: TrainingData,
        settings: Settings,
        folder: Path,
        device: torch.device | None,
    ) -> None:
        shares = self.shares(settings)
        self.classifier = classifier
        self.generators = [REAL, *shares]
        self.is_mixed_precision = settings.precision == "bfloat16"
        pairs, steps = settings.batch_size // 2, int(settings.steps or 0)
        # Often enough that an interruption loses little, however long the run.
        interval = min(-(-steps // _VALIDATIONS), 500)
        arguments = OneDeviceArguments(
            str(folder),
            max_steps=steps,
            per_device_train_batch_size=pairs,
            per_device_eval_batch_size=1,  # clips differ in length, and padding would change their scores
            learning_rate=float(settings.learning_rate or 0),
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
            use_cpu=device.type == "cpu" if device else not torch.accelerator.is_available(),
            dataloader_pin_memory=False,
            ddp_find_unused_parameters=True,  # layer drop leaves some out of each step
        )
        if device and device.type == "cuda" and processes.count() == 1:
            arguments.use(device)
        if isinstance(classifier, PretrainedClassifier):  # a user's code may count on the usual layout
            classifier.model.to(memory_format=torch.channels_last)  # AASIST's convolutions run faster so
        super().__init__(
            classifier.model,
            arguments,
            partial(collate, classifier=classifier, generators=self.generators),
            Draws(
                data.train,
                shares,
                classifier,
                steps * pairs * processes.count(),
                settings.seed,
                augmentations(settings.augment or ()),
            ),
            openings(data.validation, classifier),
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

    def validation_scores(self) -> tuple[Any, Any]:
        """The log-odds of the validation clips under the present weights, and their sources."""
        with quiet_transformers():
            return self.predict(self.eval_dataset)[:2]  # type: ignore[arg-type]

    def validation_results(self) -> dict[str, dict[str, Any]]:
        scores, sources = self.validation_scores()
        return validation_table(scores, np.array(self.generators)[sources])

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(self.args.device.type, torch.bfloat16, enabled=self.is_mixed_precision):
            return self.loss_and_logits(model, *_separated(inputs))[0]

    def loss_and_logits(self, model: Any, sources: Tensor, features: dict[str, Any]) -> tuple[Tensor, Tensor]:
        is_fake, is_labelled = sources > 0, sources != UNLABELLED
        if not isinstance(self.classifier.model, WaveformClassifier):
            logits = model(**features).logits.float()
            log_odds, targets = self.classifier.log_odds(logits[is_labelled]), is_fake[is_labelled].float()
            return nn.functional.binary_cross_entropy_with_logits(log_odds, targets), logits
        (fake_class,) = self.classifier.fake_classes
        labels = {"labels": torch.where(is_fake, fake_class, 1 - fake_class)}
        if names := self.classifier.model.config.generator_names:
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
        sources, features = _separated(self._prepare_inputs(inputs))
        with torch.no_grad():
            return None, self.classifier.log_odds(model(**features).logits), sources


def generator_classes(generators: Sequence[str], names: Sequence[str]) -> list[int]:
    """A generator that the head knows keeps its class. New ones take the others in turn."""
    known = [names.index(name.lower()) if name.lower() in names else None for name in generators]
    free = cycle([index for index in range(1, len(names)) if index not in known] or range(1, len(names)))
    return [next(free) if index is None else index for index in known]


def _separated(inputs: dict[str, Any]) -> tuple[Tensor, dict[str, Any]]:
    return inputs["sources"], {name: value for name, value in inputs.items() if name != "sources"}


def _by_source(scores: Any, sources: Any) -> dict[int, Mapping[str, Any]]:
    against_real = {int(source): np.isin(sources, (0, source)) for source in np.unique(sources[sources > 0])}
    return {
        source: measure(scores[rows], sources[rows] > 0, score_type="log_odds", warn=False)
        for source, rows in against_real.items()
    }


def _validation_figures(scores: Any, sources: Any) -> dict[str, float]:
    if not np.isfinite(scores).all():
        raise InputError("Training diverged, and the scores are NaN; try a lower --learning-rate.")
    figures = _by_source(scores, sources).values()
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
