"""Which values of a column mean real, and which fake."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import InputError, option

from .words import Class, is_class_word, is_missing

LabelValues = str | int | Sequence[str | int] | None  # a list, or text with commas

_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def _normalize(value: object) -> str:
    """One spelling for `1`, `1.0` and `True`, and for `Bona-Fide` and `bonafide`."""
    text = re.sub(r"(?<=\d)[.,]0+$|(?<=\w)[\s_-]+(?=\w)", "", str(value).strip().casefold())
    return _FLAGS.get(text, text)


def _parse_values(values: LabelValues) -> frozenset[str]:
    given = [values] if isinstance(values, str | int) else () if values is None else values
    return frozenset(_normalize(item) for value in given for item in str(value).split(",") if item.strip())


@dataclass(frozen=True)
class NamedLabels:
    """The values that the user says mean real, and fake."""

    real: frozenset[str] = frozenset()
    fake: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, real: LabelValues, fake: LabelValues) -> "NamedLabels":
        named = cls(_parse_values(real), _parse_values(fake))
        if both := named.real & named.fake:
            raise InputError(
                f"{option('real_label')} and {option('fake_label')} both name {min(both)!r}; give it to one."
            )
        return named

    def occur_in(self, cells: Iterable[str]) -> bool:
        named = self.real | self.fake
        return bool(named) and not named.isdisjoint(map(_normalize, set(cells)))

    def meaning(self, cells: Iterable[str], one_means: Class | None) -> dict[str, bool]:
        """Whether each value is fake, for the values where that can be told."""
        values = {cell: _normalize(cell) for cell in dict.fromkeys(cells)}
        # A file of one class need not hold the value that names the other.
        applies = self.occur_in(values) or (len(values) == 1 and word_is_fake(min(values)) is None)
        found = {cell: self._is_fake(value, applies, one_means) for cell, value in values.items()}
        return {cell: is_fake for cell, is_fake in found.items() if is_fake is not None}

    def _is_fake(self, value: str, applies: bool, one_means: Class | None) -> bool | None:
        if value in self.real | self.fake:
            return value in self.fake
        if not value or is_missing(value):
            return None
        # Naming `bonafide` as real must not make a fake of `real`, unless the user swaps the words.
        is_swapped = True in map(word_is_fake, self.real) or False in map(word_is_fake, self.fake)
        if is_class_word(value) and not (applies and is_swapped):
            return word_is_fake(value)
        if applies and bool(self.real) != bool(self.fake):
            return bool(self.real)
        if value in ("0", "1"):
            return (value == "1") != (one_means == "real")
        return word_is_fake(value)
