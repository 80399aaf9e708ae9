"""The choices that decide how a detector is loaded."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from foice_eer_metric import InputError

P = ParamSpec("P")
T = TypeVar("T")

Precision = Literal["float32", "bfloat16", "int8"]
Labels = str | int | Sequence[str | int]  # names or indices of classes; a text may hold several, with commas

EXPECTED_FORMS = (
    "a Hub id, a folder, starter, aasist, aasist-l, NAME:CHECKPOINT, FILE.py:NAME, MODULE:NAME, "
    "FILE.onnx or FILE.yaml"
)

# Settings that say how a model's files are fetched. All others override its configuration.
_FETCHING = ("cache_dir", "code_revision", "force_download", "local_files_only", "proxies")
_SAFETENSORS_ONLY = "safetensors_only"


class UnknownKeyword(InputError, TypeError):
    """A keyword that neither the function nor the model knows."""


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    precision: Precision = "float32"
    device: str | None = None
    fake_label: Labels | None = None
    real_label: Labels | None = None
    trust_remote_code: bool = False
    revision: str | None = None
    token: str | bool | None = field(default=None, repr=False)
    subfolder: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_precision(self.precision)

    def for_stored(self) -> "LoadOptions":
        """For a folder of ours, which is local and names its labels, whatever it was made from."""
        return LoadOptions(
            precision=self.precision, device=self.device, trust_remote_code=self.trust_remote_code
        )

    @property
    def has_labels(self) -> bool:
        return self.fake_label is not None or self.real_label is not None

    @property
    def hub(self) -> dict[str, Any]:
        """For every `from_pretrained`, so that the config, the weights and the extractor belong together."""
        given = {"revision": self.revision, "token": self.token, "subfolder": self.subfolder}
        given |= {name: self.settings.get(name) for name in _FETCHING}
        chosen = {name: value for name, value in given.items() if value is not None}
        return {**chosen, "trust_remote_code": self.trust_remote_code}

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that replace values in the model's configuration."""
        others = (*_FETCHING, _SAFETENSORS_ONLY)
        return {name: value for name, value in self.settings.items() if name not in others}

    @property
    def safetensors_only(self) -> bool:
        return bool(self.settings.get(_SAFETENSORS_ONLY))


def check_precision(precision: str) -> None:
    if precision not in get_args(Precision):
        raise InputError(f"The precision is {precision!r}; expected one of {', '.join(get_args(Precision))}.")


def settings_as_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """Let `filter_rate=16_000` stand for `settings={"filter_rate": 16_000}`, as released programs write it.

    A typo arrives in `settings` too, and is refused there, because no model knows it.
    """
    own = inspect.signature(function).parameters

    @wraps(function)
    def gathered(*arguments: Any, **keywords: Any) -> T:
        loose = {name: keywords.pop(name) for name in list(keywords) if name not in own}
        keywords["settings"] = {**(keywords.get("settings") or {}), **loose}
        return function(*arguments, **keywords)

    return gathered
