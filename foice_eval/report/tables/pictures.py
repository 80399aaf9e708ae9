"""The picture that a result opens with. It is a table with bars, so a page, a figure and text all show it."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ...results.run import Run
from ...text import capitalize
from .. import verdict
from ..colours import detector_colours, method_colours
from ..wording import MEASURES, Row, place, varies
from .table import Bar, Column, Table, column, decimals, pivot, rows_of

_MOST_COLUMNS = 4
_QUESTIONS = {
    "target": "Target",
    "seen": "Seen generators",
    "unseen": "Unseen generators",
    "false_alarms": "False alarms",
}
_STUDY_NOTE = (
    "Grey bars are before fine-tuning. A change could be chance unless it is marked better or worse. "
    "The equal error rate (EER) is 0% "
    "for a perfect detector and 50% for guessing. The target is the generator that was fine-tuned on; seen "
    "ones were in earlier training."
)


def before_and_after(run: Run, findings: Sequence[Row]) -> Table:
    """A row for each method, and a column for each of a study's questions."""
    has_one_base = len({row["base"] for row in findings}) == 1
    names = [row["training"] if has_one_base else f"{row['base']} + {row['training']}" for row in findings]
    methods = [row["training"] for row in findings]
    phrases = [
        "" if name in methods[:at] else verdict.METHODS.get(name, "") for at, name in enumerate(methods)
    ]
    columns = [Column("Method", names, asides=phrases)]
    columns += [_changes(run, findings, key) for key in _QUESTIONS if any(row[key] for row in findings)]
    return Table(f"Before and after{place(run, findings[0])}", pd.DataFrame(findings), columns, _STUDY_NOTE)


def _changes(run: Run, findings: Sequence[Row], key: str) -> Column:
    title = "real clips called fake"
    if generators := sorted({name for row in findings for name in row["generators"].get(key, [])}):
        title = f"EER on {generators[0]}" if len(generators) == 1 else f"mean EER of {len(generators)}"
    colours = method_colours(run)
    bars = [
        Bar(change["b"], colours[row["training"]], change["a"], change["direction"])
        if (change := row[key])
        else None
        for row in findings
    ]
    texts = [
        f"{verdict.rate(bar.before or 0)} \u2192 {verdict.rate(bar.value)}" if bar else "n/a" for bar in bars
    ]
    asides = [bar.direction if bar and bar.direction != "no clear change" else "" for bar in bars]
    return Column(title, texts, is_number=True, asides=asides, heading=_QUESTIONS[key], bars=bars)


def rank(run: Run, frame: pd.DataFrame, key: str, rate: str) -> pd.DataFrame:
    """The leading detector's rows in the leading condition, worst first. Detectors come best first."""
    own = frame[frame.detector == (run.leaderboard or run.pooled)[0]["detector"]]
    lead = rows_of(own if len(own) else frame)[0]
    for name in {"detector", "condition"} - {key}:
        frame = frame[frame[name] == lead[name]]
    return frame.sort_values(rate, ascending=key == "detector", kind="stable")


def sorted_bars(run: Run, frame: pd.DataFrame, key: str, rate: str, most_rows: int) -> Table:
    """A row for each value of `key`, with the detectors, or else the conditions, side by side."""
    ranked = rank(run, frame, key, rate)
    lead = rows_of(ranked)[0]
    across = "detector" if key != "detector" and frame.detector.nunique() > 1 else "condition"
    if key == "condition":
        across = "detector"
    elif across == "detector":
        frame = frame[frame.condition == lead["condition"]]
    # A handful of clips would often be the worst by chance, so those rows give way first.
    shown = ranked[ranked.index.isin(ranked.sort_values("too_small", kind="stable").index[:most_rows])]
    others = frame[frame[key].isin(shown[key])].drop(shown.index)
    lines, parts = pivot(pd.concat([shown, others]), [key], across)
    name = lead.get("column", key)
    columns = _bar_columns(run, column(lines, key, title=capitalize(name)), parts, rate)
    title = f"{capitalize(MEASURES[rate])} by {name}{' of the real clips' if key == 'real' else ''}"
    if key != "dataset" and "dataset" in lead and varies(run, "dataset"):
        title += f" on {lead['dataset']}"
    if key != "condition" and (across == "detector" or len(parts) == 1):
        title += place(run, {"condition": lead["condition"]})
    if len(parts) == 1:
        # An error that all rows share, as generators do their false alarms, is among the large figures.
        errors = [
            each for each in ("far", "frr") if each != rate and each in lines and lines[each].nunique() > 1
        ]
        columns += [column(lines, each, decimals(run)) for each in errors]
    else:
        title += ", in percent"
    notes = []
    if len(shown) < len(ranked):
        which = f"{len(shown)} {'best' if key == 'detector' else 'worst'} of {len(ranked)}"
        if len(parts) > 1:
            which += f" for {lead['detector']}" if across == "detector" else f" in {lead['condition']} audio"
        small = "" if shown.index.equals(ranked.index[:most_rows]) else ", apart from some with few clips"
        notes.append(f"The {which} are shown{small}.")
    if len(parts) > _MOST_COLUMNS:
        notes.append(f"The first {_MOST_COLUMNS} of {len(parts)} {across}s are shown.")
    return Table(title, lines, columns, " ".join(notes))


def _bar_columns(run: Run, names: Column, parts: dict[str, pd.DataFrame], rate: str) -> list[Column]:
    """A mark that all of a row's bars have stands beside its name."""
    shown, colours = list(parts.items())[:_MOST_COLUMNS], detector_colours(run)
    marks = [
        [{"seen", "few clips"}.intersection(each.split(", ")) for each in part.remark.fillna("")]
        for _, part in shown
    ]
    shared = [set.intersection(*own) for own in zip(*marks, strict=True)]
    columns = [replace(names, asides=[", ".join(sorted(each)) for each in shared])]
    for (title, part), own in zip(shown, marks, strict=True):
        pairs = zip(part[rate], part.detector, strict=True)
        bars = [None if pd.isna(value) else Bar(value, colours[detector]) for value, detector in pairs]
        asides = [", ".join(sorted(each - common)) for each, common in zip(own, shared, strict=True)]
        figures = column(part, rate, decimals(run), title if len(parts) > 1 else None)
        columns.append(replace(figures, bars=bars, asides=asides))
    return columns
