"""Text, tables and JSON on standard output. A result fits one screen, and ends with its finding."""

import shutil
import sys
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
from foice_eer_metric.intervals import SIGNIFICANCE
from foice_eer_metric.problems import option

from ..detectors.names import has_seen
from ..results.comparing.study import RECALIBRATED
from ..results.rows import SYSTEM
from ..results.run import Run
from ..text import capitalize, counted, percent, share
from .opening import Opening, open_with
from .tables.builders import build_table
from .tables.table import Column, Table
from .wording import (
    MEASURES,
    Row,
    describe_problem,
    describe_skipped,
    describe_test,
    describe_training_data,
    limits,
    problems_of,
)

_SCREEN = (100, 24)  # columns and lines, where the output is not a terminal
_FEWEST_ROWS = 4
_LINES_OF_FINDINGS = 4  # beside the main one, where a report has the rest
_COSTS = {"auc": "AUC", "min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr", "min_cllr": "min Cllr"}
# In the order in which they give way in a narrow window.
_SHORT_TITLES = {"Recall": "Rec.", "Precision": "Prec.", "F1": "F1", "Accuracy": "Acc."}
_SIDES = {"a": "Detector A", "b": "Detector B"}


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
    opening, head = open_with(run, sys.maxsize), _reading(run.provenance.get("reading", []))
    foot = [*_wrap([describe_test(run)]), *_wrap(limits(run, advise=True), "- ")]
    foot += [f"Report: {report.resolve()}"] if report else []
    foot += ["", *_wrap([_shorten(opening.also) if report else " ".join(opening.also), opening.sentence])]
    say("\n".join([*head, *_tables(run, opening, _room(head, foot) - 1), "", *foot]))


def show_limits(run: Run) -> None:
    """On standard error, beside JSON on standard output."""
    if processes.rank() == 0:
        for line in (*run.provenance.get("reading", []), *limits(run, advise=True)):
            note(line)


def _shorten(findings: Sequence[str]) -> str:
    kept = len(findings)
    while kept > 1 and len(_wrap([" ".join(findings[:kept])])) > _LINES_OF_FINDINGS:
        kept -= 1
    rest = [f"The report has {counted(len(findings) - kept, 'more finding')}."] if findings[kept:] else []
    return " ".join([*findings[:kept], *rest])


def _tables(run: Run, opening: Opening, room: int) -> list[str]:
    """The question that was asked comes first when room is short."""
    if opening.picture and opening.subject == "training":
        return _study_lines(opening.picture, room)
    overall = [*_pooled_lines(run), *_costs(run)]
    if not opening.picture or (opening.subject in SYSTEM and len(overall) <= room):
        return overall
    above = [*overall, ""] if len(run.pooled) == 1 or len(overall) + len(opening.picture) + 3 <= room else []
    lines = [*above, *_picture_lines(run, opening.picture, room - len(above))]
    for each in opening.further_pictures:
        if len(lines) + len(each) + 3 <= room:
            lines += ["", each.title, *_lines(each.columns, each.name_count)]
    return lines


def _picture_lines(run: Run, whole: Table, room: int) -> list[str]:
    """Rows that do not fit are listed on one line, if it can hold them."""
    picture = open_with(run, len(_first_rows(whole.lines(), room - 2))).picture or whole
    shown = picture.columns[0].flat()
    others = [f"{name} {figure}" for name, figure, *_ in whole.lines() if name not in shown]
    rest = _wrap([f"The others: {', '.join(others)}."] if others else [])
    if len(rest) > 1 or sum(bool(each.bars) for each in whole.columns) > 1:
        rest = _wrap([f"{picture.note} {option('json')} has them all."] if picture.note else [])
    return [picture.title, *_lines(picture.columns, picture.name_count), *rest]


def _pooled_lines(run: Run) -> list[str]:
    pooled = build_table(run, "pooled")
    columns = [
        replace(each, title=_SHORT_TITLES.get(title := each.title.removesuffix(" %"), title))
        for each in pooled.columns
        if each.title not in ("Real clips", "Fakes") and set(each.texts) != {"n/a"}
    ]
    for title in _SHORT_TITLES.values():
        if len(_lines(columns, pooled.name_count)[0]) > _width():
            columns = [each for each in columns if each.title != title]
    return [f"{pooled.title}, in percent", *_lines(columns, pooled.name_count)]


def _study_lines(picture: Table, room: int) -> list[str]:
    """Where room is short, recalibration alone is the first to be left to the report."""
    methods, *changes = picture.columns
    headings = ["", *(each.heading for each in changes)]
    titles = [methods.title, *(each.title if "EER" in each.title else "FRR" for each in changes)]
    # Not every terminal's encoding has the arrow.
    cells = [[cell.replace("\u2192", "to") for cell in each.flat()] for each in changes]
    rows = list(zip(methods.texts, *cells, strict=True))
    if len(rows) + 3 > room:
        rows = [row for row, name in zip(rows, picture.frame.training, strict=True) if name != RECALIBRATED]
    lines = _align([headings, titles, *_first_rows(rows, room - 3)], len(titles))
    if rest := len(rows) - len(lines[2:]):
        lines.append(f"The report has {counted(rest, 'more method')}.")
    return [f"{picture.title}; only changes marked better or worse are clear", *lines]


def _first_rows(rows: Sequence[Any], room: int) -> Sequence[Any]:
    """If some are left out, a line remains to say so."""
    return rows if len(rows) <= max(room, _FEWEST_ROWS + 1) else rows[: max(room - 1, _FEWEST_ROWS)]


