"""A `transformers` audio classifier: from the Hub, a folder, the catalogue or memory."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioClassification
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import cached_file, extract_commit_hash

from foice_dataset.audio import Waveform
from foice_dataset.support.documents import read_json
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.progress import examples, note
from foice_eer_metric.problems import InputError, option

from ..models.base import WaveformClassifier
from ..models.probe import ProbeForAudioClassification
from ..models.state_dicts import StateDict, mismatch, read_state_dict
from ..preprocessing import preprocess
from . import catalogue
from .acceleration.wav2vec2 import can_pad, mask_front_end
from .description import PREPROCESSING, Description
from .labels import fake_classes
from .network import Network, count_parameters
from .spec import EXPECTED_FORMS, DetectorSpec

_ADAPTER_CONFIG, _ADAPTER_PREFIX = "adapter_config.json", "base_model.model."
_OUR_NETWORKS = (WaveformClassifier, ProbeForAudioClassification)
# What saving rewrites in a configuration. None of it bears on a score, given the classes and their code.
_BOOKKEEPING = (
    *("architectures", "auto_map", "dtype", "id2label", "label2id"),
    *("generators_seen", "training_data_known"),
)


class BareEncoder(InputError):
    """A model whose weights hold no classifier's head."""


class PretrainedNetwork(Network):
    """It takes over the model."""

    def __init__(self, spec: DetectorSpec, model: Any, extractor: Any, revision: str | None = None) -> None:
        self.spec, self.name, self.revision = spec, spec.name or spec.text, revision
        self.model, self.extractor = model, extractor
        self.fake_classes = fake_classes(model.config.id2label, spec)
        self.sampling_rate, self.parameters = extractor.sampling_rate, count_parameters(model)
        fits_clips_itself = isinstance(model, WaveformClassifier)
        self.generators_seen = list(getattr(model.config, "generators_seen", []))
        # Any other model that lists generators was fine-tuned here, from weights of unknown origin.
        known = isinstance(model, _OUR_NETWORKS) and bool(self.generators_seen)
        self.training_data_known = getattr(model.config, "training_data_known", known)
        given = {key: value for key, value in spec.overrides.items() if key in PREPROCESSING}
        if given and not fits_clips_itself:
            model.config.preprocessing = Description().with_settings(given, self.name).preprocessing
        self._steps = {"input_samples": None, **getattr(model.config, "preprocessing", {})}
        fixed_length = model.config.input_samples if fits_clips_itself else self._steps["input_samples"]
        self.reads_opening_only = fixed_length is not None
        self.input_samples = fixed_length or _longest_input(extractor)

    @property
    def output_layer(self) -> tuple[str, nn.Linear] | None:
        return _output_layer(self.model)

    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        if isinstance(self.model, WaveformClassifier):
            return self.model.inputs(waveforms)
        clips = [preprocess(waveform, **self._steps) for waveform in waveforms]
        padding = {"padding": True, "return_attention_mask": True} if self.takes_padding else {}
        return dict(self.extractor(clips, sampling_rate=self.sampling_rate, return_tensors="pt", **padding))

    def settings_digest(self) -> str:
        config = {key: value for key, value in self.model.config.to_dict().items() if key[0] != "_"}
        return digest([config, self.extractor.to_dict(), self.fake_classes])

    def portable_digest(self) -> str:
        parts = (self.model, self.extractor)
        settings = [_without_bookkeeping(each.to_dict()) for each in (self.model.config, self.extractor)]
        return digest([settings, [_describe_class(type(part)) for part in parts], self.fake_classes])

    def save(self, folder: Path) -> None:
        self.model.config.generators_seen = list(self.generators_seen)
        self.model.config.training_data_known = self.training_data_known
        self._set_labels(self._labels())
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.extractor.save_pretrained(folder)

    def prepare(self) -> Self:
        super().prepare()
        if self.device.type != "cpu":
            self.allow_padding()
        return self

    def allow_padding(self) -> None:
        if can_pad(self.model) and type(self.extractor) is transformers.Wav2Vec2FeatureExtractor:
            mask_front_end(self.model)
            self.takes_padding, self.extractor.padding_side = True, "right"

    def in_dataset_order(self) -> Any:
        """The model, with class 0 real and class 1 fake, which is what a `Trainer` takes labels to mean."""
        labels = self._labels()
        if len(labels) == 2 and self.fake_classes == (0,) and self.output_layer:
            for parameter in self.output_layer[1].parameters():
                parameter.data = parameter.data.flip(0)
            labels.reverse()
        elif len(labels) != 2 or self.fake_classes != (1,):
            note(
                f"The classes of {self.name} ({examples(labels)}) are not a dataset's 0 for real and 1 for "
                "fake. Map your labels to them before you train it, or use `finetune`, which does."
            )
        self._set_labels(labels)
        return self.model

    def _labels(self) -> list[str]:
        """Labels that the user had to explain become plain ones, so that nobody has to again."""
        labels = self.model.config.id2label
        if self.spec.has_labels:
            return ["fake" if index in self.fake_classes else "real" for index in sorted(labels)]
        return [labels[index] for index in sorted(labels)]

    def _set_labels(self, labels: Sequence[str]) -> None:
        self.model.config.id2label = dict(enumerate(labels))
        self.model.config.label2id = {label: index for index, label in enumerate(labels)}


