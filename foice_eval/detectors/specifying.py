"""From the detectors and the options of one call to a checked `DetectorSpec` for each. Nothing is loaded."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from foice_dataset.support.options import UnknownKeyword
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric import InputError

from . import catalogue, starter
from .base import Detector
from .calibrated import is_combined
from .custom.code import is_model, locate, model_and_extractor
from .description import (
    CLASSES,
    CODE_REFERENCE,
    PREPROCESSING,
    SETTINGS,
    STORED,
    Description,
    describe,
    is_yaml,
    read_description,
)
from .names import free_name, short_names
from .spec import EXPECTED_FORMS, DetectorSource, DetectorSpec, LoadOptions

_LABELS = ("fake_label", "real_label")
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")


def specify(
    detectors: DetectorSource | Sequence[DetectorSource], options: Mapping[str, Any]
) -> list[DetectorSpec]:
    """Each detector under a name of its own, checked as far as that is cheap.

    The options of a call with one detector are that detector's, and win over its YAML file. With several,
    they only fill in what each one leaves open.
    """
    is_list = isinstance(detectors, Sequence) and not isinstance(detectors, str)
    sources: Any = detectors if is_list and not model_and_extractor(detectors) else [detectors]
    if not sources:
        raise InputError("No detector was given; expected at least one.", "no_detector")
    specs = [each if isinstance(each, DetectorSpec) else DetectorSpec(each) for each in sources]
    given = {key: options[key] for key in LoadOptions.__annotations__ if options.get(key) is not None}
    if len(specs) > 1:
        return _share(given, _with_names([_follow_yaml(spec) for spec in specs]))
    (spec,) = _with_names([_follow_yaml(_fill(specs[0], given))])
    # These classes are certain, so a flag that disagrees was meant for another detector.
    if given.keys() & _LABELS and not specs[0].has_labels and kind_of(spec) in ("catalogue", "starter"):
        spec = replace(spec, on_label_conflict="refuse")
    _check(spec)
    return [spec]


def kind_of(spec: DetectorSpec) -> Literal["loaded", "combined", "custom", "catalogue", "starter", "hub"]:
    """Only "custom" runs a user's code, and a Hub id never leads to it."""
    if not (text := spec.text):
        # A user's subclass of `Detector` has a `score` of its own, and needs the adapter.
        return "loaded" if getattr(type(spec.source), "score", None) is Detector.score else "custom"
    if is_combined(text):
        return "combined"
    is_transformers = Path(text, "config.json").is_file()
    if is_yaml(text) or (Path(text, STORED).is_file() and not is_transformers):
        return "custom"
    if catalogue.matches(text):
        return "catalogue"
    is_code = CODE_REFERENCE.fullmatch(text) and not Path(text).exists()
    if is_code or (text.lower().endswith(".onnx") and not Path(text).is_dir()):
        return "custom"
    return "starter" if text.lower() == starter.NAME and not is_transformers else "hub"


def _fill(spec: DetectorSpec, options: Mapping[str, Any]) -> DetectorSpec:
    """With these options in place of those that it leaves at their defaults."""
    blank = DetectorSpec(None)
    is_open = {key: getattr(spec, key) == getattr(blank, key) for key in options}
    is_open |= dict.fromkeys(_LABELS, not spec.has_labels)
    settings = dict(options.get("settings") or {})
    if spec.settings.keys() & CLASSES:
        settings = {key: value for key, value in settings.items() if key not in CLASSES}
    filled = {key: value for key, value in options.items() if is_open[key]}
    filled["settings"] = settings | dict(spec.settings)
    return replace(spec, **filled)


def _share(options: dict[str, Any], specs: list[DetectorSpec]) -> list[DetectorSpec]:
    """Each detector takes only the options that can be meant for it."""
    settings = options.get("settings", {})
    takers: dict[str, set[str]] = {key: set() for key in DetectorSpec(None, settings=settings).overrides}
    shared = []
    for spec in specs:
        _check(spec)
        kind, foreign = kind_of(spec), _unknown_settings(replace(spec, settings=settings))
        for key in takers.keys() - foreign:
            takers[key].add(kind)
        foreign |= set() if kind == "custom" else {"generators_seen"}
        taken = options | {"settings": {key: settings[key] for key in settings.keys() - foreign}}
        filled = _fill(spec, taken if kind == "hub" else taken | {"revision": None, "subfolder": None})
        shared.append(filled if spec.has_labels else replace(filled, on_label_conflict="ignore"))
    _check_settings(settings, {key for key in takers if not takers[key]}, "any of the detectors")
    if unclear := [key for key in takers if len(takers[key]) > 1]:
        raise InputError(
            f"The setting `{unclear[0]}` would change detectors of different kinds. Give it to the one that "
            "it is meant for, as DetectorSpec(source, settings=...) or in a YAML file.",
            "shared_setting",
        )
    return shared