def _lines(columns: Sequence[Column], names: int) -> list[str]:
    return _align(list(zip(*([each.title, *each.flat()] for each in columns), strict=True)), names)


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
    pooled, rows, head = compared["pooled"], compared["comparisons"], _reading(compared["reading"])
    # With one class there is no EER, but there is one kind of error.
    rate = next((rate for rate in MEASURES if any(row.get(rate) for row in pooled)), "eer")
    units = " or ".join(sorted({row["resampled"] for row in pooled}))
    test = f"The test is paired and resamples {units}. A row's p is not adjusted for the other rows."
    foot = [*_wrap([test]), *_wrap(_comparison_limits(compared, rate), "- ")]
    foot += ["", *_wrap([_comparison_finding(pooled, rate)])]
    ranked = sorted(rows, key=lambda row: -abs(row[rate]["difference"]) if rate in row else 0)
    rows = [*pooled, *ranked] if len(rows) > len(pooled) else pooled
    is_one_pair = len({(row["a"], row["b"]) for row in rows}) == 1
    names = [] if is_one_pair else ["a", "b"]
    names += [key for key in ("dataset", "condition", "generator") if len({row[key] for row in rows}) > 1]
    lines = [[*(_SIDES.get(key, key.capitalize()) for key in names), "A", "B", "B - A", "95% interval", "p"]]
    for row in _first_rows(rows, _room(head, foot) - 3):
        seen = " and ".join(side.upper() for side in _sides_that_saw(compared, row))
        cells = {**row, "generator": row["generator"] + (f" (seen by {seen})" if seen else "")}
        lines.append([*(cells[key] for key in names), *_difference(row.get(rate))])
    sides = f". A is {rows[0]['a']}, and B is {rows[0]['b']}." if is_one_pair else ""
    table = [f"{capitalize(MEASURES[rate])} in percent{sides}", *_align(lines, len(names))]
    if rest := len(rows) - len(lines[1:]):
        table.append(f"{option('json')} has {counted(rest, 'more row')}.")
    say("\n".join([*head, *table, "", *foot]))


def _sides_that_saw(compared: Row, row: Row) -> list[str]:
    trained = {side: compared["training_data"][row[side]] for side in "ab"}
    return [side for side, each in trained.items() if has_seen(row["generator"], **each)]


def _comparison_limits(compared: Row, rate: str) -> list[str]:
    """What concerns a threshold is left to the JSON, unless no EER is shown."""
    left_out = ("unknown_scale", "one_sided") if rate == "eer" else ()
    problems = [each for owner in (compared, *compared["pooled"]) for each in problems_of(owner)]
    said = [
        ": ".join(filter(None, [each.data.get("file"), describe_problem(each)]))
        for each in problems
        if each.code not in left_out
    ]
    rows = compared["comparisons"]
    seen = [(row[side], row["generator"]) for row in rows for side in _sides_that_saw(compared, row)]
    said += [describe_skipped(compared["skipped"]), *describe_training_data(compared["training_data"], seen)]
    return list(dict.fromkeys(said))


def _difference(change: Difference | None) -> list[str]:
    if change is None:
        return ["n/a"] * 5
    interval = " to ".join(percent(end, 2, "+") for end in change["interval"] or ()) or "n/a"
    p_value = "<0.001" if change["p_value"] < 0.001 else f"{change['p_value']:.3f}"
    figures = [percent(change["a"], 2), percent(change["b"], 2), percent(change["difference"], 2, "+")]
    return [*figures, interval, p_value]


def _comparison_finding(pooled: Sequence[Row], rate: str) -> str:
    measure = MEASURES[rate]
    if not (rows := [row for row in pooled if rate in row]):
        return "There is no EER to compare, because the clips are all of one class."
    changes = [row[rate] for row in rows]
    if all(each["interval"] is None for each in changes):
        return f"There are too few clips or speakers to test the difference in {measure}."
    clear = [each for each in changes if each["p_value"] * len(changes) < SIGNIFICANCE]  # Bonferroni
    if len(pooled) > 1:
        wins = sum(each["difference"] > 0 for each in clear)
        return (
            f"Of {counted(len(changes), 'comparison')} with all generators together, A has a clearly lower "
            f"{measure} in {wins} and B in {len(clear) - wins}, allowing for their number."
        )
    (low, better), (high, worse) = sorted(
        (changes[0][side], f"{rows[0][side]} ({side.upper()})") for side in "ab"
    )
    if low == high:
        return f"{better} and {worse} have the same {measure} ({share(low, 2)})."
    claim = "is clearly better" if clear else "is not clearly better"
    if rate != "eer":  # one error alone can be bought with the other
        claim = "makes clearly fewer such errors" if clear else "does not make clearly fewer such errors"
    return f"{better} {claim} than {worse}: its {measure} is {share(low, 2)}, against {share(high, 2)}."


def _reading(sentences: Sequence[str]) -> list[str]:
    """How the files were read, as one paragraph."""
    return [*_wrap([" ".join(sentences)]), ""] if sentences else []


def _room(head: Sequence[str], foot: Sequence[str]) -> int:
    """The lines that are left between the two, with one for the prompt."""
    return shutil.get_terminal_size(_SCREEN).lines - 1 - len(head) - len(foot)


def _width() -> int:
    return min(shutil.get_terminal_size(_SCREEN).columns, _SCREEN[0])


def _wrap(paragraphs: Iterable[str], bullet: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_width(), bullet, " " * len(bullet), break_on_hyphens=False)
    return [line for each in paragraphs for line in wrapper.wrap(printable(each))]


def _align(lines: Sequence[Sequence[str]], names: int) -> list[str]:
    """A long line is better than a figure cut short."""
    columns = [list(map(printable, cells)) for cells in zip(*lines, strict=True)]
    for at, cells in enumerate(columns):
        width = max(map(cell_len, cells))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in cells]
        cells[:] = [cell + gap if at < names else gap + cell for cell, gap in gaps]
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
