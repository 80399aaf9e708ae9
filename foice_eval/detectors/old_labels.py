"""Which of a classifier's outputs mean fake."""

import re
from collections.abc import Mapping, Sequence

from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import FAKE_WORDS, REAL_WORDS, word_is_fake

from .options import Labels, LoadOptions

_FAKE = FAKE_WORDS | {"ai", "generated", "synthesized", "synthesised", "cloned", "tts"}
_NEGATIONS = {"not", "non", "no"}
# Only a deepfake detector has such a class, whereas any sound classifier may have "human".
_BONA_FIDE = re.compile(r"bona.?fide|real|genuine", re.IGNORECASE)
_ANY_FAKE = re.compile(r"(deep)?fake|spoof(ed)?", re.IGNORECASE)


def fake_classes(id2label: Mapping[int, str], options: LoadOptions, name: str) -> tuple[int, ...]:
    """Every other class is real, so a single logit of real has none. A wrong guess would invert results."""
    labels = {index: str(label) for index, label in sorted(id2label.items())}
    fake = _named(labels, options.fake_label, "--fake-label", name)
    real = _named(labels, options.real_label, "--real-label", name)
    if not fake and not real:
        return _by_their_names(labels, name)
    others = [index for index in labels if index not in fake + real]
    if set(fake) & set(real) or (fake and real and others):
        raise InputError(
            f"--fake-label and --real-label must share out the labels of {name} ({_listed(labels)}); "
            "give --real-label alone, and all the others are fake."
        )
    if len(labels) > 1 and len(labels) in (len(fake), len(real)):
        raise InputError(f"Every label of {name} ({_listed(labels)}) was named; leave the other class some.")
    meanings = _meanings(labels)
    if fake and {meanings[index] for index in others} >= {True, False}:
        left_out = [labels[index] for index in others if meanings[index]]
        seem_real = [labels[index] for index in others if meanings[index] is False]
        raise InputError(
            f"--fake-label leaves out {examples(left_out)} of {name}, which would count as real. "
            f"Name the real ones instead: --real-label {','.join(seem_real)}."
        )
    chosen = tuple(sorted(fake or others))
    if len(labels) > 2 or any(meanings[index] not in (None, index in chosen) for index in labels):
        _show(labels, chosen, name)
    return chosen


def _by_their_names(labels: Mapping[int, str], name: str) -> tuple[int, ...]:
    meanings = _meanings(labels)
    if None in meanings.values() or (len(labels) > 1 and len(set(meanings.values())) == 1):
        advice = {
            1: "Pass --fake-label 0 if a high value means fake, or --real-label 0 if it means real",
            2: "Name it with --fake-label, or the other with --real-label",
        }.get(len(labels), "Name the real ones with --real-label, and all the others are fake")
        raise InputError(
            f"Cannot tell which label of {name} means fake ({_listed(labels)}). "
            f"{advice} (fake_label= and real_label= in Python)."
        )
    chosen = tuple(index for index in labels if meanings[index])
    if any(_meaning(label) is None for label in labels.values()):
        _show(labels, chosen, name)
    return chosen


def _named(labels: Mapping[int, str], wanted: Labels | None, option: str, name: str) -> list[int]:
    """A text with commas is a list, unless it is itself a label."""
    if wanted is None:
        return []
    text = (
        str(wanted)
        if isinstance(wanted, str) or not isinstance(wanted, Sequence)
        else ",".join(map(str, wanted))
    )
    found = []
    for item in [text] if _matching(labels, text) else text.split(","):
        if not (matching := _matching(labels, item)):
            raise InputError(f"{option} is {item!r}, and {name} has the labels {_listed(labels)}.")
        found += matching
    return list(dict.fromkeys(found))


def _matching(labels: Mapping[int, str], text: str) -> list[int]:
    wanted = text.strip().casefold()
    by_name = [index for index, label in labels.items() if label.casefold() == wanted]
    return by_name or [index for index in labels if str(index) == wanted]


def _meanings(labels: Mapping[int, str]) -> dict[int, bool | None]:
    """Beside a bona fide class, the others name generators, unless one of them already holds all fakes."""
    meanings = {index: _meaning(label) for index, label in labels.items()}
    has_bona_fide = any(_BONA_FIDE.fullmatch(label) for label in labels.values())
    if has_bona_fide and not any(_ANY_FAKE.fullmatch(label) for label in labels.values()):
        return {index: meaning is not False for index, meaning in meanings.items()}
    return meanings


def _meaning(label: str) -> bool | None:
    if (plain := word_is_fake(label)) is not None:
        return plain
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", label)}
    is_fake, is_real = bool(words & _FAKE), bool(words & REAL_WORDS)
    return None if is_fake == is_real else is_fake != bool(words & _NEGATIONS)


def _show(labels: Mapping[int, str], fake: Sequence[int], name: str) -> None:
    as_fake = examples([labels[index] for index in fake]) or "no label"
    as_real = examples([label for index, label in labels.items() if index not in fake]) or "no label"
    note(f"{name}: reading {as_real} as real, and {as_fake} as fake. --real-label chooses otherwise.")


def _listed(labels: Mapping[int, str]) -> str:
    return examples([f"{index}: {label}" for index, label in labels.items()], 20)
