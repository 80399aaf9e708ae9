"""Which column holds what: first what the user chose, then what the names say, then what the cells show."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Literal

from foice_eer_metric.inputs import label_is_fake
from foice_eer_metric.problems import InputError, option

from ..clips import split_in, split_named
from . import words
from .grid import Grid
from .labels import NamedLabels
from .words import (
    HEADERS,
    as_number,
    class_in,
    has_fractions,
    holds_flags,
    is_class_word,
    is_number,
    mostly,
    plain,
)

Need = Literal["score", "label", "text"]
# ROLE=COLUMN,... with headers, or positions from 1
Columns = str | Sequence[str] | Mapping[str, str | int] | None

SCORE_ROLES = ("score", "score_real", "score_fake")
_MOST_SPLIT_VALUES = 12


@dataclass
class Roles:
    """The index of the column that has each role."""

    grid: Grid
    path: Path
    keyword: str  # of the option that overrules the guesses
    named: NamedLabels
    found: dict[str, int] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # by the user, who may also say that no column has it

    def guess(self, need: Need) -> None:
        if not self.settled.isdisjoint(("score_real", "score_fake", "decision")):
            self.settled.add("score")
        self._by_name(need)
        if need != "text":
            self._find_split()
        self._find_label()
        if need == "score" and "score" not in self.settled:
            self._find_score()
            self._refuse_confidence()
        if not any(map(words.is_header_word, self.grid.header)):
            self._by_position(need)
        self._find_id()
        self._generator_among_labels()

    def choice(self, columns: str) -> str:
        return option(self.keyword, columns)

    def _free(self) -> list[int]:
        columns = enumerate(self.grid.columns)
        return [at for at, cells in columns if at not in self.found.values() and any(cells)]

    def _give(self, role: str, candidates: list[int]) -> None:
        """To the first candidate, unless the role is taken."""
        if candidates and role not in self.settled:
            self.found.setdefault(role, candidates[0])

    def _by_name(self, need: Need) -> None:
        names, columns = list(map(plain, self.grid.header)), self.grid.columns
        for role, choices in HEADERS.items():
            # In a key or a manifest, these are facts about the clip like any other.
            if role in self.settled or (need != "score" and role in ("score", "detector", "condition")):
                continue
            headed = [at for word in choices for at, name in enumerate(names) if name == word]
            headed = [at for at in headed if at not in self.found.values()]
            if role == "label":  # a `reference` may be a recording, and `is_fake` a probability
                headed = [at for at in headed if names[at] == "label" or not _cannot_be_labels(columns[at])]
            if headed and names.count(names[headed[0]]) > 1:
                raise InputError(
                    f"{self.path} has two columns headed {names[headed[0]]!r}; "
                    f"choose one by its position, as in {self.choice(f'{role}={headed[0] + 1}')}."
                )
            self._give(role, headed)

    def _find_split(self) -> None:
        """Under any header, a column that holds Train and Test gives the split."""
        if "split" in self.settled or "split" in self.found:
            return
        header, columns, candidates = self.grid.header, self.grid.columns, {}
        for at in self._free():
            flag = re.fullmatch("is(train|test)(ing)?", plain(header[at]))
            if flag and holds_flags(columns[at]):
                meant = ("test", "train") if flag[1] == "train" else ("train", "test")
                columns[at] = [cell and meant[cell[0] in "1tTyY"] for cell in columns[at]]
            if len(values := set(columns[at]) - {""}) > _MOST_SPLIT_VALUES:
                continue
            # Beside a plain `train`, a value such as `test_a` is a split too.
            read_split = split_in if "train" in map(split_named, values) else split_named
            named = {value: read_split(value) for value in values}
            splits = set(named.values())
            is_subset = plain(header[at]) in ("proportion", "subset", "set", "part") and None not in splits
            if is_subset or splits == {"train"} or ("train" in splits and splits & {"validation", "test"}):
                candidates[at] = tuple(map(named.get, columns[at]))
        if len(set(candidates.values())) > 1:
            names = ", ".join(map(self.grid.name, candidates))
            raise InputError(
                f"{self.path} has columns of splits that disagree: {names}. "
                f"Name the right one with {self.choice('split=COLUMN')}."
            )
        self._give("split", list(candidates))

    def _find_label(self) -> None:
        if "label" in self.settled:
            return
        header, columns = self.grid.header, self.grid.columns
        # A detector's own decisions must never be taken for the truth.
        free = [at for at in self._free() if not words.says_decision(header[at])]
        worded = [at for at in free if mostly(columns[at], is_class_word)]
        headed = [at for at in free if plain(header[at]) in HEADERS["label"]]
        self._refuse_disagreement(
            [at for at in (self.found.get("label"), *worded, *headed) if at is not None]
        )
        self._give("label", worded[::-1])
        self._give("label", [at for at in free if words.says_label(header[at]) and holds_flags(columns[at])])
        # The values that the user named may be in the column of generators, as `bonafide` among attacks.
        others = [at for at in (*free, self.found.get("generator")) if at is not None]
        self._give("label", [at for at in others if self._holds_named_words(at)])

    def _generator_among_labels(self) -> None:
        """Where labels such as bonafide, A01 and A02 name the attack, they name the generator too."""
        if (at := self.found.get("label")) is None or not self.named.real:
            return
        fakes = [cell for cell, is_fake in self.named.meaning(self.grid.columns[at], None).items() if is_fake]
        attacks = [cell for cell in fakes if not is_class_word(cell)]
        if len(attacks) > 1 or plain(self.grid.header[at]) in HEADERS["generator"]:
            self._give("generator", [at])

    def _holds_named_words(self, at: int) -> bool:
        return not mostly(self.grid.columns[at], is_number) and self.named.occur_in(self.grid.columns[at])

    def _refuse_disagreement(self, candidates: list[int]) -> None:
        if len(candidates) < 2:
            return
        rows = set(zip(*(self.grid.columns[at] for at in candidates), strict=True))
        if any({True, False} <= set(map(label_is_fake, cells)) for cells in rows):
            names = ", ".join(map(self.grid.name, sorted(set(candidates))))
            raise InputError(
                f"{self.path} has columns of labels that disagree: {names}. "
                f"Name the true one with {self.choice('label=COLUMN')}."
            )

    def _decisions(self) -> list[int]:
        columns = self.grid.columns
        return [
            at
            for at in self._free()
            if words.says_decision(self.grid.header[at])
            and (
                holds_flags(columns[at]) or mostly(columns[at], is_class_word) or self._holds_named_words(at)
            )
        ]

    def _score_candidates(self) -> list[int]:
        header, columns, decisions = self.grid.header, self.grid.columns, self._decisions()
        numbers = [at for at in self._free() if at not in decisions and mostly(columns[at], is_number)]
        numbers = [at for at in numbers if not words.says_other_number(header[at])]
        likely = [at for at in numbers if words.says_score(header[at]) or class_in(header[at])]
        # Whole numbers in the first column are ids, or the numbers of the rows.
        numbers = likely or [at for at in numbers if at > 0 or has_fractions(columns[at])]
        # Beside fractions, 0 and 1 are decisions. Beside whole numbers, they may precede a decimal comma.
        if any(has_fractions(columns[at]) for at in numbers):
            return [at for at in numbers if not holds_flags(columns[at])]
        return numbers

    def _find_score(self) -> None:
        if "score" in self.found:
            return
        numbers = self._score_candidates()
        classes = [class_in(self.grid.header[at]) for at in numbers]
        role, candidates = ("score", numbers) if numbers else ("decision", self._decisions())
        if len(numbers) == 2 and set(classes) == {"real", "fake"}:
            self.found |= {f"score_{name}": at for name, at in zip(classes, numbers, strict=True)}
        elif len(candidates) > 1:
            pair = f", or for a value for each class, {self.choice('score_real=COLUMN,score_fake=COLUMN')}"
            hint = (
                "" if any(self.grid.header) else " With decimal commas, separate the cells with semicolons."
            )
            raise InputError(
                f"{self.path} has {len(candidates)} columns of {'numbers' if numbers else 'decisions'}, and "
                f"any of {', '.join(map(self.grid.name, candidates))} could be the {role}. "
                f"Choose with {self.choice(f'{role}=COLUMN')}{pair if numbers else ''}.{hint}"
            )
        else:
            self._give(role, candidates)

    def _refuse_confidence(self) -> None:
        """The probability of whichever class was chosen is high for both, and ranks nothing."""
        header, columns = self.grid.header, self.grid.columns
        # A pipeline writes its decision as `label`, so that the user has had to set that column aside.
        set_aside = [at for at in self._free() if plain(header[at]) == "label"]
        if "score" not in self.found or not (decisions := self._decisions() + set_aside):
            return
        name, values = self.grid.name(self.found["score"]), list(map(as_number, columns[self.found["score"]]))
        if not any(all(whole / 2 <= value <= whole for value in values) for whole in (1, 100)):
            return
        # Sorted by a true score, the decisions would change once, at the threshold.
        ranked = sorted(zip(values, columns[decisions[0]], strict=True))
        if "conf" in name.lower() or len(list(groupby(decision for _, decision in ranked))) > 3:
            raise InputError(
                f"{self.path}: {name} is never below one half, so may be the confidence in each decision. "
                f"Use the decisions with {self.choice(f'decision={self.grid.name(decisions[0])}')}, "
                f"or if it does rank the clips, {self.choice(f'score={name}')}."
            )

    def _by_position(self, need: Need) -> None:
        """`id score`, `id label`, `id attack label score`, and `speaker id ... attack label ...`."""
        columns = self.grid.columns
        audio = [at for at in self._free() if mostly(columns[at], words.is_audio_name)]
        if need == "text":
            self._give("id", self._free())
            self._give("text", self._free()[::-1])
        if need == "label":
            others = [at for at in self._free() if at > 0 or audio]
            flags = [at for at in others if holds_flags(columns[at])]
            numbers = flags or [at for at in others if mostly(columns[at], is_number)]
            self._give("label", numbers if len(numbers) == 1 else [])
        texts = [at for at in self._free() if not has_fractions(columns[at])]
        self._give("id", sorted(texts, key=lambda at: -len(set(columns[at]))))
        self._give("path", [at for at in audio if at in self._free()])
        before_label = [at for at in self._free() if at in texts and at < self.found.get("label", 0)]
        id_at = self.found.get("id", 0)
        self._give("speaker", [at for at in before_label if at == id_at - 1])
        self._give("generator", [at for at in before_label[-1:] if at > id_at])

    def _find_id(self) -> None:
        header, columns, found = self.grid.header, self.grid.columns, self.found
        if "path" in found and "id" not in self.settled:
            # Beside a path, a `name` or an `id` that repeats is something else, such as the speaker's.
            n_ids = len(set(columns[found["id"]]) - {""}) if "id" in found else 0
            if n_ids < len(set(columns[found["path"]])):
                found["id"] = found.pop("path")
        if "id" in found:
            return
        self._give("id", [at for at in self._free() if mostly(columns[at], words.is_audio_name)])
        unique = [at for at in self._free() if len(set(columns[at])) == len(columns[at])]
        unique = [at for at in unique if not has_fractions(columns[at]) and not holds_flags(columns[at])]
        self._give("id", [at for at in unique if words.says_id(header[at])])
        unique = [at for at in unique if header[at] or not mostly(columns[at], is_number)]
        self._give("id", unique if len(unique) == 1 else [])


def _cannot_be_labels(cells: list[str]) -> bool:
    return has_fractions(cells) or mostly(cells, words.is_audio_name)
