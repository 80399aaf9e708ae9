"""Protocols, manifests, keys and score files: one reader that finds which column holds what."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from foice_eer_metric import InputError
from foice_eer_metric.inputs import label_is_fake, word_is_fake

from ..progress import note
from .rows import Cells, Row, read_rows

Need = Literal["score", "label", "text"]

# Header words for each role, the most telling first, without case, spaces or punctuation.
_HEADERS = {
    "id": "filename file filepath path audiopath audiofilepath audiofile audio wav id utteranceid uttid "
    "utterance utt clipid clip trialid trial fileid name",
    "label": "label labels cmlabel class target groundtruth truth truelabel ytrue isfake reference",
    "score": "score scores cmscore logodds llr logit probability prob",
    "generator": "generator attack attackid attacklabel systemid modelname vocoder",
    "speaker": "speaker speakerid spk spkid",
    "split": "split partition",
    "text": "text transcript transcription sentence",
    "detector": "detector",
    "condition": "condition",
    "architecture": "architecture",
}
_HEADER_WORDS = frozenset(word for words in _HEADERS.values() for word in words.split()) | {"prediction"}
_NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+|nan|inf(inity)?)(e[-+]?\d+)?", re.IGNORECASE)
_DECISION = re.compile("pred|decision|verdict|output")
_SCORE_LIKE = re.compile("score|prob|logit|llr|odds")
_NO_VALUE = ("na", "none", "null")
_ROWS_ABOVE_HEADER = 30


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]  # by role

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, role: str) -> list[str]:
        return self.columns.get(role) or [""] * len(self)

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def ids(self) -> list[str]:
        if "id" not in self.columns:
            raise InputError(f"{self.path} has no column of clip ids; head one `id` or `file_name`.")
        if "" in (ids := self.columns["id"]):
            raise InputError(f"{self.where(ids.index(''))}: the clip id is empty.")
        return ids

    def labels(self) -> list[bool]:
        if "label" not in self.columns:
            raise InputError(f"{self.path} has no labels; expected a `label` column of real and fake.")
        cells = self.columns["label"]
        meaning = {cell: label_is_fake(cell) for cell in dict.fromkeys(cells)}
        if unknown := [cell for cell, is_fake in meaning.items() if is_fake is None]:
            raise InputError(
                f"{self.where(cells.index(unknown[0]))}: the label is {unknown[0]!r}; "
                "expected real, bonafide, fake, spoof, 0 or 1 (1 is fake)."
            )
        return [bool(meaning[cell]) for cell in cells]

    def scores(self) -> list[float]:
        if "score" not in self.columns:
            raise InputError(f"{self.path} has no scores; expected a column of numbers headed `score`.")
        cells = self.columns["score"]
        values = list(map(_number, cells))
        row = next((row for row, value in enumerate(values) if not math.isfinite(value)), None)
        if row is not None:
            raise InputError(
                f"{self.where(row)}: the score of {self.cells('id')[row] or 'this row'} is {cells[row]!r}; "
                "expected a finite number, with no thousands separator or unit."
            )
        if {",", "."} <= set("".join(cells)):
            with_comma = next(row for row, cell in enumerate(cells) if "," in cell)
            raise InputError(
                f"{self.where(with_comma)}: {cells[with_comma]!r} has a comma and other scores have a "
                "point; use one decimal mark and no thousands separator."
            )
        return values


def read_table(path: Path, need: Need) -> Table:
    """Read a table. `need` says what an unnamed column of numbers stands for."""
    rows = read_rows(path)
    start = _header_index(rows)
    header, rows = (
        (None, _without_title(rows, path)) if start is None else (rows[start][1], rows[start + 1 :])
    )
    rows = [row for row in rows if row[1] != header]  # files joined end to end repeat it
    if not rows:
        raise InputError(f"{path} has no rows of data; expected one row for each clip.")
    width = len(header) if header else _usual_width(rows)
    for line, cells in rows:
        if len(cells) > width or (not header and len(cells) < width):
            raise InputError(
                f"{path}, line {line}: found {len(cells)} cell(s), {list(cells[:6])}, and expected {width}. "
                "Check for a missing value, a stray note, or an unquoted comma."
            )
    columns = [[cells[index] if index < len(cells) else "" for _, cells in rows] for index in range(width)]
    roles = _named_roles(header, columns, need, path) if header else _unnamed_roles(columns, need, path)
    named = {role: columns[index] for role, index in roles.items()}
    if "architecture" in named and "generator" in named:  # MLAAD lists fakes alone, with no label
        named.setdefault("label", ["fake"] * len(rows))
    return Table(path, [line for line, _ in rows], named)


def _plain(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or label_is_fake(cell) is not None or _plain(cell) in _NO_VALUE


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return math.nan


def _header_index(rows: list[Row]) -> int | None:
    """The row with the most header words. Rows above it are a title or notes."""
    best, most = None, 0
    for index, (_, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        known = sum(_plain(cell) in _HEADER_WORDS for cell in cells)
        has_values = any(map(_is_value, cells))
        fits = len(cells) >= _usual_width(rows[index + 1 :][:200] or [(0, cells)])
        is_repeat = best is not None and cells == rows[best][1]
        is_header = known >= (2 if has_values else 1)
        if is_header and known >= most and (fits or known > 1) and not is_repeat:
            best, most = index, known
        elif has_values and len(cells) == _usual_width(rows[-200:]) and _looks_like_data(rows, index):
            break
    return best


def _looks_like_data(rows: list[Row], index: int) -> bool:
    """Whether the next rows hold values too, unlike a note such as `Year,2024` above a header."""
    return all(any(map(_is_value, cells)) for _, cells in rows[index : index + 8])


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _without_title(rows: list[Row], path: Path) -> list[Row]:
    """With no header, only opening lines that hold no score or label can be a title."""
    first = next((index for index, (_, cells) in enumerate(rows) if any(map(_is_value, cells))), 0)
    # One line of full width there is a header in unknown words. More are rows that lack their values.
    if not first or [len(cells) for _, cells in rows[:first]].count(_usual_width(rows)) > 1:
        return rows
    note(f"{path}: what is above line {rows[first][0]} has no score or label, and was read as a title.")
    return rows[first:]


def _named_roles(header: Cells, columns: list[list[str]], need: Need, path: Path) -> dict[str, int]:
    words = [_plain(cell) for cell in header]
    roles = {}
    for role, choices in _HEADERS.items():
        if word := next((choice for choice in choices.split() if choice in words), None):
            if words.count(word) > 1:
                raise InputError(f"{path} has two columns headed {word!r}; rename or remove one.")
            roles[role] = words.index(word)
    free = [index for index, word in enumerate(words) if index not in roles.values() and word]
    # A detector's own decisions must never be taken for the truth.
    named = [index for index, word in enumerate(words) if word in _HEADERS["label"].split()]
    unnamed = _label_columns(columns, [index for index in free if not _DECISION.search(words[index])])
    if candidates := sorted({*named, *unnamed}):
        _refuse_disagreement([columns[index] for index in candidates], path)
        roles.setdefault("label", candidates[-1])
    if need == "score" and "score" not in roles and (found := _number_columns(columns, free)):
        found = [index for index in found if _SCORE_LIKE.search(words[index])] or found
        if len(found) > 1:
            names = ", ".join(header[index] for index in found)
            raise InputError(f"{path}: any of {names} could be the score; head one of them `score`.")
        roles["score"] = found[0]
    unused = [index for index in free if index not in roles.values()]
    if "id" not in roles and len(unused) == 1 and len(set(columns[unused[0]])) == len(columns[0]):
        roles["id"] = unused[0]
    return roles


def _unnamed_roles(columns: list[list[str]], need: Need, path: Path) -> dict[str, int]:
    """`id score`, `id label`, `id attack label score`, and ASVspoof's `speaker id ... attack label ...`."""
    filled = [index for index, column in enumerate(columns) if any(column)]
    roles = {}
    if found := _label_columns(columns, filled):
        _refuse_disagreement([columns[index] for index in found], path)
        roles["label"] = found[-1]
    if need == "text":
        return {"id": filled[0], "text": filled[-1]}
    numbers = _number_columns(columns, filled[1:])
    if need not in roles and len(numbers) > 1:
        raise InputError(
            f"{path} has {len(numbers)} columns of numbers and no header. Add a header such as "
            "`id,label,score`; with decimal commas, separate the cells with semicolons."
        )
    if need not in roles and numbers:
        roles[need] = numbers[0]
    texts = [index for index in filled if index not in roles.values()]
    before_label = [index for index in texts if index < roles.get("label", 0)]
    if len(before_label) >= 3 and len(set(columns[texts[1]])) >= len(set(columns[texts[0]])):
        roles["speaker"] = texts.pop(0)
    if texts:
        roles["id"] = texts[0]
    if before_label and before_label[-1] != roles["id"]:
        roles["generator"] = before_label[-1]
    return roles


def _refuse_disagreement(candidates: list[list[str]], path: Path) -> None:
    if len(candidates) < 2:
        return
    for cells in set(zip(*candidates, strict=True)):
        if {True, False} <= set(map(label_is_fake, cells)):
            raise InputError(
                f"{path} has {len(candidates)} columns of labels that disagree. "
                "Head the true one `label`, and a detector's decisions `prediction`."
            )


def _is_word(cell: str) -> bool:
    return word_is_fake(cell) is not None


def _share(column: list[str], test: Callable[[str], object]) -> float:
    sample = column[:: max(1, len(column) // 200)]
    return sum(bool(test(cell)) for cell in sample) / len(sample)


# Half is enough to claim a column, so that one bad cell is later reported with its line.
def _label_columns(columns: list[list[str]], among: list[int]) -> list[int]:
    return [index for index in among if _share(columns[index], _is_word) >= 0.5]


def _number_columns(columns: list[list[str]], among: list[int]) -> list[int]:
    return [index for index in among if _share(columns[index], _NUMBER.fullmatch) >= 0.5]
