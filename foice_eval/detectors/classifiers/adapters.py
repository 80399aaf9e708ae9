"""A PEFT adapter, merged into its base, after which it is a classifier like any other."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..options import LoadOptions
from . import pretrained
from .state_dicts import StateDict, mismatch, read_state_dict

_CONFIG = "adapter_config.json"
_PREFIX = "base_model.model."


def is_adapter(name: str, options: LoadOptions) -> bool:
    with pretrained.loading(name):
        return _file(name, _CONFIG, options) is not None


def load_adapter(name: str, options: LoadOptions) -> pretrained.PretrainedClassifier:
    try:
        import peft
    except ImportError:
        raise InputError(
            f'{name} is a PEFT adapter, which needs an extra: pip install "foice-detection-eval[peft]".'
        ) from None
    with pretrained.loading(name):
        config, weights = _read_config(peft, name, options), _read_weights(name, options)
        base, base_options = _base(name, options)
        model, untrained = pretrained.read_model(
            base, _model_config(name, options, base, base_options, weights), base_options
        )
        # An adapter on a bare encoder brings the head with it.
        if lacking := [key for key in untrained if _PREFIX + key not in weights]:
            raise InputError(
                f"Neither the adapter {name} nor its base, {base}, holds {examples(lacking, 2)}. "
                "An adapter must save the layers that were new in training, as `modules_to_save`."
            )
        has_extractor = _file(name, "preprocessor_config.json", options)
        extractor = pretrained.read_extractor(
            model, *((name, options) if has_extractor else (base, base_options))
        )
        adapted = peft.PeftModel(model, config)
        if complaint := mismatch(
            weights, peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
        ):
            raise InputError(f"The adapter {name} does not fit its base, {base}: {complaint}.")
        peft.set_peft_model_state_dict(adapted, weights)
        merged = adapted.merge_and_unload().requires_grad_(True).eval()
    revision = pretrained.resolved_revision(name, options, _CONFIG)
    return pretrained.PretrainedClassifier(name, merged, extractor, options, revision)


def unknown_to_adapter(name: str, options: LoadOptions) -> set[str]:
    with pretrained.loading(name):
        return pretrained.unknown_to_pretrained(*_base(name, options))


def _file(name: str, file: str, options: LoadOptions) -> Path | None:
    found = cached_file(
        name,
        file,
        **options.hub,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return Path(found) if found else None


def _read_config(peft: Any, name: str, options: LoadOptions) -> Any:
    file: Any = _file(name, _CONFIG, options)
    config = peft.PeftConfig.from_pretrained(str(file.parent))
    # With the first, PEFT imports whatever module the file names. The others load further models.
    if getattr(config, "megatron_config", None) or config.is_prompt_learning or config.peft_type == "XLORA":
        raise InputError(
            f"The adapter {name} would load more than its own weights; expected one such as LoRA. "
            "If you trust it, load it in a function of your own, and name that as FILE.py:NAME."
        )
    return config


def _read_weights(name: str, options: LoadOptions) -> StateDict:
    file = _file(name, "adapter_model.safetensors", options) or _file(name, "adapter_model.bin", options)
    if file is None:
        raise InputError(f"The adapter {name} has no adapter_model.safetensors.")
    return read_state_dict(file)


def _base(name: str, options: LoadOptions) -> tuple[str, LoadOptions]:
    """A relative path was written from wherever training ran, which is usually a folder above the adapter."""
    file: Any = _file(name, _CONFIG, options)
    settings = json.loads(file.read_bytes())
    if Path(name).is_dir() and any(file.parent.glob("model*.safetensors")):
        return name, options
    base = settings.get("base_model_name_or_path") or ""
    places = [*file.resolve().parents, Path.cwd()] if Path(name).is_dir() else []
    found = [place / base for place in places if (place / base / "config.json").is_file()]
    if not base or (not found and (base.count("/") != 1 or base[0] in "./") and Path(name).is_dir()):
        raise InputError(
            f"The base model of {name}, {base!r}, is not there. Set base_model_name_or_path in {file} "
            "to its folder, or to a Hub id such as owner/model."
        )
    if found and not Path(base).is_absolute():
        note(f"Took the base of {name} from {found[0]}.")
    return str(found[0]) if found else base, replace(
        options, revision=settings.get("revision"), subfolder=None
    )


def _model_config(
    name: str, options: LoadOptions, base: str, base_options: LoadOptions, weights: StateDict
) -> Any:
    """One saved beside the adapter names the labels of its head, which the base may never have had."""
    if _file(name, "config.json", options):
        return pretrained.read_config(name, options)
    config = pretrained.read_config(base, base_options)
    if (head := weights.get(f"{_PREFIX}classifier.weight")) is not None and len(head) != config.num_labels:
        config.num_labels = len(head)
    return config
