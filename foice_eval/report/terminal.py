"""Text, tables and JSON on standard output. A result fits one screen, and ends with its finding."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from foice_dataset.support import processes
from foice_dataset.support.files import to_json
from foice_dataset.support.progress import note, printable
from foice_eer_metric import Difference

from ..results.comparing.study import RECALIBRATED
from ..results.rows import SYSTEM
from ..results.run import Run
from ..text import counted, percent, share
from .opening import Opening, open_with
from .tables.builders import build_table
from .tables.table import Table
from .wording import Row, describe_problem, describe_skipped, describe_test, limits, problems_of

_SCREEN = (100, 24)  # columns and lines, where the output is not a terminal
_FEWEST_ROWS = 3
_MOST_FINDINGS = 2  # beside the main one
_COSTS = {"auc": "AUC", "min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr", "min_cllr": "min Cllr"}
_SHORT_TITLES = {"Accuracy": "Acc.", "Precision": "Prec.", "Recall": "Rec."}
_SIGNIFICANCE = 0.05


def say(text: str) -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    print(to_json(value), end="")


def show_table(titles: Sequence[str], lines: Sequence[Sequence[str]], names: int) -> None:
    """The first `names` columns are text and the rest are numbers."""
    say("\n".join(_align([titles, *lines], names)))


def show_run(run: Run, report: Path | None = None) -> None:
    """Of several processes, only the first speaks."""
    if processes.rank() != 0:
        return
    opening = open_with(run)
    foot = [*_wrap([describe_test(run)]), *_wrap(limits(run, advise=True), "- ")]
    foot += [f"Report: {report.resolve()}"] if report else []
    also = opening.also
    if report and len(also) > _MOST_FINDINGS:
        rest = counted(len(also) - _MOST_FINDINGS, "more finding")
        also = [*also[:_MOST_FINDINGS], f"The report has {rest}."]
    foot += ["", *_wrap([" ".join(also), opening.sentence])]
    tables = _tables(run, opening, _room(foot))
    _show(run.provenance.get("reading", []), [*tables, *foot])


def show_limits(run: Run) -> None:
    """On standard error, beside JSON on standard output."""
    if processes.rank() == 0:
        for line in (*run.provenance.get("reading", []), *limits(run, advise=True)):
            note(line)


def _tables(run: Run, opening: Opening, room: int) -> list[str]:
    """The question that was asked comes first when room is short."""
    pooled = build_table(run, "pooled")
    columns = [
        replace(each, title=_SHORT_TITLES.get(title := each.title.removesuffix(" %"), title))
        for each in pooled.columns
        if each.title not in ("Real", "Fake") and set(each.texts) != {"n/a"}
    ]
    overall = [*_lines(Table(f"{pooled.title}, in percent", pooled.frame, columns)), *_costs(run), ""]
    if not (picture := opening.picture) or (opening.subject in SYSTEM and len(overall) <= room):
        return overall
    if run.study:
        return [*_study_lines(picture, room - 1), ""]
    overall = overall if len(run.pooled) == 1 or len(overall) + len(picture) + 3 <= room else []
    picture = open_with(run, max(room - len(overall) - 3, _FEWEST_ROWS)).picture or picture
    return [*overall, *_lines(picture), ""]


def _study_lines(picture: Table, room: int) -> list[str]:
    """Where room is short, the rows of recalibration alone are left to the report."""
    methods, *changes = picture.columns
    title = f"{picture.title}; an unmarked change could be chance"
    lines = _lines(Table(title, picture.frame, [replace(methods, asides=()), *changes]))
    if len(lines) <= room:
        return lines
    rows = zip(lines[-len(picture) :], picture.frame.training, strict=True)
    return [*lines[: -len(picture)], *(line for line, method in rows if method != RECALIBRATED)]


def _lines(table: Table) -> list[str]:
    groups = [[each.group for each in table.columns]] if any(each.group for each in table.columns) else []
    titles = [each.title for each in table.columns]
    # Not every terminal's encoding has the arrow.
    cells = [[cell.replace("\u2192", "to") for cell in line] for line in table.lines()]
    return [
        ". ".join(filter(None, (table.title, table.note))),
        *_align([*groups, titles, *cells], table.name_count),
    ]


def _costs(run: Run) -> list[str]:
    """What papers give beside the EER. With several rows, the report and the JSON have them."""
    row: Row = run.pooled[0]
    if len(run.pooled) > 1:
        return []
    said = [f"{title} {row[key]:.4g}" for key, title in _COSTS.items() if row[key] is not None]
    is_resolved = all(each.code != "few_real_clips" for each in problems_of(row))
    if run.provenance.get("asked_rate") and is_resolved and row["miss_rate"] is not None:
        said.append(
            f"{share(row['miss_rate'])} missed fakes at {share(row['false_alarm_rate'])} false alarms"
        )
    return _wrap([", ".join(said)])


def show_comparison(compared: Mapping[str, Any]) -> None:
    """All generators together, then those that differ most, as far as there is room."""
    pooled, rows = compared["pooled"], compared["comparisons"]
    units = " or ".join(sorted({row["resampled"] for row in pooled}))
    foot = _wrap([f"The test is paired and resamples {units}. A row's p is not adjusted for the other rows."])
    foot += [*_wrap(_comparison_limits(compared), "- "), "", *_wrap([_comparison_finding(pooled)])]
    ranked = sorted(rows, key=lambda row: -abs(row["eer"]["difference"]) if "eer" in row else 0)
    rows = [*pooled, *ranked] if len(rows) > len(pooled) else pooled
    shown = rows[: max(_room(foot) - 3, _FEWEST_ROWS)]
    varying = [key for key in ("dataset", "condition", "generator") if len({row[key] for row in rows}) > 1]
    names = ["a", "b", *varying]
    lines = [[*(row[key] for key in names), *_difference(row.get("eer"))] for row in shown]
    titles = [*map(str.capitalize, names), "EER A %", "EER B %", "B - A", "95% interval", "p"]
    table = _align([titles, *lines], len(names))
    if len(shown) < len(rows):
        table.append(f"The JSON has {counted(len(rows) - len(shown), 'more row')}.")
    _show(compared["reading"], [*table, "", *foot])


def _comparison_limits(compared: Row) -> list[str]:
    """Only the EER is shown, so what concerns a threshold is left to the JSON."""
    problems = [each for owner in (compared, *compared["pooled"]) for each in problems_of(owner)]
    said = [
        ": ".join(filter(None, [each.data.get("file"), describe_problem(each)]))
        for each in problems
        if each.code not in ("unknown_scale", "one_sided")
    ]
    return [*dict.fromkeys(said), describe_skipped(compared["skipped"])]


def _difference(change: Difference | None) -> list[str]:
    if change is None:
        return ["n/a"] * 5
    interval = " to ".join(percent(end, 2, "+") for end in change["interval"] or ()) or "n/a"
    p_value = "<0.001" if change["p_value"] < 0.001 else f"{change['p_value']:.3f}"
    figures = [percent(change["a"], 2), percent(change["b"], 2), percent(change["difference"], 2, "+")]
    return [*figures, interval, p_value]


def _comparison_finding(pooled: Sequence[Row]) -> str:
    if not (eers := [row["eer"] for row in pooled if "eer" in row]):
        return "There is no EER to compare, because the clips are all of one class."
    if all(each["interval"] is None for each in eers):
        return "There are too few clips or speakers to test the difference in EER."
    clear = [each for each in eers if each["p_value"] * len(eers) < _SIGNIFICANCE]  # Bonferroni
    if len(pooled) > 1:
        wins = sum(each["difference"] > 0 for each in clear)
        return (
            f"Of {counted(len(eers), 'comparison')} with all generators together, A has a clearly lower EER "
            f"in {wins} and B in {len(clear) - wins}, allowing for their number."
        )
    (low, better), (high, worse) = sorted(
        (eers[0][side], f"{pooled[0][side]} ({side.upper()})") for side in "ab"
    )
    if low == high:
        return f"{better} and {worse} have the same EER ({share(low, 2)})."
    claim = "is clearly better" if clear else "is not clearly better"
    return f"{better} {claim} than {worse}: its EER is {share(low, 2)}, against {share(high, 2)}."


def _show(reading: Sequence[str], result: Sequence[str]) -> None:
    say("\n".join([*_wrap(reading), "", *result] if reading else result))


def _room(foot: Sequence[str]) -> int:
    """The lines that are left for tables. How the files were read may scroll away, but the prompt may not."""
    return shutil.get_terminal_size(_SCREEN).lines - 1 - len(foot)


def _wrap(paragraphs: Iterable[str], bullet: str = "") -> list[str]:
    width = min(shutil.get_terminal_size(_SCREEN).columns, _SCREEN[0])
    wrapper = textwrap.TextWrapper(width, bullet, " " * len(bullet), break_on_hyphens=False)
    return [line for each in paragraphs for line in wrapper.wrap(printable(each))]


def _align(lines: Sequence[Sequence[str]], names: int) -> list[str]:
    """A long line is better than a figure cut short."""
    columns = [list(map(printable, cells)) for cells in zip(*lines, strict=True)]
    for at, cells in enumerate(columns):
        width = max(map(cell_len, cells))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in cells]
        cells[:] = [cell + gap if at < names else gap + cell for cell, gap in gaps]
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
