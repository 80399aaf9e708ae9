"""The table that a paper would print: a row for each detector and method, in a block for each test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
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
_MOST_GENERATORS = 4  # more are averaged within their role
_LINES_IN_A_FLOAT = 40  # with the caption, that fills a page


def paper_table(run: Run, intervals: bool = False) -> Table:
    frame = _rows(run)
    digits, blocks = decimals(run), frame.groupby("block", sort=False)
    columns = [column(frame, key) for key in ("condition", "dataset") if varies(run, key)]
    columns += [column(frame, "generator"), column(frame, "role"), column(frame, "detector")]
    columns += [column(frame, "training", title="Method")] if run.study else []
    for rate, title in _TITLES.items():
        shown = (100 * frame[rate]).round(digits).groupby(frame.block)
        best, worst = (
            shown.transform(each) for each in (("min", "max") if rate in _ERRORS else ("max", "min"))
        )
        is_best = ((100 * frame[rate]).round(digits) == best) & (best != worst)
        own = replace(column(frame, rate, digits, title), bold=is_best.tolist())
        columns.append(with_intervals(own, frame, rate, digits) if intervals else own)
    is_narrow = bool(run.study) and frame.detector.nunique() == 1 and not intervals
    headings = {block: _heading(run, rows) for block, rows in blocks}
    return Table(
        _title(run, frame),
        frame.drop(columns="block"),
        [each for each in columns if any(each.texts)],
        " ".join(filter(None, _caption(run, frame, intervals))),
        "tab:" + ("fine-tuning" if run.study else "detectors") + "-intervals" * intervals,
        partial(
            _to_latex,
            headings=frame.block.map(headings).tolist(),
            names=_names(run, frame),
            is_narrow=is_narrow,
        ),
    )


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


def _to_latex(table: Table, headings: Sequence[str], names: Sequence[Column], is_narrow: bool) -> str:
    """One column of a two-column page if it fits, or else both. A long table makes several floats."""
    numbers = [each for each in table.columns if each.is_number]
    width, kind = len(names) + len(numbers), "table" if is_narrow else "table*"
    floats: list[list[str]] = [[]]
    for heading, rows in groupby(range(len(table)), headings.__getitem__):
        span = r"p{\linewidth}" if is_narrow else "l"
        opening = (
            rf"\midrule\multicolumn{{{width}}}{{@{{}}{span}@{{}}}}{{\emph{{{escape_latex(heading)}}}}} \\"
        )
        entries = [_lines(row, names, numbers) for row in rows]
        size = 1 + sum(map(len, entries))
        if floats[-1] and len(floats[-1]) + size > _LINES_IN_A_FLOAT:
            floats.append([])
        floats[-1].append(opening)
        for entry in entries:
            if len(floats[-1]) + len(entry) > _LINES_IN_A_FLOAT:
                floats.append([opening])
            floats[-1] += entry
    alignment = "l" * len(names) + "r" * len(numbers)
    begin, end = rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\end{tabular}"
    if is_narrow:
        begin = rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{alignment}@{{}}}}"
        begin, end = r"\setlength{\tabcolsep}{2pt}" + begin, r"\end{tabular*}"
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, body in enumerate(floats):
        caption = f"{table.title}, continued." if number else f"{table.title}. {table.note}"
        lines += [
            rf"\begin{{{kind}}}[tp]",
            r"\centering\small",
            rf"\caption{{{escape_latex(caption)}}}",
            rf"\label{{{table.label}{f'-{number + 1}' if number else ''}}}",
            r"\smallskip",
            begin,
            r"\toprule",
            " & ".join(each.title for each in (*names, *numbers)) + r" \\",
            *body,
            r"\bottomrule",
            end,
            rf"\end{{{kind}}}",
        ]
    return "\n".join([*lines, ""])


def _lines(row: int, names: Sequence[Column], numbers: Sequence[Column]) -> list[str]:
    """A row, and below it its intervals if it has any."""
    figures = [rf"\textbf{{{each.texts[row]}}}" if each.bold[row] else each.texts[row] for each in numbers]
    lines = [[*(escape_latex(each.texts[row]) for each in names), *figures]]
    if numbers[0].asides:
        lines.append(
            [""] * len(names) + [rf"\footnotesize {escape_latex(each.asides[row])}" for each in numbers]
        )
    return [" & ".join(cells) + r" \\" for cells in lines]
