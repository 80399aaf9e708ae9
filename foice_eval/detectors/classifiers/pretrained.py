"""A `transformers` audio classifier, loaded from a Hub id, a folder, a name or an author's checkpoint."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioClassification
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import cached_file, extract_commit_hash

from foice_dataset.audio import Waveform
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ...models.base import WaveformClassifier
from ...models.checkpoints import RELEASES, from_authors, release_file
from ..acceleration.layers import replace_layers
from ..acceleration.padding import can_pad, mask_front_end
from ..inputs import fitted
from ..old_labels import fake_classes
from ..options import EXPECTED_FORMS, LoadOptions
from .base import Classifier
from .state_dicts import read_state_dict, unwrapped

# What saving rewrites in a configuration. None of it bears on a score, given the classes and their code.
_BOOKKEEPING = ("architectures", "auto_map", "dtype", "generators_seen", "id2label", "label2id")


class BareEncoder(InputError):
    """A model whose weights hold no classifier's head."""


class PretrainedClassifier(Classifier):
    def __init__(
        self, name: str, model: Any, extractor: Any, options: LoadOptions, revision: str | None = None
    ) -> None:
        self.name, self.model, self.extractor, self.revision = name, model, extractor, revision
        self.fake_classes = fake_classes(model.config.id2label, options, name)
        self.sampling_rate = extractor.sampling_rate
        self.generators_seen = list(getattr(model.config, "generators_seen", []))
        self.reads_opening_only = isinstance(model, WaveformClassifier)
        self.input_samples = _input_samples(model, extractor)
        self._labels_were_named = options.fake_label is not None or options.real_label is not None

    @property
    def output_layer(self) -> tuple[str, nn.Linear] | None:
        return output_layer(self.model)

    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        clips = [fitted(each, self.input_samples if self.reads_opening_only else None) for each in waveforms]
        padding = {"padding": True, "return_attention_mask": True} if self.takes_padding else {}
        return dict(self.extractor(clips, sampling_rate=self.sampling_rate, return_tensors="pt", **padding))

    def settings_digest(self) -> str:
        config = {key: value for key, value in self.model.config.to_dict().items() if key[0] != "_"}
        return digest([config, self.extractor.to_dict(), self.fake_classes])

    def identity(self) -> str:
        parts = (self.model, self.extractor)
        settings = [_without_bookkeeping(each.to_dict()) for each in (self.model.config, self.extractor)]
        return digest([settings, [_code(type(part)) for part in parts], self.fake_classes])

    def save(self, folder: Path) -> None:
        self.model.config.generators_seen = self.generators_seen
        self._label(self._labels())
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.extractor.save_pretrained(folder)

    def accelerate(self, device: torch.device, dtype: torch.dtype) -> None:
        super().accelerate(device, dtype)
        replace_layers(self.model, device, dtype)
        if device.type != "cpu":
            self.allow_padding()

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
                f"The classes of {self.name} ({examples(labels)}) are not a dataset's real and fake, so a "
                "Trainer would teach it wrongly; use `foice finetune`."
            )
        self._label(labels)
        return self.model

    def _labels(self) -> list[str]:
        """Labels that the user had to explain become plain ones, so that nobody has to again."""
        labels = self.model.config.id2label
        if self._labels_were_named:
            return ["fake" if index in self.fake_classes else "real" for index in sorted(labels)]
        return [labels[index] for index in sorted(labels)]

    def _label(self, labels: Sequence[str]) -> None:
        self.model.config.id2label = dict(enumerate(labels))
        self.model.config.label2id = {label: index for index, label in enumerate(labels)}


