"""What a run shows, in a few sentences."""

from collections import defaultdict
from collections.abc import Sequence

from foice_dataset.progress import examples

from ..results.records import CrossSummary, ResultRow
from ..results.runs import RunData
from ..results.slices import FEWEST_CLIPS
from .tables.results import has_several_generators
from .tables.table import is_named, varies
from .verdict import Verdict, verdicts

_MOST_DETECTORS = 2  # with more, the best is described and the tables speak for the rest
_MOST_DATASETS = 3


def conclusion(run: RunData) -> list[Verdict | str]:
    if run.study and run.study["cells"]:
        return [*verdicts(run.study["cells"]), *_shortcuts_taken(run)]
    ranked = list(dict.fromkeys([*(row["detector"] for row in run.leaderboard), *run.thresholds]))
    described = ranked[:1] if run.leaderboard and len(ranked) > _MOST_DETECTORS else ranked
    return [
        *_ranking(run),
        *(_about(run, detector) for detector in described),
        *_real_speech(run),
        *_shortcuts_taken(run),
    ]


def _ranking(run: RunData) -> list[str]:
    if not run.leaderboard:
        return []
    best, *others = (row for row in run.leaderboard if row["condition"] == run.leaderboard[0]["condition"])
    count = len(best["datasets"])
    measure = f"mean EER over {count} datasets" if count > 1 else "EER"
    audio = f" in {best['condition']} audio" if varies(run, "condition") else ""
    tied = [row["detector"] for row in others if row["tied_with_best"]]
    test = (
        f"but the paired test cannot tell it from {examples(tied)}"
        if tied
        else "and its lead is beyond noise"
    )
    said = f"{best['detector']} has the lowest {measure}{audio}, {best['mean_eer']:.1%}, {test}."
    if best["rank_by_worst"] > 1:
        steady = min(others, key=lambda row: row["worst_eer"])
        said += f" By the worst dataset, {steady['detector']} is first, with {steady['worst_eer']:.1%}."
    return [said]


def _about(run: RunData, detector: str) -> str:
    """Its pooled EER in the first condition of each dataset, and then where it does worst."""
    own = [row for row in run.pooled if row["detector"] == detector]
    if not (defined := [row for row in own if row["eer"] is not None]):
        row = own[0]
        errors = (
            f"misses {row['far']:.1%} of the fakes"
            if row["n_fake"]
            else f"rejects {row['frr']:.1%} of the real clips"
        )
        return f"{detector} has no EER here, because {row['undefined']['eer']}. At its threshold it {errors}."
    firsts: dict[str, ResultRow] = {}
    for row in defined:
        firsts.setdefault(row["dataset"], row)
    ordered, worst = sorted(firsts.values(), key=_eer_of), max(defined, key=_eer_of)
    if len(ordered) > _MOST_DATASETS:
        figures = f"{_eer(run, ordered[0])} at best and {_eer(run, ordered[-1])} at worst"
    else:
        figures = " and ".join(_eer(run, row) for row in firsts.values())
    pooling = ", over all generators" if has_several_generators(run) else ""
    said = [f"{detector} has an EER of {figures}{pooling}."]
    if worst not in ordered:
        said.append(f"That rises to {_eer(run, worst)}.")
    place = f" on {worst['dataset']}" if varies(run, "dataset") else ""
    said.append(
        f"At its threshold{place}{_audio(run, worst)}, it misses {worst['far']:.1%} of the fakes and rejects "
        f"{worst['frr']:.1%} of the real clips."
    )
    if has_several_generators(run):
        said.append(_hardest_generator(run, detector))
    return " ".join(said)


def _hardest_generator(run: RunData, detector: str) -> str:
    rows = [row for row in run.results if row["detector"] == detector and row["eer"] is not None]
    # A handful of clips would often be the worst by chance.
    enough = [row for row in rows if row["n_fake"] >= FEWEST_CLIPS] or rows
    row = max(enough, key=_eer_of)
    if row["eer"] == min(map(_eer_of, rows)):
        return "No generator is harder than another."
    among = f" with {FEWEST_CLIPS} clips or more" if len(enough) < len(rows) else ""
    return f"The hardest generator{among} is {row['generator']}, at {_eer(run, row)}."


def _eer_of(row: ResultRow) -> float:
    return row["eer"] or 0.0


def _eer(run: RunData, row: ResultRow) -> str:
    low, high = row["eer_interval"] or (0, 1)
    dataset = f" on {row['dataset']}" if varies(run, "dataset") else ""
    return f"{row['eer']:.1%} ({low:.1%} to {high:.1%}){dataset}{_audio(run, row)}"


def _audio(run: RunData, row: ResultRow | CrossSummary) -> str:
    return f" in {row['condition']} audio" if varies(run, "condition") and is_named(row["condition"]) else ""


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
        f"By the {low['column']} of the real clips, the mean EER of {low['detector']}{_audio(run, low)} "
        f"runs from {low['mean_eer']:.1%} against {low['real']} to {high['mean_eer']:.1%} against "
        f"{high['real']}."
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
