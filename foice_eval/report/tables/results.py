"""The main tables: all generators together, each generator, and the paper's base beside fine-tuned."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from ...results.records import Rate, ResultRow
from ...results.runs import RunData
from ...results.slices import FEWEST_CLIPS
from .notes import ERRORS, note, threshold_text
from .table import (
    TOO_FEW,
    Column,
    Row,
    Rows,
    Table,
    counts,
    digits_for,
    file_thresholds,
    is_named,
    names,
    numbers,
    rates,
    remarks,
    system_names,
    thresholds,
    varies,
)

RATE_TITLES: dict[Rate, str] = {
    "eer": "EER",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "far": "FAR",
    "frr": "FRR",
}
PAPER_RATES: tuple[Rate, ...] = ("eer", "accuracy", "precision", "recall", "f1")
_MOST_ROWS = 40  # a longer table of generators is cut to the worst
_WORST_IN_ALL, _WORST_OF_EACH = 12, 3


def has_several_generators(run: RunData) -> bool:
    """Otherwise the pooled rows repeat the generators'."""
    return len(run.results) > len(run.pooled)


def pooled_table(run: RunData) -> Table:
    datasets = list(dict.fromkeys(row["dataset"] for row in run.pooled))
    rows: Rows = sorted(run.pooled, key=lambda row: datasets.index(row["dataset"]))
    columns = [names(key.capitalize(), rows, key) for key in ("dataset", "detector", "condition")]
    columns = [column if any(map(is_named, column.texts)) else column.hidden() for column in columns]
    return Table(
        "All generators pooled",
        [*columns, *_all_rates(rows), *counts(rows), *thresholds(run, rows)],
        note(run, rows, ERRORS),
    )


def results_table(run: RunData) -> Table:
    """Programs read this one's columns by position, so in CSV the dataset comes last."""
    rows = run.results
    first, *others = _row_names(rows)
    dataset = [names("Dataset", rows, "dataset")] if varies(run, "dataset") else []
    columns = [
        first,
        *(replace(column, fields={}) for column in dataset),
        *others,
        *(column.hidden() for column in (*counts(rows), numbers("Threshold", rows, "threshold"))),
        *_all_rates(rows),
        *(column.hidden() for column in dataset),
        *file_thresholds(run, rows),
    ]
    # This table is also exported with no note under it.
    if any(row["threshold_source"] != "default" for row in rows):
        columns.append(Column("Threshold", [threshold_text(run, row) for row in rows], {}, is_number=True))
    return Table("Each generator", columns, note(run, rows, ERRORS))


def _row_names(rows: Rows) -> list[Column]:
    keys = ["detector", "generator", "condition"]
    if any("training" in row for row in rows):
        keys = ["detector", "training", "generator", "role", "condition"]
        has_seeds = len({row.get("seed") for row in rows} - {None}) > 1
        rows = [_as_variant(row, has_seeds) for row in rows]
    return [names(key.capitalize(), rows, key) for key in keys]


def _as_variant(row: Row, with_seed: bool) -> Row:
    seed = f", seed {row['seed']}" if with_seed and row.get("seed") is not None else ""
    return {
        "role": "",
        **row,
        "detector": row.get("base", row["detector"]),
        "training": row.get("training", "") + seed,
    }


def _all_rates(rows: Rows) -> list[Column]:
    return [rates(title, rows, rate, digits_for(rows), rate == "eer") for rate, title in RATE_TITLES.items()]


def generators_table(run: RunData) -> Table:
    """Every generator, or where they are many, each detector's worst."""
    rows = run.results
    systems = defaultdict(list)
    for row in rows:
        systems[row["dataset"], row["detector"]].append(row)
    kept = max(_WORST_OF_EACH, _WORST_IN_ALL // len(systems))
    if len(rows) <= _MOST_ROWS or all(
        len({row["generator"] for row in own}) <= kept for own in systems.values()
    ):
        return results_table(run)
    datasets = [dataset for dataset, _ in systems]
    worst = [
        {**row, "too_small": min(row["n_real"], row["n_fake"]) < FEWEST_CLIPS}
        for system in sorted(systems, key=lambda system: datasets.index(system[0]))
        for row in _worst_first(systems[system])[:kept]
    ]
    columns = [
        *system_names(run, worst, ["dataset", "detector"]),
        names("Generator", worst, "generator"),
        *system_names(run, worst, ["condition"]),
        rates("EER", worst, "eer", is_lead=True),
        rates("FAR", worst, "far"),
        numbers("Fake", worst, "n_fake"),
        remarks(worst, "too_small", TOO_FEW),
    ]
    worst_condition = "Each is shown in its worst condition." if varies(run, "condition") else ""
    selection = "The worst of many looks worse than it is, most of all on few clips."
    explained = note(run, worst, worst_condition, selection, "FAR is the share of fakes accepted.")
    return Table(f"The {kept} worst generators of each detector", columns, explained)


def _worst_first(rows: list[ResultRow]) -> list[ResultRow]:
    worst: dict[str, ResultRow] = {}
    for row in sorted(rows, key=lambda row: (row["eer"] or 0, row["far"] or 0), reverse=True):
        worst.setdefault(row["generator"], row)
    return list(worst.values())


def paper_table(run: RunData) -> Table:
    """A study's base beside its fine-tuned forms. Outside a study, the detectors stand side by side."""
    rows = run.results
    cells: dict[tuple[str, ...], dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        line = row.get("base", ""), row["dataset"], row["generator"], row["condition"]
        cells[line][row.get("training", row["detector"])].append(row)
    lines = [
        dict(zip(("detector", "dataset", "generator", "condition"), line, strict=True)) for line in cells
    ]
    bases = names("Detector", lines, "detector")
    columns = [
        *([bases] if any(bases.texts) else []),
        *system_names(run, lines, ["dataset"]),
        names("Generator", lines, "generator"),
        names("Condition", lines, "condition"),
    ]
    for group in dict.fromkeys(group for own in cells.values() for group in own):
        means = [_mean_of_seeds(own[group]) if group in own else {} for own in cells.values()]
        for rate in PAPER_RATES:
            title = {"accuracy": "Acc.", "precision": "Prec.", "recall": "Rec."}.get(rate, RATE_TITLES[rate])
            columns.append(rates(title, means, rate, digits_for(rows)).of(group, title=title, group=group))
        columns.append(numbers("Threshold", means, "threshold").hidden().of(group))
    seeds = max(len(each) for own in cells.values() for each in own.values())
    title = "Base beside fine-tuned" if any(bases.texts) else "Detectors side by side"
    averaged = f"Fine-tuned figures are the mean of {seeds} seeds." if seeds > 1 else ""
    return Table(f"{title}, in percent", columns, note(run, rows, averaged, with_intervals=False))


def _mean_of_seeds(rows: Rows) -> Row:
    keys = [key for key in (*PAPER_RATES, "threshold", "n_real", "n_fake") if rows[0][key] is not None]
    return {key: fmean(row[key] for row in rows) for key in keys}
