"""The detectors that a user lists, loaded one at a time and named."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from .kinds import DetectorSource, declared_name, open_detector
from .names import free_name, short_names
from .options import LoadOptions
from .protocol import ResolvedDetector

Source = TypeVar("Source", bound=DetectorSource)


def by_name(sources: Sequence[Source]) -> dict[str, Source]:
    """Each under a name of its own that is no path, found without loading anything."""
    short = {text: name for name, text in short_names(filter(None, map(as_written, sources))).items()}
    named: dict[str, Source] = {}
    for source in sources:
        text = as_written(source)
        name = (
            declared_name(source) or short[text] if text else getattr(source, "name", type(source).__name__)
        )
        named[free_name(str(name), named)] = source
    return named


def name_of(source: DetectorSource) -> str:
    return next(iter(by_name([source])))


def as_written(source: DetectorSource) -> str | None:
    return str(source) if isinstance(source, str | Path) else None


def resolve(name: str, source: DetectorSource, options: LoadOptions) -> ResolvedDetector:
    return ResolvedDetector.of(open_detector(source, options), name, as_written(source))


def resolve_all(sources: Sequence[DetectorSource], options: LoadOptions) -> Iterator[ResolvedDetector]:
    return (resolve(name, source, options) for name, source in by_name(sources).items())
