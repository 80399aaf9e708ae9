"""The detectors that visitors may use, a few of which are in memory at any time."""

import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import foice_dataset
from foice_dataset.files import cache_dir
from foice_dataset.progress import printable
from foice_dataset.version import VERSION
from foice_eer_metric import InputError

from ..detectors.kinds import open_detector
from ..detectors.options import LoadOptions
from ..detectors.resolving import by_name
from . import limits

if TYPE_CHECKING:
    from ..detectors.protocol import Detector

SAMPLE_DETECTOR = "sample-detector"
DEFAULT_DETECTORS = (
    SAMPLE_DETECTOR,
    "aasist",
    "aasist-l",
    "MelodyMachine/Deepfake-audio-detection-V2",
    "mo-thecreator/Deepfake-audio-detection",
    "Hemgg/Deepfake-audio-detection",
    "garystafford/wav2vec2-deepfake-voice-detector",
    "Gustking/wav2vec2-large-xlsr-deepfake-audio-classification",
    "abhishtagatya/wav2vec2-base-960h-itw-deepfake",
    "MattyB95/AST-ASVspoof5-Synthetic-Voice-Detection",
)
_HUB_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)
_HUB_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json"]


class Catalogue:
    def __init__(self, detectors: Sequence[str], allow_any_hub_model: bool) -> None:
        self.allow_any_hub_model = allow_any_hub_model
        self._sources = by_name(list(dict.fromkeys(detectors)))  # visitors never see the server's paths
        self._as_typed = {source: name for name, source in self._sources.items()}
        self._loaded: OrderedDict[str, Detector] = OrderedDict()
        self._loading = threading.Lock()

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

    def get(self, name: str) -> "Detector":
        name = self.check(name)
        # One that is ready is handed out even while another is loading.
        if (detector := self._loaded.get(name)) is not None:
            return detector
        with self._loading:
            if name not in self._loaded:
                while len(self._loaded) >= limits.LOADED_MODELS:
                    self._loaded.popitem(last=False)
                self._loaded[name] = self._load(name)
            return self._loaded[name]

    def _load(self, name: str) -> "Detector":
        try:
            detector = _offered(self._sources[name]) if name in self._sources else _visitors(name)
        except (InputError, OSError) as error:
            print(printable(f"Cannot load {name}: {error}"), file=sys.stderr)  # may name the server's paths
            raise InputError(
                f"{name} could not be loaded: it may be out of reach, or not an audio classifier whose "
                "labels say real and fake. Choose another detector. The server's log has the cause."
            ) from None
        detector.name = name  # type: ignore[attr-defined]
        return detector


def _offered(source: str) -> "Detector":
    """The operator named it, so it may be of any kind."""
    return open_detector(_sample_detector() if source == SAMPLE_DETECTOR else source, LoadOptions())


def _visitors(name: str) -> "Detector":
    """Never through the table of kinds: a snapshot in the cache is a folder, and may hold anything."""
    from ..detectors.classifiers.pretrained import load_pretrained, loading
    from ..detectors.torch_detector import TorchDetector

    options = LoadOptions(settings={"safetensors_only": True})
    with loading(name):
        return TorchDetector(load_pretrained(_hub_snapshot(name), options), options)


def _sample_detector() -> Path:
    from ..demo import train_sample_detector

    folder = cache_dir("app") / VERSION
    data = foice_dataset.build(foice_dataset.SAMPLE, folder / "sample", conditions=["clean"], workers=1)
    return train_sample_detector(data, folder / SAMPLE_DETECTOR, "world,piper,griffinlim")


def _hub_snapshot(name: str) -> str:
    """Fetched by id, so that a visitor's text is never read as a path, and no code or pickle arrives."""
    from huggingface_hub import snapshot_download

    return str(snapshot_download(name, allow_patterns=_HUB_FILES))