def _without_bookkeeping(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    kept = [key for key in settings if key not in _BOOKKEEPING and not str(key).startswith("_")]
    return {key: _without_bookkeeping(settings[key]) for key in kept}


def _describe_class(kind: type) -> list[str]:
    """A class by its name, and one that came with the model by its files too."""
    if not kind.__module__.startswith("transformers_modules."):
        return [kind.__name__]
    files = {inspect.getfile(kind), *get_relative_import_files(inspect.getfile(kind))}
    return [kind.__name__, *sorted(file_digest(Path(file)) for file in files)]


def _output_layer(model: Any) -> tuple[str, nn.Linear] | None:
    layers = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    return next((each for each in reversed(layers) if each[1].out_features == model.config.num_labels), None)


def _longest_input(extractor: Any) -> int | None:
    if isinstance(extractor, transformers.ASTFeatureExtractor):
        return extractor.max_length * extractor.sampling_rate // 100
    return getattr(extractor, "n_samples", None)


def load_from_catalogue(spec: DetectorSpec) -> PretrainedNetwork:
    model, revision = catalogue.load(spec.text, spec.overrides, **spec.hub)
    return PretrainedNetwork(spec, model, model.config.feature_extractor(), revision)


def load_from_hub(spec: DetectorSpec) -> PretrainedNetwork:
    """A Hub id or a folder holds a whole model, or a PEFT adapter, which is merged into its base."""
    with loading(spec.text):
        adapter = find_file(spec, _ADAPTER_CONFIG)
        return _load_adapter(spec, adapter) if adapter else load_pretrained(spec)


def unused_settings(spec: DetectorSpec) -> set[str]:
    with loading(spec.text):
        adapter = find_file(spec, _ADAPTER_CONFIG)
        _, unused = read_config(_base_of(spec, adapter) if adapter else spec, return_unused_kwargs=True)
    return spec.overrides.keys() & unused.keys()


def load_pretrained(spec: DetectorSpec) -> PretrainedNetwork:
    """A whole model. No code of its authors runs without `trust_remote_code`."""
    with loading(spec.text):
        model, untrained = read_model(spec, read_config(spec))
        extractor = read_extractor(spec, model)
    _require_trained(model, untrained, spec.text)
    return PretrainedNetwork(spec, model, extractor, resolved_revision(spec))


def find_file(spec: DetectorSpec, name: str) -> Path | None:
    found = cached_file(
        spec.text,
        name,
        **spec.hub,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return Path(found) if found else None


def read_config(spec: DetectorSpec, **values: Any) -> Any:
    return AutoConfig.from_pretrained(spec.text, **spec.hub, **spec.overrides, **values)


def read_model(spec: DetectorSpec, config: Any) -> tuple[Any, list[str]]:
    """The model, and the names of the tensors that its files lack."""
    classes: Any = transformers.MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING
    options = {"config": config, "dtype": torch.float32, "output_loading_info": True}
    is_stock = type(config) in classes and not spec.trust_remote_code
    if is_stock and (file := find_file(spec, "model.safetensors")):
        # `transformers` would map the file, which then stays in memory beside the repacked weights.
        model, report = classes[type(config)].from_pretrained(
            None, state_dict=read_state_dict(file), **options
        )
        model.name_or_path = model.config.name_or_path = spec.text
    else:
        model, report = AutoModelForAudioClassification.from_pretrained(
            spec.text,
            use_safetensors=spec.settings.get("safetensors_only") or None,
            # An adapter that it finds by itself is applied unchecked, so it looks where none can be.
            adapter_kwargs={"subfolder": ".git"},
            **options,
            **spec.hub,
        )
    # The mask embedding serves training alone, and many checkpoints lack it.
    return model, sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key)


def read_extractor(spec: DetectorSpec, model: Any) -> Any:
    if isinstance(model, _OUR_NETWORKS):
        return model.config.feature_extractor()
    return AutoFeatureExtractor.from_pretrained(spec.text, **spec.hub)


def _require_trained(model: Any, untrained: Sequence[str], name: str) -> None:
    """Told from the weights. The class name in a config is whatever its author chose."""
    if not untrained:
        return
    found = f"{name} is not a trained classifier: it lacks {examples(untrained, 2)}."
    encoder, _ = max(model.named_children(), key=lambda child: len(child[1].state_dict()))
    head = _output_layer(model)
    if head and f"{head[0]}.weight" in untrained and not any(k.startswith(f"{encoder}.") for k in untrained):
        raise BareEncoder(f"{found} Train it with `foice finetune`.", "bare_encoder")
    raise InputError(f"{found} If it has a class of its own, name that as FILE.py:NAME.", "missing_weights")


def resolved_revision(spec: DetectorSpec, file: str = "config.json") -> str | None:
    """The commit of a Hub model that has just been fetched; None for a folder."""
    if Path(spec.text).is_dir():
        return None
    cached = spec.hub | {"local_files_only": True, "force_download": False}
    return extract_commit_hash(cached_file(spec.text, file, **cached), None)


def _load_adapter(spec: DetectorSpec, file: Path) -> PretrainedNetwork:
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
    weights, base = _adapter_weights(spec), _base_of(spec, file)
    model, untrained = read_model(base, _adapted_config(spec, base, weights))
    # An adapter on a bare encoder brings the head with it.
    if lacking := [key for key in untrained if _ADAPTER_PREFIX + key not in weights]:
        raise InputError(
            f"Neither the adapter {spec.text} nor its base, {base.text}, holds {examples(lacking, 2)}. "
            "An adapter must save the layers that were new in training, as `modules_to_save`."
        )
    has_extractor = find_file(spec, "preprocessor_config.json")
    extractor = read_extractor(spec if has_extractor else base, model)
    adapted = peft.PeftModel(model, config)
    if complaint := mismatch(weights, peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)):
        raise InputError(f"The adapter {spec.text} does not fit its base, {base.text}: {complaint}.")
    peft.set_peft_model_state_dict(adapted, weights)
    merged = adapted.merge_and_unload().requires_grad_(True).eval()
    revision = resolved_revision(spec, _ADAPTER_CONFIG)
    return PretrainedNetwork(spec, merged, extractor, revision)


def _adapter_weights(spec: DetectorSpec) -> StateDict:
    file = find_file(spec, "adapter_model.safetensors") or find_file(spec, "adapter_model.bin")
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


def _adapted_config(spec: DetectorSpec, base: DetectorSpec, weights: StateDict) -> Any:
    """One saved beside the adapter names the labels of its head, which the base may never have had."""
    if find_file(spec, "config.json"):
        return read_config(spec)
    config = read_config(base)
    head = weights.get(f"{_ADAPTER_PREFIX}classifier.weight")
    if head is not None and len(head) != config.num_labels:
        config.num_labels = len(head)
    return config


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn the many ways that `from_pretrained` fails into one short message."""
    try:
        with quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            message = f"{name} runs its own code. If you trust it, pass {option('trust_remote_code', True)}."
            raise InputError(message, "remote_code") from None
        reason = str(error).strip().partition("\n")[0][:300]
        message = f"Cannot load the detector {name}: {reason}\nExpected {EXPECTED_FORMS}."
        raise InputError(message, "cannot_load") from None


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide its bars and load reports. We check what is missing ourselves."""
    logging = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
