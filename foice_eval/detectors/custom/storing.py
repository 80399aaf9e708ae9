"""Describing a user's detector so that it opens again. Weights are copied; code and secrets are not."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any
from uuid import uuid4

from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..description import Description, Stored, write_description
from .code import (
    REMEMBERED,
    Code,
    files_digest,
    has_score,
    imports_folder,
    is_module,
    reference_of,
    withhold_secrets,
)
from .imports import is_installed, module_root

WEIGHTS = "model.safetensors"


def store(built: Any, description: Description, folder: Path, **facts: Any) -> None:
    """`facts` are further keys of `Stored`."""
    folder.mkdir(parents=True, exist_ok=True)
    if is_module(built):
        from ...models.state_dicts import write_state_dict

        write_state_dict(built, folder / WEIGHTS)
    stored = (description.stored or Stored()).model_copy(update={"format": Stored().format, **facts})
    # An object with `score` may call a service, whereas a module's texts are names of layers and the like.
    arguments, secrets = withhold_secrets(description, has_score(built)) if description.model else ({}, {})
    if description.model:
        root = module_root(reference_of(description)[0], imports_folder(description))
        stored.imports_from = str(root if root and not is_installed(root) else imports_folder(description))
    if secrets:
        if description.file:
            stored.secrets_from = str(description.file.resolve())
        else:
            stored.python_object = uuid4().hex
            REMEMBERED[stored.python_object] = secrets
        source = f"{description.file.name}, or else from " if description.file else ""
        note(f"Secrets are not stored. They are read from {source}the environment: {examples(secrets, 10)}.")
    checkpoint = WEIGHTS if is_module(built) else None
    model = absolute_reference(description)
    write_description(
        description.replace(model=model, arguments=arguments, checkpoint=checkpoint, stored=stored), folder
    )


def absolute_reference(description: Description) -> str | None:
    if not description.model:
        return None
    where, name = reference_of(description)
    return f"{description.path(where).resolve()}:{name}" if where.endswith(".py") else description.model


def describe_object(built: Any, description: Description) -> Description | None:
    """How an object that was made in Python might be made again. The caller must check that it is the same.

    Its arguments are taken from the attributes of the same names, as scikit-learn clones an estimator.
    """
    kind, file = type(built), _class_file(type(built))
    # Importing a script would run it again.
    if file is None or kind.__module__ in ("__main__", "__mp_main__") or "<locals>" in kind.__qualname__:
        return None
    held = {name: vars(built)[name] for name in inspect.signature(kind).parameters if name in vars(built)}
    try:
        arguments = json.loads(json.dumps(held))
    except (TypeError, ValueError):
        return None
    model = f"{kind.__module__ if is_installed(file) else file}:{kind.__qualname__}"
    root = file.parents[min(kind.__module__.count("."), len(file.parents) - 1)]
    return description.replace(model=model, arguments=arguments, stored=Stored(imports_from=str(root)))


def cannot_store(detector: Any) -> InputError:
    return InputError(
        f"This {type(detector).__name__} object cannot be stored, because its class alone does not rebuild "
        "it. Name it as FILE.py:NAME, or by a YAML file, a folder or a Hub id.",
        "cannot_store",
    )


def code_of_module(module: Any) -> Code | None:
    """The files of its classes. None if any of them was typed in, so that an edit could not be seen."""
    classes = {parent for part in module.modules() for parent in type(part).__mro__}
    files = {_class_file(kind) for kind in classes if any(map(inspect.isfunction, vars(kind).values()))}
    if None in files:
        return None
    own = sorted(file for file in files if file and not is_installed(file))
    return Code(own, files_digest(own))


def _class_file(kind: type) -> Path | None:
    """A file that was loaded by its path may be in no module, but its methods know where they came from."""
    methods = [inspect.unwrap(each) for each in vars(kind).values() if inspect.isfunction(each)]
    names = [getattr(sys.modules.get(kind.__module__), "__file__", None)]
    names += [each.__code__.co_filename for each in methods if inspect.isfunction(each)]
    files = (Path(name) for name in names if name and name.endswith(".py"))
    return next((file.resolve() for file in files if file.is_file()), None)
