"""What must be known of a user's model: said in a YAML file, in attributes of the model, or in keywords."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import yaml

from foice_dataset.audio import RATE
from foice_eer_metric import InputError

STORED = "detector.yaml"  # in a folder that we wrote
FORMAT = 1
_STORED_KEY = "written_by_foice"


class Stored(TypedDict):
    format: int
    imports_from: str
    code: str | None  # its digest when the folder was written
    python_object: str | None  # stands in for `model`, where that could not be imported again


@dataclass(frozen=True, kw_only=True)
class Description:
    source: str  # as the user named it
    folder: Path = field(default_factory=Path.cwd)  # what its paths are relative to
    stored: Stored | None = None
    name: str | None = None
    model: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    checkpoint: str | None = None
    sampling_rate: int | None = None
    input_samples: int | None = None
    output: Literal["logits", "log_odds", "probability"] | None = None
    output_index: int | str | None = None
    fake_index: int | list[int] | None = None
    real_index: int | list[int] | None = None
    generators_seen: list[str] | None = None

    @property
    def shown_name(self) -> str:
        return self.name or self.source

    @property
    def rate(self) -> int:
        return self.sampling_rate or RATE

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in SETTINGS if getattr(self, key) is not None}

    def path(self, text: str) -> Path:
        return self.folder / Path(text).expanduser()

    def with_settings(self, settings: Mapping[str, Any]) -> "Description":
        ours = {key: value for key, value in settings.items() if key in SETTINGS}
        return replace(self, **_checked(ours, self.source))

    def with_attributes_of(self, model: Any) -> "Description":
        """What was said wins. An author may use the same name for something else, such as a layer."""
        said = {*self.settings}
        if said & {"fake_index", "real_index"}:
            said |= {"fake_index", "real_index"}
        found = {key: getattr(model, key, None) for key in SETTINGS if key not in said}
        plain = {key: value for key, value in found.items() if isinstance(value, str | int | list | tuple)}
        return self.with_settings(plain)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_index(value: Any) -> bool:
    return type(value) is int and value >= 0


def _are_indices(value: Any) -> bool:
    return _is_index(value) or (isinstance(value, list) and bool(value) and all(map(_is_index, value)))


_Rule = tuple[Callable[[Any], bool], str]
SETTINGS: dict[str, _Rule] = {
    "sampling_rate": (
        lambda value: _is_index(value) and value >= 1000,
        "a whole number in Hz, such as 16000",
    ),
    "input_samples": (lambda value: _is_index(value) and value > 0, "a whole number, such as 64600"),
    "output": (
        lambda value: value in ("logits", "log_odds", "probability"),
        "logits, log_odds or probability",
    ),
    "output_index": (lambda value: type(value) in (int, str), "a position from 0, or a name"),
    "fake_index": (_are_indices, "a position from 0, or a list of them"),
    "real_index": (_are_indices, "a position from 0, or a list of them"),
    "generators_seen": (
        lambda value: isinstance(value, list) and all(map(_is_text, value)),
        "a list of names",
    ),
}
_KEYS: dict[str, _Rule] = {
    "name": (_is_text, "a text; put it in quotes"),
    "model": (_is_text, "FILE.py:NAME, MODULE:NAME or FILE.onnx"),
    "arguments": (lambda value: isinstance(value, dict), "keywords, such as {width: 32}"),
    "checkpoint": (_is_text, "a file"),
    **SETTINGS,
}


def _checked(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}
    for key, value in given.items():
        if key not in _KEYS:
            raise InputError(f"{source} has the unknown key {key!r}; expected {', '.join(_KEYS)}.")
        is_valid, expected = _KEYS[key]
        if value is not None and not is_valid(value):
            raise InputError(f"`{key}` of {source} is {value!r}; expected {expected}.")
    return {key: value for key, value in given.items() if value is not None}


class UniqueKeys:
    """For a YAML loader, which would otherwise keep the last of a repeated key."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, uses in Counter(str(key.value) for key, _ in node.value).items():
            if uses > 1:
                raise yaml.YAMLError(f"`{key}` is given {uses} times; give it once")
        return super().construct_mapping(node, deep)  # type: ignore[misc]


class _Loader(UniqueKeys, yaml.SafeLoader):
    pass


# PyYAML reads 1e-3 as a text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]\d+$"), "-+.0123456789"
)


def read_description(path: Path, source: str) -> Description:
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a YAML file that describes a detector.")
    try:
        with path.open("rb") as file:
            values = yaml.load(file, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no keys; expected lines such as `model: net.py:Net`.")
    stored = values.pop(_STORED_KEY, None)
    if stored is not None:
        if not isinstance(stored, dict) or not stored.keys() >= Stored.__required_keys__:
            raise InputError(f"`{_STORED_KEY}` in {path} is damaged; delete it.")
        if stored["format"] != FORMAT:
            raise InputError(
                f"{path} has format {stored['format']}, and this release reads {FORMAT}; upgrade foice."
            )
    checked = _checked(values, str(path))
    if "model" not in checked and not stored:
        raise InputError(f"{path} has no `model`; expected {_KEYS['model'][1]}.")
    return Description(source=source, folder=path.absolute().parent, stored=stored, **checked)


def write_description(description: Description, folder: Path) -> None:
    values = {key: getattr(description, key) for key in _KEYS} | {_STORED_KEY: description.stored}
    given = {key: value for key, value in values.items() if value not in (None, {}, [])}
    (folder / STORED).write_text(yaml.safe_dump(given, sort_keys=False, allow_unicode=True), "utf-8")