def _without_bookkeeping(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    kept = [key for key in settings if key not in _BOOKKEEPING and not str(key).startswith("_")]
    return {key: _without_bookkeeping(settings[key]) for key in kept}


def _code(kind: type) -> list[str]:
    """A class by its name, and one that came with the model by its files too."""
    if not kind.__module__.startswith("transformers_modules."):
        return [kind.__name__]
    file = inspect.getfile(kind)
    return [
        kind.__name__,
        *sorted(file_digest(Path(each)) for each in {file, *get_relative_import_files(file)}),
    ]


def output_layer(model: Any) -> tuple[str, nn.Linear] | None:
    layers = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
    return next((each for each in reversed(layers) if each[1].out_features == model.config.num_labels), None)


def _input_samples(model: Any, extractor: Any) -> int | None:
    if isinstance(model, WaveformClassifier):
        return model.config.input_samples
    if isinstance(extractor, transformers.ASTFeatureExtractor):
        return extractor.max_length * extractor.sampling_rate // 100
    return getattr(extractor, "n_samples", None)


def load_release(source: str, options: LoadOptions) -> PretrainedClassifier:
    """From `NAME` or `NAME:CHECKPOINT`."""
    name, _, checkpoint = source.partition(":")
    path = release_file(name.lower(), checkpoint)
    model = from_authors(name.lower(), unwrapped(read_state_dict(path)), path, options.overrides)
    return PretrainedClassifier(source, model, model.config.feature_extractor(), options)


def load_pretrained(name: str, options: LoadOptions) -> PretrainedClassifier:
    """From a Hub id or a folder. No code of theirs runs without `trust_remote_code`."""
    with loading(name):
        model, untrained = read_model(name, read_config(name, options), options)
        extractor = read_extractor(model, name, options)
    _require_trained(model, untrained, name)
    return PretrainedClassifier(name, model, extractor, options, resolved_revision(name, options))


def read_config(name: str, options: LoadOptions, **values: Any) -> Any:
    return AutoConfig.from_pretrained(name, **options.hub, **options.overrides, **values)


def read_model(name: str, config: Any, options: LoadOptions) -> tuple[Any, list[str]]:
    """The model, and the names of the tensors that its files lack."""
    model, report = AutoModelForAudioClassification.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        use_safetensors=options.safetensors_only or None,
        # An adapter that `transformers` finds by itself is applied unchecked, so it looks where none can be.
        adapter_kwargs={"subfolder": ".git"},
        **options.hub,
    )
    # The mask embedding serves training alone, and many checkpoints lack it.
    return model, sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key)


def read_extractor(model: Any, name: str, options: LoadOptions) -> Any:
    if isinstance(model, WaveformClassifier):
        return model.config.feature_extractor()
    return AutoFeatureExtractor.from_pretrained(name, **options.hub)


def _require_trained(model: Any, untrained: Sequence[str], name: str) -> None:
    """Told from the weights. The class name in a config is whatever its author chose."""
    if not untrained:
        return
    found = f"{name} is not a trained classifier: it lacks {examples(untrained, 2)}."
    encoder, _ = max(model.named_children(), key=lambda child: len(child[1].state_dict()))
    head = output_layer(model)
    if head and f"{head[0]}.weight" in untrained and not any(k.startswith(f"{encoder}.") for k in untrained):
        raise BareEncoder(f"{found} Train it with `foice finetune`.")
    raise InputError(f"{found} If it has a class of its own, name that as FILE.py:NAME.")


def resolved_revision(name: str, options: LoadOptions, file: str = "config.json") -> str | None:
    """The commit of a Hub model that has just been fetched; None for a folder."""
    if Path(name).is_dir():
        return None
    cached = options.hub | {"local_files_only": True, "force_download": False}
    return extract_commit_hash(cached_file(name, file, **cached), None)


def unknown_to_release(source: str, options: LoadOptions) -> set[str]:
    """The overrides that this model's configuration has no place for."""
    config_class: Any = RELEASES[source.partition(":")[0].lower()].model.config_class
    return {key for key in options.overrides if not hasattr(config_class(), key)}


def unknown_to_pretrained(name: str, options: LoadOptions) -> set[str]:
    with loading(name):
        return set(read_config(name, options, return_unused_kwargs=True)[1])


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
            raise InputError(
                f"{name} runs code of its own. If you trust it, pass --trust-remote-code."
            ) from None
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"Cannot load the detector {name}: {reason}\nExpected {EXPECTED_FORMS}.") from None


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
