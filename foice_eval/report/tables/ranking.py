"""Detectors against datasets: the wide table that papers print, and the leaderboard."""

from collections import defaultdict
from statistics import fmean

from ...results.records import ResultRow
from ...results.rows import plain_condition
from ...results.runs import RunData
from ...text import eer_digits, percent
from .notes import eer_note
from .table import (
    Column,
    Row,
    Table,
    digits_for,
    is_named,
    names,
    numbers,
    rates,
    remarks,
    system_names,
    thresholds,
)

MOST_WITH_INTERVALS = 4  # columns of EER; with more, a line of text has no room for their intervals


def wide_table(run: RunData) -> Table:
    conditions: dict[str, dict[str, dict[str, ResultRow]]] = defaultdict(lambda: defaultdict(dict))
    for row in run.pooled:
        conditions[plain_condition(row)][row["detector"]][row["dataset"]] = row
    datasets = list(dict.fromkeys(row["dataset"] for row in run.pooled))
    lines: list[Row] = []
    for condition, detectors in conditions.items():
        # Means over different datasets could not be compared.
        shared = [name for name in datasets if all(_has_eer(own, name) for own in detectors.values())]
        for detector, own in detectors.items():
            eers = [own[name]["eer"] or 0.0 for name in shared]
            summary = {"mean_eer": fmean(eers), "worst_eer": max(eers)} if eers else {}
            lines.append({"condition": condition, "detector": detector, "by_dataset": own, **summary})
    digits, has_room = digits_for(run.pooled), len(datasets) <= MOST_WITH_INTERVALS
    condition_names = names("Condition", lines, "condition")
    columns = [
        condition_names if any(map(is_named, conditions)) else condition_names.hidden(),
        names("Detector", lines, "detector"),
        *(
            rates("EER", [line["by_dataset"].get(name, {}) for line in lines], "eer", digits, has_room).of(
                name, title=name
            )
            for name in datasets
        ),
        numbers("Mean", lines, "mean_eer", lambda eer: percent(eer, max(digits, eer_digits(eer)))),
        numbers("Worst", lines, "worst_eer", lambda eer: percent(eer, max(digits, eer_digits(eer)))),
        *thresholds(run, lines),
    ]
    has_gaps = not all(_has_eer(line["by_dataset"], name) for line in lines for name in datasets)
    gaps = "Mean and worst are over the datasets on which every detector has an EER." if has_gaps else ""
    return Table(
        "Pooled EER on each dataset, in percent", columns, eer_note(run, run.pooled, gaps), is_matrix=True
    )


def _has_eer(rows: dict[str, ResultRow], dataset: str) -> bool:
    return dataset in rows and rows[dataset]["eer"] is not None


def leaderboard_table(run: RunData) -> Table:
    rows, digits = run.leaderboard, digits_for(run.pooled)
    best = {row["condition"]: row for row in reversed(rows)}
    marked = [{"tied_with_best": row["tied_with_best"] and row is not best[row["condition"]]} for row in rows]
    behind = Column(
        "Behind the best",
        [
            ""
            if row["behind_best"] == [0, 0]
            else " to ".join(percent(end, digits, "+") for end in row["behind_best"])
            for row in rows
        ],
        {
            "behind_best_low": [row["behind_best"][0] for row in rows],
            "behind_best_high": [row["behind_best"][1] for row in rows],
        },
        is_number=True,
    )
    by_worst = [
        numbers("Rank by worst", rows, "rank_by_worst"),
        rates("Worst EER", rows, "worst_eer", digits),
        names("Worst dataset", rows, "worst_dataset"),
    ]
    datasets = list(dict.fromkeys(name for row in rows for name in row["datasets"]))
    tied = remarks(marked, "tied_with_best", "tied with the best")
    columns = [
        *system_names(run, rows, ["condition"]),
        names("Detector", rows, "detector"),
        numbers("Rank", rows, "rank"),
        rates("Mean EER" if len(datasets) > 1 else "EER", rows, "mean_eer", digits, is_lead=True),
        behind,
        *(column if len(datasets) > 1 else column.hidden() for column in by_worst),
        Column(tied.title, tied.texts, {"tied_with_best": [row["tied_with_best"] for row in rows]}),
        *thresholds(run, rows),
    ]
    over = f" on the datasets that all were scored on ({', '.join(datasets)})" if len(datasets) > 1 else ""
    explanation = (
        f"Ranked by pooled EER{over}. The gap to the best is a paired interval, in points, and is not "
        "adjusted for the number of detectors. Where it holds 0, the test cannot tell the two "
        "apart: they are tied."
    )
    return Table("Leaderboard", columns, eer_note(run, run.pooled, explanation))
