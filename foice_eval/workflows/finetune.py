"""A detector and a train split in, another detector out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Unpack

from foice_dataset.storage import BuiltDataset
from foice_dataset.support.options import Option, command, options_of
from foice_dataset.support.outputs import Overwrite
from foice_eer_metric.problems import InputError, option

from .. import training
from ..detectors.loading import specify
from ..detectors.spec import DetectorSource, DetectorSpec, LoadOptions
from ..text import names_in
from ..training.checkpoints import claim_checkpoint
from ..training.data import augmentations
from ..training.methods import (
    DEFAULT_ENCODER,
    METHODS,
    METHODS_HELP,
    Names,
    Seed,
    Settings,
    Targets,
    TrainingMethod,
    TrainingOptions,
)


class FinetuneOptions(TrainingOptions, LoadOptions, total=False):
    """How to train, and how to load the base."""


@command
def finetune(
    detector: Annotated[
        DetectorSource | Sequence[DetectorSource],
        Option(
            "The base: any detector that `evaluate` takes, or a bare speech encoder, which gets a new head. "
            "A probe takes one or more encoders.",
            "DETECTOR",
            positional=True,
        ),
    ],
    data: Annotated[str | Path, Option("A built dataset with a train split.", "DATA")],
    out: Annotated[str | Path, Option("The folder for the new detector and its model card.", "DIR")],
    *,
    on: Targets,
    method: Annotated[TrainingMethod, Option(f"How to train: {METHODS_HELP}.")] = "plain",
    seed: Annotated[Seed, Option("Seeds the batches, the crops, a new head and a probe's folds.")] = 0,
    overwrite: Overwrite = False,
    **options: Unpack[FinetuneOptions],
) -> Path:
    """Fine-tune a detector. The same call resumes an interrupted run, and reuses a finished one.

    An earlier detector in `out` is kept in `previous`.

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
    dataset = BuiltDataset.open(data)
    settings = training_settings(dataset, on, method, seed, options)
    if method == "probe":
        specs = specify([*_split_names(detector), *_split_names(options["encoder"] or [])], options)
        return train(specs[0], dataset, Path(out), replace(settings, encoders=specs), overwrite)
    base, *others = specify(detector, options)
    if others:
        message = (
            f"{len(others) + 1} detectors were given, and only {option('method', 'probe')} takes several."
        )
        raise InputError(message, "several_detectors")
    if options["encoder"] and "encoder" not in METHODS[method].options:
        message = f"{option('encoder')} is for {option('method', 'expert')}, and the method is {method}."
        raise InputError(message, "bad_option", name="encoder")
    return train(base, dataset, Path(out), settings, overwrite)


def training_settings(
    dataset: BuiltDataset, on: Names, method: TrainingMethod, seed: int, options: Mapping[str, Any]
) -> Settings:
    """Finds every mistake that can be found without loading a model."""
    if options.get("precision") == "int8":
        message = "int8 is for scoring only. Train in float32 or bfloat16, and then evaluate in int8."
        raise InputError(message, "bad_option", name="precision")
    dataset.require_split("train")
    own = options_of(TrainingOptions, options)
    own["conditions"] = dataset.find_conditions(names_in(own["conditions"] or dataset.plainest_condition))
    # The options that choose the base's files say nothing about an encoder's.
    shared = {name: options.get(name) for name in ("device", "precision", "token", "trust_remote_code")}
    encoders = specify(_split_names(own["encoder"] or DEFAULT_ENCODER), shared)
    settings = Settings(_targets(dataset, on), method, seed, encoders, own)
    augmentations(settings.names("augment"))
    dataset.find_generators(settings.names("replay"), "train")
    return settings


def train(
    base: DetectorSpec, dataset: BuiltDataset, out: Path, settings: Settings, overwrite: bool = False
) -> Path:
    with claim_checkpoint(out, [base, *settings.encoders], overwrite) as output:
        resolve_name(f"{training.__name__}.{METHODS[settings.method].function}")(
            base, dataset, settings, output
        )
    return out


def _targets(dataset: BuiltDataset, on: Names) -> list[str]:
    names, known = names_in(on), dataset.generators("train")
    if [name.lower() for name in names] == ["all"] and "all" not in map(str.lower, known):
        names = known
    if not names:
        message = f"{option('on')} names no generator of the train split; expected at least one."
        raise InputError(message, "bad_option", name="on")
    return list(dict.fromkeys(dataset.find_generators(names, "train")))


def _split_names(sources: Any) -> list[DetectorSource]:
    """A text may name several encoders, unless it is a folder with a comma in its name."""
    if isinstance(sources, list | tuple):
        return [source for each in sources for source in _split_names(each)]
    return [*names_in(sources)] if isinstance(sources, str) and not Path(sources).exists() else [sources]
