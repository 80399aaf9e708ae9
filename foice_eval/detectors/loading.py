"""From whatever names a detector to one that is ready to score."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, Unpack, cast

from foice_dataset.support.options import Option, command
from foice_eer_metric import InputError

from .base import Detector
from .custom.objects import ObjectDetector
from .description import Description
from .sources import is_loaded, kind_of
from .spec import DetectorSource, DetectorSpec, ModelOptions, OneDetector, Precision
from .specifying import specify

__all__ = ["build_detector", "load_detector", "load_model", "open_detector", "specify", "store_detector"]

T = TypeVar("T")


def _settings_as_keywords(function: Callable[..., T]) -> Callable[..., T]:
    """Let `filter_rate=16_000` stand for `settings={"filter_rate": 16_000}`. No model knows a typo."""
    own = inspect.signature(function).parameters

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> T:
        loose = {name: keywords.pop(name) for name in list(keywords) if name not in own}
        return function(*arguments, **keywords | {"settings": {**(keywords.get("settings") or {}), **loose}})

    return call


@_settings_as_keywords
@command
def load_detector(
    detector: OneDetector,
    precision: Annotated[Precision, Option("The number format. int8 needs an x86 processor.")] = "float32",
    *,
    device: Annotated[str | None, Option("By default a GPU if there is one, or else the CPU.")] = None,
    **options: Unpack[ModelOptions],
) -> Detector:
    """Load a detector for scoring. A setting may also be a keyword, as in `filter_rate=16_000`.

    A model in memory is copied, so yours does not change. An object with `score` is returned as it is,
    unless labels or settings say how to read it.

    Returns:
        A detector, whose `score(waveforms, sampling_rate)` gives the log-odds of fake.

    Raises:
        InputError: The detector does not load, its fake class is unclear, or a setting is unknown.

    Example:
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> load_detector(untrained).score([[0.1, -0.1] * 8000]).shape
        (1,)
    """
    spec = _specify_one(detector, {**options, "precision": precision, "device": device})
    loaded = _open(spec)
    is_adapted = isinstance(loaded, ObjectDetector) and not loaded.is_estimator
    is_unchanged = spec.source is detector and not (spec.text or spec.has_labels or spec.settings)
    return cast(Detector, detector) if is_adapted and is_unchanged else loaded


@command
def load_model(detector: OneDetector, **options: Unpack[ModelOptions]) -> Any:
    """Load the plain `transformers` model of a detector, to train, save or put in a `pipeline`.

    Returns:
        The model, in float32 on the CPU. Of two classes, 0 is real and 1 is fake, as in a dataset.

    Raises:
        InputError: The detector does not load, its fake class is unclear, or a setting is unknown.

    Example:
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> load_model("MODEL").config.id2label
        {0: 'real', 1: 'fake'}
    """
    from .pretrained import PretrainedNetwork

    if not isinstance(loaded := _build(_specify_one(detector, options)), PretrainedNetwork):
        message = f"{loaded.name} is not a `transformers` model; use `load_detector` or `finetune`."
        raise InputError(message, "not_transformers")
    return loaded.in_dataset_order()


def open_detector(detector: DetectorSource) -> Detector:
    """Ready to score, from a spec or any source."""
    return _open(_specify_one(detector, {}))


def build_detector(detector: DetectorSource) -> Detector:
    """As it was saved, so that it can be trained or stored."""
    return _build(_specify_one(detector, {}))


def _build(spec: DetectorSpec) -> Detector:
    if is_loaded(spec.source):  # preparing it has used it up
        spec = replace(cast(Detector, spec.source).spec, name=spec.name)
    built = kind_of(spec).build(spec)
    built.spec, built.name, built.source = spec, spec.name, spec.written
    if (seen := spec.settings.get("generators_seen")) is not None:
        seen = Description().with_settings({"generators_seen": seen}, spec.name).generators_seen or []
        built.generators_seen = list(dict.fromkeys([*built.generators_seen, *seen]))
        built.training_data_known = True
    return built


def store_detector(detector: DetectorSource, folder: Path, *, remember: bool = False) -> Path:
    """Write a detector that opens with no options, wherever the folder is moved. Code stays where it is.

    With `remember`, a module that only Python could build is not refused, and opens in this process.
    """
    built = build_detector(detector)
    built.make_storable(remember)
    built.save(folder)
    return folder


def _specify_one(detector: DetectorSource, options: Any) -> DetectorSpec:
    spec, *others = specify(detector, options)
    if others:
        raise InputError(f"Got {len(others) + 1} detectors; expected one.", "several_detectors")
    return spec


def _open(spec: DetectorSpec) -> Detector:
    if not is_loaded(spec.source):
        return _build(spec).prepare()
    loaded: Any = spec.source
    if getattr(loaded, "name", None) != spec.name:
        loaded = copy.copy(loaded)
        loaded.name = spec.name
    return loaded
