"""What a Hub id or a folder holds: a whole model, or a PEFT adapter, which is merged into its base."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_dataset.support.documents import read_json
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..models.state_dicts import StateDict, mismatch, read_state_dict
from . import pretrained
from .description import PREPROCESSING
from .spec import DetectorSpec

_ADAPTER_CONFIG = "adapter_config.json"
_PREFIX = "base_model.model."


def load_from_hub(spec: DetectorSpec) -> pretrained.PretrainedNetwork:
    with pretrained.loading(spec.text):
        if config := pretrained.find_file(spec, _ADAPTER_CONFIG):
            return _load_adapter(spec, config)
    return pretrained.load_pretrained(spec)


def known_settings(spec: DetectorSpec) -> set[str]:
    """Those of the overrides that the model's configuration has a place for."""
    with pretrained.loading(spec.text):
        adapter = pretrained.find_file(spec, _ADAPTER_CONFIG)
        model = _base_of(spec, adapter) if adapter else spec
        _, unused = pretrained.read_config(model, return_unused_kwargs=True)
    return spec.overrides.keys() - (unused.keys() - PREPROCESSING)


def _load_adapter(spec: DetectorSpec, file: Path) -> pretrained.PretrainedNetwork:
    try:
        import peft
    except ImportError:
        extra = 'pip install "foice-detection-eval[peft]"'
        message = f"{spec.text} is a PEFT adapter, which needs an extra: {extra}."
        raise InputError(message, "missing_extra") from None
    config: Any = peft.PeftConfig.from_pretrained(str(file.parent))
    # With the first, PEFT imports whatever module the file names. The others load further models.
    if getattr(config, "megatron_config", None) or config.is_prompt_learning or config.peft_type == "XLORA":
        raise InputError(
            f"The adapter {spec.text} would load more than its own weights; expected one such as LoRA. "
            "If you trust it, load it in a function of your own, and name that as FILE.py:NAME."
        )
    weights, base = _read_weights(spec), _base_of(spec, file)
    model, untrained = pretrained.read_model(base, _model_config(spec, base, weights))
    # An adapter on a bare encoder brings the head with it.
    if lacking := [key for key in untrained if _PREFIX + key not in weights]:
        raise InputError(
            f"Neither the adapter {spec.text} nor its base, {base.text}, holds {examples(lacking, 2)}. "
            "An adapter must save the layers that were new in training, as `modules_to_save`."
        )
    has_extractor = pretrained.find_file(spec, "preprocessor_config.json")
    extractor = pretrained.read_extractor(spec if has_extractor else base, model)
    adapted = peft.PeftModel(model, config)
    if complaint := mismatch(weights, peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)):
        raise InputError(f"The adapter {spec.text} does not fit its base, {base.text}: {complaint}.")
    peft.set_peft_model_state_dict(adapted, weights)
    merged = adapted.merge_and_unload().requires_grad_(True).eval()
    revision = pretrained.resolved_revision(spec, _ADAPTER_CONFIG)
    return pretrained.PretrainedNetwork(spec, merged, extractor, revision)


def _read_weights(spec: DetectorSpec) -> StateDict:
    file = pretrained.find_file(spec, "adapter_model.safetensors") or pretrained.find_file(
        spec, "adapter_model.bin"
    )
    if file is None:
        raise InputError(f"The adapter {spec.text} has no adapter_model.safetensors.")
    return read_state_dict(file)


def _base_of(spec: DetectorSpec, file: Path) -> DetectorSpec:
    """A relative path was written from wherever training ran, which is usually a folder above the adapter."""
    settings, is_folder = read_json(file), Path(spec.text).is_dir()
    if is_folder and any(file.parent.glob("model*.safetensors")):
        return spec
    base = settings.get("base_model_name_or_path") or ""
    places = [*file.resolve().parents, Path.cwd()] if is_folder else []
    found = [place / base for place in places if (place / base / "config.json").is_file()]
    if not base or (is_folder and not found and (base.count("/") != 1 or base[0] in "./")):
        raise InputError(
            f"Cannot find {base!r}, the base model of {spec.text}. Set base_model_name_or_path in {file} "
            "to its folder, or to a Hub id such as owner/model."
        )
    if found and not Path(base).is_absolute():
        note(f"Using {found[0]} as the base model of {spec.text}.")
    return replace(
        spec, source=found[0] if found else base, revision=settings.get("revision"), subfolder=None
    )


def _model_config(spec: DetectorSpec, base: DetectorSpec, weights: StateDict) -> Any:
    """One saved beside the adapter names the labels of its head, which the base may never have had."""
    if pretrained.find_file(spec, "config.json"):
        return pretrained.read_config(spec)
    config = pretrained.read_config(base)
    if (head := weights.get(f"{_PREFIX}classifier.weight")) is not None and len(head) != config.num_labels:
        config.num_labels = len(head)
    return config
