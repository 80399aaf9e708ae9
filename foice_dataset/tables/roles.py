"""Which column holds what: first what the user chose, then what the names say, then what the cells show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from foice_eer_metric import InputError
from foice_eer_metric.inputs import label_is_fake

from ..clips import split_named
from .grid import Grid
from .labels import NamedLabels
from .words import (
    HEADERS,
    class_in,
    is_audio_name,
    is_class_word,
    is_flag,
    is_header_word,
    is_number,
    mostly,
    plain,
    words_in,
)

Need = Literal["score", "label", "text"]
Columns = str | Mapping[str, str | int] | None  # ROLE=COLUMN,... with headers, or positions from 1

SCORE_ROLES = ("score", "score_real", "score_fake")

_DECISION = re.compile("pred|decision|verdict|output|hyp|detected")
_SCORE_LIKE = re.compile("score|prob|logit|llr|odds|posterior|likelihood")
_LABEL_WORDS = frozenset({"label", "labels", "class", "truth", "true", "gt", "gold", "target", "key", "y"})
_ID_WORDS = frozenset({"id", "name", "file", "filename", "path", "key", "utt", "utterance", "sample"})
_OTHER_MEASURES = frozenset({"mos", "utmos", "quality", "pesq", "stoi", "wer", "cer", "similarity", "asv"})
_OTHER_NUMBERS = frozenset(
    "duration dur length len seconds secs sec ms time timestamp date year start end offset size bytes "  # noqa: SIM905
    "rate sr samplerate bitrate hz khz channel channels frames samples snr db rms loudness pitch age gender "
    "id idx index row number num no n count unnamed fold epoch step seed rank version speaker "
    "threshold loss latency eer accuracy correct error weight label target".split()
)


@dataclass
class Roles:
    """The index of the column that has each role."""

    grid: Grid
    path: Path
    option: str
    named: NamedLabels
    found: dict[str, int] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # by the user, who may also say that no column has it

    def guess(self, need: Need) -> dict[str, int]:
        self._by_name(need)
        self._label()
        if need == "score" and not any(role in self.found or role in self.settled for role in SCORE_ROLES):
            self._score()
        if not any(map(is_header_word, self.grid.header)):
            self._by_position(need)
        self._id()
        return self.found

    def _free(self) -> list[int]:
        columns = enumerate(self.grid.columns)
        return [index for index, cells in columns if index not in self.found.values() and any(cells)]

    def _give(self, role: str, candidates: list[int]) -> None:
        if candidates and role not in self.settled:
            self.found.setdefault(role, candidates[0])

    def _by_name(self, need: Need) -> None:
        names = [plain(name) for name in self.grid.header]
        for role, words in HEADERS.items():
            # In a key or a manifest, these are facts about the clip like any other.
            if role in self.settled or (need != "score" and role in ("score", "detector", "condition")):
                continue
            headed = [at for word in words for at, name in enumerate(names) if name == word]
            headed = [at for at in headed if at not in self.found.values()]
            if headed and names.count(names[headed[0]]) > 1:
                raise InputError(
                    f"{self.path} has two columns headed {names[headed[0]]!r}; "
                    f"choose one by its position, as in {self.option} {role}={headed[0] + 1}."
                )
            self._give(role, headed)
        if {"score_real", "score_fake"} & set(self.found) and "score" not in self.settled:
            self.found.pop("score", None)
        subsets = [at for at in self._free() if names[at] in ("proportion", "subset", "set", "part")]
        self._give(
            "split", [at for at in subsets if all(map(split_named, set(self.grid.columns[at]) - {""}))]
        )

    def _label(self) -> None:
        if "label" in self.settled:
            return
        header, columns = self.grid.header, self.grid.columns
        # A detector's own decisions must never be taken for the truth.
        free = [at for at in self._free() if not _DECISION.search(header[at].lower())]
        worded = [at for at in free if mostly(columns[at], is_class_word)]
        headed = [at for at in free if plain(header[at]) in HEADERS["label"]]
        self._refuse_disagreement(
            [at for at in (self.found.get("label"), *worded, *headed) if at is not None]
        )
        self._give("label", worded[::-1])
        flags = [
            at for at in free if _holds_flags(columns[at]) and not _SCORE_LIKE.search(header[at].lower())
        ]
        self._give("label", [at for at in flags if class_in(header[at]) or _says(header[at], _LABEL_WORDS)])
        # The values that the user named may be in the column of generators, as `bonafide` among attacks.
        texts = [at for at in (*free, self.found.get("generator")) if at is not None]
        self._give(
            "label",
            [at for at in texts if not mostly(columns[at], is_number) and self.named.occur_in(columns[at])],
        )

    def _refuse_disagreement(self, candidates: list[int]) -> None:
        if len(candidates) < 2:
            return
        rows = set(zip(*(self.grid.columns[at] for at in candidates), strict=True))
        if any({True, False} <= set(map(label_is_fake, cells)) for cells in rows):
            names = [self.grid.header[at] or str(at + 1) for at in sorted(candidates)]
            raise InputError(
                f"{self.path} has columns of labels that disagree: {', '.join(names)}. "
                f"Name the true one with {self.option} label=COLUMN."
            )

    def _score(self) -> None:
        header, columns = self.grid.header, self.grid.columns
        decisions = [
            at for at in self._free() if _DECISION.search(header[at].lower()) and self._holds_labels(at)
        ]
        numbers = [at for at in self._free() if at not in decisions and self._may_be_score(at)]
        numbers = [
            at for at in numbers if _SCORE_LIKE.search(header[at].lower()) or class_in(header[at])
        ] or numbers
        # Whole numbers beside 0 and 1 may be the two halves of a number with a decimal comma.
        if any(_has_fractions(columns[at]) for at in numbers):
            numbers = [at for at in numbers if not _holds_flags(columns[at])]
        classes = [class_in(header[at]) for at in numbers]
        if len(numbers) == 2 and set(classes) == {"real", "fake"}:
            self.found |= {f"score_{name}": at for name, at in zip(classes, numbers, strict=True)}
        elif len(numbers) > 1:
            hint = "" if any(header) else " With decimal commas, separate the cells with semicolons."
            raise InputError(
                f"{self.path} has {len(numbers)} columns of numbers, and any of "
                f"{', '.join(map(self.grid.name, numbers))} could be the score. Choose with {self.option} "
                f"score=COLUMN, or for a value for each class, score_real=COLUMN,score_fake=COLUMN.{hint}"
            )
        elif (
            numbers
            and decisions
            and "conf" in header[numbers[0]].lower()
            and _is_never_low(columns[numbers[0]])
        ):
            raise InputError(
                f"{self.path}: {header[numbers[0]]} is never below 0.5, so may be the confidence in "
                f"each decision. Use the decisions with {self.option} decision={header[decisions[0]]}, "
                f"or if it does rank the clips, {self.option} score={header[numbers[0]]}."
            )
        elif numbers:
            self._give("score", numbers)
        elif len(decisions) > 1:
            names = ", ".join(map(self.grid.name, decisions))
            raise InputError(
                f"{self.path} has decisions in {names}; choose with {self.option} decision=COLUMN."
            )
        else:
            self._give("decision", decisions)

    def _holds_labels(self, at: int) -> bool:
        cells = self.grid.columns[at]
        is_named = not mostly(cells, is_number) and self.named.occur_in(cells)
        return _holds_flags(cells) or mostly(cells, is_class_word) or is_named

    def _may_be_score(self, at: int) -> bool:
        name, cells = self.grid.header[at], self.grid.columns[at]
        if not mostly(cells, is_number) or _says(name, _OTHER_MEASURES):
            return False
        if _SCORE_LIKE.search(name.lower()):
            return True
        if at == 0 and not _has_fractions(cells):  # ids, or the numbers of the rows
            return False
        return not _says(name, _OTHER_NUMBERS)

    def _by_position(self, need: Need) -> None:
        """`id score`, `id label`, `id attack label score`, and `speaker id ... attack label ...`."""
        columns = self.grid.columns
        if need == "text":
            self._give("id", self._free())
            self._give("text", self._free()[::-1])
        if need == "label" and "label" not in self.found:
            numbers = [at for at in self._free() if at > 0 and mostly(columns[at], is_number)]
            numbers = [at for at in numbers if _holds_flags(columns[at])] or numbers
            self._give("label", numbers if len(numbers) == 1 else [])
        texts = [at for at in self._free() if at == 0 or not _has_fractions(columns[at])]
        before_label = [at for at in texts if at < self.found.get("label", 0)]
        if "id" not in self.found:
            if len(before_label) >= 3 and len(set(columns[texts[1]])) >= len(set(columns[texts[0]])):
                self._give("speaker", [texts.pop(0)])
            self._give("id", [at for at in texts if mostly(columns[at], is_audio_name)] or texts)
        self._give(
            "generator",
            [at for at in before_label[-1:] if at > self.found.get("id", 0) and at in self._free()],
        )

    def _id(self) -> None:
        header, columns, found = self.grid.header, self.grid.columns, self.found
        if "path" in found and "id" not in self.settled:
            # Beside a path, a `name` or an `id` that repeats is something else, such as the speaker's.
            n_ids = len(set(columns[found["id"]]) - {""}) if "id" in found else 0
            if n_ids < len(set(columns[found["path"]])):
                found["id"] = found.pop("path")
        if "id" in found:
            return
        free = self._free()
        self._give("id", [at for at in free if mostly(columns[at], is_audio_name)])
        unique = [at for at in free if len(set(columns[at])) == len(columns[at])]
        unique = [at for at in unique if not _has_fractions(columns[at])]
        self._give("id", [at for at in unique if _says(header[at], _ID_WORDS)])
        unique = [at for at in unique if header[at] or not mostly(columns[at], is_number)]
        self._give("id", unique if len(unique) == 1 and not self._holds_labels(unique[0]) else [])


def _says(name: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_in(name))


def _holds_flags(cells: list[str]) -> bool:
    return all(is_flag(cell) for cell in cells if cell)


def _has_fractions(cells: list[str]) -> bool:
    return mostly(cells, is_number) and any(re.search(r"[.,]\d*[1-9]|e-|\[", cell) for cell in cells)


def _is_never_low(cells: list[str]) -> bool:
    return all(re.fullmatch(r"0?[.,][5-9]\d*|1([.,]0*)?", cell) for cell in cells)