def _follow_yaml(spec: DetectorSpec) -> DetectorSpec:
    """Take a YAML file's options. Unless it names the user's own model, what it names becomes the source."""
    if not is_yaml(spec.text):
        return spec
    description = read_description(Path(spec.text))
    options = description.model_dump(include={"name", "revision", "subfolder", *_LABELS}, exclude_none=True)
    options["settings"] = {} if description.stored else description.stated | description.settings
    source = _source_in(description)
    named = DetectorSpec(source)
    if is_yaml(named.text):
        raise InputError(f"`model` in {spec.text} is another YAML file; expected a detector.", "bad_document")
    if not description.model or (kind_of(named) == "custom" and not Path(named.text).is_dir()):
        return _fill(spec, options)
    if description.arguments or (description.checkpoint and source == description.model):
        key = "arguments" if description.arguments else "checkpoint"
        message = f"{spec.text}: `{key}` is for your own code, and does not apply to {description.model}."
        raise InputError(message, "bad_document", key=key)
    if kind_of(named) != "custom":  # to a model with labels, an index is one way to name a class
        indices = {key: options["settings"].pop(key.replace("label", "index"), None) for key in _LABELS}
        options = indices | options
    return replace(_fill(spec, options), source=source, yaml_file=str(spec.source))


def _source_in(description: Description) -> str:
    """`model`, with any path in it made relative to the YAML file."""
    model = description.model or ""
    family, _, checkpoint = model.partition(":")
    if catalogue.matches(family) and bool(checkpoint) != bool(description.checkpoint):
        return f"{family}:{description.path(checkpoint or str(description.checkpoint))}"
    # A clone of the authors' repository may lie beside the file, under the catalogue's name for it.
    is_name = catalogue.find(model) and not description.path(f"{model}/config.json").is_file()
    is_path = (description.path(model).is_dir() and not is_name) or model.startswith((".", "~"))
    return str(description.path(model)) if model and is_path else model


def _with_names(specs: list[DetectorSpec]) -> list[DetectorSpec]:
    texts = [spec.yaml_file or catalogue.short_name(spec.text) if spec.text else "" for spec in specs]
    short = {text: name for name, text in short_names(filter(None, texts)).items()}
    named: dict[str, DetectorSpec] = {}
    for spec, text in zip(specs, texts, strict=True):
        name = free_name(spec.name or short.get(text) or _name_of_object(spec), named)
        named[name] = replace(spec, name=name)
    return list(named.values())


def _name_of_object(spec: DetectorSpec) -> str:
    model: Any = (model_and_extractor(spec.source) or [spec.source])[0]
    for name in (getattr(model, "name", None), getattr(model, "name_or_path", None)):
        if name and isinstance(name, str):
            return name if kind_of(spec) == "loaded" else shareable_path(name)
    return model.__name__ if isinstance(model, type) else type(model).__name__


def _check(spec: DetectorSpec) -> None:
    """Find the mistakes that need no loading, so that they cost no run of an earlier detector."""
    kind, path = kind_of(spec), Path(spec.text)
    if kind == "custom":
        _check_custom(spec)
    elif kind == "catalogue" and not path.is_dir():
        if not Path(checkpoint := spec.text.partition(":")[2]).expanduser().exists():
            message = f"{checkpoint} is not a file; expected the checkpoint of {spec.name}."
            raise InputError(message, "no_checkpoint")
    elif kind == "hub" and (path.is_file() or not (path.is_dir() or _HUB_ID.fullmatch(spec.text))):
        raise InputError(_why_unknown(spec.text), "unknown_detector")
    _check_settings(spec.settings, _unknown_settings(spec), spec.name)


def _check_custom(spec: DetectorSpec) -> None:
    if not spec.text and not is_model(spec.source):
        found = "a class" if isinstance(spec.source, type) else "not a detector"
        expected = "a name, a path, a pipeline, an nn.Module or an object with `score`"
        raise InputError(f"{spec.name} is {found}; expected {expected}.", "not_a_detector")
    description = describe(spec)
    if description.model and not description.is_onnx:
        locate(description, spec.name)
    weights = description.model if description.is_onnx else description.checkpoint
    if weights and not description.path(weights).is_file():
        raise InputError(f"Cannot find {description.path(weights)}, the weights of {spec.name}.", "no_file")


def _why_unknown(text: str) -> str:
    if Path(text).is_file() and text.endswith(".py"):
        return f"{text} is a file; write {text}:NAME, with the name of the class in it."
    if Path(text).is_file():
        return (
            f"{text} is a file; write NAME:{text}, with NAME one of {', '.join(catalogue.FAMILIES)}, "
            "or name it as the `checkpoint` of your own model in a YAML file."
        )
    close = get_close_matches(text.partition(":")[0].lower(), [*catalogue.CATALOGUE, *catalogue.FAMILIES], 1)
    advice = f"Did you mean {close[0]}?" if close else f"Expected {EXPECTED_FORMS}."
    return f"Cannot find the detector {text}. {advice}"


def _unknown_settings(spec: DetectorSpec) -> set[str]:
    """Those of its overrides that the model has no place for."""
    keys, kind = set(spec.overrides), kind_of(spec)
    if keys and kind == "catalogue":
        config = catalogue.config_class(spec.text)()
        return {key for key in keys if not hasattr(config, key)}
    if keys and kind == "hub":
        from .pretrained import unused_settings

        return unused_settings(spec) - PREPROCESSING
    if kind == "custom":
        return keys - (PREPROCESSING if model_and_extractor(spec.source) else SETTINGS)
    return keys


def _check_settings(settings: Mapping[str, Any], unknown: set[str], owner: str) -> None:
    Description().with_settings(settings, owner)  # refuses a wrong value
    if unknown:
        message = f"`{min(unknown)}` is neither an option nor a setting of {owner}."
        raise UnknownKeyword(message, "unknown_keyword", name=min(unknown))
