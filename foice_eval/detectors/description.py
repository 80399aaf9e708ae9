"""A detector's YAML file. Its settings may also be attributes of a user's model, or options."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from foice_dataset.audio import Waveform
from foice_dataset.support.documents import read_yaml, validate
from foice_eer_metric import InputError

from ..preprocessing import Normalize, Padding, preprocess
from ..text import names_in
from .spec import DetectorSpec

STORED = "detector.yaml"  # in a folder that we wrote
FORMAT = 2
MAX_INPUT_SAMPLES = 10_000_000
CODE_REFERENCE = re.compile(r"(?P<where>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")

PREPROCESSING = {"input_samples", "padding", "normalize", "preemphasis"}
CLASSES = {"fake_index", "real_index"}
# Authors use the names of the other preprocessing steps for what their models do themselves.
_ATTRIBUTES = {"sampling_rate", "input_samples", "output", "output_index", "generators_seen", *CLASSES}
SETTINGS = _ATTRIBUTES | PREPROCESSING

_as_list = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_split_at_commas = BeforeValidator(lambda value: names_in(value) if isinstance(value, str) else value)
_Indices = Annotated[list[Annotated[int, Field(ge=0, strict=True)]], Field(min_length=1), _as_list]
_Output = Literal["logits", "log_odds", "probability", "percent", "log_probability"]
_Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class Stored(BaseModel):
    """What we add to the description of a detector that we store."""

    format: int = FORMAT
    imports_from: str | None = None
    trial_score: float | None = None  # shows whether the code still computes the same
    training_data_known: bool = False
    secrets_from: str | None = None  # the YAML file that holds the arguments which were left out
    python_object: str | None = None  # names what only the process that stored it can supply


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Text | None = None
    model: _Text | None = None
    arguments: dict[str, Any] = {}
    checkpoint: _Text | None = None
    revision: str | None = None  # never a number, since YAML reads 1.10 as 1.1
    subfolder: _Text | None = None
    fake_label: Annotated[list[_Text], _as_list] | None = None
    real_label: Annotated[list[_Text], _as_list] | None = None
    settings: dict[str, Any] = {}
    sampling_rate: Annotated[int, Field(ge=1000, le=384_000)] | None = None
    input_samples: Annotated[int, Field(gt=0, le=MAX_INPUT_SAMPLES)] | None = None
    padding: Padding | None = None
    normalize: Normalize | None = None
    preemphasis: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None
    output: _Output | None = None
    output_index: Any = None  # a position or a name
    fake_index: _Indices | None = None
    real_index: _Indices | None = None
    generators_seen: Annotated[list[_Text], _split_at_commas] | None = None
    stored: Stored | None = Field(default=None, alias="written_by_foice")
    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        """What its paths are relative to."""
        return self._file.parent if self._file else Path.cwd()

    @property
    def is_onnx(self) -> bool:
        return (self.model or "").lower().endswith(".onnx")

    @property
    def stated(self) -> dict[str, Any]:
        """The settings that have a value."""
        return self.model_dump(include=SETTINGS, exclude_none=True)

    @property
    def preprocessing(self) -> dict[str, Any]:
        return self.model_dump(include=PREPROCESSING, exclude_none=True)

    @property
    def training_data_known(self) -> bool:
        return self.stored.training_data_known if self.stored else self.generators_seen is not None

    def path(self, text: str) -> Path:
        return self.folder / Path(text).expanduser()

    def preprocess(self, waveform: Waveform) -> Waveform:
        steps = (self.padding or "repeat", self.normalize or "none", self.preemphasis or 0.0)
        return preprocess(waveform, self.input_samples, *steps)

    def replace(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def with_settings(self, settings: Mapping[str, Any], origin: str) -> Self:
        ours = {key: value for key, value in settings.items() if key in SETTINGS}
        overruled = dict.fromkeys(CLASSES) if ours.keys() & CLASSES else {}
        return self.replace(**overruled | validate(Description, ours, origin).stated)

    def with_attributes_of(self, model: Any, origin: str) -> Self:
        """What was stated wins. An author may use the same name for something else, such as a layer."""
        stated = self.stated.keys() | (CLASSES if self.stated.keys() & CLASSES else set())
        found = {key: getattr(model, key, None) for key in _ATTRIBUTES - stated}
        found = {key: each.item() if isinstance(each, np.number) else each for key, each in found.items()}
        plain = str | int | float | list | tuple
        settings = {key: each for key, each in found.items() if isinstance(each, plain) and each != ()}
        if settings.get("output") not in get_args(_Output):
            settings.pop("output", None)
        return self.with_settings(settings, origin)


def is_yaml(text: str) -> bool:
    return text.lower().endswith((".yaml", ".yml")) and not Path(text).is_dir()


def describe(spec: DetectorSpec) -> Description:
    """A user's own model, however it was given."""
    file = Path(spec.text) if is_yaml(spec.text) else Path(spec.text, STORED)
    has_file = is_yaml(spec.text) or (spec.text and file.is_file())
    description = read_description(file) if has_file else Description(model=spec.text or None)
    return description.with_settings(spec.settings, spec.name)


def read_description(path: Path) -> Description:
    if not path.is_file():
        raise InputError(f"{path} is not a file; expected a YAML file that describes a detector.", "no_file")
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f"{path} has no keys; expected lines such as `model: net.py:Net`.", "bad_document")
    given = {key: value for key, value in upgrade(document, path).items() if value is not None}
    description = validate(Description, given, path)
    if not description.model and not description.stored:
        raise InputError(f"{path}: the key `model` is missing.", "bad_document", key="model")
    if given.keys() & CLASSES and given.keys() & {"fake_label", "real_label"}:
        message = f"{path} gives the classes both by label and by index; keep one of the two keys."
        raise InputError(message, "bad_document", key="fake_label")
    description._file = path.absolute()
    return description


def upgrade(document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Format 1 differs only in a digest of the code, which is not read, and in keys that have defaults."""
    stored = document.get("written_by_foice")
    if isinstance(stored, dict) and stored.get("format") not in range(1, FORMAT + 1):
        message = f"{path} has format {stored.get('format')}, and this release reads {FORMAT}; upgrade foice."
        raise InputError(message, "newer_format")
    return document


def write_description(description: Description, folder: Path) -> None:
    """Its labels and settings must be among the keys by now, so that it needs no options."""
    left_out = {"name", "revision", "subfolder", "fake_label", "real_label", "settings"}
    values = description.model_dump(exclude=left_out, exclude_defaults=True, by_alias=True)
    stored = description.stored or Stored(training_data_known=description.training_data_known)
    values["written_by_foice"] = stored.model_dump(exclude_none=True)
    (folder / STORED).write_text(yaml.safe_dump(values, sort_keys=False, allow_unicode=True), "utf-8")
