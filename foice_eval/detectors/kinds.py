"""The ways to name a detector. Torch is imported only once a source turns out to need it.

Only a path or a module that the user names can lead to their code. A Hub id reaches the last two kinds alone,
which read weights and settings and nothing else.
"""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from . import starter
from .calibrated import CombinedDetector, is_combined
from .options import LoadOptions
from .own.code import REFERENCE, has_score, is_module
from .own.description import SETTINGS, STORED, Description, read_description
from .own.opening import open_described, open_module
from .protocol import Detector

if TYPE_CHECKING:
    from torch import nn

    from .classifiers.base import Classifier

DetectorSource: TypeAlias = Union[str, Path, Detector, "nn.Module"]
Loaded: TypeAlias = "Detector | Classifier"  # the latter can be trained

RELEASE_NAMES = ("aasist", "aasist-l", "tcm", "sun", "ren")


class Kind(NamedTuple):
    """Each function takes the source and the options. What `load` returns has `save(folder)`."""

    matches: Callable[[str, LoadOptions], bool]
    load: Callable[[str, LoadOptions], Loaded]
    unknown_settings: Callable[[str, LoadOptions], set[str]] = lambda source, options: set(options.overrides)


def _described(matches: Callable[[str], bool], describe: Callable[[str], Description]) -> Kind:
    return Kind(
        lambda source, options: matches(source),
        lambda source, options: open_described(describe(source), options),
        lambda source, options: options.overrides.keys() - SETTINGS.keys(),
    )


def _lazy(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f".classifiers.{module}", __package__), function)(
        *arguments
    )


def _path(source: str) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 (`Path` raises for an unknown user)


def _is_stored(source: str) -> bool:
    """A `transformers` folder stays one, whatever else it holds."""
    return (_path(source) / STORED).is_file() and not (_path(source) / "config.json").exists()


def _has_suffix(source: str, *suffixes: str) -> bool:
    return source.lower().endswith(suffixes) and not _path(source).is_dir()


def _is_yaml(source: str) -> bool:
    return _has_suffix(source, ".yaml", ".yml")


def _is_release(source: str, options: LoadOptions) -> bool:
    return source.partition(":")[0].lower() in RELEASE_NAMES and not (Path(source) / "config.json").is_file()


def _is_starter(source: str, options: LoadOptions) -> bool:
    return source.lower() == starter.NAME and not (Path(source) / "config.json").is_file()


def _is_code(source: str) -> bool:
    return bool(REFERENCE.fullmatch(source)) and not Path(source).exists()


def _bare(source: str) -> Description:
    return Description(source=source, model=source)


def _refuse_file(source: str, options: LoadOptions) -> Loaded:
    if source.endswith(".py"):
        raise InputError(f"{source} is a file; write {source}:NAME, with the name of the class in it.")
    raise InputError(
        f"{source} is a file; write NAME:{source}, with NAME one of {', '.join(RELEASE_NAMES)}, "
        "or name it as the `checkpoint` of your own model in a YAML file."
    )


def _load_combined(source: str, options: LoadOptions) -> Loaded:
    if options.has_labels:
        note(
            f"{source} keeps the labels that it was calibrated with. To change them, calibrate the original "
            "detector again with --fake-label or --real-label."
        )
    return CombinedDetector(str(_path(source)), lambda member: open_detector(member, options.for_stored()))


# The first that matches is taken.
KINDS = [
    Kind(lambda source, options: is_combined(str(_path(source))), _load_combined),
    _described(_is_stored, lambda source: read_description(_path(source) / STORED, source)),
    _described(_is_yaml, lambda source: read_description(_path(source), source)),
    _described(lambda source: _has_suffix(source, ".onnx"), _bare),
    Kind(_is_release, _lazy("pretrained", "load_release"), _lazy("pretrained", "unknown_to_release")),
    Kind(_is_starter, _lazy("starter", "load_starter")),
    _described(_is_code, _bare),
    Kind(lambda source, options: Path(source).is_file(), _refuse_file),
    Kind(
        _lazy("adapters", "is_adapter"),
        _lazy("adapters", "load_adapter"),
        _lazy("adapters", "unknown_to_adapter"),
    ),
    Kind(
        lambda source, options: True,
        _lazy("pretrained", "load_pretrained"),
        _lazy("pretrained", "unknown_to_pretrained"),
    ),
]


def load_source(source: DetectorSource, options: LoadOptions) -> Loaded:
    if isinstance(source, str | Path):
        return _kind(str(source), options).load(str(source), options)
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class; expected an instance of it.")
    if has_score(source):
        return source  # type: ignore[return-value]
    if is_module(source):
        return open_module(source, options)
    raise InputError(
        f"{source!r} is not a detector; expected a name, a path, an nn.Module or an object with `score`."
    )


def open_detector(source: DetectorSource, options: LoadOptions) -> Detector:
    loaded = load_source(source, options)
    if isinstance(loaded, Detector):
        return loaded
    from .torch_detector import TorchDetector

    return TorchDetector(loaded, options)


def unknown_settings(source: DetectorSource, options: LoadOptions) -> set[str]:
    """The settings that this detector has no place for."""
    if isinstance(source, str | Path):
        return _kind(str(source), options).unknown_settings(str(source), options)
    return set(options.overrides) if has_score(source) else options.overrides.keys() - SETTINGS.keys()


def declared_name(source: DetectorSource) -> str | None:
    """The name that a YAML file gives, without loading anything."""
    if isinstance(source, str | Path) and _is_yaml(str(source)):
        return read_description(_path(str(source)), str(source)).name
    return None


def _kind(source: str, options: LoadOptions) -> Kind:
    return next(kind for kind in KINDS if kind.matches(source, options))
