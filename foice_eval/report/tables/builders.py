"""The tables that a run has. A new one is a function here and an entry in `TABLES`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from foice_dataset.support.options import suggestion
from foice_dataset.support.privacy import shareable_path
from foice_eer_metric.problems import InputError, option

from ...results.rows import FEWEST_CLIPS, SYSTEM
from ...results.run import Run
from ...text import capitalize, joined, percent
from ..wording import Row, is_named, limits, short_name, varies
from .paper import paper_table
from .table import (
    RATES,
    Column,
    Table,
    column,
    decimals,
    interval_keys,
    pivot,
    records,
    rows_of,
    with_intervals,
)

_MISTAKES = 3  # of each class, for each detector and dataset
_MOST_WITH_INTERVALS = 4  # columns of a matrix; with more, a line has no room for them
_ERRORS = ["eer", "far", "frr"]
_COUNTS = ["n_real", "n_fake"]
_MARKS = {
    "\u2013": "Ranges are 95% intervals.",
    "seen": "Seen: the detector was trained on this generator.",
    "few clips": f"Few clips: fewer than {FEWEST_CLIPS} of a class.",
    "no interval": "No interval: too few clips or speakers for one that holds.",
    "one voice": "One voice: the interval holds for that voice only.",
    "traded": "Traded: one error fell as the other rose.",
}
_CHANGES = {
    "target": "Target EER",
    "seen": "Seen EER",
    "unseen": "Unseen EER",
    "missed": "Missed fakes",
    "false_alarms": "False alarms",
}


def _table(
    run: Run,
    title: str,
    frame: pd.DataFrame,
    shown: Sequence[str | Column],
    fields: Sequence[str],
    note: str = "",
) -> Table:
    """`shown` is for people, and `fields` for programs. A name that never varies is not shown."""
    digits, columns = decimals(run), []
    for key in shown:
        if isinstance(key, Column):
            columns.append(key)
        elif key == "eer":
            columns.append(with_intervals(column(frame, key, digits), frame, key, digits))
        elif key == "remark":
            columns += [column(frame, key, title="Note")] if frame.remark.any() else []
        elif key == "detector" and varies(run, key):
            columns.append(Column("Detector", [short_name(run, name) for name in frame.detector]))
        elif key not in SYSTEM or varies(run, key):
            columns.append(column(frame, key, digits))
    if columns[0].is_number:
        columns.insert(0, column(frame, "detector"))
    if _is_inverted(run):
        fields = [*fields, "file_threshold"]
    kept = [key for key in dict.fromkeys([*fields, "threshold", "threshold_source", "notes"]) if key in frame]
    return Table(title, frame[kept].reset_index(drop=True), columns, _note(columns, note))


def _is_inverted(run: Run) -> bool:
    return any(each.scale.higher_is == "real" for each in run.thresholds.values())


def _note(columns: Sequence[Column], note: str) -> str:
    """Explains only the marks that the table has."""
    small = " ".join(
        text for each in columns for text in (each.texts if each.title == "Note" else each.asides)
    )
    marks = [meaning for mark, meaning in _MARKS.items() if mark in small]
    return " ".join(filter(None, [note, *marks]))


def _results(run: Run) -> Table:
    """Programs read its columns by position, so new ones go at the end, before the dataset."""
    frame = records(run, run.results).assign(condition=[row["condition"] for row in run.results])
    names = ["detector", "generator", "condition"]
    if "training" in frame:
        training = frame.training.fillna("")
        if frame.seed.nunique() > 1:
            training += frame.seed.map(", seed {:.0f}".format, na_action="ignore").fillna("")
        frame = frame.assign(detector=frame.base.fillna(frame.detector), training=training)
        names = ["detector", "training", "generator", "role", "condition"]
    first, *others = (column(frame, key) for key in names if any(map(is_named, frame[key])))
    fields = [*names, *_COUNTS, "threshold", *interval_keys(RATES), "seen"]
    errors = [column(frame, key, decimals(run), f"{key.upper()} %") for key in ("far", "frr")]
    shown: list[str | Column] = [first, "dataset", *others, *list(RATES)[:-2], *errors, "remark"]
    table = _table(run, "Each generator", frame, shown, fields)
    return replace(table, frame=table.frame.join(frame.dataset)) if varies(run, "dataset") else table


def _pooled(run: Run) -> Table:
    names = ["dataset", "detector", "condition"]
    frame = records(run, run.pooled)
    frame = frame.iloc[frame.dataset.factorize()[0].argsort(kind="stable")]
    fields = [*names, *interval_keys(RATES), *_COUNTS]
    title = "All generators together" if varies(run, "generator") else "Results"
    return _table(run, title, frame, [*names, *RATES, *_COUNTS], fields)


def _matrix(
    run: Run, frame: pd.DataFrame, index: list[str], across: str
) -> tuple[pd.DataFrame, list[Column], list[str]]:
    """The EER for each value of `across`: the lines with new fields, the columns, and those fields."""
    (lines, parts), digits = pivot(frame, index, across), decimals(run)
    columns = []
    fields: dict[str, pd.Series] = {}
    for name, part in parts.items():
        own = column(part, "eer", digits, short_name(run, name) if across == "detector" else name)
        own = with_intervals(own, part, "eer", digits) if len(parts) <= _MOST_WITH_INTERVALS else own
        pairs = zip(own.asides or [""] * len(part), part.remark.fillna(""), strict=True)
        columns.append(replace(own, asides=[", ".join(filter(None, pair)) for pair in pairs]))
        fields |= {f"{key}:{name}": part[key] for key in interval_keys(["eer"])}
    named_notes = (frame[across] + ": " + frame.notes).where(frame.notes != "", "")
    groups = frame.assign(notes=named_notes).groupby(index, sort=False)
    is_one = (groups.threshold.nunique() == 1).to_numpy()
    lines = lines.assign(
        notes=groups.notes.agg(lambda notes: " ".join(filter(None, notes))).to_numpy(),
        **{key: lines[key].where(is_one) for key in ("threshold", "file_threshold", "threshold_source")},
    )
    return lines.join(pd.DataFrame(fields)), columns, list(fields)


def _wide(run: Run) -> Table:
    index = ["condition", "detector"]
    frame = records(run, run.pooled)
    frame = frame.iloc[frame.condition.factorize()[0].argsort(kind="stable")]
    lines, columns, fields = _matrix(run, frame, index, "dataset")
    eers = lines.filter(regex="^eer:")
    # Means over different datasets could not be compared.
    shared = eers.where(eers.notna().groupby(lines.condition).transform("all"))
    lines = lines.assign(mean_eer=shared.mean(axis=1), worst_eer=shared.max(axis=1))
    names = [column(lines, key) for key in index if any(map(is_named, lines[key]))]
    summary = {"mean_eer": "Mean", "worst_eer": "Worst"}
    shown = [*names, *columns, *(column(lines, key, decimals(run), title) for key, title in summary.items())]
    gaps = "The mean and the worst are over the datasets on which every detector has an EER."
    note = gaps if eers.isna().any(axis=None) else ""
    return _table(run, "EER on each dataset, in percent", lines, shown, [*index, *fields, *summary], note)


def _generators(run: Run) -> Table:
    """The hardest first, with the detectors side by side."""
    frame, index = records(run, run.results), ["dataset", "generator", "condition"]
    hardness = frame.groupby(["dataset", "generator"]).eer.transform("mean")
    frame = frame.loc[hardness.sort_values(ascending=False, kind="stable").index]
    if not varies(run, "detector"):
        shown = [*index, "eer", "far", "n_fake", "remark"]
        fields = ["detector", *index, *interval_keys(["eer", "far"]), "n_fake", "seen"]
        return _table(run, "Each generator, hardest first", frame, shown, fields)
    roles = ["role"] if "role" in frame else []
    lines, columns, fields = _matrix(run, frame, index, "detector")
    names = ["dataset", "generator", *roles, "condition", "n_fake"]
    title = "EER on each generator in percent, hardest first"
    return _table(run, title, lines, [*names, *columns], [*names, *fields])


def _leaderboard(run: Run) -> Table:
    ends = pd.DataFrame([row["behind_best"] or (None, None) for row in run.leaderboard], dtype=float)
    frame = records(run, run.leaderboard).assign(behind_best_low=ends[0], behind_best_high=ends[1])
    digits, gaps, ties = decimals(run), [], []
    for row, is_behind in zip(run.leaderboard, frame.condition.duplicated(), strict=True):
        gaps.append(_signed(row["behind_best"], digits) if is_behind else "")
        ties.append("tied with the best" if is_behind and row["tied_with_best"] else "")
    behind = Column("Behind the best", gaps, is_number=True, asides=ties)
    by_worst = ["rank_by_worst", "worst_eer", "worst_dataset"]
    shown: list[str | Column] = [column(frame, "mean_eer", digits, "EER %"), behind]
    note = "The gap to the best is a paired interval, in points. Ties allow for the number of detectors."
    if len(datasets := dict.fromkeys(name for row in run.leaderboard for name in row["datasets"])) > 1:
        shown, note = ["mean_eer", behind, *by_worst], f"The mean is over {joined(datasets)}. {note}"
    names = ["condition", "detector", "rank"]
    fields = [*names, "mean_eer", "behind_best_low", "behind_best_high", *by_worst]
    return _table(run, "Leaderboard", frame, [*names, *shown], [*fields, "tied_with_best"], note)


def _signed(interval: Sequence[float] | None, digits: int) -> str:
    return " to ".join(percent(end, digits, "+") for end in interval) if interval else "no interval"


def _changes(run: Run) -> Table:
    findings: Sequence[Row] = run.study["findings"] if run.study else []
    names = ["base", "training", "condition"]
    frame, digits = pd.DataFrame(findings)[names], decimals(run)
    shown = frame.rename(columns={"training": "method"})
    columns = [column(shown, key) for key in map(str, shown) if key == "method" or shown[key].nunique() > 1]
    for key, title in _CHANGES.items():
        changes = [each[key] for each in findings]
        if any(changes):
            frame = frame.join(pd.DataFrame(map(_change_fields, changes)).add_prefix(f"{key}_"))
            texts, asides = zip(*(_change_texts(each, digits) for each in changes), strict=True)
            columns.append(Column(f"{title} %", list(texts), is_number=True, asides=asides))
    note = (
        "Each change has its paired 95% interval, in points. A change is called better or worse only "
        "if it is clear after allowing for the number of tests."
    )
    return Table("Before and after, in each condition", frame, columns, _note(columns, note))


def _change_fields(change: Row | None) -> dict[str, Any]:
    if not change:
        return {}
    low, high = change["interval"] or (None, None)
    figures = {"before": change["a"], "after": change["b"], "change_low": low, "change_high": high}
    return figures | {"p_value": change["p_value"], "direction": change["direction"]}


def _change_texts(change: Row | None, digits: int) -> tuple[str, str]:
    if not change:
        return "n/a", ""
    interval = _signed(change["interval"], digits)
    direction = "" if change["direction"] == "no clear change" else f", {change['direction']}"
    return f"{percent(change['a'], digits)} \u2192 {percent(change['b'], digits)}", interval + direction


def _sliced_by(frame: pd.DataFrame) -> str:
    return joined(frame.column.unique())


def _groups(frame: pd.DataFrame, key: str) -> list[str | Column]:
    """Where all the rows slice one column, its name heads the values."""
    if frame.column.nunique() == 1:
        return [*SYSTEM, column(frame, key, title=capitalize(_sliced_by(frame)))]
    return [*SYSTEM, "column", key]


def _slices(run: Run, title: str, frame: pd.DataFrame, keys: list[str], note: str = "") -> Table:
    beside = ["eer_against_all"] if "eer_against_all" in frame else []
    shown = [*_groups(frame, keys[0]), *keys[1:], "eer", *beside, "far", "frr", *_COUNTS, "remark"]
    fields = [*SYSTEM, "column", *keys, *interval_keys(_ERRORS), *beside, *_COUNTS, "too_small", "seen"]
    return _table(run, title, frame, shown, fields, note)


def _by(run: Run) -> Table:
    frame = records(run, run.by)
    shared = frame[frame.all_real_clips]
    note = f"Each {_sliced_by(shared)} is set against all the real clips." if len(shared) else ""
    return _slices(run, f"By {_sliced_by(frame)}", frame, ["value"], note)


def _cross(run: Run) -> Table:
    frame = records(run, run.cross)
    title = f"Each generator against the real clips of each {_sliced_by(frame)}"
    return _slices(run, title, frame, ["real", "generator"])


def _own_corpus(run: Run) -> Table:
    """Beside the EER against all the real clips, which a difference between corpora can flatter."""
    keys = [*SYSTEM, "generator"]
    overall = records(run, run.results)[[*keys, "eer"]].rename(columns={"eer": "eer_against_all"})
    frame = records(run, run.own_corpus).merge(overall, "left", keys)
    return _slices(
        run, "Each generator against the real clips of its own corpus", frame, ["real", "generator"]
    )


def _cross_matrix(run: Run) -> Table:
    frame, index = records(run, run.cross), [*SYSTEM, "generator"]
    if frame.column.nunique() > 1:
        frame = frame.assign(real=frame.column + "=" + frame.real)
    lines, columns, fields = _matrix(run, frame, index, "real")
    title = f"EER of each generator against the real clips of each {_sliced_by(frame)}, in percent"
    return _table(run, title, lines, [*index, "n_fake", *columns], [*index, "n_fake", *fields])


def _cross_summary(run: Run) -> Table:
    frame = records(run, run.cross_summary)
    figures = ["n_real", "mean_eer", "worst_eer", "worst_generator"]
    shown = [*_groups(frame, "real"), *figures, "frr", "remark"]
    fields = [*SYSTEM, "column", "real", *figures, *interval_keys(["frr"]), "generators", "too_small"]
    title = f"The real clips of each {_sliced_by(frame)}"
    return _table(run, title, frame, shown, fields, "The mean and the worst are over the generators.")


def _operating_points(run: Run) -> Table:
    rows = [row for row in run.pooled if row["operating_points"]]
    frame, digits = records(run, rows), decimals(run)
    points = pd.DataFrame(
        {"line": line, **point, **_as_written(run, row, point["threshold"])}
        for line, row in enumerate(rows)
        for point in row["operating_points"]
    )
    points["text"] = _pad_decimals(points.text.where(points.resolved, "0"))
    keys = ["miss_rate", "threshold", "resolved", *(["file_threshold"] if _is_inverted(run) else [])]
    columns = []
    fields: dict[str, pd.Series] = {}
    for rate, part in pivot(points, ["line"], "false_alarm_rate")[1].items():
        fields |= {f"{key}:{rate}": part[key] for key in keys}
        resolved = part.resolved.eq(True)  # any other figure would claim what few clips cannot show
        if resolved.any():
            title = f"At {100 * float(rate):g}% false alarms"
            missed = column(part.where(resolved), "miss_rate", digits, title)
            columns.append(replace(missed, asides=list(("threshold " + part.text).where(resolved, ""))))
    frame, costs = frame.join(pd.DataFrame(fields)), ["cllr", "min_cllr"]
    shown: list[str | Column] = [*SYSTEM, *columns, *(key for key in costs if frame[key].notna().any())]
    title = "Operating points: missed fakes, in percent" if columns else "Operating points"
    note = "The thresholds are chosen on these same clips, which flatters them. " if columns else ""
    note += "Cllr is the cost of the scores in bits, and min Cllr is that cost after perfect calibration."
    return _table(run, title, frame, shown, [*SYSTEM, *fields, *costs], note)


def _pad_decimals(numbers: pd.Series) -> pd.Series:
    """With zeros, since rounding a threshold could change its decisions."""
    if not numbers.str.fullmatch(r"-?[\d.]+").all():  # one has an exponent
        return numbers
    whole, _, fraction = (part for _, part in numbers.str.partition(".").items())
    return whole + "." + fraction.str.ljust(max(1, fraction.str.len().max()), "0")


def _as_written(run: Run, row: Row, value: float) -> dict[str, Any]:
    threshold = replace(run.threshold_of(row), value=value, source="slider")
    return {"file_threshold": threshold.written, "text": threshold.text}


def _shortcuts(run: Run) -> Table:
    frame = records(run, run.shortcuts)
    keys = ["detector", "dataset", "cue", "change", "clips", "real_shift", "fake_shift", "relative_move"]
    keys += ["flipped", "eer_before", "eer_after"]
    fields = [*keys, "mean_move", "taken"]
    taken = Column("Depends on it", ["yes" if each else "no" for each in frame.taken])
    note = (
        "One cue is changed in a sample of clips. A shift is the mean change in the log-odds of fake, and "
        "the relative move is its mean size in standard deviations. Flipped decisions are those that changed."
    )
    return _table(run, "Shortcuts that each detector takes", frame, [*keys, taken], fields, note)


def _mistakes(run: Run) -> Table:
    keys = ["detector", "dataset", "label"]
    worst = run.mistakes.groupby(keys).head(_MISTAKES).sort_values(keys, kind="stable")
    worst = worst.assign(
        score=run.written_scores[worst.index], mistake=worst.label.map({0: "false alarm", 1: "missed fake"})
    )
    fields = ["detector", "dataset", "mistake", "id", "generator", "condition", "score"]
    frame = records(run, rows_of(worst[fields].assign(id=worst.id.map(shareable_path))))
    clip = column(frame, "id", title="Clip" if run.provenance.get("has_ids", True) else "Line")
    digits = 6 if frame.score.between(0, 1).all() else 3  # the worst probabilities are near 0 and 1
    score = Column("Score", [f"{each:.{digits}f}" for each in frame.score], is_number=True)
    shown: list[str | Column] = ["detector", "dataset", "mistake", clip, "generator", "condition", score]
    return _table(
        run, "Worst mistakes", frame, shown, fields, "The clips that score furthest on the wrong side."
    )


class TableKind(NamedTuple):
    build: Callable[[Run], Table]
    rows: Callable[[Run], Any] = lambda run: run.pooled  # a run has the table if there are any
    needs: str = ""
    option: str = ""  # the option that it needs


TABLES: Mapping[str, TableKind] = {
    "results": TableKind(_results),
    "pooled": TableKind(_pooled),
    "generators": TableKind(_generators),
    "wide": TableKind(_wide),
    "paper": TableKind(paper_table),
    "paper-intervals": TableKind(partial(paper_table, intervals=True)),
    "changes": TableKind(_changes, lambda run: run.study and run.study["findings"], "a study"),
    "leaderboard": TableKind(_leaderboard, lambda run: run.leaderboard, "two detectors on the same clips"),
    "by": TableKind(_by, lambda run: run.by, option="by"),
    "cross": TableKind(_cross, lambda run: run.cross, option="cross"),
    "cross-matrix": TableKind(_cross_matrix, lambda run: run.cross, option="cross"),
    "cross-summary": TableKind(_cross_summary, lambda run: run.cross_summary, option="cross"),
    "own-corpus": TableKind(_own_corpus, lambda run: run.own_corpus, "a dataset with a `corpus` column"),
    "operating-points": TableKind(
        _operating_points, lambda run: any(row["operating_points"] for row in run.pooled), "both classes"
    ),
    "shortcuts": TableKind(_shortcuts, lambda run: run.shortcuts, option="shortcuts"),
    "mistakes": TableKind(_mistakes, lambda run: len(run.mistakes), "a clip that is called wrongly"),
}


def table_names(run: Run) -> list[str]:
    return [name for name, kind in TABLES.items() if kind.rows(run)]


def build_table(run: Run, name: str) -> Table:
    """Each row's `notes` holds what limits it, so that the limits travel with a copied row."""
    if (kind := TABLES.get(name)) is None:
        raise InputError(f"There is no table {name!r}. {suggestion(name, list(TABLES))}", "unknown_table")
    if not kind.rows(run):
        needs = kind.needs or f"a run made with {option(kind.option)}"
        raise InputError(f"This run has no {name!r} table, which needs {needs}.", "empty_table", name=name)
    table = kind.build(run)
    own = table.frame["notes"] if "notes" in table.frame else pd.Series("", table.frame.index)
    return replace(table, frame=table.frame.assign(notes=(own + " " + " ".join(limits(run))).str.strip()))
