"""What else a run shows, after its opening sentences."""

from collections import defaultdict
from collections.abc import Sequence

from ..results.records import CrossSummary
from ..results.rows import plain_condition
from ..results.runs import RunData
from ..results.slices import FEWEST_CLIPS
from ..text import share
from .sentences import eer_of, place
from .tables.results import has_several_generators

_MOST_DETECTORS = 2  # with more, the best is described and the tables speak for the rest


def observations(run: RunData) -> list[str]:
    if run.study and run.study["cells"]:
        return _shortcuts_taken(run)
    return [*_steadiest(run), *_hardest_generators(run), *_real_speech(run), *_shortcuts_taken(run)]


def _steadiest(run: RunData) -> list[str]:
    if not run.leaderboard or run.leaderboard[0]["rank_by_worst"] == 1:
        return []
    board = [row for row in run.leaderboard if row["condition"] == run.leaderboard[0]["condition"]]
    steady = min(board, key=lambda row: row["worst_eer"])
    eer = share(steady["worst_eer"], "eer")
    return [f"Judged by its worst dataset, {steady['detector']} is first, with an EER of {eer}."]


def _hardest_generators(run: RunData) -> list[str]:
    if not has_several_generators(run):
        return []
    ranked = list(dict.fromkeys([*(row["detector"] for row in run.leaderboard), *run.thresholds]))
    described = ranked[:1] if run.leaderboard and len(ranked) > _MOST_DETECTORS else ranked
    return [said for detector in described for said in _hardest_generator(run, detector)]


def _hardest_generator(run: RunData, detector: str) -> list[str]:
    rows = [row for row in run.results if row["detector"] == detector and row["eer"] is not None]
    if len({row["eer"] for row in rows}) < 2:
        return []
    # A handful of clips would often be the worst by chance.
    enough = [row for row in rows if row["n_fake"] >= FEWEST_CLIPS] or rows
    row = max(enough, key=eer_of)
    among = f" with {FEWEST_CLIPS} clips or more" if len(enough) < len(rows) else ""
    return [
        f"For {detector}, the hardest generator{among} is {row['generator']}"
        f"{place(run, row['dataset'], plain_condition(row))}: against it alone the EER is "
        f"{share(eer_of(row), 'eer')}, and {share(row['far'] or 0)} of its clips are missed."
    ]


def _real_speech(run: RunData) -> list[str]:
    """The widest gap that the choice of real clips makes."""
    groups = defaultdict(list)
    for row in run.cross_summary:
        if row["n_real"] >= FEWEST_CLIPS:
            groups[row["detector"], row["dataset"], row["condition"], row["column"]].append(row)
    extremes = [_extremes(rows) for rows in groups.values() if len(rows) > 1]
    if not extremes:
        return []
    low, high = max(extremes, key=lambda pair: pair[1]["mean_eer"] - pair[0]["mean_eer"])
    return [
        f"By the {low['column']} of the real clips, the mean EER of {low['detector']}"
        f"{place(run, low['dataset'], low['condition'])} runs from {share(low['mean_eer'], 'eer')} against "
        f"{low['real']} to {share(high['mean_eer'], 'eer')} against {high['real']}."
    ]


def _extremes(rows: Sequence[CrossSummary]) -> tuple[CrossSummary, CrossSummary]:
    ordered = sorted(rows, key=lambda row: row["mean_eer"])
    return ordered[0], ordered[-1]


def _shortcuts_taken(run: RunData) -> list[str]:
    cues: dict[str, set[str]] = {row["detector"]: set() for row in run.shortcuts}
    for row in run.shortcuts:
        if row["taken"]:
            cues[row["detector"]].add(row["cue"])
    takers = defaultdict(list)
    for detector, own in cues.items():
        takers[" and ".join(sorted(own)) or "none of the cues that were tried"].append(detector)
    said = [f"The scores of {', '.join(names)} lean on {taken}." for taken, names in takers.items()]
    return [" ".join(said)] if said else []
