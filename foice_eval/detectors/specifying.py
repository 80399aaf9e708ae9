"""From the detectors and the options of one call to a `DetectorSpec` for each. Nothing is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_dataset.support.options import UnknownKeyword
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric import InputError

from . import catalogue
from .custom.code import model_and_extractor
from .description import CLASSES, Description, read_description
from .names import free_name, short_names
from .sources import CATALOGUE, CUSTOM, HUB, STARTER, Kind, is_loaded, is_yaml, kind_of
from .spec import DetectorSource, DetectorSpec, LoadOptions

_LABELS = ("fake_label", "real_label")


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
        specs = _share(given, _with_names([_follow_yaml(spec) for spec in specs]))
    else:
        (spec,), has_own_labels = specs, specs[0].has_labels
        specs = _with_names([_follow_yaml(_fill(spec, given))])
        # These classes are certain, so a flag that disagrees was meant for another detector.
        if given.keys() & _LABELS and not has_own_labels and kind_of(specs[0]) in (CATALOGUE, STARTER):
            specs = [replace(specs[0], on_label_conflict="refuse")]
    for spec in specs:
        kind_of(spec).check(spec)
        Description().with_settings(spec.settings, spec.name)  # refuses a wrong value
        _refuse_unknown(spec.overrides.keys() - _known_settings(spec), spec.name)
    return specs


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
    kinds: dict[str, set[Kind]] = {key: set() for key in DetectorSpec(None, settings=settings).overrides}
    shared = []
    for spec in specs:
        kind = kind_of(spec)
        kind.check(spec)
        known = _known_settings(replace(spec, settings=settings))
        for key in known:
            kinds[key].add(kind)
        foreign = (kinds.keys() - known) | (set() if kind is CUSTOM else {"generators_seen"})
        taken = options | {"settings": {key: settings[key] for key in settings.keys() - foreign}}
        filled = _fill(spec, taken if kind is HUB else taken | {"revision": None, "subfolder": None})
        shared.append(filled if spec.has_labels else replace(filled, on_label_conflict="ignore"))
    _refuse_unknown({key for key in kinds if not kinds[key]}, "any of the detectors")
    if unclear := [key for key in kinds if len(kinds[key]) > 1]:
        raise InputError(
            f"The setting `{unclear[0]}` would change detectors of different kinds. Give it to the one that "
            "it is meant for, as DetectorSpec(source, settings=...) or in a YAML file.",
            "shared_setting",
        )
    return shared


def _known_settings(spec: DetectorSpec) -> set[str]:
    return spec.overrides.keys() & kind_of(spec).settings(spec) if spec.overrides else set()


def _refuse_unknown(settings: set[str], owner: str) -> None:
    if settings:
        name = min(settings)
        raise UnknownKeyword(
            f"`{name}` is neither an option nor a setting of {owner}.", "unknown_keyword", name=name
        )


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
    if not description.model or (kind_of(named) is CUSTOM and not Path(named.text).is_dir()):
        return _fill(spec, options)
    if description.arguments or (description.checkpoint and source == description.model):
        key = "arguments" if description.arguments else "checkpoint"
        message = f"{spec.text}: `{key}` is for your own code, and does not apply to {description.model}."
        raise InputError(message, "bad_document", key=key)
    if kind_of(named) is not CUSTOM:  # to a model with labels, an index is one way to name a class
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
        name = free_name(spec.name or short.get(text) or _name_of_object(spec.source), named)
        named[name] = replace(spec, name=name)
    return list(named.values())


def _name_of_object(source: Any) -> str:
    model = (model_and_extractor(source) or [source])[0]
    for name in (getattr(model, "name", None), getattr(model, "name_or_path", None)):
        if name and isinstance(name, str):
            return name if is_loaded(source) else shareable_path(name)
    return source.__name__ if isinstance(source, type) else type(model).__name__
