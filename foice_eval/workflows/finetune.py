"""A detector and a train split in, another detector out, by one of four methods."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foice_dataset.storage import BuiltDataset
from foice_dataset.support.processes import locked
from foice_eer_metric import InputError

from ..detectors.kinds import DetectorSource
from ..detectors.loading import as_list
from ..detectors.options import Labels, LoadOptions, Precision
from ..text import names_in
from ..training.augmenting import augmentations
from ..training.checkpoints import refuse_own_folder
from ..training.gradients.fitting import train_network
from ..training.probes.expert import train_expert
from ..training.probes.fitting import train_probe
from ..training.settings import DEFAULT_ENCODERS, DEFAULT_FALSE_ALARM_RATE, Settings, TrainingMethod

_TRAINING = {"plain": train_network, "retain": train_network, "probe": train_probe, "expert": train_expert}


def finetune(
    detector: DetectorSource | Sequence[DetectorSource],
    data: str | Path,
    out: str | Path,
    *,
    on: str | Sequence[str],
    method: TrainingMethod = "plain",
    seed: int = 0,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    precision: Precision = "float32",
    device: str | None = None,
    conditions: str | Sequence[str] | None = None,
    seen: str | Sequence[str] = (),
    replay: str | Sequence[str] | None = None,
    layers: int | None = None,
    augment: str | Sequence[str] | None = None,
    encoder: str | Sequence[str] | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
) -> Path:
    """Fine-tune a detector. The same call resumes an interrupted run, and reuses a finished one.

    Args:
        detector: A torch model as `load_detector` takes it, or a bare encoder, which gets a new head.
            For "probe", one or several encoders. For "expert", any detector.
        data: A folder from `foice_dataset.build`, with a train split.
        out: The folder for the model and its card. Another checkpoint there is moved to `previous`.
        on: The generators to train on, or "all".
        method: "plain" and "retain" change the weights. "probe" fits a linear head on frozen encoders.
            "expert" leaves the base as it is, and joins a probe to it.
        seed: Of the batches, the crops and a new head, or of a probe's folds.
        steps: By default six passes over the clips, within 20 to 5,000.
        batch_size: An even number, as half the clips are real.
        learning_rate: By default, one that suits the model.
        precision: Of the arithmetic.
        device: As in `load_detector`.
        conditions: To train under. By default clean alone.
        seen: Generators that the base was trained on, beside those that it records.
        replay: For "retain", or "none". By default, the seen generators that the data holds.
        layers: How many layers of a bare encoder to keep. A probe chooses among them, and by default among
            the first third.
        augment: Conditions to apply to the training audio, or "none". By default "probe" and "expert" take
            noisy and denoised, if that helps in cross-validation.
        encoder: One or several, for the probe of an expert. By default openai/whisper-base.
        false_alarm_rate: The share of real validation clips that an expert and its base may reject together.
        fake_label: As in `load_detector`.
        real_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.

    Returns:
        `out`, which is a detector.

    Raises:
        InputError: The detector, the data or a setting is wrong, or `out` is in use or holds someone
            else's files.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=60, workers=1)
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> finetune("MODEL", data, "TUNED", on="piper", steps=1, batch_size=2).name
        'TUNED'
    """
    dataset, sources = BuiltDataset.open(data), as_list(detector)
    settings = Settings(
        target_generators(dataset, on),
        method,
        seed,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        precision=precision,
        conditions=conditions,
        seen=seen,
        replay=replay,
        layers=layers,
        augment=augment,
        encoder=_encoders(sources, method, encoder),
        false_alarm_rate=false_alarm_rate,
        fake_label=fake_label,
        trust_remote_code=trust_remote_code,
    )
    options = LoadOptions(
        precision=precision,
        device=device,
        fake_label=fake_label,
        real_label=real_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
    )
    return train(sources[0], dataset, Path(out), settings, options)


def target_generators(dataset: BuiltDataset, on: str | Sequence[str]) -> list[str]:
    dataset.require_split("train")
    names, known = names_in(on), dataset.generators("train")
    if [name.lower() for name in names] == ["all"] and "all" not in map(str.lower, known):
        return known
    return dataset.find_generators(names, "train")


def checked(settings: Settings, dataset: BuiltDataset) -> Settings:
    """With its conditions as lists of names that exist."""
    conditions = names_in(settings.conditions or [dataset.plainest_condition])
    if unknown := [name for name in conditions if name not in dataset.conditions]:
        raise InputError(
            f"{dataset.folder} has no condition {unknown[0]!r}; it has {', '.join(dataset.conditions)}."
        )
    augment = None
    if settings.augment is not None:
        augment = [name for name in names_in(settings.augment) if name.lower() != "none"]
        augmentations(augment)
    return replace(settings, conditions=conditions, augment=augment, seen=names_in(settings.seen))


def train(
    source: DetectorSource, dataset: BuiltDataset, out: Path, settings: Settings, options: LoadOptions
) -> Path:
    settings = checked(settings, dataset)
    refuse_own_folder(out, source)
    with locked(out, "finetune"):
        _TRAINING[settings.method](source, dataset, out, settings, options)
    return out


def _encoders(
    sources: Sequence[DetectorSource], method: TrainingMethod, encoder: str | Sequence[str] | None
) -> list[str]:
    if method == "probe":
        if not all(isinstance(source, str | Path) for source in sources):
            raise InputError(
                "A probe's encoders are Hub ids or folders. For a detector, use --method expert."
            )
        # A text may name several, unless it is a folder with a comma in its name.
        named = [[str(each)] if Path(str(each)).exists() else names_in(str(each)) for each in sources]
        return names_in([*(name for names in named for name in names), *names_in(encoder or ())])
    if len(sources) > 1:
        raise InputError(f"{len(sources)} detectors were given, and only --method probe takes several.")
    if encoder and method != "expert":
        raise InputError(f"--encoder is for --method expert, and the method is {method}.")
    return names_in(encoder or DEFAULT_ENCODERS)
