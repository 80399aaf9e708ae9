"""Building the object that `FILE.py:NAME` or `MODULE:NAME` names."""

import copy
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..description import CODE_REFERENCE, STORED, Description, read_description
from ..seeding import seeded
from ..spec import EXPECTED_FORMS
from .imports import Imports, import_file, is_installed, module_root, package_root
from .secrets import expand_variables, has_secret_name, map_values, withhold

# What a detector that was stored from Python left out: a module that cannot be built again, or secrets.
REMEMBERED: dict[str, Any] = {}
_SHORTEST_KEY = 16  # of an API; anything shorter may be a choice, as in `key: logits`


@dataclass(frozen=True)
class Code:
    """What an object was built from. Whatever else it reads shows only in its scores."""

    files: list[Path]
    digest: str  # of the files and the arguments
    imports: Imports = field(default_factory=Imports)


def is_module(value: Any) -> bool:
    torch = sys.modules.get("torch")  # if nothing imported it, this is none
    return torch is not None and isinstance(value, torch.nn.Module)


def has_score(value: Any) -> bool:
    """Whether it scores by itself, as opposed to being a plain torch module."""
    methods = [getattr(value, name, None) for name in ("score", "predict_proba")]
    return any(
        callable(method) and not is_module(method) for method in methods[: 1 if is_module(value) else 2]
    )


def model_and_extractor(source: Any) -> tuple[Any, Any] | None:
    """Those of a `pipeline`, or of a pair in either order. A processor stands for its feature extractor."""
    if isinstance(source, str | Path) or is_module(source) or has_score(source):
        return None
    is_pair = isinstance(source, Sequence) and len(source) == 2
    parts = source if is_pair else [getattr(source, name, None) for name in ("model", "feature_extractor")]
    model, other = sorted(parts, key=is_module, reverse=True)
    extractor = other if is_module(other) else getattr(other, "feature_extractor", other)
    is_extractor = hasattr(extractor, "model_input_names") and hasattr(extractor, "sampling_rate")
    return (model, extractor) if is_module(model) and is_extractor else None


def is_model(value: Any) -> bool:
    """Whether it is an object that a detector can be made of."""
    is_object = not inspect.isclass(value)
    return is_object and (is_module(value) or has_score(value) or bool(model_and_extractor(value)))


def build(description: Description, name: str) -> tuple[Any, Code]:
    """The model that the description names. `name` is the detector's."""
    where, attribute = reference_of(description)
    imports, file = locate(description, name)
    expanded = expand_variables(description.arguments, _withheld_from(description), name)
    arguments = with_absolute_paths(expanded, description)
    with imports.active(), users_code(f"Cannot load {description.model}"):
        module = import_file(file) if file else import_module(where)
        built = _instantiate(_find(module, attribute, where), arguments, description, name)
    if description.checkpoint:
        _load_weights(built, description)
    own = [Path(module.__file__)] if getattr(module, "__file__", None) else []  # type: ignore[arg-type]
    files = sorted({*own, *imports.loaded_files()})
    return built, Code(
        files, digest([files_digest(files), attribute, map_values(_effect, arguments)]), imports
    )


def reference_of(description: Description) -> tuple[str, str]:
    """The file or module, and the name within it."""
    if not (reference := CODE_REFERENCE.fullmatch(description.model or "")):
        message = f"`model` is {description.model!r}; expected FILE.py:NAME or MODULE:NAME."
        raise InputError(message, "bad_document", key="model")
    return reference["where"], reference["name"]


def files_digest(files: Iterable[Path]) -> str:
    return digest(sorted([file.name, file_digest(file)] for file in files))


def imports_folder(description: Description) -> Path:
    return Path((description.stored and description.stored.imports_from) or description.folder.resolve())


def locate(description: Description, name: str) -> tuple[Imports, Path | None]:
    """The folders that the code may import from, and its file unless it is named as a module."""
    where, folder = reference_of(description)[0], imports_folder(description)
    if where.endswith(".py"):
        if (file := description.path(where).resolve()).is_file():
            return Imports([package_root(file), file.parent, folder]), file
    elif root := module_root(where, folder):
        return Imports([root]), None
    elif where in sys.modules or find_spec(where.partition(".")[0]):
        return Imports(), None
    if description.stored:
        raise InputError(
            f"{name} needs the code {description.model}, which is gone. Put it back, "
            f"or correct `model` in {description.folder / STORED}.",
            "missing_code",
        )
    if where.endswith(".py"):
        raise InputError(f"{description.path(where)} is not a file; expected the code of {name}.", "no_file")
    raise InputError(f"There is no module {where}. Expected {EXPECTED_FORMS}.", "unknown_detector")


