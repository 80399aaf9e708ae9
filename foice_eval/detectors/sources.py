"""The kinds of source, each with how it is checked and built. Torch is imported only where one needs it.

Only a path or a module that the user names can lead to their code. A Hub id reaches the catalogue and the
last kind alone, which read weights and settings and nothing else.
"""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from . import catalogue, starter
from .base import Detector
from .calibrated import CombinedDetector, is_combined
from .custom.code import build, has_score, is_model, locate, model_and_extractor
from .custom.objects import ObjectDetector
from .custom.onnx import OnnxDetector
from .description import CODE_REFERENCE, PREPROCESSING, SETTINGS, STORED, Description, read_description
from .spec import EXPECTED_FORMS, DetectorSpec


class Kind(NamedTuple):
    matches: Callable[[DetectorSpec], bool]
    build: Callable[[DetectorSpec], Detector]
    settings: Callable[[DetectorSpec], Collection[str]] = lambda spec: ()  # those that it has a place for
    check: Callable[[DetectorSpec], None] = lambda spec: None  # finds mistakes without loading anything


def kind_of(spec: DetectorSpec) -> Kind:
    return next(kind for kind in KINDS if kind.matches(spec))


def is_yaml(text: str) -> bool:
    return text.lower().endswith((".yaml", ".yml")) and not Path(text).is_dir()


def is_loaded(source: Any) -> bool:
    """A user's subclass of `Detector` has a `score` of its own, and needs the adapter."""
    return getattr(type(source), "score", None) is Detector.score


def _lazy(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(module, __package__), function)(*arguments)


def _holds(spec: DetectorSpec, file: str) -> bool:
    return bool(spec.text) and Path(spec.text, file).is_file()


def _is_custom(spec: DetectorSpec) -> bool:
    """A `transformers` folder stays one, whatever else it holds."""
    if not (text := spec.text):
        return is_model(spec.source)
    if Path(text).is_dir():
        return _holds(spec, STORED) and not _holds(spec, "config.json")
    is_code = bool(CODE_REFERENCE.fullmatch(text)) and not Path(text).is_file()
    return is_yaml(text) or ((is_code or text.lower().endswith(".onnx")) and not catalogue.matches(text))


def _describe(spec: DetectorSpec) -> Description:
    if is_yaml(spec.text) or _holds(spec, STORED):
        description = read_description(Path(spec.text) if is_yaml(spec.text) else Path(spec.text, STORED))
    else:
        description = Description(model=spec.text or None)
    return description.with_settings(spec.settings, spec.name)


def _check_custom(spec: DetectorSpec) -> None:
    description = _describe(spec)
    if description.model and not description.is_onnx:
        locate(description, spec.name)
    weights = description.model if description.is_onnx else description.checkpoint
    if weights and not description.path(weights).is_file():
        raise InputError(f"Cannot find {description.path(weights)}, the weights of {spec.name}.", "no_file")


def _build_custom(spec: DetectorSpec) -> Detector:
    description = _describe(spec)
    if spec.text and not description.model:
        return _lazy(".custom.modules", "open_remembered")(spec, description)
    if description.is_onnx:
        return OnnxDetector(spec, description)
    built, code = build(description, spec.name) if spec.text else (spec.source, None)
    if pair := model_and_extractor(built):
        return _lazy(".custom.modules", "open_with_extractor")(spec, *pair)
    if has_score(built):
        return ObjectDetector(spec, description, built, code)
    return _lazy(".custom.modules", "open_module")(spec, description, built, code)


def _build_combined(spec: DetectorSpec) -> Detector:
    def open_member(folder: Path) -> Detector:
        member = DetectorSpec(
            folder,
            name=spec.name,
            precision=spec.precision,
            device=spec.device,
            trust_remote_code=spec.trust_remote_code,
        )
        detector = kind_of(member).build(member).prepare()
        detector.spec, detector.scale_known = member, True  # it was calibrated on its values as they are
        return detector

    if spec.has_labels:
        note(f"{spec.name} keeps the classes that it was calibrated with.")
    return CombinedDetector(Path(spec.text), open_member)


def _check_catalogue(spec: DetectorSpec) -> None:
    checkpoint = "" if Path(spec.text).is_dir() else spec.text.partition(":")[2]
    if checkpoint and not Path(checkpoint).expanduser().exists():
        raise InputError(
            f"{checkpoint} is not a file; expected the checkpoint of {spec.name}.", "no_checkpoint"
        )


def _catalogue_settings(spec: DetectorSpec) -> set[str]:
    config = catalogue.config_class(spec.text)()
    return {key for key in spec.overrides if hasattr(config, key)}


def _check_hub(spec: DetectorSpec) -> None:
    """What no other kind takes must be a folder, or have the form of a Hub id."""
    text = spec.text
    if not text:
        found = "a class" if isinstance(spec.source, type) else "not a detector"
        expected = "a name, a path, a pipeline, an nn.Module or an object with `score`"
        raise InputError(f"{spec.name} is {found}; expected {expected}.", "not_a_detector")
    if Path(text).is_dir() or (not Path(text).is_file() and re.fullmatch(r"\w[\w.-]*/[\w.-]+", text)):
        return
    names = [*catalogue.CATALOGUE, *catalogue.FAMILIES]
    if Path(text).is_file() and text.endswith(".py"):
        message = f"{text} is a file; write {text}:NAME, with the name of the class in it."
    elif Path(text).is_file():
        message = (
            f"{text} is a file; write NAME:{text}, with NAME one of {', '.join(catalogue.FAMILIES)}, "
            "or name it as the `checkpoint` of your own model in a YAML file."
        )
    elif close := get_close_matches(text.partition(":")[0].lower(), names, 1):
        message = f"Cannot find the detector {text}. Did you mean {close[0]}?"
    else:
        message = f"Cannot find the detector {text}. Expected {EXPECTED_FORMS}."
    raise InputError(message, "unknown_detector")


def _custom_settings(spec: DetectorSpec) -> set[str]:
    return PREPROCESSING if model_and_extractor(spec.source) else SETTINGS


CUSTOM = Kind(_is_custom, _build_custom, _custom_settings, _check_custom)
CATALOGUE = Kind(
    lambda spec: bool(spec.text) and catalogue.matches(spec.text),
    _lazy(".pretrained", "load_from_catalogue"),
    _catalogue_settings,
    _check_catalogue,
)
STARTER = Kind(
    lambda spec: spec.text.lower() == starter.NAME and not _holds(spec, "config.json"),
    _lazy(".starter.loading", "load_starter"),
)
HUB = Kind(lambda spec: True, _lazy(".hub", "load_from_hub"), _lazy(".hub", "known_settings"), _check_hub)
LOADED = Kind(lambda spec: is_loaded(spec.source), lambda spec: cast(Detector, spec.source))
COMBINED = Kind(lambda spec: bool(spec.text) and is_combined(spec.text), _build_combined)

KINDS = [LOADED, COMBINED, CUSTOM, CATALOGUE, STARTER, HUB]  # the first that matches is taken
