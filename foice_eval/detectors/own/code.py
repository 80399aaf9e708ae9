"""Building the object that `FILE.py:NAME` or `MODULE:NAME` names."""

import copy
import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from foice_dataset.support.files import digest
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..options import EXPECTED_FORMS
from .description import STORED, Description
from .identity import files_digest, held_values, named_weights, with_contents
from .imports import Imports, import_file, is_installed, module_root, package_root, with_imported

REFERENCE = re.compile(r"(?P<where>.+\.py|[^\W\d][\w.]*):(?P<name>[^\W\d][\w.]*)")


@dataclass(frozen=True)
class Code:
    """What an object was built from."""

    files: list[Path]
    digest: str
    imports: Imports = field(default_factory=Imports)
    arguments: Mapping[str, Any] = field(default_factory=dict)  # with paths made absolute
    inputs: Any = None  # the arguments and the weights outside the object, as they bear on a score

    @property
    def with_inputs(self) -> str:
        """A digest of all that a stored detector refers to, and holds no copy of."""
        return digest([self.digest, self.inputs])


def is_module(value: Any) -> bool:
    torch = sys.modules.get("torch")  # if nothing imported it, this is none
    return torch is not None and isinstance(value, torch.nn.Module)


def has_score(value: Any) -> bool:
    score = getattr(value, "score", None)
    return callable(score) and not is_module(score)


def build(description: Description) -> tuple[Any, Code]:
    """A torch module or an object with `score`."""
    if not (reference := REFERENCE.fullmatch(description.model or "")):
        raise InputError(
            f"`model` of {description.source} is {description.model!r}; "
            "expected FILE.py:NAME, MODULE:NAME or FILE.onnx."
        )
    where, name = reference.groups()
    imports, file = _locate(where, description)
    arguments = _with_paths(description.arguments, description)
    with imports.active(), users_code(f"Cannot load {description.model}"):
        module = import_file(file) if file else import_module(where)
        built = _called(_named(module, name, where), arguments, description)
    own = [Path(module.__file__)] if getattr(module, "__file__", None) else []  # type: ignore[arg-type]
    files = with_imported([*own, *imports.loaded_files()], imports.roots)
    weights = {key: value for key, value in vars(module).items() if isinstance(value, np.ndarray)}
    inputs = [name, with_contents(arguments), held_values(weights)]
    if has_score(built):  # a module's weights are all in its state dict
        inputs += [files_digest(named_weights(files))]
    code = Code(files, files_digest(files), imports, arguments, inputs)
    if description.stored and description.stored["code"] not in (None, code.with_inputs):
        note(
            f"The code of {description.source} ({examples(files)}), or a file that it reads, has changed "
            "since it was saved."
        )
    if description.checkpoint:
        _load_weights(built, description)
    return built, code


def _locate(where: str, description: Description) -> tuple[Imports, Path | None]:
    folder = Path(description.stored["imports_from"]) if description.stored else description.folder.resolve()
    if where.endswith(".py"):
        if (file := description.path(where).resolve()).is_file():
            return Imports([package_root(file), file.parent, folder]), file
    elif root := module_root(where, folder):
        return Imports([root]), None
    elif where in sys.modules or find_spec(where.partition(".")[0]):
        return Imports(), None
    if description.stored:
        raise InputError(
            f"{description.source} needs the code {description.model}, which is gone. Put it back, "
            f"or correct `model` in {description.folder / STORED}."
        )
    if where.endswith(".py"):
        raise InputError(
            f"{description.path(where)} is not a file; expected the code of {description.source}."
        )
    raise InputError(
        f"There is no module {where} to load {description.source} from.\nExpected {EXPECTED_FORMS}."
    )


def _named(module: ModuleType, name: str, where: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError:
        own = [
            key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
        ]
        raise InputError(f"{where} has no {name}; it defines {examples(own, 8) or 'nothing'}.") from None


def _called(named: Any, arguments: Mapping[str, Any], description: Description) -> Any:
    is_ready = not inspect.isclass(named) and (is_module(named) or has_score(named) or not callable(named))
    if is_ready and arguments:
        raise InputError(f"{description.model} is already built, so it takes no `arguments`.")
    if is_ready:
        built = named
    else:
        with _same_random_weights():  # authors' constructors also change the dict that they are given
            built = named(**_keywords(named, copy.deepcopy(dict(arguments)), description))
    if not is_module(built) and not has_score(built):
        raise InputError(
            f"{description.model} gives a {type(built).__name__}; "
            "expected an nn.Module, or an object with `score`."
        )
    if (
        inspect.isclass(named)
        and is_module(built)
        and not description.checkpoint
        and list(built.parameters())
    ):
        note(f"{description.source} has no `checkpoint`, so its weights are those that its constructor sets.")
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
        arguments = {key: value for key, value in arguments.items() if key not in others} | {
            needed[0]: others
        }
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"Cannot call {description.model}{signature}: {error}. "
            "Give its keywords as `arguments` in a YAML file."
        ) from None
    return arguments


@contextmanager
def _same_random_weights() -> Iterator[None]:
    """So that a model with no checkpoint is the same in every process, and its training can resume."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _load_weights(built: Any, description: Description) -> None:
    if not is_module(built):
        raise InputError(
            f"{description.model} is no nn.Module, so it takes no `checkpoint`; use `arguments`."
        )
    from ..classifiers.state_dicts import load_checkpoint

    load_checkpoint(built, description.path(str(description.checkpoint)), str(description.model))


@contextmanager
def users_code(failure: str) -> Iterator[None]:
    """One line for whatever it raises, with the place in the user's own files."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # a script may parse the command line when it is imported
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({each.filename}, line {each.lineno})" for each in frames if _is_users(each.filename)]
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{failure}: {type(error).__name__}: {reason}{''.join(places[-1:])}") from error


def _is_users(filename: str) -> bool:
    file = Path(filename)
    return file.is_file() and not is_installed(file) and not file.is_relative_to(Path(__file__).parents[1])


def _with_paths(value: Any, description: Description) -> Any:
    """A text that names a file beside the YAML file means that file, from whatever folder we run."""
    if isinstance(value, Mapping):
        return {key: _with_paths(each, description) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_paths(each, description) for each in value]
    if isinstance(value, str) and re.fullmatch(r"[^~].{,200}(\.\w+|/[^/]*)", value):
        return str(description.path(value)) if description.path(value).exists() else value
    return value
