"""Describing a user's detector so that it opens again: weights are copied, and code is referred to."""

import inspect
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from .code import REFERENCE, Code, is_module
from .description import FORMAT, Description, Stored, write_description
from .identity import files_digest
from .imports import is_installed, module_root, package_root, with_imported

WEIGHTS = "model.safetensors"


def store(
    built: Any, description: Description, code: Code | None, folder: Path, python_object: str | None = None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if is_module(built):
        from ..classifiers.state_dicts import write_state_dict

        write_state_dict(built, folder / WEIGHTS)
    stored: Stored = {
        "format": FORMAT,
        "imports_from": str(_imports_from(description)),
        "code": code.with_inputs if code else None,
        "python_object": python_object,
    }
    lasting = replace(
        description,
        name=None,
        model=absolute_reference(description),
        arguments=dict(code.arguments) if code else {},
        checkpoint=WEIGHTS if is_module(built) else None,
        stored=stored,
    )
    write_description(lasting, folder)


def absolute_reference(description: Description) -> str | None:
    if not (reference := REFERENCE.fullmatch(description.model or "")):
        return None
    where, name = reference.groups()
    return f"{description.path(where).resolve()}:{name}" if where.endswith(".py") else description.model


def _imports_from(description: Description) -> Path:
    folder = Path(description.stored["imports_from"]) if description.stored else description.folder.resolve()
    root = module_root((description.model or "").partition(":")[0], folder)
    return root if root and not is_installed(root) else folder


def describe_object(built: Any, description: Description) -> Description | None:
    """How an object that was made in Python might be made again. The caller must check that it is the same.

    Its arguments are taken from the attributes of the same names, as scikit-learn clones an estimator.
    """
    kind, file = type(built), class_file(type(built))
    # Importing a script would run it again.
    if file is None or kind.__module__ in ("__main__", "__mp_main__") or "<locals>" in kind.__qualname__:
        return None
    held = {name: vars(built)[name] for name in inspect.signature(kind).parameters if name in vars(built)}
    try:
        arguments = json.loads(json.dumps(held))
    except (TypeError, ValueError):
        return None
    model = f"{kind.__module__ if is_installed(file) else file}:{kind.__qualname__}"
    depth = min(kind.__module__.count("."), len(file.parents) - 1)
    return replace(description, model=model, arguments=arguments, folder=file.parents[depth])


def code_of_classes(classes: set[type]) -> Code | None:
    """None if any of them was typed in, so that an edit could not be seen."""
    files = [class_file(parent) for kind in classes for parent in kind.__mro__ if _has_methods(parent)]
    if None in files:
        return None
    own = [file for file in files if file and not is_installed(file)]
    found = with_imported(own, list({package_root(file) for file in own}))
    return Code(found, files_digest(found))


def _has_methods(kind: type) -> bool:
    return any(map(inspect.isfunction, vars(kind).values()))


def class_file(kind: type) -> Path | None:
    """A file that was loaded by its path may be in no module, but its methods know where they came from."""
    methods = [inspect.unwrap(each) for each in vars(kind).values() if inspect.isfunction(each)]
    names = [getattr(sys.modules.get(kind.__module__), "__file__", None)]
    names += [each.__code__.co_filename for each in methods if inspect.isfunction(each)]
    return next(
        (Path(name).resolve() for name in names if name and name.endswith(".py") and Path(name).is_file()),
        None,
    )
