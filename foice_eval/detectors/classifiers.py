"""A `transformers` audio classifier, loaded from a Hub id, a folder, a name or an author's checkpoint."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoFeatureExtractor, AutoModelForAudioClassification
from transformers.utils import cached_file, extract_commit_hash

from foice_dataset.audio import Waveform
from foice_dataset.files import digest
from foice_dataset.progress import examples
from foice_eer_metric import InputError

from ..models.base import WaveformClassifier
from ..models.checkpoints import RELEASES, load_release
from .labels import fake_classes
from .options import LoadOptions

_SHORTEST_INPUT = 400  # one frame of wav2vec2, and of a filter bank


@dataclass(frozen=True)
class Classifier:
    name: str
    model: Any
    extractor: Any
    fake_classes: tuple[int, ...]
    revision: str | None = None  # the commit that a Hub model came from

    @property
    def sampling_rate(self) -> int:
        return self.extractor.sampling_rate

    @property
    def generators_seen(self) -> list[str]:
        return list(getattr(self.model.config, "generators_seen", []))

    @property
    def input_samples(self) -> int | None:
        """The most that it takes of a clip, where the model or its extractor cuts the rest."""
        if isinstance(self.model, WaveformClassifier):
            return self.model.config.input_samples
        if isinstance(self.extractor, transformers.ASTFeatureExtractor):
            return self.extractor.max_length * self.sampling_rate // 100
        return getattr(self.extractor, "n_samples", None)

    @property
    def output_layer(self) -> tuple[str, nn.Linear]:
        labels = self.model.config.num_labels
        modules = self.model.named_modules()
        return [(name, m) for name, m in modules if isinstance(m, nn.Linear) and m.out_features == labels][-1]

    def fitted(self, waveform: Waveform) -> Waveform:
        if isinstance(self.model, WaveformClassifier):
            return np.resize(waveform, self.model.config.input_samples)
        return np.resize(waveform, _SHORTEST_INPUT) if len(waveform) < _SHORTEST_INPUT else waveform

    def inputs(self, waveforms: Sequence[Waveform]) -> dict[str, Tensor]:
        """Clips of one length, or of any lengths if `input_samples` is set. Padding would change scores."""
        fitted = [self.fitted(waveform) for waveform in waveforms]
        return dict(self.extractor(fitted, sampling_rate=self.sampling_rate, return_tensors="pt"))

    def log_odds(self, logits: Tensor) -> Tensor:
        if logits.shape[1] == 1:
            return logits[:, 0] if self.fake_classes else -logits[:, 0]
        real = [index for index in range(logits.shape[1]) if index not in self.fake_classes]
        return logits[:, list(self.fake_classes)].logsumexp(dim=1) - logits[:, real].logsumexp(dim=1)

    def weights_digest(self) -> str:
        weights = hashlib.sha256()
        for key, tensor in sorted(self.model.state_dict().items()):
            weights.update(key.encode())
            weights.update(tensor.detach().cpu().contiguous().numpy().data)
        return weights.hexdigest()[:24]

    def settings_digest(self) -> str:
        """Everything but the weights that decides a score."""
        config = {key: value for key, value in self.model.config.to_dict().items() if key[0] != "_"}
        return digest([config, self.extractor.to_dict(), self.fake_classes])

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.extractor.save_pretrained(folder)


def load_classifier(detector: str | Path, options: LoadOptions) -> Classifier:
    name = str(detector)
    if release := release_named(name):
        model: Any = load_release(*release, options.overrides)
        extractor, revision = model.config.feature_extractor(), None
    else:
        model, extractor = _pretrained(name, options)
        revision = resolved_revision(name, options)
    fake = fake_classes(model.config.id2label, options, name)
    return Classifier(name, model, extractor, fake, revision)


def resolved_revision(name: str, options: LoadOptions) -> str | None:
    """The commit of a Hub model that has just been fetched; None for a folder."""
    if Path(name).is_dir():
        return None
    return extract_commit_hash(
        cached_file(name, "config.json", **options.hub | {"local_files_only": True, "force_download": False}),
        None,
    )


def _pretrained(name: str, options: LoadOptions) -> tuple[Any, Any]:
    with loading(name):
        model, report = AutoModelForAudioClassification.from_pretrained(
            name,
            config=AutoConfig.from_pretrained(name, **options.hub, **options.overrides),
            dtype=torch.float32,
            output_loading_info=True,
            use_safetensors=options.safetensors_only or None,
            **options.hub,
        )
        extractor = (
            model.config.feature_extractor()
            if isinstance(model, WaveformClassifier)
            else AutoFeatureExtractor.from_pretrained(name, **options.hub)
        )
    # The mask embedding serves training alone, and many checkpoints lack it.
    if untrained := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):
        raise InputError(
            f"{name} is not a trained classifier: it lacks {examples(untrained, 2)}. "
            "Train it with `foice finetune`."
        )
    return model, extractor


def unknown_settings(name: str, options: LoadOptions) -> set[str]:
    """The overrides that this model's configuration has no place for."""
    if release := release_named(name):
        config_class: Any = RELEASES[release[0]].model.config_class
        return {key for key in options.overrides if not hasattr(config_class(), key)}
    with loading(name):
        _, unused = AutoConfig.from_pretrained(
            name, return_unused_kwargs=True, **options.hub, **options.overrides
        )
    return set(unused)


def release_named(detector: str) -> tuple[str, str | None] | None:
    """The name and checkpoint in `NAME` or `NAME:CHECKPOINT`. A folder of that name comes first."""
    name, _, checkpoint = detector.partition(":")
    if name.lower() in RELEASES and not (Path(detector) / "config.json").is_file():
        return name.lower(), checkpoint or None
    if Path(detector).is_file():
        raise InputError(
            f"{detector} is a file; write NAME:{detector}, with NAME one of {', '.join(RELEASES)}."
        )
    return None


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
        raise InputError(
            f"Cannot load the detector {name}: {reason}\nExpected a Hub id, a folder, aasist, aasist-l "
            "or NAME:CHECKPOINT."
        ) from None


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
