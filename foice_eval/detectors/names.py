"""Short names for detectors and datasets that were given as paths, and the spellings of a generator."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable
from itertools import count
from pathlib import Path

# Words around a generator's name that say who published it, what it does, or whose speech it was given.
_FILLER = {
    *("coqui", "facebook", "google", "meta", "microsoft", "nvidia", "openai", "suno"),
    *("dataset", "fake", "fakes", "generated", "model", "models", "tts", "vocoder"),
    *("en", "eng", "english", "multi", "multilingual"),
    *("jsut", "librispeech", "libritts", "ljspeech", "vctk"),
}


def short_names(sources: Iterable[str]) -> dict[str, str]:
    """Each detector's source, by a name that is no path."""
    return _distinct(sources, _detector_names)


def folder_names(folders: Iterable[str]) -> dict[str, str]:
    return _distinct(folders, lambda folder: _with_parent(Path(folder).resolve().name, Path(folder)))


def free_name(name: str, taken: Container[str]) -> str:
    """The name, with a number if it is taken."""
    numbered = (f"{name} ({number})" for number in count(2))
    return next(each for each in numbered if each not in taken) if name in taken else name


def has_seen(generator: str, generators_seen: Iterable[str], training_data_known: bool) -> bool | None:
    """Whether a detector was trained on this generator; None if nobody can tell.

    Example:
        >>> has_seen("SpeechT5", ["microsoft_speecht5_tts"], True), has_seen("foice", ["A01"], False)
        (True, None)
    """
    spellings = _spellings(generator)
    if any(spellings & _spellings(seen) for seen in generators_seen):
        return True
    return False if training_data_known else None


def _spellings(generator: str) -> set[str]:
    """The name without case or separators, with any amount of filler taken off either end."""
    words = re.findall(r"[^\W_]+", generator.casefold())
    kept = [index for index, word in enumerate(words) if word not in _FILLER]
    if not kept:
        return {"".join(words) or generator}
    starts, ends = range(kept[0] + 1), range(kept[-1] + 1, len(words) + 1)
    return {"".join(words[start:end]) for start in starts for end in ends}


def _distinct(sources: Iterable[str], names_of: Callable[[str], tuple[str, str]]) -> dict[str, str]:
    """`names_of` gives a short name, and a longer one for sources that would share the short one."""
    choices = {source: names_of(source) for source in sources}
    uses = Counter(short for short, _ in choices.values())
    named: dict[str, str] = {}
    for source, (short, longer) in choices.items():
        named[free_name(short if uses[short] == 1 else longer, named)] = source
    return named


def _detector_names(source: str) -> tuple[str, str]:
    path = Path(source)
    if path.exists():
        return _with_parent(path.resolve().name if path.is_dir() else path.stem, path)
    code, colon, name = source.rpartition(":")
    if colon and name.isidentifier() and not Path(name).is_file():  # FILE.py:NAME or MODULE:NAME
        return name, f"{name} ({Path(code).stem})"
    release, colon, checkpoint = source.partition(":")
    return release, Path(checkpoint).stem if colon else release


def _with_parent(name: str, path: Path) -> tuple[str, str]:
    return name, f"{name} ({path.resolve().parent.name})"
