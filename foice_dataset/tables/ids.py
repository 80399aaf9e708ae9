"""Matching clip ids that are written as stems, file names or full paths."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..support.progress import examples
from .table import Table
from .words import AUDIO_ENDING


def stem(name: str) -> str:
    return _parts(name)[-1]


def refuse_duplicates(names: Sequence[str], where: object) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        message = f"{where} has duplicate ids: {examples(repeated)}. Keep one row for each clip."
        raise InputError(message, "duplicate_ids", ids=repeated)


def fitting_ids(table: Table, key: Table) -> tuple[list[str], list[str]]:
    """The names to join two tables by. Where one has both ids and paths, those that fit the other best."""
    own, known = (
        [each.cells("path"), each.ids()] if all(each.cells("path")) else [each.ids()] for each in (table, key)
    )
    pairs = [(ours, theirs) for ours in own for theirs in known]
    if len(pairs) == 1:
        return pairs[0]
    return max(pairs, key=lambda pair: _n_shared(*pair))


def _n_shared(names: list[str], others: list[str]) -> int:
    stems = set(map(stem, others))
    return sum(1 for name in names if stem(name) in stems)


def match(wanted: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """For each wanted id, the index of the known id that names the same clip, or None.

    Equal texts match first. The rest match on the longest ending that their paths share, without regard
    to letter case or an audio extension. A tie is an error and never a guess.
    """
    exact = dict(zip(known, range(len(known)), strict=True))
    matches = list(map(exact.get, wanted))
    if None not in matches:
        return matches
    taken = set(matches)
    parts = [_parts(name) for name in known]
    by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
    by_path: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, path in enumerate(parts):
        by_path[path].append(index)
        for start in range(len(path)):
            by_ending[path[start:]].append(index)

    folders = {folder for path in parts for folder in path[:-1]}
    claims: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row, name in enumerate(wanted):
        if matches[row] is not None:
            continue
        path = _parts(name)
        ending = next((path[start:] for start in range(len(path)) if path[start:] in by_ending), None)
        if ending is None:
            continue
        found = by_path.get(ending) or by_ending[ending]
        if len(found) > 1 and ending == path:
            raise InputError(
                f"The id {name} could mean {examples(known[index] for index in found)}. "
                "Write more of its path."
            )
        if len(found) > 1:
            continue
        other = parts[found[0]]
        is_free = found[0] not in taken
        if ending in (path, other) or (is_free and _is_moved(path, other, len(ending), folders)):
            claims[found[0]].append((len(ending), row))

    for index, rivals in claims.items():
        longest = max(rivals)[0]
        rows = [row for length, row in rivals if length == longest]
        if len(rows) > 1 or index in taken:
            names = [wanted[row] for row in rows]
            if index in taken:
                names.insert(0, known[index])
            raise InputError(
                f"{len(names)} duplicate ids name the clip {known[index]}: {examples(names)}. "
                "Keep one row for each clip, or write more of each path."
            )
        matches[rows[0]] = index
    return matches


def _is_moved(path: tuple[str, ...], other: tuple[str, ...], shared: int, folders: set[str]) -> bool:
    """Whether two paths that part ways are one clip under two roots, and not real/1.wav and fake/1.wav."""
    classes = {word_is_fake(folder) for folder in (*path[:-shared], *other[:-shared])}
    return path[-shared - 1] not in folders and not {True, False} <= classes


def _parts(name: str) -> tuple[str, ...]:
    plain = AUDIO_ENDING.sub("", unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    return tuple(part for part in plain.split("/") if part not in ("", ".")) or (plain,)
