"""Choosing and grouping clips by any column: `where`, `by` and `cross`, and the subset of `limit`.

A table of clips has a row for each clip, and a `label` of 0 for real and 1 for fake.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypedDict

import numpy as np
import pandas as pd

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import InputError, option

from .clips import REAL, generator_named, split_named
from .support.files import digest
from .support.options import Option
from .support.progress import examples

Where = str | Sequence[str] | Mapping[str, object] | None
Names = str | Sequence[str] | None
TableRecords = Sequence[Mapping[str, Any]]  # the `read_as` of each table that the clips came from

NO_VALUE = "(none)"
MAX_GROUPS = 500
_MAX_UNBINNED = 10  # distinct numbers
_BINS = 4
_OUR_SYSTEM = ("detector", "dataset", "condition")
_TEXT_COLUMNS = ("id", "speaker", "generator", "corpus", *_OUR_SYSTEM)  # even where all values are digits
_USER_PREFIXES = ("source_", "file_")  # before a user's column that has the name of one of ours
_PLACEHOLDERS = (NO_VALUE, "-", "none", "n/a", "na", "nan", "null", "gt", "ground truth", "natural")


class WhereOptions(TypedDict, total=False):
    where: Annotated[
        Where,
        Option(
            "Use only the clips with these values, as in codec=alaw,ulaw. Can be given for several columns. "
            "A column that describes only fakes, such as generator, keeps every real clip.",
            "COLUMN=V[,V]",
            commas=False,
        ),
    ]


class SelectionOptions(WhereOptions, total=False):
    by: Annotated[Names, Option("Give a result for each value of this column. Numbers are binned.", "COLUMN")]
    cross: Annotated[
        Names, Option("Compare each group of real clips in this column with each generator.", "COLUMN")
    ]


@dataclass(frozen=True)
class Selection:
    where: dict[str, list[str]] = field(default_factory=dict)  # the values to keep, by column
    by: list[str] = field(default_factory=list)
    cross: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Selection":
        """From a function's options or a run's provenance. Other keys are ignored."""
        by, cross = (_split_names(options.get(name) or ()) for name in ("by", "cross"))
        return cls(_parse_where(options.get("where") or {}), by, cross)

    @property
    def columns(self) -> list[str]:
        return [*self.where, *self.by, *self.cross]

    def resolve(self, clips: pd.DataFrame, read_as: TableRecords = ()) -> "Selection":
        """The same selection, with each column under the name that it has in `clips`."""
        where: dict[str, list[str]] = defaultdict(list)
        for name, values in self.where.items():
            where[_require_column(clips, name, read_as, values)] += values
        by, cross = (
            list(dict.fromkeys(_require_column(clips, name, read_as) for name in names))
            for names in (self.by, self.cross)
        )
        return Selection(dict(where), by, cross)

    def apply(self, clips: pd.DataFrame, read_as: TableRecords = ()) -> pd.DataFrame:
        """The clips that meet every condition of `where`."""
        keep, is_real = np.ones(len(clips), bool), (clips.label == 0).to_numpy()
        for column, wanted in Selection(self.where).resolve(clips, read_as).where.items():
            values = _texts(clips[column])
            meets = np.zeros(len(clips), bool)
            for value in wanted:
                if not (found := _matches(values, value)).any():
                    raise InputError(
                        f"No clip has {column} {value!r}; they have {examples(sorted(values.unique()), 12)}.",
                        "unknown_value",
                        column=column,
                        value=value,
                    )
                meets = meets | found
            keep &= meets | is_real if _chooses_among_fakes(clips, values, meets) else meets
        if self.where and not keep.any():
            message = f"No clip meets the conditions on {' and '.join(self.where)} together."
            raise InputError(message, "empty_selection", where=self.where)
        return clips[keep]


def find_column(
    clips: pd.DataFrame, name: str, read_as: TableRecords = (), values: Sequence[str] = ()
) -> str | None:
    """The column that a user means by `name`: ours, or the one that had this header in their table.

    Their own `dataset`, `condition` or `detector` comes before ours where ours has one value, unless that
    is among the `values` that they ask for.
    """
    columns = {_plain(column): column for column in clips.columns if column != "score"}
    ours = name if name in columns.values() else columns.get(_plain(name))
    if ours in _OUR_SYSTEM and len(held := clips[ours].unique()) == 1:
        is_meant = str(held[0]).casefold() in map(str.casefold, values)
    else:
        is_meant = ours is not None
    # A column of attacks can give both the label and the generator, which is the finer of the two.
    roles = sorted(
        role for each in read_as for role, header in each["columns"].items() if _plain(header) == _plain(name)
    )
    theirs = [_plain(prefix + name) for prefix in _USER_PREFIXES] + roles + ["id"] * ("path" in roles)
    return ours if is_meant else next((columns[each] for each in theirs if each in columns), ours)


def groups_of(clips: pd.DataFrame, column: str) -> pd.Series:
    """Each clip's group, as ordered categories. Many distinct numbers fall into bins of about equal count."""
    values = _texts(clips[column])
    names = sorted(set(values.unique()) - {NO_VALUE})
    numbers = _numbers(pd.Series(names, index=names, dtype=object))
    if column.casefold() not in _TEXT_COLUMNS and np.isfinite(numbers.to_numpy(float)).all():
        names = list(numbers.sort_values().index)
        if len(names) > _MAX_UNBINNED:
            bins = pd.qcut(values.map(numbers), _BINS, precision=2, duplicates="drop")
            low = round(numbers.min(), 4)  # pandas puts the first edge a little under it
            bins = bins.cat.rename_categories(
                lambda span: f"{as_text(max(span.left, low))} to {as_text(span.right)}"
            )
            values, names = bins.astype(object).fillna(NO_VALUE), list(bins.cat.categories)
    if len(names) > MAX_GROUPS:
        message = f"The column {column} has {len(names):,} values, and the limit for slices is {MAX_GROUPS}."
        raise InputError(message, "too_many_groups", column=column, limit=MAX_GROUPS)
    return values.astype(pd.CategoricalDtype([*names, NO_VALUE], ordered=True))


