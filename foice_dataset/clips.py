"""A clip is described first and read late."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from foice_eer_metric.problems import InputError

SAMPLE = Path(__file__).with_name("sample")
SPLITS = ("train", "validation", "test")
REAL = "real"
UNKNOWN_GENERATOR = "unknown"
KNOWN_GENERATORS = ("foice", "speecht5", "piper", "world", "griffinlim")
MAX_GENERATORS = 500

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


class Span(NamedTuple):
    """A part of a recording, in seconds."""

    start: float
    end: float | None  # None for the end of the recording

    def __str__(self) -> str:
        return f"{self.start:.10g}-{'' if self.end is None else format(self.end, '.10g')}"


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    path: Path
    generator: str  # REAL for real speech
    speaker: str = ""
    split: str | None = None
    text: str = ""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)  # the source's other columns
    span: Span | None = None  # None for the whole file

    @property
    def is_fake(self) -> bool:
        return self.generator != REAL

    @property
    def label(self) -> str:
        return "fake" if self.is_fake else "real"


class _Audio:
    """A field of FLAC bytes. It may be given a function instead, which then reads them at each use."""

    def __get__(self, clip: object, owner: type) -> bytes:
        if clip is None:
            raise AttributeError  # which tells `dataclass` that there is no default
        audio = vars(clip)["_audio"]
        return audio() if callable(audio) else audio

    def __set__(self, clip: object, audio: bytes | Callable[[], bytes]) -> None:
        vars(clip)["_audio"] = audio


@dataclass(frozen=True, kw_only=True)
class StoredClip:
    id: str
    audio: _Audio = _Audio()
    label: int
    generator: str
    speaker: str
    condition: str
    extra: Mapping[str, str | float | None] = field(default_factory=dict, hash=False)  # by column


class Skipped(TypedDict):
    """A clip that was left out."""

    id: str
    reason: str


def split_named(word: str) -> str | None:
    return _SPLIT_WORDS.get(word.strip().lower())


def split_in(name: str) -> str | None:
    """The split in a name such as `train_960` or `LA.cm.eval`."""
    return next(filter(None, map(split_named, re.split(r"[\W_]", name))), None)


def require_split(word: str, where: str, advice: str = "") -> str:
    split = split_named(word)
    if split is None:
        raise InputError(
            f"{where}: the split is {word!r}; expected train, validation (or dev) or test. {advice}".strip(),
            "unknown_split",
        )
    return split


def check_generator_count(count: int) -> None:
    if count > MAX_GENERATORS:
        raise InputError(
            f"The clips have {count:,} generators, and the limit is {MAX_GENERATORS}. Check that the "
            "column or folders read as generators do not hold speakers or ids, or choose some of them.",
            "too_many_generators",
            count=count,
            limit=MAX_GENERATORS,
        )


def generator_named(word: str, is_fake: bool = True) -> str:
    """The generator of a clip, from a folder name or a table cell."""
    if not is_fake:
        return REAL
    plain = re.sub(r"[\s_-]", "", word).lower()
    if plain in ("", REAL):
        return UNKNOWN_GENERATOR
    return plain if plain in KNOWN_GENERATORS else word.strip()


def one_spelling(names: list[str]) -> list[str]:
    """Names that differ only in letter case, or in how an accent is encoded, all spelled one way."""
    plain = {name: unicodedata.normalize("NFC", name).casefold() for name in set(names)}
    spelling = {plain[name]: name for name in sorted(plain, reverse=True)}
    return [spelling[plain[name]] for name in names]
