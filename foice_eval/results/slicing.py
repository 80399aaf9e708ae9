"""Choosing and grouping clips by any column of a table of scores: `--where`, `--by` and `--cross`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from foice_dataset.support.progress import examples
from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..text import names_in

Where = str | Sequence[str] | Mapping[str, object] | None
Columns = str | Sequence[str] | None

NO_VALUE = "(none)"
MOST_GROUPS = 500
_MOST_PLAIN_NUMBERS = 10  # a column with more distinct numbers is binned
_BINS = 4
# Text, even where all are digits.
_NAMES = ("id", "speaker", "generator", "detector", "dataset", "condition", "corpus")


@dataclass(frozen=True)
class Slicing:
    where: dict[str, list[str]] = field(default_factory=dict)  # the values to keep, by column
    by: list[str] = field(default_factory=list)
    cross: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, where: Where = None, by: Columns = None, cross: Columns = None) -> "Slicing":
        """From what users write: "COLUMN=V,V", several of those, or a mapping."""
        return cls(_conditions(where or {}), names_in(by or ()), names_in(cross or ()))


def _conditions(where: str | Sequence[str] | Mapping[str, object]) -> dict[str, list[str]]:
    if isinstance(where, Mapping):
        pairs = list(where.items())
    else:
        pairs = [text.partition("=")[::2] for text in ([where] if isinstance(where, str) else where)]
    kept: dict[str, list[str]] = defaultdict(list)
    for column, wanted in pairs:
        is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        values = list(map(str, wanted)) if is_list else names_in(str(wanted))  # type: ignore[call-overload]
        if not values:
            raise InputError(
                f"`where` has no value for {column!r}; expected COLUMN=VALUE, such as codec=alaw."
            )
        kept[column.strip()] += values
    return dict(kept)


def column_named(clips: pd.DataFrame, name: str) -> str:
    """The table's spelling of a column."""
    known = {column.casefold(): column for column in clips.columns if column != "score"}
    if name.casefold() not in known:
        raise InputError(f"The clips have no column {name!r}; they have {', '.join(known.values())}.")
    return name if name in clips else known[name.casefold()]


def selected(clips: pd.DataFrame, where: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """The clips that meet every condition. One that describes fakes alone keeps the real clips."""
    keep = np.ones(len(clips), bool)
    for name, wanted in where.items():
        column = column_named(clips, name)
        values, meets = _texts(clips[column]), np.zeros(len(clips), bool)
        for value in wanted:
            if not (found := _equal(values, value, column)).any():
                raise InputError(
                    f"No clip has {column} {value!r}; they have {examples(sorted(values.unique()), 12)}."
                )
            meets |= found
        keep &= meets | (clips.label == 0).to_numpy() if describes_fakes_alone(clips, values) else meets
    if not keep.any():
        raise InputError(f"No clip meets the conditions on {' and '.join(where)} together.")
    return clips[keep]


def groups_of(clips: pd.DataFrame, column: str) -> pd.Series:
    """Each clip's group, as ordered categories. Numbers fall in bins of about equal count."""
    values = _texts(clips[column])
    names = sorted(set(values.unique()) - {NO_VALUE})
    numbers = pd.to_numeric(pd.Series(names, index=names, dtype=object), errors="coerce")
    if column.casefold() not in _NAMES and np.isfinite(numbers.to_numpy(float)).all():
        names = list(numbers.sort_values().index)
        if len(names) > _MOST_PLAIN_NUMBERS:
            bins = pd.qcut(values.map(numbers), _BINS, precision=2, duplicates="drop")
            low = round(numbers.min(), 4)  # the library puts the first edge a little under it
            bins = bins.cat.rename_categories(
                lambda span: f"{as_text(max(span.left, low))} to {as_text(span.right)}"
            )
            values, names = bins.astype(object).fillna(NO_VALUE), list(bins.cat.categories)
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"The column {column} has {len(names)} values, and the limit for slices is {MOST_GROUPS}."
        )
    return values.astype(pd.CategoricalDtype([*names, NO_VALUE], ordered=True))


def describes_fakes_alone(clips: pd.DataFrame, values: pd.Series) -> bool:
    """Whether real clips have only a placeholder in a column, as in `generator` or `vocoder`."""
    real, fake = (set(values[clips.label == label].unique()) for label in (0, 1))
    are_placeholders = all(value in (NO_VALUE, "-") or word_is_fake(value) is False for value in real)
    return (
        values.name != "label" and are_placeholders and bool(fake - real) and not (real & fake) - {NO_VALUE}
    )


def as_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _texts(values: pd.Series) -> pd.Series:
    if values.name == "label":
        return values.map({0: "real", 1: "fake"})
    texts = {value: as_text(value) for value in values.dropna().unique()}
    return values.map(texts).astype(object).fillna(NO_VALUE).replace("", NO_VALUE)


def _equal(values: pd.Series, wanted: str, column: str) -> np.ndarray:
    """Letter case is ignored, and 16000 equals 16000.0."""
    distinct = pd.Series(values.unique())
    same = distinct.str.casefold() == wanted.casefold()
    if column.casefold() not in _NAMES:
        same |= pd.to_numeric(distinct, errors="coerce") == pd.to_numeric(wanted, errors="coerce")
    return values.isin(distinct[same]).to_numpy()