def describes_fakes_alone(clips: pd.DataFrame, values: pd.Series) -> bool:
    """Whether real clips have only a placeholder in a column, as in `generator` or `vocoder`."""
    real, fake = (set(values[clips.label == label].unique()) for label in (0, 1))
    return values.name != "label" and all(map(_is_placeholder, real)) and bool(fake - real)


def balanced_sample(clips: Iterable[tuple[str, str, str]], limit: int, seed: int = 0) -> set[str]:
    """The ids of `limit` of these (id, generator, split), or of all where there are no more.

    The classes take turns. Within a class, each split gets a clip, and then the generators take turns,
    each cycling through its splits. The order of `clips` changes nothing, and a larger limit only adds.
    """
    if limit < 2:
        message = f"{option('limit')} is {limit}; expected 2 or more, for a real clip and a fake."
        raise InputError(message, "bad_option", name="limit")
    waiting: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for rank, clip_id, generator, split in sorted((digest([seed, clip[0]]), *clip) for clip in set(clips)):
        waiting[generator, split].append((rank, clip_id))
    taken: Counter[object] = Counter()

    def tallies(generator: str, split: str) -> list[object]:
        return [generator == REAL, (generator == REAL, split), generator, (generator, split)]

    def turn(group: tuple[str, str]) -> tuple[int, int, int, int, int, str]:
        of_class, of_split, of_generator, of_group = (taken[each] for each in tallies(*group))
        return of_class, min(of_split, 1), of_generator, of_group, of_split, waiting[group][-1][0]

    chosen: set[str] = set()
    while waiting and len(chosen) < limit:
        group = min(waiting, key=turn)
        chosen.add(waiting[group].pop()[1])
        taken.update(tallies(*group))
        if not waiting[group]:
            del waiting[group]
    return chosen


def subset_notice(chosen: int, total: int) -> str:
    return f"This is a subset of {chosen:,} of {total:,} clips, so its results are rough."


def as_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _chooses_among_fakes(clips: pd.DataFrame, values: pd.Series, chosen: np.ndarray) -> bool:
    """Also where real clips have a word of their own, such as `original`, and only fakes are asked for."""
    is_real = clips.label == 0
    is_apart = not (is_real & (chosen | values.isin(values[~is_real].unique()))).any()
    return describes_fakes_alone(clips, values) or (is_apart and values.name not in ("label", "id", "split"))


def _split_names(names: str | Iterable[str]) -> list[str]:
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in listed if name.strip()))


def _parse_where(where: str | Sequence[str] | Mapping[str, object]) -> dict[str, list[str]]:
    if isinstance(where, Mapping):
        pairs = list(where.items())
    else:
        pairs = [text.partition("=")[::2] for text in ([where] if isinstance(where, str) else where)]
    kept: dict[str, list[str]] = defaultdict(list)
    for column, wanted in pairs:
        if isinstance(wanted, Iterable) and not isinstance(wanted, str):
            values = list(map(str, wanted))
        else:
            values = _split_names(str(wanted))
        if not values:
            raise InputError(
                f"{option('where')} has no value for {column!r}; expected COLUMN=VALUE, such as codec=alaw.",
                "bad_option",
                name="where",
            )
        kept[column.strip()] += values
    return dict(kept)


def _require_column(clips: pd.DataFrame, name: str, read_as: TableRecords, values: Sequence[str] = ()) -> str:
    if (column := find_column(clips, name, read_as, values)) is None:
        known = [each for each in clips.columns if each != "score"]
        message = f"The clips have no column {name!r}; they have {', '.join(known)}."
        raise InputError(message, "unknown_column", column=name, known=known)
    return column


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name


def _is_placeholder(value: str) -> bool:
    return value.casefold() in _PLACEHOLDERS or word_is_fake(value) is False


def _texts(values: pd.Series) -> pd.Series:
    if values.name == "label":
        return values.map({0: "real", 1: "fake"})
    texts = {value: as_text(value) for value in values.dropna().unique()}
    return values.map(texts).astype(object).fillna(NO_VALUE).replace("", NO_VALUE)


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")


def _matches(values: pd.Series, wanted: str) -> np.ndarray:
    """Letter case is ignored, 16000 equals 16000.0, and a value answers to the user's own spelling."""
    ours = {
        "label": {True: "fake", False: "real", None: wanted}[word_is_fake(wanted)],
        "generator": REAL if _is_placeholder(wanted) else generator_named(wanted),
        "split": split_named(wanted) or wanted,
    }.get(str(values.name), wanted)
    distinct = pd.Series(values.unique(), dtype=object)
    same = distinct.str.casefold().isin([wanted.casefold(), ours.casefold()])
    if str(values.name).casefold() not in _TEXT_COLUMNS:
        same |= _numbers(distinct) == pd.to_numeric(wanted, errors="coerce")
    return values.isin(distinct[same]).to_numpy()
