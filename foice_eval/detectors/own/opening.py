"""From a description, or from a module that was made in Python, to something that scores."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foice_dataset.support.files import digest
from foice_dataset.support.progress import note, reported_to
from foice_eer_metric import InputError

from ..inputs import trial_signal
from ..options import LoadOptions
from .code import build, has_score, users_code
from .description import STORED, Description
from .objects import ObjectDetector
from .onnx import OnnxDetector
from .storing import code_of_classes, describe_object

if TYPE_CHECKING:
    from ..classifiers.base import Classifier
    from .modules import ModuleClassifier

# Fine-tuned modules that cannot be imported again, so that their checkpoints open in this process.
_python_objects: dict[str, Any] = {}


def open_described(
    description: Description, options: LoadOptions
) -> "Classifier | ObjectDetector | OnnxDetector":
    description = description.with_settings(options.overrides)
    if description.model is None:
        return _remembered(description, options)
    if description.model.lower().endswith(".onnx"):
        return OnnxDetector(description, options)
    built, code = build(description)
    if has_score(built):
        return ObjectDetector(built, description, code, options)
    from .modules import ModuleClassifier

    if not code.imports.roots:  # an instance in a module that others may use too
        built = _copy(built, description)
    return _as_pretrained(built, description, options) or ModuleClassifier(built, description, code, options)


def open_module(module: Any, options: LoadOptions) -> "Classifier":
    """Works on a copy, so that the user's module keeps its mode, weights and device."""
    import torch

    from .modules import ModuleClassifier

    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # from `torch.compile`
    name = module.name if isinstance(getattr(module, "name", None), str) else type(module).__name__
    description = Description(source=name).with_settings(options.overrides)
    copy = _copy(module, description)
    if pretrained := _as_pretrained(copy, description, options):
        return pretrained
    return ModuleClassifier(copy, description, code_of_classes(set(map(type, module.modules()))), options)


def _copy(module: Any, description: Description) -> Any:
    from ..classifiers.state_dicts import copy_of

    with users_code(f"Cannot copy {description.source}"):
        return copy_of(module)


def _as_pretrained(module: Any, description: Description, options: LoadOptions) -> "Classifier | None":
    """A stock `transformers` classifier gets its feature extractor, unless its input is described."""
    inner = module.get_base_model() if hasattr(module, "merge_and_unload") else module
    if description.settings or not type(inner).__module__.startswith(("transformers.", "foice_eval.models.")):
        return None
    from ..classifiers.pretrained import PretrainedClassifier, read_extractor

    model = module if inner is module else module.merge_and_unload().requires_grad_(True)
    try:
        extractor = read_extractor(model, model.name_or_path, options)
    except (OSError, ValueError):
        raise InputError(
            f"{description.source} has no feature extractor to be found. Save both with `save_pretrained` "
            "and name that folder, or set `sampling_rate` if it takes the samples as they are."
        ) from None
    return PretrainedClassifier(description.shown_name, model.float().eval(), extractor, options)


def make_storable(classifier: "Classifier", remember: bool) -> None:
    """Find the code that builds a module from Python again. Failing that, refuse or `remember` the module."""
    from .modules import ModuleClassifier

    if not isinstance(classifier, ModuleClassifier) or classifier.description.model:
        return
    network = classifier.model.network
    if rebuilt := _rebuilt(classifier):
        classifier.description, classifier.code = rebuilt.description, rebuilt.code
        return
    if not remember:
        raise _cannot_store(network)
    classifier.python_object = (
        f"{type(network).__name__}-{digest([repr(network), classifier.settings_digest()])}"
    )
    _python_objects[classifier.python_object] = _copy(network, classifier.description).cpu()
    note(
        f"{classifier.name} cannot be built again from its class alone. To open its checkpoint in another "
        f"process, add `model` and `arguments` to the {STORED} there."
    )


def _rebuilt(classifier: "ModuleClassifier") -> "ModuleClassifier | None":
    from .modules import ModuleClassifier

    network = classifier.model.network
    if not (description := describe_object(network, classifier.description)):
        return None
    with suppress(InputError, RuntimeError), reported_to(lambda *_: None):
        built, code = build(description)
        built.load_state_dict(network.state_dict())
        rebuilt = ModuleClassifier(built, classifier.declared(description), code, LoadOptions(device="cpu"))
        if repr(built) == repr(network) and _is_close(rebuilt.trial_score(), classifier.trial_score()):
            return rebuilt
    return None


def _remembered(description: Description, options: LoadOptions) -> "Classifier":
    key = description.stored and description.stored["python_object"]
    if key not in _python_objects:
        raise InputError(
            f"{description.source} needs the code of a module that was made in Python. "
            f"Add `model: FILE.py:NAME` and any `arguments` to {description.folder / STORED}."
        )
    from ..classifiers.state_dicts import load_checkpoint
    from .modules import ModuleClassifier

    network = _copy(_python_objects[str(key)], description)
    load_checkpoint(network, description.path(str(description.checkpoint)), description.source)
    return ModuleClassifier(network, description, code_of_classes(set(map(type, network.modules()))), options)


def store_object(detector: Any, folder: Path) -> None:
    """An object with `score` from Python, if its class builds one that scores the same."""
    if described := describe_object(detector, Description(source=type(detector).__name__)):
        with suppress(InputError, RuntimeError), reported_to(lambda *_: None):
            built, code = build(described)
            if hasattr(detector, "state_dict"):
                built.load_state_dict(detector.state_dict())
            # Attributes that were set after it was built are kept as settings.
            settings = replace(described.with_attributes_of(detector), input_samples=None)
            again = ObjectDetector(built, settings, code, LoadOptions())
            signal, rate = [trial_signal(again.sampling_rate, again.input_samples)], again.sampling_rate
            with code.imports.active():
                score = built.score(signal, sampling_rate=rate)[0]
            if _is_close(float(score), float(detector.score(signal, sampling_rate=rate)[0])):
                return again.save(folder)
    raise _cannot_store(detector)


def _is_close(first: float, second: float) -> bool:
    return bool(np.isclose(first, second, rtol=1e-5, atol=1e-6))


def _cannot_store(detector: Any) -> InputError:
    return InputError(
        f"This {type(detector).__name__} object cannot be rebuilt from its class, and cannot be stored. "
        "Name it as FILE.py:NAME, or by a YAML file, a folder or a Hub id."
    )
