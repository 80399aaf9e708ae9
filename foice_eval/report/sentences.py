"""The sentences that a result opens with: the main finding, the worst damage and the number of clips."""

from collections import defaultdict
from collections.abc import Sequence

from foice_dataset.support.progress import examples

from ..results.comparing.effects import ThresholdRate
from ..results.records import ResultRow, Standing
from ..results.rows import plain_condition
from ..results.runs import RunData
from ..text import eer_digits, joined, percent, share
from .tables.notes import CHOSEN, threshold_in_brief, thresholds_in_full
from .tables.results import has_several_generators
from .tables.table import is_named, varies
from .verdict import gain_and_damage

_EER = "equal error rate (EER)"
_CHANCE = 0.5


def conclusion(run: RunData) -> list[str]:
    if run.study and run.study["cells"]:
        return [*gain_and_damage(run.study), f"{_clips(run)}, at {_study_thresholds(run)}."]
    finding = _ranking(run) if run.leaderboard else _separation(run)
    return [finding, _errors(run), f"{_clips(run)}."]


def place(run: RunData, dataset: str, condition: str) -> str:
    """Whichever of the two differs within the run, as words that follow a figure."""
    return (f" on {dataset}" if varies(run, "dataset") else "") + _audio(run, [condition])


def eer_of(row: ResultRow) -> float:
    return row["eer"] or 0.0


def _audio(run: RunData, conditions: Sequence[str]) -> str:
    named = [condition for condition in conditions if is_named(condition)]
    return f" in {joined(named)} audio" if named and varies(run, "condition") else ""


def _separation(run: RunData) -> str:
    """For one detector, or for several that share no clips to be ranked on."""
    defined = sorted((row for row in run.pooled if row["eer"] is not None), key=eer_of)
    if not defined:
        row = run.pooled[0]
        return f"There is no {_EER} for {joined(run.thresholds)}, because {row['undefined']['eer']}."
    best, worst = defined[0], defined[-1]
    pooling = " over all generators" if has_several_generators(run) else ""
    low, high = worst["eer_interval"] or (0, 1)
    chance = ""
    if high >= _CHANCE:
        chance = ", which is worse than chance" if low > _CHANCE else ", which could be mere chance"
    if len(defined) == 1:
        ends = " to ".join(percent(end, eer_digits(eer_of(best))) for end in (low, high)) + "%"
        figures = f"{_eer(run, best)}{pooling} (95% interval {ends})"
    elif best["eer"] == worst["eer"] and best["detector"] == worst["detector"]:
        figures = f"{share(eer_of(best), 'eer')}{pooling} throughout"
    else:
        other = "" if best["detector"] == worst["detector"] else f"{worst['detector']} has "
        figures = f"{_eer(run, best)}{pooling}, and at worst {other}{_eer(run, worst)}"
    return f"{best['detector']} has an {_EER} of {figures}{chance}."


def _eer(run: RunData, row: ResultRow) -> str:
    return share(eer_of(row), "eer") + place(run, row["dataset"], plain_condition(row))


def _ranking(run: RunData) -> str:
    """Who is better in the first condition, and in which others that does not hold."""
    boards = defaultdict(list)
    for standing in run.leaderboard:
        boards[standing["condition"]].append(standing)
    first, *further = boards.values()
    best, second, *rest = first
    count = len(best["datasets"])
    measure = f"mean {_EER} over {count} datasets" if count > 1 else _EER
    where = (
        _audio(run, [best["condition"]]) if count > 1 else place(run, best["datasets"][0], best["condition"])
    )
    tied = [each for each in first[1:] if each["tied_with_best"]]
    rival = tied[0] if tied else second
    figures = f"{measure} is {share(best['mean_eer'], 'eer')} against {share(rival['mean_eer'], 'eer')}"
    if tied:
        lead = "level with" if best["mean_eer"] == rival["mean_eer"] else "ahead of"
        also = (
            f", and it does not clearly beat {examples(each['detector'] for each in tied[1:])} either"
            if tied[1:]
            else ""
        )
        said = (
            f"{best['detector']} is {lead} {rival['detector']}{where}: its {figures}, which is no clear "
            f"difference{also}"
        )
    else:
        others = f"the other {1 + len(rest)} detectors" if rest else second["detector"]
        said = (
            f"{best['detector']} is better than {others}{where}, and the difference is real: its {figures}"
            + (" for the next" if rest else "")
        )
    exceptions = defaultdict(list)
    for board in further:
        if _winner(board) != _winner(first):
            exceptions[_winner(board)].append(board[0]["condition"])
    for winner, conditions in exceptions.items():
        said += f";{_audio(run, conditions)}, {f'{winner} is' if winner else 'no detector is'} clearly better"
    return f"{said}."


def _winner(board: Sequence[Standing]) -> str | None:
    return None if any(each["tied_with_best"] for each in board[1:]) else board[0]["detector"]


def _errors(run: RunData) -> str:
    """One detector's two errors where each is worst. Of several, the best one's worst, and any other's."""
    errors: list[tuple[ResultRow, ThresholdRate]] = [
        (row, rate) for row in run.pooled for rate in ("frr", "far") if row[rate] is not None
    ]
    errors.sort(key=lambda error: -(error[0][error[1]] or 0))
    best = (run.leaderboard or run.pooled)[0]["detector"]
    is_alone = not varies(run, "detector")
    worst: dict[object, tuple[ResultRow, ThresholdRate]] = {}
    for row, rate in errors:
        worst.setdefault(rate if is_alone else row["detector"] == best, (row, rate))
    by_threshold = defaultdict(list)
    for row, rate in worst.values():
        by_threshold[threshold_in_brief(run, row)].append(_error(run, row, rate))
    subject = "it " if is_alone else ""
    said = "; with ".join(f"{at}, {subject}{' and '.join(own)}" for at, own in by_threshold.items())
    opening = "At worst, with" if len(errors) > 2 else "With"
    return f"{opening} {said}."


def _error(run: RunData, row: ResultRow, rate: ThresholdRate) -> str:
    fakes = "all the fakes" if has_several_generators(run) else "the fakes"
    verb, clips = ("misses", fakes) if rate == "far" else ("rejects", "the real clips")
    subject = f"{row['detector']} " if varies(run, "detector") else ""
    where = place(run, row["dataset"], plain_condition(row))
    return f"{subject}{verb} {share(row[rate] or 0)} of {clips}{where}"


def _clips(run: RunData) -> str:
    groups = defaultdict(list)
    for row in run.pooled:
        groups[row["detector"], plain_condition(row)].append(row)
    sizes = {
        (sum(row["n_real"] for row in own), sum(row["n_fake"] for row in own)) for own in groups.values()
    }
    real, fake = map(max, zip(*sizes, strict=True))
    datasets, conditions = len({row["dataset"] for row in run.pooled}), len({name for _, name in groups})
    return (
        f"This rests on {'up to ' if len(sizes) > 1 else ''}{real:,} real and {fake:,} fake clips"
        + (f" from {datasets} datasets" if datasets > 1 else "")
        + (f" in each of {conditions} conditions" if conditions > 1 else "")
    )


def _study_thresholds(run: RunData) -> str:
    if len(set(run.thresholds.values())) == 1:
        return threshold_in_brief(run, run.pooled[0])
    is_chosen = any(threshold.source in CHOSEN for threshold in run.thresholds.values())
    return thresholds_in_full(run, run.pooled) if is_chosen else "each detector's own threshold"
