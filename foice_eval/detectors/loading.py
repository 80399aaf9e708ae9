"""From whatever names a detector to one that is ready to score."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, Unpack, cast

from foice_dataset.support.options import Option, command
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from .base import Detector
from .calibrated import CombinedDetector
from .custom.code import build, has_score, model_and_extractor
from .custom.objects import ObjectDetector
from .custom.onnx import OnnxDetector
from .custom.outputs import DescribedDetector
from .description import Description, describe
from .spec import DetectorSource, DetectorSpec, ModelOptions, OneDetector, Precision
from .specifying import kind_of, specify

__all__ = ["build_detector", "load_detector", "load_model", "open_detector", "specify", "store_detector"]

T = TypeVar("T")


def _settings_as_keywords(function: Callable[..., T]) -> Callable[..., T]:
    """Let `filter_rate=16_000` stand for `settings={"filter_rate": 16_000}`. `specify` refuses a typo."""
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
    if kind_of(spec) != "loaded" or spec.overrides_classes:
        return _build(spec).prepare()
    loaded: Any = spec.source
    if getattr(loaded, "name", None) != spec.name:
        loaded = copy.copy(loaded)
        loaded.name = spec.name
    return loaded


def _build(spec: DetectorSpec) -> Detector:
    if kind_of(spec) == "loaded":  # preparing it has used it up, so it is built again
        own = replace(cast(Detector, spec.source).spec, name=spec.name)
        labels: Any = {key: getattr(spec, key) for key in ("fake_label", "real_label", "on_label_conflict")}
        spec = replace(own, **labels) if spec.overrides_classes else own
    built = _build_by_kind(spec)
    built.spec, built.name, built.source = spec, spec.name, spec.written
    if isinstance(built, DescribedDetector):
        built.refuse_changed_code()
    if (seen := Description().with_settings(spec.settings, spec.name).generators_seen) is not None:
        built.generators_seen = list(dict.fromkeys([*built.generators_seen, *seen]))
        built.training_data_known = True
    return built


def _build_by_kind(spec: DetectorSpec) -> Detector:
    if (kind := kind_of(spec)) == "custom":
        return _build_custom(spec)
    if kind == "combined":
        return _build_combined(spec)
    # Only the other kinds are sure to need torch.
    from .pretrained import load_from_catalogue, load_from_hub
    from .starter.loading import load_starter

    return {"catalogue": load_from_catalogue, "starter": load_starter, "hub": load_from_hub}[kind](spec)


def _build_custom(spec: DetectorSpec) -> Detector:
    description = describe(spec)
    if description.is_onnx:
        return OnnxDetector(spec, description)
    built, code = build(description, spec.name) if description.model else (spec.source, None)
    if has_score(built):
        return ObjectDetector(spec, description, built, code)
    from .custom import modules

    if spec.text and not description.model:
        return modules.open_remembered(spec, description)
    if pair := model_and_extractor(built):
        return modules.open_with_extractor(spec, *pair)
    return modules.open_module(spec, description, built, code)


def _build_combined(spec: DetectorSpec) -> Detector:
    running: Any = {key: getattr(spec, key) for key in ("name", "precision", "device", "trust_remote_code")}

    def open_member(folder: Path) -> Detector:
        """Changed code is no error here, since the calibration checks its members itself."""
        member = _build_by_kind(DetectorSpec(folder, **running)).prepare()
        if isinstance(member, DescribedDetector):
            member.scale_known = True  # it was calibrated on its values as they are
        return member

    if spec.has_labels:
        note(f"{spec.name} keeps the classes that it was calibrated with.")
    return CombinedDetector(Path(spec.text), open_member)
