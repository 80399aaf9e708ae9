"""What a result opens with: one sentence, a few figures and one picture, on the question that was asked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from foice_dataset.support.progress import examples

from ..results.run import Run
from ..text import counted, joined, percent, share
from . import verdict
from .colours import detector_colours, method_colours
from .tables.table import Bar, Column, Table, column, decimals, pivot, records
from .wording import Row, place, varies

MOST_ROWS = 8
_MOST_COLUMNS = 4
_FIGURES = {
    "eer": ("Equal error rate (EER)", "0% is perfect, 50% is chance"),
    "mean_eer": ("Mean equal error rate (EER)", "0% is perfect, 50% is chance"),
    "far": ("Missed fakes (FAR)", "fakes that were called real"),
    "frr": ("False alarms (FRR)", "real clips that were called fake"),
}
_STUDY_NOTE = (
    "The equal error rate (EER) is 0% for a perfect detector and 50% for chance. The target is the generator "
    "that was fine-tuned on; seen ones were in earlier training. An unmarked change could be chance."
)


@dataclass(frozen=True)
class Figure:
    value: float
    text: str
    label: str
    meaning: str
    interval: str = ""
    elsewhere: str = ""  # where it is worse


@dataclass(frozen=True)
class Opening:
    sentence: str
    picture: Table | None = None  # a table with bars; None where there is nothing to compare
    subject: str = ""  # what the picture's rows are, as a key of the results
    figures: list[Figure] = field(default_factory=list)
    figures_of: str = ""  # the detector and the clips that the figures describe
    also: list[str] = field(default_factory=list)  # findings that the sentence leaves out


def open_with(run: Run, most_rows: int = MOST_ROWS) -> Opening:
    questions = (_study, _real_speech, _slices, _detectors, _one_detector)
    found = next(filter(None, (question(run, most_rows) for question in questions)))
    return replace(found, also=[*found.also, *_shortcuts(run)])


def _study(run: Run, most_rows: int) -> Opening | None:
    if not run.study or not (findings := verdict.opening_findings(run.study)):
        return None
    rows: Sequence[Row] = findings
    colours, has_one_base = method_colours(run), len({row["base"] for row in rows}) == 1
    names = [row["training"] if has_one_base else f"{row['base']} + {row['training']}" for row in rows]
    columns = [Column("Method", names, asides=[verdict.METHODS.get(row["training"], "") for row in rows])]
    for key in ("target", "seen", "unseen", "false_alarms"):
        if any(row[key] for row in rows):
            columns.append(_change_column(rows, key, colours))
    title = f"Before and after{place(run, {'condition': rows[0]['condition']})}"
    picture = Table(title, pd.DataFrame(rows), columns, _STUDY_NOTE)
    return Opening(verdict.headline(run.study), picture, "training", also=verdict.losses(run.study))


def _change_column(findings: Sequence[Row], key: str, colours: dict[str, str]) -> Column:
    generators = list(dict.fromkeys(name for row in findings for name in row["generators"].get(key, [])))
    measure = f"EER on {generators[0]}" if len(generators) == 1 else f"mean EER of {len(generators)}"
    group, title = {
        "target": ("Target", measure),
        "seen": ("Seen generators", measure),
        "unseen": ("Unseen generators", measure),
        "false_alarms": ("False alarms", "real clips called fake"),
    }[key]
    bars = [
        (change := row[key]) and Bar(change["b"], colours[row["training"]], change["a"], change["direction"])
        for row in findings
    ]
    texts = [f"{verdict.rate(bar.before)} \u2192 {verdict.rate(bar.value)}" if bar else "n/a" for bar in bars]
    asides = [bar.direction if bar and bar.direction != "no clear change" else "" for bar in bars]
    return Column(title, texts, is_number=True, asides=asides, group=group, bars=bars)


def _real_speech(run: Run, most_rows: int) -> Opening | None:
    if (frame := _first_slicing(run, run.cross_summary, "real", "mean_eer")) is None:
        return None
    name = frame.column.iloc[0]
    ranked, picture = _ranking(run, frame, "real", "mean_eer", most_rows, f"{name} of the real clips")
    worst, _ = _extremes(ranked)
    sentence = _weakest(run, ranked, "real", "mean_eer", f"real clips whose {name} is")
    clips = f"real clips of {worst['real']} against {counted(worst['generators'], 'generator')}"
    return Opening(sentence, picture, "real", _figures(run, worst), _describe(run, worst, clips))


def _slices(run: Run, most_rows: int) -> Opening | None:
    if (frame := _first_slicing(run, run.by, "value", "eer")) is None:
        return None
    name = frame.column.iloc[0]
    ranked, picture = _ranking(run, frame, "value", "eer", most_rows, name)
    worst, _ = _extremes(ranked)
    sentence = _weakest(run, ranked, "value", "eer", f"clips whose {name} is")
    clips = _describe(run, worst, f"{name} {worst['value']}")
    return Opening(sentence, picture, "value", _figures(run, worst), clips)


def _weakest(run: Run, ranked: pd.DataFrame, key: str, rate: str, clips: str) -> str:
    worst, best = _extremes(ranked)
    is_first = bool(run.leaderboard) and run.leaderboard[0]["detector"] == worst["detector"]
    subject = worst["detector"] + ", which ranks first," * is_first
    measure = f"{'mean ' * (rate == 'mean_eer')}EER{place(run, worst)}"
    if worst[rate] == best[rate]:
        return (
            f"{subject} does the same for each {worst['column']}: its {measure} is {_rate(run, worst[rate])}."
        )
    return (
        f"{subject} does worst on {clips} {worst[key]}: its {measure} is {_rate(run, worst[rate])}, "
        f"against {_rate(run, best[rate])} for {best[key]}."
    )


def _first_slicing(run: Run, rows: Sequence[Row], key: str, rate: str) -> pd.DataFrame | None:
    """The rows of the first column and dataset that have groups to compare."""
    if not (defined := [row for row in rows if row[rate] is not None]):
        return None
    parts = (part for _, part in records(run, defined).groupby(["column", "dataset"], sort=False))
    return next((part for part in parts if part[key].nunique() > 1), None)


def _detectors(run: Run, most_rows: int) -> Opening | None:
    if not run.leaderboard:
        return None
    boards = defaultdict(list)
    for standing in run.leaderboard:
        boards[standing["condition"]].append(standing)
    first, *further = boards.values()
    best, datasets = first[0], first[0]["datasets"]
    own = records(run, (row for row in run.pooled if row["dataset"] in datasets))
    lead = _rows(own[(own.detector == best["detector"]) & (own.condition == best["condition"])])
    if len(datasets) > 1:
        _, picture = _ranking(run, records(run, run.leaderboard), "detector", "mean_eer", most_rows)
        measure, where = f"mean EER over {len(datasets)} datasets", place(run, best)
    else:
        _, picture = _ranking(run, own, "detector", "eer", most_rows)
        measure, where = "EER", place(run, lead[0])
    rival = next((each for each in first[1:] if each["tied_with_best"]), first[1])
    own_eer, rival_eer = (_rate(run, each["mean_eer"]) for each in (best, rival))
    claim = "but is not clearly better than" if rival["tied_with_best"] else "and is clearly better than"
    sentence = (
        f"{best['detector']} has the lowest {measure}{where} ({own_eer}), {claim} "
        f"{'the next, ' * (len(first) > 2 and not rival['tied_with_best'])}{rival['detector']} ({rival_eer})."
    )
    if best["mean_eer"] == rival["mean_eer"]:
        sentence = f"{best['detector']} and {rival['detector']} have the same {measure}{where} ({own_eer})."
    winners = defaultdict(list)
    for board in further:
        if _winner(board) != _winner(first):
            winners[_winner(board)].append(board[0]["condition"])
    also = [
        f"In {joined(conditions)} audio, {winner or 'no detector'} is clearly the best."
        for winner, conditions in winners.items()
    ]
    steady = min(first, key=lambda each: each["worst_eer"])
    if steady["worst_eer"] < best["worst_eer"]:
        eer = _rate(run, steady["worst_eer"])
        also.append(f"Judged by its worst dataset, {steady['detector']} comes first, with an EER of {eer}.")
    return Opening(sentence, picture, "detector", _figures(run, lead[0]), _describe(run, lead[0]), also)


def _winner(board: Sequence[Row]) -> str | None:
    return None if any(each["tied_with_best"] for each in board[1:]) else board[0]["detector"]


def _one_detector(run: Run, most_rows: int) -> Opening:
    """Also several that share no clips to be ranked on."""
    pooled = records(run, run.pooled)
    lead = _rows(pooled.sort_values("eer", key=pd.isna, kind="stable"))[0]
    figures, clips = _figures(run, lead), _describe(run, lead)
    if pd.isna(lead["eer"]):
        absent = "real" if lead["n_fake"] else "fake"
        sentence = f"There are no {absent} clips, so {lead['detector']} has no EER"
        for figure in figures:
            error = "called {} of the real clips fake" if absent == "fake" else "missed {} of the fakes"
            sentence += f"; it {error.format(figure.text)}{place(run, lead)}"
        return Opening(f"{sentence}.", None, "", figures, clips)
    sentence = (
        f"{lead['detector']} has an equal error rate (EER) of {_rate(run, lead['eer'])}{place(run, lead)}"
        f"{_chance(lead)}"
    )
    key = next((key for key in ("dataset", "generator", "condition", "detector") if varies(run, key)), None)
    if key is None:
        return Opening(f"{sentence}.", None, "", figures, clips)
    frame = records(run, run.results) if key == "generator" else pooled
    frame = frame[frame.eer.notna()]
    _, picture = _ranking(run, frame, key, "eer", most_rows)
    worst, _ = _extremes(frame[frame.detector == lead["detector"]].sort_values("eer", ascending=False))
    if worst["eer"] > lead["eer"]:
        generator = f" on {worst['generator']}" if key == "generator" else ""
        sentence += f", and at worst {_rate(run, worst['eer'])}{generator}{place(run, worst)}"
    return Opening(f"{sentence}.", picture, key, figures, clips)


def _chance(row: Row) -> str:
    if row["eer_low"] > 0.5:
        return ", which is worse than chance"
    return ", which could be chance" if row["eer_high"] >= 0.5 else ""


def _ranking(
    run: Run, frame: pd.DataFrame, key: str, rate: str, most_rows: int, name: str | None = None
) -> tuple[pd.DataFrame, Table]:
    """Sorted bars for each value of `key`, with the detectors, or else the conditions, side by side.

    Returns the rows of the leading detector and condition in that order, and the picture.
    """
    is_lead = frame.detector == (run.leaderboard or run.pooled)[0]["detector"]
    lead = _rows(frame.loc[is_lead.sort_values(ascending=False, kind="stable").index])[0]
    free = [each for each in ("detector", "condition") if each != key]
    across = next((each for each in free if frame[each].nunique() > 1), free[0])
    fixed = [each for each in free if each != across]
    for each in fixed:
        frame = frame[frame[each] == lead[each]]
    ranked = frame[frame[across] == lead[across]].sort_values(
        rate, ascending=key == "detector", kind="stable"
    )
    shown = ranked
    if len(ranked) > most_rows:  # a handful of clips would often be the worst by chance
        kept = ranked.sort_values("too_small", kind="stable").head(most_rows)
        shown = ranked[ranked.index.isin(kept.index)]
    lines, parts = pivot(
        pd.concat([shown, frame[frame[key].isin(shown[key])].drop(shown.index)]), [key], across
    )
    digits, colours = decimals(run), detector_colours(run)
    parts, n_parts = dict(list(parts.items())[:_MOST_COLUMNS]), len(parts)
    # A mark that a whole row has stands beside its name.
    marks = {title: _marks(part) for title, part in parts.items()}
    shared = [set.intersection(*own) for own in zip(*marks.values(), strict=True)]
    names = column(lines, key, title=_capitalize(key if name is None else lead["column"]))
    columns = [replace(names, asides=[", ".join(sorted(each)) for each in shared])]
    for title, part in parts.items():
        pairs = zip(part[rate], part.detector, strict=True)
        bars = [None if pd.isna(value) else Bar(value, colours[detector]) for value, detector in pairs]
        asides = [", ".join(sorted(own - common)) for own, common in zip(marks[title], shared, strict=True)]
        own = column(part, rate, digits, title if len(parts) > 1 else None)
        columns.append(replace(own, bars=bars, asides=asides))
    if len(parts) == 1:
        # An error that the rows share, as generators do their false alarms, is among the large figures.
        errors = [each for each in ("far", "frr") if each in lines and lines[each].nunique() > 1]
        columns += [column(lines, each, digits) for each in errors]
    where = "".join(f" in {lead[each]} audio" for each in fixed if each == "condition" and varies(run, each))
    measure, unit = "Mean EER" if rate == "mean_eer" else "EER", ", in percent" * (len(parts) > 1)
    title = f"{measure} by {name or key}{where}{unit}"
    note = f"The {len(shown)} {'best' if key == 'detector' else 'worst'} of {len(ranked)} are shown. "
    note = note * (len(shown) < len(ranked))
    note += f"The first {_MOST_COLUMNS} of {n_parts} {across}s are shown." * (n_parts > _MOST_COLUMNS)
    return ranked, Table(title, lines, columns, note.strip())


def _marks(part: pd.DataFrame) -> list[set[str]]:
    """Those that concern a bar. The others concern its interval."""
    return [{"seen", "few clips"}.intersection(each.split(", ")) for each in part.remark.fillna("")]


def _extremes(ranked: pd.DataFrame) -> tuple[Row, Row]:
    """The first and the last of those with enough clips, if there are two."""
    enough = ranked[~ranked.too_small]
    rows = _rows(enough if len(enough) > 1 else ranked)
    return rows[0], rows[-1]


def _figures(run: Run, row: Row) -> list[Figure]:
    figures = []
    for rate in (rate for rate in _FIGURES if pd.notna(row.get(rate))):
        ends = [
            percent(row[key], decimals(run))
            for key in (f"{rate}_low", f"{rate}_high")
            if pd.notna(row.get(key))
        ]
        interval = f"95% interval: {ends[0]}\u2013{ends[1]}%" if ends else ""
        elsewhere = _worse_elsewhere(run, row, rate) if rate in ("far", "frr") and "column" not in row else ""
        figures.append(Figure(row[rate], _rate(run, row[rate]), *_FIGURES[rate], interval, elsewhere))
    return figures


def _worse_elsewhere(run: Run, row: Row, rate: str) -> str:
    own: list[Row] = [each for each in run.pooled if each["detector"] == row["detector"]]
    worst = max(own, key=lambda each: each[rate] or 0)
    return f"up to {_rate(run, worst[rate])}{place(run, worst)}" if (worst[rate] or 0) > row[rate] else ""


def _shortcuts(run: Run) -> list[str]:
    cues: dict[str, set[str]] = {row["detector"]: set() for row in run.shortcuts}
    for row in run.shortcuts:
        cues[row["detector"]] |= {row["cue"]} if row["taken"] else set()
    detectors = defaultdict(list)
    for detector, own in cues.items():
        detectors[joined(sorted(own)) if own else "none of the cues that were tried"].append(detector)
    return [f"The scores of {examples(names)} depend on {taken}." for taken, names in detectors.items()]


def _describe(run: Run, row: Row, clips: str = "") -> str:
    """Whose figures these are, and on which clips."""
    clips = clips or "all generators together" * varies(run, "generator")
    said = f"{clips}{place(run, row)}".strip()
    return ", ".join(filter(None, [row["detector"], said])) if varies(run, "detector") else _capitalize(said)


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def _rows(frame: pd.DataFrame) -> list[Row]:
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]


def _rate(run: Run, value: float) -> str:
    return share(value, decimals(run))