def with_absolute_paths(arguments: Mapping[str, Any], description: Description) -> dict[str, Any]:
    """A text that names a file beside the YAML file means that file, from whatever folder we run."""

    def resolve(value: Any, name: str) -> Any:
        if isinstance(value, str) and re.fullmatch(r"[^~].{,200}(\.\w+|/[^/]*)", value):
            return str(description.path(value)) if os.path.exists(description.path(value)) else value  # noqa: PTH110
        return value

    return map_values(resolve, arguments)


def withhold_secrets(description: Description, when_in_doubt: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments as they may be stored, and the values that are left out of them."""
    arguments = with_absolute_paths(description.arguments, description)
    return withhold(arguments, reference_of(description)[1], when_in_doubt)


def _withheld_from(description: Description) -> Mapping[str, Any]:
    """A stored detector reads its secrets where they were typed. Failing that, the environment has them."""
    if not (stored := description.stored):
        return {}
    if stored.secrets_from:
        with suppress(InputError, OSError):
            return withhold_secrets(read_description(Path(stored.secrets_from)), when_in_doubt=True)[1]
    return REMEMBERED.get(stored.python_object or "", {})


def _effect(value: Any, name: str) -> Any:
    """How an argument bears on the scores: a file by its contents, and the key of an API not at all."""
    if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 (`Path` raises on long text)
        return file_digest(Path(value))
    return None if has_secret_name(value, name) and len(str(value)) >= _SHORTEST_KEY else value


def _find(module: ModuleType, name: str, where: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError:
        own = [
            key for key, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__
        ]
        message = f"{where} has no {name}; it defines {examples(own, 8) or 'nothing'}."
        raise InputError(message, "unknown_detector") from None


def _instantiate(named: Any, arguments: dict[str, Any], description: Description, name: str) -> Any:
    is_built = is_model(named) or not callable(named)
    if is_built and arguments:
        raise InputError(
            f"{description.model} is already built, so it takes no `arguments`.", "bad_arguments"
        )
    built = named
    if not is_built:
        # Seeded, so that a model is the same in every process. Constructors also change their arguments.
        with seeded(0):
            built = named(**_keywords(named, copy.deepcopy(arguments), description))
    if not is_model(built):
        raise InputError(
            f"{description.model} gives a {type(built).__name__}; "
            "expected an nn.Module, a pipeline or an object with `score`.",
            "not_a_detector",
        )
    if (
        inspect.isclass(named)
        and is_module(built)
        and not description.checkpoint
        and list(built.parameters())
    ):
        note(f"{name} has no `checkpoint`, so its weights are those that its constructor sets.")
    return built


def _keywords(function: Any, arguments: dict[str, Any], description: Description) -> dict[str, Any]:
    """Where a constructor takes all its settings as one dict, the keywords that it lacks are that dict."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    needed = [each.name for each in named if each.default is each.empty and each.name not in arguments]
    others = {key: value for key, value in arguments.items() if key not in signature.parameters}
    if len(needed) == 1 and others:
        note(f"Passing {examples(others)} to {description.model} as the dict `{needed[0]}`.")
        arguments = {key: arguments[key] for key in arguments if key not in others} | {needed[0]: others}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"Cannot call {description.model}({', '.join(signature.parameters)}): {error}. "
            "Give its keywords as `arguments` in a YAML file.",
            "bad_arguments",
        ) from None
    return arguments


def _load_weights(built: Any, description: Description) -> None:
    if not is_module(built):
        message = f"{description.model} is not an nn.Module, so it takes no `checkpoint`; use `arguments`."
        raise InputError(message, "bad_document", key="checkpoint")
    from ...models.state_dicts import load_checkpoint

    load_checkpoint(built, description.path(str(description.checkpoint)), str(description.model))


@contextmanager
def users_code(failure: str) -> Iterator[None]:
    """One line for whatever it raises, with the place in the user's own files. It is for a terminal only."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # a script may parse the command line when it is imported
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({each.filename}, line {each.lineno})" for each in frames if _is_users(each.filename)]
        reason = str(error).strip().partition("\n")[0][:300]
        message = f"{failure}: {type(error).__name__}: {reason}{''.join(places[-1:])}"
        raise InputError(message, "cannot_load") from error


def _is_users(filename: str) -> bool:
    file = Path(filename)
    return file.is_file() and not is_installed(file) and not file.is_relative_to(Path(__file__).parents[2])
