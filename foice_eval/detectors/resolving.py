"""The detectors that a user lists, loaded one at a time and named."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .loading import DetectorSource, open_detector
from .names import short_names
from .options import LoadOptions
from .protocol import ResolvedDetector


def resolve_all(sources: Sequence[DetectorSource], options: LoadOptions) -> Iterator[ResolvedDetector]:
    texts = [str(source) if isinstance(source, str | Path) else None for source in sources]
    names = {text: name for name, text in short_names(filter(None, texts)).items()}
    for source, text in zip(sources, texts, strict=True):
        detector = ResolvedDetector.of(open_detector(source, options), source=text)
        # One that has a name of its own, as from its YAML file, keeps it.
        yield replace(detector, name=names[text]) if text and detector.name == text else detector
