"""`compare`: whether two systems really differ on the same clips."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Unpack

from foice_dataset.selection import Selection, WhereOptions
from foice_dataset.support.options import Option, command, parameters
from foice_dataset.tables import Columns
from foice_eer_metric import InputError
from foice_eer_metric.problems import option
from foice_eer_metric.records import ScoreType

from ..results.pairing import Side, compare_sides
from ..results.rows import SYSTEM
from ..results.score_files import ScoreSource, TableSource, read_scores, source_name
from ..results.thresholds import HigherIs
from .metrics import HELP, LabelOptions, Method, metrics, reading_of


def _for_each_side(name: str, metavar: str | None = None) -> Option:
    return Option(
        f"{HELP[name]} Give one for both sides, or one for A and then B.", metavar, commas=not metavar
    )


class _Options(LabelOptions, WhereOptions, total=False):
    key: Annotated[TableSource | Sequence[TableSource] | None, _for_each_side("key", "FILE")]
    higher_is: Annotated[HigherIs | Sequence[HigherIs] | None, _for_each_side("higher_is")]
    score_type: Annotated[ScoreType | Sequence[ScoreType] | None, _for_each_side("score_type")]
    columns: Annotated[Columns, _for_each_side("columns", "ROLE=COLUMN,...")]
    key_columns: Annotated[Columns, _for_each_side("key_columns", "ROLE=COLUMN,...")]
    detector: Annotated[str | Sequence[str] | None, _for_each_side("detector", "NAME")]
    condition: Annotated[str | Sequence[str] | None, _for_each_side("condition", "NAME")]


@command
def compare(
    a: Annotated[ScoreSource, Option("A score file or a run.", "A", positional=True)],
    b: Annotated[
        ScoreSource | None,
        Option("Another, of the same clips. Without it, both sides come from A.", "B", positional=True),
    ] = None,
    *,
    method: Method = "interpolated",
    **options: Unpack[_Options],
) -> dict[str, Any]:
    """Test whether two systems really differ on the same clips. Each keeps its own threshold.

    Returns:
        Under `comparisons`, a row for each pair of detectors, dataset, generator and condition, and under
        `pooled` the same over all generators. A row gives each rate's two values, B minus A, its paired 95%
        interval and its p-value. Where `pooled` has one row, its rates are at the top level too.

    Raises:
        InputError: A side cannot be read, or the two do not hold the same clips.

    Example:
        >>> import pandas as pd
        >>> clips = pd.DataFrame({"id": ["a", "b", "c", "d"], "label": ["real", "real", "fake", "fake"]})
        >>> weak, strong = (clips.assign(score=each) for each in ([0.1, 0.6, 0.4, 0.9], [0.1, 0.2, 0.8, 0.9]))
        >>> compare(weak, strong)["eer"]["difference"]
        -0.5
    """
    readings = [reading_of({**options, **own, "method": method}) for own in _split_options(options)]
    has_two_sides = b is not None or any(_is_pair(options.get(name)) for name in HELP)
    sources = [a, a if b is None else b][: 1 + has_two_sides]
    read = [read_scores(source, readings[at], lenient=has_two_sides) for at, source in enumerate(sources)]
    sides = []
    for at, (run, unmet) in enumerate(read):
        # One side may lack a column that the other chooses by. Any other unmet condition is refused here.
        wanted, theirs = (readings[each].selection.where for each in (at, 1 - at))
        refused = [name for name in unmet if name in read[1 - at][1] or theirs.get(name) != wanted[name]]
        Selection({name: wanted[name] for name in refused}).apply(run.scores)
        follows = any(name.casefold() not in SYSTEM for name in unmet)
        sides.append(Side(source_name(sources[at], "AB"[at]), run, follows))
    return compare_sides(sides[0], sides[1] if has_two_sides else None, method, options["partial"])


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of A and of B. One that is given once is for both."""
    first, second = {}, {}
    for each in parameters(metrics):
        if each.name in HELP and (value := options[each.name]) is not None:
            values = value if isinstance(value, list | tuple) else [value]
            if len(values) not in (1, 2):
                message = f"{option(each.name)} has {len(values)} values; expected one, or one for each side."
                raise InputError(message, "bad_option", name=each.name)
            first[each.name], second[each.name] = each.validate(values[0]), each.validate(values[-1])
    return first, second
