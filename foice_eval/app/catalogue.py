"""The detectors that visitors may use, a few of which are in memory at any time."""

import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import foice_dataset
from foice_dataset.support.files import cache_dir
from foice_dataset.support.progress import printable
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from ..detectors import starter
from ..detectors.kinds import open_detector
from ..detectors.options import LoadOptions
from ..detectors.protocol import Detector
from ..detectors.resolving import by_name
from . import limits
from .hub_models import TooLarge, visitors_model
from .jobs import awaited

SAMPLE_DETECTOR = "sample-detector"
DEFAULT_DETECTORS = (
    starter.NAME,
    "aasist",
    "aasist-l",
    "mo-thecreator/Deepfake-audio-detection",
    "Hemgg/Deepfake-audio-detection",
    "garystafford/wav2vec2-deepfake-voice-detector",
    "Gustking/wav2vec2-large-xlsr-deepfake-audio-classification",
    "abhishtagatya/wav2vec2-base-960h-itw-deepfake",
    SAMPLE_DETECTOR,
)
_KNOWN_ERRORS = {
    starter.NAME: starter.KNOWN_ERRORS,
    SAMPLE_DETECTOR: "It is a toy, trained on a few voices. It called 29 of 29 other real speakers fake.",
    "aasist": (
        "It was trained on ASVspoof 2019. On a mix of 13 other corpora it called about two in three real "
        "clips fake, and was near chance on modern generators."
    ),
}
_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)
_STALLED_SECONDS = 10.0


class Catalogue:
    def __init__(
        self, detectors: Sequence[str], allow_any_hub_model: bool, device: str | None = None
    ) -> None:
        self.allow_any_hub_model, self._device = allow_any_hub_model, device
        self._sources = by_name(list(dict.fromkeys(detectors)))  # visitors never see the server's paths
        self._as_typed = {source: name for name, source in self._sources.items()}
        self._loaded: OrderedDict[str, Detector] = OrderedDict()  # the most recently used last
        self._loading: dict[str, Future[Detector]] = {}
        self._listing, self._importing, self._building = (threading.Lock() for _ in range(3))

    @property
    def names(self) -> list[str]:
        return list(self._sources)

    def check(self, name: str | None) -> str:
        """The name under which a permitted detector is shown."""
        name = self._as_typed.get(name or "", name or "")
        if name not in self._sources and not (self.allow_any_hub_model and _HUB_ID.fullmatch(name)):
            others = ", or a Hub id such as owner/model" if self.allow_any_hub_model else ""
            raise InputError(f"That detector is not offered here. Choose one from the list{others}.")
        return name

    def known_errors(self, name: str) -> str | None:
        return _KNOWN_ERRORS.get(self._sources.get(name, ""))

    def get(self, name: str) -> Detector:
        """All who ask for one detector share its loading, and keep nobody else waiting."""
        name = self.check(name)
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
            return awaited(loading, f"Loading {name}, which may need a download", 60 * limits.LOAD_MINUTES)
        except TimeoutError:
            raise InputError(f"{name} is still being downloaded. Try later, or choose another.") from None

    def _load(self, name: str) -> None:
        try:
            with self._one_at_a_time():
                detector = self._opened(name)
        except Exception as error:  # an operator's own code can raise anything
            print(printable(f"Cannot load {name}: {error}"), file=sys.stderr)  # may name the server's paths
            refusal = InputError(
                f"{name} could not be loaded: it may be out of reach, or not an audio classifier whose "
                "labels say real and fake. Choose another detector. The server's log has the cause."
            )
            with self._listing:
                self._loading.pop(name).set_exception(error if isinstance(error, TooLarge) else refusal)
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

    def _opened(self, name: str) -> Detector:
        if (source := self._sources.get(name)) is None:
            detector = visitors_model(name, self._device)
        else:  # the operator named it, so it may be of any kind
            options = LoadOptions(device=self._device)
            detector = open_detector(_sample_detector() if source == SAMPLE_DETECTOR else source, options)
        detector.name = name  # type: ignore[attr-defined]
        return detector


def _sample_detector() -> Path:
    from ..workflows.demo import train_sample_detector

    folder = cache_dir("app") / VERSION
    data = foice_dataset.build(foice_dataset.SAMPLE, folder / "sample", conditions=["clean"], workers=1)
    return train_sample_detector(data, folder / SAMPLE_DETECTOR, "world,piper,griffinlim")
