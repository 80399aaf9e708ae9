"""The detectors that visitors may use, a few of which are in memory at any time."""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import foice_dataset
from foice_dataset.support.files import cache_dir
from foice_dataset.support.progress import log
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from ..detectors import catalogue
from ..detectors.base import Detector
from ..detectors.loading import open_detector, specify
from ..detectors.spec import DetectorSpec
from . import limits
from .jobs import wait_for

SAMPLE_DETECTOR = "sample-detector"
_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)
_HUB_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]
_BYTES_A_PARAMETER = 4  # in float32
_STALLED_SECONDS = 10.0


class About(NamedTuple):
    """What the page says of a detector."""

    description: str
    reliability: str = "Nothing is known here of its errors. Detectors often fail on unfamiliar speech."
    catches_modern_fakes: bool | None = None
    download: str = ""


_TOY = About(
    "A toy, trained on the sample's few voices when it is first used.",
    "It is a toy, trained on a few voices. It called 29 of 29 other real speakers fake.",
    catches_modern_fakes=False,
)


class Menu:
    def __init__(
        self, detectors: Sequence[str], allow_any_hub_model: bool, device: str | None = None
    ) -> None:
        self.allow_any_hub_model, self._device = allow_any_hub_model, device
        others = [each for each in dict.fromkeys(detectors) if each != SAMPLE_DETECTOR]
        specs = dict(zip(others, specify(others, {"device": device}) if others else [], strict=True))
        specs[SAMPLE_DETECTOR] = DetectorSpec(SAMPLE_DETECTOR, name=SAMPLE_DETECTOR)
        # By name, since visitors never see the server's paths.
        self._specs = {specs[each].name: specs[each] for each in detectors}
        self._as_typed = {each: specs[each].name for each in detectors}
        self._loaded: OrderedDict[str, Detector] = OrderedDict()  # the most recently used last
        self._loading: dict[str, Future[Detector]] = {}
        self._listing, self._importing, self._building = (threading.Lock() for _ in range(3))

    @property
    def names(self) -> list[str]:
        return list(self._specs)

    def validate_name(self, name: str | None) -> str:
        """The name under which a permitted detector is shown."""
        name = self._as_typed.get(name or "", name or "")
        if name not in self._specs and not (self.allow_any_hub_model and _HUB_ID.fullmatch(name)):
            others = ", or a Hub id such as owner/model" if self.allow_any_hub_model else ""
            raise InputError(f"That detector is not offered here. Choose one from the list{others}.")
        return name

    def about(self, name: str) -> About:
        source = self._specs[name].source if name in self._specs else None
        if source == SAMPLE_DETECTOR:
            return _TOY
        if entry := catalogue.find(source) if isinstance(source, str) else None:
            download = f"{entry.size}; licence: {entry.license}."
            return About(entry.description, entry.reliability, entry.catches_modern_fakes, download)
        return About("Offered by the operator of this page." if source else "A model from the Hub.")

    def get(self, name: str) -> Detector:
        """All who ask for one detector share its loading, and keep nobody else waiting."""
        name = self.validate_name(name)
        with self._listing:
            if name in self._loaded:
                self._loaded.move_to_end(name)
                return self._loaded[name]
            if name not in self._loading:
                if len(self._loading) >= limits.LOADING_MODELS:
                    raise InputError("Too many detectors are being downloaded. Try again in a minute.")
                self._loading[name] = Future()
                threading.Thread(target=self._load, args=[name], daemon=True).start()
            loading = self._loading[name]
        try:
            return wait_for(loading, f"Loading {name}, which may need a download", 60 * limits.LOAD_MINUTES)
        except TimeoutError:
            raise InputError(f"{name} is still being downloaded. Try later, or choose another.") from None

    def _load(self, name: str) -> None:
        try:
            with self._one_at_a_time():
                detector = self._open(name)
        except Exception as error:  # an operator's own code can raise anything
            log.error("Cannot load %s: %s", name, error)  # may name the server's paths
            is_too_large = isinstance(error, InputError) and error.code == "model_too_large"
            refusal = InputError(
                f"{name} could not be loaded: it may be out of reach, or not an audio classifier whose "
                "labels say real and fake. Choose another detector. The server's log has the cause."
            )
            with self._listing:
                self._loading.pop(name).set_exception(error if is_too_large else refusal)
            return
        with self._listing:
            self._loaded[name] = detector
            while len(self._loaded) > limits.LOADED_MODELS:
                self._loaded.popitem(last=False)
            self._loading.pop(name).set_result(detector)

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        """`transformers` patches globals while it builds a model. A stalled download is not waited for."""
        with self._importing:
            import_module("transformers.modeling_utils")  # two threads importing it at once can fail
        is_first = self._building.acquire(timeout=_STALLED_SECONDS)
        try:
            yield
        finally:
            if is_first:
                self._building.release()

    def _open(self, name: str) -> Detector:
        if (spec := self._specs.get(name)) is None:
            return _visitors_model(name, self._device)
        if spec.source == SAMPLE_DETECTOR:
            spec = DetectorSpec(_sample_detector(), name=name, device=self._device)
        return open_detector(spec)


def _sample_detector() -> Path:
    from ..workflows.demo import train_sample_detector

    folder = cache_dir("app") / VERSION
    data = foice_dataset.build(foice_dataset.SAMPLE, folder / "sample", conditions=["clean"], workers=1)
    return train_sample_detector(data, folder / SAMPLE_DETECTOR, "world,piper,griffinlim")


def _visitors_model(name: str, device: str | None) -> Detector:
    """With no code or pickle, and within a size. `open_detector` would obey whatever its folder holds."""
    from ..detectors.pretrained import load_pretrained, loading

    with loading(name):
        folder = _snapshot(name)
        # The settings decide what is built, however small the files are.
        _check_size(name, _BYTES_A_PARAMETER * _parameters(folder))
        spec = DetectorSpec(folder, name=name, device=device, settings={"safetensors_only": True})
        return load_pretrained(spec).prepare()


def _snapshot(name: str) -> str:
    from huggingface_hub import is_offline_mode, snapshot_download

    if is_offline_mode():  # nothing can be downloaded, so there is nothing to measure
        return str(snapshot_download(name, allow_patterns=_HUB_FILES))
    files = snapshot_download(name, allow_patterns=_HUB_FILES, dry_run=True)
    _check_size(name, sum(file.file_size or 0 for file in files))
    # The very commit that was measured.
    revision = files[0].commit_hash if files else None
    return str(snapshot_download(name, allow_patterns=_HUB_FILES, revision=revision))


def _parameters(folder: str) -> int:
    import torch
    from transformers import AutoConfig, AutoModelForAudioClassification

    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    with torch.device("meta"):
        return AutoModelForAudioClassification.from_config(config, trust_remote_code=False).num_parameters()


def _check_size(name: str, size: int) -> None:
    if size > limits.HUB_MODEL_MEGABYTES * limits.MEGABYTE:
        raise InputError(
            f"{name} takes {size / limits.MEGABYTE:,.0f} MB, and the limit is "
            f"{limits.HUB_MODEL_MEGABYTES:,} MB. Choose a smaller detector.",
            "model_too_large",
        )
