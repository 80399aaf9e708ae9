"""Describing a user's detector so that it opens again. Weights are copied; code and secrets are not."""

import inspect
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np

from foice_dataset.support.progress import examples, note, reported_to
from foice_eer_metric import InputError

from ..description import FORMAT, Description, Stored, write_description
from ..spec import DetectorSpec
from .code import (
    REMEMBERED,
    Code,
    build,
    files_digest,
    has_score,
    imports_folder,
    is_module,
    reference_of,
    withhold_secrets,
)
from .imports import is_installed, module_root
from .outputs import DescribedDetector

D = TypeVar("D", bound=DescribedDetector)


def store(
    detector: DescribedDetector, built: Any, description: Description, folder: Path, **facts: Any
) -> None:
    """`built` is the user's object, and `facts` are further keys of `Stored`."""
    folder.mkdir(parents=True, exist_ok=True)
    if checkpoint := "model.safetensors" if is_module(built) else None:
        from ...models.state_dicts import write_state_dict

        write_state_dict(built, folder / checkpoint)
    stored = (description.stored or Stored()).model_copy(update=facts)
    stored.format, stored.training_data_known = FORMAT, detector.training_data_known
    # An object with `score` may call a service. A module's texts name layers and the like.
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
    seen, model = list(detector.generators_seen) or None, absolute_reference(description)
    description = description.replace(model=model, arguments=arguments, checkpoint=checkpoint)
    write_description(description.replace(generators_seen=seen, stored=stored), folder)


def absolute_reference(description: Description) -> str | None:
    if not description.model:
        return None
    where, name = reference_of(description)
    return f"{description.path(where).resolve()}:{name}" if where.endswith(".py") else description.model


def rebuild(detector: D, built: Any, spec: DetectorSpec, settings: Description) -> D | None:
    """The detector of an object from Python, made again from its class, if that gives the same score."""
    if not (description := _describe_object(built, settings)):
        return None
    with suppress(InputError, RuntimeError), reported_to(lambda *_: None):
        twin, code = build(description, spec.name)
        if is_module(twin):
            twin.load_state_dict(built.state_dict())
        again = cast(Any, type(detector))(spec, description, twin, code)
        if np.isclose(again.trial_score(), detector.trial_score(), rtol=1e-5, atol=1e-6):
            return again
    return None


def _describe_object(built: Any, description: Description) -> Description | None:
    """Its arguments are taken from the attributes of the same names, as scikit-learn clones an estimator."""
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
