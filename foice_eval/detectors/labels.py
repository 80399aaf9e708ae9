"""Which of a classifier's outputs mean fake."""

import re
from collections.abc import Mapping, Sequence

from foice_dataset.support.progress import examples, note
from foice_eer_metric.inputs import FAKE_WORDS, REAL_WORDS, word_is_fake
from foice_eer_metric.problems import InputError, option

from .spec import DetectorSpec, Labels

_FAKE = FAKE_WORDS | {"ai", "generated", "synthesized", "synthesised", "cloned", "tts"}
_NEGATIONS = {"not", "non", "no"}
# Only a deepfake detector has such a class, whereas any sound classifier may have "human".
_BONA_FIDE = re.compile(r"bona.?fide|real|genuine", re.IGNORECASE)
_ANY_FAKE = re.compile(r"(deep)?fake|spoof(ed)?", re.IGNORECASE)


def fake_classes(id2label: Mapping[int, str], spec: DetectorSpec) -> tuple[int, ...]:
    """Every other class is real, so a single logit of real has none. A wrong guess would invert results."""
    labels = {index: str(label) for index, label in sorted(id2label.items())}
    meanings = _meanings(labels)
    is_known = None not in meanings.values() and (len(labels) == 1 or len(set(meanings.values())) == 2)
    if is_known and (not spec.has_labels or spec.on_label_conflict == "ignore"):
        chosen = tuple(index for index in labels if meanings[index])
        if spec.has_labels:
            note(f"{_stated(spec)} does not apply to {spec.name}, whose classes are known.")
        elif any(_meaning(label) is None for label in labels.values()):
            _show(labels, chosen, spec.name)
        return chosen
    if not spec.has_labels:
        raise _unknown_classes(labels, spec.name)
    chosen = _stated_classes(labels, spec)
    conflicts = any(meanings[index] not in (None, index in chosen) for index in labels)
    if conflicts and spec.on_label_conflict != "obey":
        raise InputError(
            f"{_stated(spec)} contradicts the classes of {spec.name} ({_listed(labels)}). Leave it out. To "
            "override them, name the detector as `model` in a YAML file, with its own `fake_label`.",
            "label_conflict",
        )
    if conflicts or len(labels) > 2:
        _show(labels, chosen, spec.name)
    return chosen


def _stated(spec: DetectorSpec) -> str:
    return option("real_label" if spec.fake_label is None else "fake_label")


def _unknown_classes(labels: Mapping[int, str], name: str) -> InputError:
    advice = {
        1: f"Pass {option('fake_label', 0)} if a high value means fake, or else {option('real_label', 0)}",
        2: f"Name it with {option('fake_label')}, or the other with {option('real_label')}",
    }.get(len(labels), f"Name the real ones with {option('real_label')}, and all the others are fake")
    message = f"Cannot tell which class of {name} is fake ({_listed(labels)}). {advice}."
    return InputError(message, "unknown_classes")


def _stated_classes(labels: Mapping[int, str], spec: DetectorSpec) -> tuple[int, ...]:
    fake = _find(labels, spec.fake_label, "fake_label", spec.name)
    real = _find(labels, spec.real_label, "real_label", spec.name)
    others = [index for index in labels if index not in fake + real]
    if set(fake) & set(real) or (fake and real and others):
        raise InputError(
            f"{option('fake_label')} and {option('real_label')} must together name each class of {spec.name} "
            f"once ({_listed(labels)}). Give {option('real_label')} alone, and all the others are fake.",
            "bad_label",
        )
    if len(labels) > 1 and len(labels) in (len(fake), len(real)):
        raise InputError(
            f"{_stated(spec)} names every class of {spec.name} ({_listed(labels)}); leave at least one out.",
            "bad_label",
        )
    meanings = _meanings(labels)
    if fake and {meanings[index] for index in others} >= {True, False}:
        left_out = [labels[index] for index in others if meanings[index]]
        seem_real = ",".join(labels[index] for index in others if meanings[index] is False)
        raise InputError(
            f"{option('fake_label')} leaves out {examples(left_out)} of {spec.name}, which would count as "
            f"real. Name the real classes instead: {option('real_label', seem_real)}.",
            "bad_label",
            real_label=seem_real,
        )
    return tuple(sorted(fake or others))


def _find(labels: Mapping[int, str], wanted: Labels | None, keyword: str, name: str) -> list[int]:
    """A text with commas is a list, unless it is itself a label."""
    if wanted is None:
        return []
    is_single = isinstance(wanted, str) or not isinstance(wanted, Sequence)
    text = str(wanted) if is_single else ",".join(map(str, wanted))  # type: ignore[arg-type]
    found = []
    for item in [text] if _matching(labels, text) else text.split(","):
        if not (matching := _matching(labels, item)):
            message = f"{option(keyword)} is {item!r}, but {name} has the classes {_listed(labels)}."
            raise InputError(message, "bad_label")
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
    note(f"{name}: reading {as_real} as real, and {as_fake} as fake.")


def _listed(labels: Mapping[int, str]) -> str:
    return examples([f"{index}: {label}" for index, label in labels.items()], 20)
