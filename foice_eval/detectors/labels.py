"""Which of a classifier's outputs mean fake."""

import re
from collections.abc import Mapping

from foice_eer_metric import InputError
from foice_eer_metric.inputs import FAKE_WORDS, REAL_WORDS, word_is_fake

_FAKE = FAKE_WORDS | {"ai", "generated", "synthesized", "synthesised", "cloned", "tts"}
_NEGATIONS = {"not", "non", "no"}


def fake_classes(id2label: Mapping[int, str], fake_label: str | int | None, name: str) -> tuple[int, ...]:
    """Never a guess: a wrong one would turn every result upside down."""
    listed = ", ".join(f"{index}: {label}" for index, label in id2label.items())
    if fake_label is not None:
        wanted = str(fake_label).casefold()
        found = [index for index, label in id2label.items() if str(label).casefold() == wanted]
        found = found or [index for index in id2label if str(index) == wanted]
        if len(found) != 1:
            raise InputError(f"--fake-label is {fake_label!r}, and {name} has the labels {listed}.")
        return tuple(found)
    meanings = {index: _meaning(str(label)) for index, label in id2label.items()}
    if set(meanings.values()) != {True, False} and list(meanings.values()) != [True]:
        raise InputError(
            f"Cannot tell which label of {name} means fake ({listed}). "
            "Name it with --fake-label (fake_label= in Python)."
        )
    return tuple(index for index, is_fake in meanings.items() if is_fake)


def _meaning(label: str) -> bool | None:
    if (plain := word_is_fake(label)) is not None:
        return plain
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", label)}
    is_fake, is_real = bool(words & _FAKE), bool(words & REAL_WORDS)
    return None if is_fake == is_real else is_fake != bool(words & _NEGATIONS)
