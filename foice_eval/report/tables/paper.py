"""The table that a paper would print: a row for each detector and method, in a block for each test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import pandas as pd

from ...results.comparing.study import BASE, RECALIBRATED, ROLES
from ...results.run import Run
from ...text import counted, joined
from ..verdict import METHODS
from ..wording import describe_clips, varies
from .formats import escape_latex
from .table import Column, Table, column, decimals, interval_keys, records, with_intervals

_TITLES = {"eer": "EER", "accuracy": "Acc.", "precision": "Prec.", "recall": "Rec.", "f1": "F1", "frr": "FRR"}
_ERRORS = ("eer", "frr")
_LONGEST_NAME = 24
_MOST_GENERATORS = 4  # more are averaged within their role
# Of a two-column article. A block's heading with its rule takes the height of so many lines.
_LINES_ON_A_PAGE, _CHARACTERS_IN_A_COLUMN, _HEADING = 44, 48, 1.5


@dataclass(frozen=True)
class _Layout:
    """What LaTeX needs beside the table. Each list has an entry for each row."""

    caption: str
    conditions: list[str]
    headings: list[str]
    names: list[Column]
    is_narrow: bool  # it fits one column of a two-column page


def paper_table(run: Run, intervals: bool = False) -> Table:
    frame, digits = _rows(run), decimals(run)
    columns = [column(frame, key) for key in ("condition", "dataset") if varies(run, key)]
    columns += [column(frame, key) for key in ("generator", "role", "detector")]
    columns += [column(frame, "training", title="Method")]
    for rate, title in _TITLES.items():
        shown = (100 * frame[rate]).round(digits) * (-1 if rate in _ERRORS else 1)
        best, worst = (shown.groupby(frame.block).transform(each) for each in ("max", "min"))
        own = replace(column(frame, rate, digits, title), bold=((shown == best) & (best != worst)).tolist())
        columns.append(with_intervals(own, frame, rate, digits) if intervals else own)
    headings = {block: _heading(run, rows) for block, rows in frame.groupby("block")}
    names = _names(run, frame)
    # Six numbers with one decimal leave room for one short name.
    is_narrow = digits == 1 and not intervals and len(names) == 1 and max(map(len, names[0].texts)) <= 12
    is_narrow = is_narrow and max(map(len, headings.values())) <= _CHARACTERS_IN_A_COLUMN
    layout = _Layout(
        " ".join(_caption(run, frame, intervals)),
        frame.condition.tolist(),
        frame.block.map(headings).tolist(),
        names,
        is_narrow,
    )
    label = ("tab:fine-tuning" if run.study else "tab:detectors") + "-intervals" * intervals
    columns = [each for each in columns if any(each.texts)]
    title, frame = _title(run, frame), frame.drop(columns="block")
    return Table(title, frame, columns, layout.caption, label, partial(_to_latex, layout=layout))


def _rows(run: Run) -> pd.DataFrame:
    """Rates and the ends of their intervals, as means over seeds, and over generators if they are many."""
    frame = records(run, run.results)
    if run.study:
        frame = frame.assign(variant=frame.detector, detector=frame.base)
    else:
        frame = frame.assign(
            variant=frame.detector, training="", role=frame.seen.map({True: "seen"}).fillna("")
        )
    is_averaged = frame.generator.nunique() > _MOST_GENERATORS
    places = ["condition", "dataset", "role" if is_averaged else "generator"]
    by_role = frame.role.map({role: at for at, role in enumerate(ROLES)})
    order = {key: frame.groupby(key, sort=False).ngroup() for key in (*places, "detector", "variant")}
    order |= {"first": by_role.groupby(frame[places[-1]]).transform("min")}
    ranked = pd.DataFrame(order).sort_values([*places[:2], "first", places[-1], "detector", "variant"])
    groups = frame.loc[ranked.index].groupby(
        list(dict.fromkeys([*places, "role", "detector", "training"])), sort=False
    )
    means = groups[[*interval_keys(_TITLES), "n_real", "threshold"]].mean(skipna=False)
    means["n_real"], means["seeds"] = means.n_real.round().astype(int), groups.variant.nunique()
    means["n_fake"], means["generators"] = groups.n_fake.sum() // means.seeds, groups.generator.nunique()
    names = groups.generator.first().where(means.generators == 1, "mean of " + means.generators.astype(str))
    means["notes"] = groups.notes.agg(lambda notes: " ".join(dict.fromkeys(filter(None, notes))))
    rows = means.reset_index().assign(generator=names.to_numpy())
    leading = ["detector", "training", "generator", "role", "condition", "dataset"]
    return rows[[*leading, *means]].assign(block=rows.groupby(places, sort=False).ngroup())


def _heading(run: Run, block: pd.DataFrame) -> str:
    first = block.iloc[0]
    role = first.role if block.role.nunique() == 1 else ""
    heading = first.generator + (f" ({role})" if role else "")
    if block.generator.nunique() > 1 or first.generators > 1:
        count = f"{first.generators} " if block.generators.nunique() == 1 else ""
        heading = " ".join(f"Mean of {count}{role} generators".split())
    heading += f" in {first.dataset}" if varies(run, "dataset") else ""
    return heading + (f", {first.condition} audio" if varies(run, "condition") else "")


def _names(run: Run, frame: pd.DataFrame) -> list[Column]:
    """What tells the rows of a block apart. A role is added where they do not share one."""
    differs = frame.groupby("block").role.transform("nunique") > 1
    role = (" (" + frame.role + ")").where(differs & (frame.role != ""), "")
    if not run.study:
        return [Column("Detector", list(frame.detector + role))]
    is_repeated = frame.duplicated(["block", "detector"])
    detectors = [Column("Detector", list(frame.detector.mask(is_repeated, "")))]
    return [
        *(detectors if frame.detector.nunique() > 1 else []),
        Column("Method", list(frame.training + role)),
    ]


def _title(run: Run, frame: pd.DataFrame) -> str:
    if not run.study:
        return "Results of each detector, in percent"
    detectors = frame.detector.iloc[0] if frame.detector.nunique() == 1 else "each detector"
    return f"Results of {detectors} before and after fine-tuning on {joined(run.study['on'])}, in percent"


def _caption(run: Run, frame: pd.DataFrame, intervals: bool) -> Iterator[str]:
    if run.study:
        if training := run.study["training"]:
            yield f"Training uses {joined(training['conditions'])} audio of {training['dataset']}."
        for method in frame.training[frame.training != BASE].unique():
            own = (row["detector"] for row in run.results if row["training"] == method)
            efforts = (
                dict.fromkeys(_effort(training["detectors"].get(name, {})) for name in own)
                if training
                else {}
            )
            effort = f" ({' or '.join(efforts)})" if any(efforts) else ""
            yield f"{method.capitalize()} {METHODS[method]}{effort}."
        if (seeds := frame.seeds[~frame.training.isin([BASE, RECALIBRATED])].max()) > 1:
            yield f"Fine-tuned rows are the mean of {seeds} seeds."
    yield describe_clips(run)
    if (frame.role == "seen").any():
        yield "A seen generator is in the detector's earlier training data."
    yield "Fake is the positive class."
    yield "The best value in each block is bold."
    if intervals:
        is_mean = (frame.seeds * frame.generators > 1).any()
        yield "Ranges are 95% intervals" + (
            "; a mean has the mean of its parts' intervals." if is_mean else "."
        )


def _effort(trained: Mapping[str, int]) -> str:
    clips = "{n_real:,} real and {n_fake:,} fake clips".format(**trained) if "n_real" in trained else ""
    steps = f"{counted(trained['steps'], 'step')} of {trained['batch_size']}" if "steps" in trained else ""
    return ", ".join(filter(None, [clips, steps]))


def _to_latex(table: Table, layout: _Layout) -> str:
    numbers = [each for each in table.columns if each.is_number]
    alignment = "l" * len(layout.names) + "r" * len(numbers) + "@{}"
    kind, tabular, settings = "table*", "tabular", "{@{}" + alignment + "}"
    if layout.is_narrow:
        kind, tabular, settings = (
            "table",
            "tabular*",
            r"{\linewidth}{@{\extracolsep{\fill}}" + alignment + "}",
        )
    # The thresholds and the limits, which an export adds, go under the table.
    footnote = table.note.removeprefix(layout.caption).strip()
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, body in enumerate(_floats(table, layout, numbers)):
        caption = f"{table.title}, continued." if number else f"{table.title}. {layout.caption}"
        lines += [
            rf"\begin{{{kind}}}[tp]",
            r"\centering\small" + r"\setlength{\tabcolsep}{2pt}" * layout.is_narrow,
            rf"\caption{{{escape_latex(caption)}}}",
            rf"\label{{{table.label}{f'-{number + 1}' if number else ''}}}",
            r"\smallskip",
            rf"\begin{{{tabular}}}{settings}",
            r"\toprule",
            " & ".join(each.title for each in (*layout.names, *numbers)) + r" \\",
            *body,
            r"\bottomrule",
            rf"\end{{{tabular}}}",
        ]
        if footnote and not number:
            lines.append(rf"\par\smallskip\raggedright {escape_latex(footnote)}")
        lines.append(rf"\end{{{kind}}}")
    return "\n".join([*lines, ""])


def _floats(table: Table, layout: _Layout, numbers: Sequence[Column]) -> list[list[str]]:
    """A float cannot break across pages, so a long table is divided: by condition, and then by block."""
    text = len(table.title + table.note) / _CHARACTERS_IN_A_COLUMN / (1 if layout.is_narrow else 2)
    room = max(_LINES_ON_A_PAGE - text, _LINES_ON_A_PAGE / 3)
    entries = [_lines(row, layout.names, numbers) for row in range(len(table))]
    is_long = sum(map(len, entries)) + _HEADING * len(set(layout.headings)) > room
    floats: list[list[str]] = []
    used = room
    for heading, block in groupby(range(len(table)), layout.headings.__getitem__):
        rows, width = list(block), len(layout.names) + len(numbers)
        opening = r"\midrule" + _across(width, rf"\emph{{{escape_latex(heading)}}}") + r" \\"
        is_new_condition = layout.conditions[rows[0]] != layout.conditions[rows[0] - 1]
        size = _HEADING + sum(len(entries[row]) for row in rows)
        if used + size > room or (is_long and is_new_condition):
            used = room
        for row in rows:
            if is_full := used + len(entries[row]) > room:
                floats.append([])
                used = 0
            if is_full or row == rows[0]:
                floats[-1].append(opening)
                used += _HEADING
            floats[-1] += entries[row]
            used += len(entries[row])
    return floats


def _lines(row: int, names: Sequence[Column], numbers: Sequence[Column]) -> list[str]:
    """A row, with a line above it for a long name and one below it for its intervals."""
    first, *others = (escape_latex(each.texts[row]) for each in names)
    figures = [rf"\textbf{{{each.texts[row]}}}" if each.bold[row] else each.texts[row] for each in numbers]
    lines = [[first, *others, *figures]]
    if len(names[0].texts[row]) > _LONGEST_NAME:
        lines = [[_across(len(names) + len(numbers), first)], ["", *others, *figures]]
    if numbers[0].asides:
        ranges = [rf"\footnotesize {escape_latex(each.asides[row])}" for each in numbers]
        lines.append([""] * len(names) + ranges)
    return [" & ".join(cells) + r" \\" for cells in lines]


def _across(columns: int, text: str) -> str:
    return rf"\multicolumn{{{columns}}}{{@{{}}l@{{}}}}{{{text}}}"
