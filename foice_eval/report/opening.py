"""What a result opens with: one sentence, a few figures and one picture, on the question that was asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from ..results.run import Run
from ..text import capitalize, counted, joined, percent, share, some
from . import verdict
from .tables.pictures import before_and_after, rank, sorted_bars
from .tables.table import Table, decimals, records, rows_of
from .wording import MEASURES, Row, against, place, varies

_MOST_ROWS = 8
_FIGURES = {
    "eer": ("Equal error rate (EER)", "0% is perfect, 50% is chance"),
    "mean_eer": ("Mean equal error rate (EER)", "0% is perfect, 50% is chance"),
    "worst_eer": ("Worst EER", "on {worst}"),
    "far": ("Missed fakes (FAR)", "fakes that were called real"),
    "frr": ("False alarms (FRR)", "real clips that were called fake"),
}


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
    picture: Table | None = None  # None where there is nothing to compare
    subject: str = ""  # what the picture's rows are, as a key of the results
    figures: list[Figure] = field(default_factory=list)
    figures_of: str = ""  # the detector and the clips that the figures describe
    also: list[str] = field(default_factory=list)  # findings that the sentence leaves out
    further_pictures: list[Table] = field(default_factory=list)  # of the other questions that were asked


def open_with(run: Run, most_rows: int = _MOST_ROWS) -> Opening:
    """The first question leads: a study, `cross`, `by`, or the best detector. Each other gets a sentence."""
    answers = list(_study(run))
    answers += _slices(run, run.cross_summary, "real", most_rows)
    answers += _slices(run, run.by, "value", most_rows)
    if run.leaderboard and not run.study:
        answers.append(_best_detector(run, most_rows))
    first, *others = answers or [_one_detector(run, most_rows)]
    also = [*first.also, *(each.sentence for each in others), *_shortcuts(run)]
    return replace(first, also=also, further_pictures=[each.picture for each in others if each.picture])


def _study(run: Run) -> Iterator[Opening]:
    if run.study and (findings := verdict.opening_findings(run.study)):
        picture = before_and_after(run, findings)
        yield Opening(verdict.headline(run.study), picture, "training", also=verdict.losses(run.study))


def _slices(run: Run, rows: Sequence[Row], key: str, most_rows: int) -> Iterator[Opening]:
    """For each column, on the first dataset that has groups to compare."""
    answered = set()
    for (name, _), part in records(run, rows).groupby(["column", "dataset"], sort=False) if rows else ():
        rate, frame = _comparable(part, key)
        if name in answered or not rate:
            continue
        answered.add(name)
        worst, best = _extremes(rank(run, frame, key, rate))
        measure = f"its {MEASURES[rate]}{place(run, worst)} is {_rate(run, worst[rate])}"
        clips = f"{'real ' if key == 'real' else ''}clips whose {name} is {worst[key]}"
        finding = f"does worst on {clips}: {measure}, against {_rate(run, best[rate])} for {best[key]}"
        if worst[rate] == best[rate]:
            finding = f"does the same for each {name}: {measure}"
        elif worst.get(f"{rate}_low", 1) <= best.get(f"{rate}_high", 0):
            finding += ", though their intervals overlap"
        if key == "real":
            clips += f", against {counted(worst['generators'], 'generator')}"
        picture, figures = sorted_bars(run, frame, key, rate, most_rows), _figures(run, worst)
        yield Opening(f"{worst['detector']} {finding}.", picture, key, figures, _describe(run, worst, clips))


def _comparable(frame: pd.DataFrame, key: str) -> tuple[str, pd.DataFrame]:
    """The first rate that two values of `key` have, and its rows. With one class, that is an error rate."""
    for rate in filter(frame.__contains__, MEASURES):
        if (defined := frame[frame[rate].notna()])[key].nunique() > 1:
            return rate, defined
    return "", frame


def _best_detector(run: Run, most_rows: int) -> Opening:
    boards = defaultdict(list)
    for standing in run.leaderboard:
        boards[standing["condition"]].append(standing)
    first, *further = boards.values()
    best, datasets = first[0], first[0]["datasets"]
    lead: Row = best
    if len(datasets) > 1:
        picture = sorted_bars(run, records(run, run.leaderboard), "detector", "mean_eer", most_rows)
        measure, clips = f"mean EER over {len(datasets)} datasets", f"over {some(datasets)}"
    else:
        own = records(run, (row for row in run.pooled if row["dataset"] in datasets))
        lead = rows_of(own[(own.detector == best["detector"]) & (own.condition == best["condition"])])[0]
        picture = sorted_bars(run, own, "detector", "eer", most_rows)
        measure, clips = f"EER{against(run)}", ""
    winners = defaultdict(list)
    for board in further:
        if _winner(board) != _winner(first):
            winners[_winner(board) or "no detector"].append(board[0]["condition"])
    also = [f"In {joined(names)} audio, {winner} is clearly the best." for winner, names in winners.items()]
    if (steady := min(first, key=lambda each: each["worst_eer"]))["worst_eer"] < best["worst_eer"]:
        eer = _rate(run, steady["worst_eer"])
        also.append(f"Judged by its worst dataset, {steady['detector']} comes first, with an EER of {eer}.")
    sentence = _ranking_sentence(run, first, measure + place(run, lead))
    return Opening(sentence, picture, "detector", _figures(run, lead), _describe(run, lead, clips), also)


def _ranking_sentence(run: Run, board: Sequence[Row], measure: str) -> str:
    best, rival = board[0], next((each for each in board[1:] if each["tied_with_best"]), board[1])
    own, other = (_rate(run, each["mean_eer"]) for each in (best, rival))
    if best["mean_eer"] == rival["mean_eer"]:
        return f"{best['detector']} and {rival['detector']} have the same {measure} ({own})."
    claim = "but is not clearly better than"
    if _winner(board):
        claim = "and is clearly better than" + (" the next," if len(board) > 2 else "")
    return f"{best['detector']} has the lowest {measure} ({own}), {claim} {rival['detector']} ({other})."


def _winner(board: Sequence[Row]) -> str | None:
    return None if any(each["tied_with_best"] for each in board[1:]) else board[0]["detector"]


def _one_detector(run: Run, most_rows: int) -> Opening:
    """Also several that share no clips to be ranked on."""
    pooled = records(run, run.pooled)
    lead = rows_of(pooled.sort_values("eer", key=pd.isna, kind="stable"))[0]
    sentence, picture = _overall(run, lead), None
    key = next((key for key in ("dataset", "generator", "condition", "detector") if varies(run, key)), "")
    rate, frame = _comparable(records(run, run.results) if key == "generator" else pooled, key or "detector")
    if rate:
        picture = sorted_bars(run, frame, key, rate, most_rows)
        own = frame[frame.detector == lead["detector"]].sort_values(rate, ascending=False)
        is_stated = rate == "eer" or pd.isna(lead["eer"])
        if len(own) and is_stated and (worst := _extremes(own)[0])[rate] > lead[rate]:
            generator = f" on {worst['generator']}" if key == "generator" else ""
            sentence += f", and {_rate(run, worst[rate])}{generator}{place(run, worst)}, its hardest case"
    if all(row["seen"] for row in run.results if row["detector"] == lead["detector"]):
        sentence += "; it was trained on every generator tested"
    return Opening(f"{sentence}.", picture, key, _figures(run, lead), _describe(run, lead))


def _overall(run: Run, row: Row) -> str:
    if pd.isna(row["eer"]):
        absent, rate = ("real", "far") if row["n_fake"] else ("fake", "frr")
        said = f"With no {absent} clips, {row['detector']} has no EER"
        error = f"; its {MEASURES[rate]}{place(run, row)} is "
        return said if pd.isna(row[rate]) else said + error + _rate(run, row[rate])
    eer = f"{_rate(run, row['eer'])}{against(run)}{place(run, row)}"
    said = f"{row['detector']} has an equal error rate (EER) of {eer}"
    if row["eer_low"] > 0.5:
        return f"{said}, which is worse than chance"
    return f"{said}, which could be chance" if row["eer_high"] >= 0.5 else said


def _extremes(ranked: pd.DataFrame) -> tuple[Row, Row]:
    """The first and the last of those with enough clips, if there are two."""
    enough = ranked[~ranked.too_small]
    rows = rows_of(enough if len(enough) > 1 else ranked)
    return rows[0], rows[-1]


def _figures(run: Run, row: Row) -> list[Figure]:
    figures, digits = [], decimals(run)
    for rate, (label, meaning) in _FIGURES.items():
        if pd.isna(row.get(rate)) or (rate == "worst_eer" and row.get("generators") == 1):
            continue
        interval = ""
        if pd.notna(row.get(f"{rate}_low")):
            low, high = (percent(row[f"{rate}_{end}"], digits) for end in ("low", "high"))
            interval = f"95% interval: {low}\u2013{high}%"
        text = max(f"{percent(row[rate], digits)}%", _rate(run, row[rate]), key=len)  # nearly none is not 0.0
        meaning = meaning.format(worst=row.get("worst_dataset") or row.get("worst_generator"))
        figures.append(Figure(row[rate], text, label, meaning, interval, _worse_elsewhere(run, row, rate)))
    return figures


def _worse_elsewhere(run: Run, row: Row, rate: str) -> str:
    """A threshold that suits one dataset or condition can fail in another."""
    if rate not in ("far", "frr") or "column" in row:
        return ""
    own: list[Row] = [each for each in run.pooled if each["detector"] == row["detector"]]
    worst = max(own, key=lambda each: each[rate] or 0)
    return f"up to {_rate(run, worst[rate])}{place(run, worst)}" if (worst[rate] or 0) > row[rate] else ""


def _shortcuts(run: Run) -> list[str]:
    detectors = defaultdict(list)
    for name in dict.fromkeys(row["detector"] for row in run.shortcuts):
        cues = sorted({row["cue"] for row in run.shortcuts if row["detector"] == name and row["taken"]})
        detectors[joined(cues) if cues else "none of the cues that were tried"].append(name)
    return [f"The scores of {some(names)} depend on {cues}." for cues, names in detectors.items()]


def _describe(run: Run, row: Row, clips: str = "") -> str:
    """Whose figures these are, and on which clips."""
    if not clips and varies(run, "generator"):
        clips = "all generators together"
    said = f"{clips}{place(run, row)}".strip()
    return ", ".join(filter(None, [row["detector"], said])) if varies(run, "detector") else capitalize(said)


def _rate(run: Run, value: float) -> str:
    return share(value, decimals(run))
