"""`metrics` and `compare`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from foice_dataset.clips import Skipped
from foice_dataset.support.files import replacing
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ...results.comparing.pairs import compare_files
from ...results.rows import Measuring
from ...results.score_files import Reading, read_scores
from ...results.score_files.summary import as_run, summary
from ...results.slicing import Slicing
from ..score_files import show_comparison, show_metrics
from ..terminal import say, show_json
from . import taken

_FOR_EACH_SIDE = ("key", "higher_is", "score_type", "columns", "key_columns", "detector", "condition")


def metrics(
    scores: Path,
    json: bool = False,
    report: Path | None = None,
    threshold: float | None = None,
    **options: Any,
) -> None:
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report is {report}; expected a file name that ends in .html.")
    slicing = Slicing.of(**taken(options, "where", "by", "cross"))
    options |= {name: ",".join(options[name]) for name in ("columns", "key_columns") if name in options}
    given = taken(options, *(field.name for field in fields(Reading)))
    reading = Reading(**given, where=slicing.where, sliced_by=[*slicing.by, *slicing.cross])
    file = read_scores(scores, reading, threshold)
    _tell(file.provenance["reading"], json)
    measuring = Measuring(**options)
    run = as_run(file, measuring, slicing)
    if report:
        from ...report.page import render

        with replacing(report) as scratch:
            scratch.write_text(render(run), "utf-8")
        note(f"Report: {report}")
    if json:
        figures = summary(file, run, measuring)
        _warn(figures["warnings"], run.skipped)
        show_json(figures)
    else:
        _warn([warning for row in (*run.pooled, *run.results) for warning in row["warnings"]], run.skipped)
        show_metrics(run, file.scale)


def compare(a: Path, b: Path | None = None, json: bool = False, **options: Any) -> None:
    where = Slicing.of(**taken(options, "where")).where
    sides = _sides(taken(options, *_FOR_EACH_SIDE))
    shared = taken(options, *(field.name for field in fields(Reading)))
    shared["threshold_remedy"] = "That does not affect the EER."
    first, second = (Reading(**side, **shared, where=where) for side in sides)
    compared = compare_files(a, b, (first, second), **options)
    _tell(compared["reading"], json)
    _warn(compared["warnings"], compared["skipped"])
    if compared["warnings"] and a.is_file() and (b or a).is_file():
        note("To set an option for one file alone, give it twice, for A and then B: --higher-is fake,real.")
    if json:
        show_json(compared)
    else:
        show_comparison(compared)


def _sides(options: dict[str, list[Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of A and of B. One that is given once is for both."""
    first, second = {}, {}
    for name, values in options.items():
        if len(values) not in (1, 2):
            raise InputError(
                f"--{name.replace('_', '-')} has {len(values)} values; expected one, or one for each side."
            )
        own = [[value] for value in values] if name in ("detector", "condition") else values
        first[name], second[name] = own[0], own[-1]
    return first, second


def _tell(reading: Sequence[str], json: bool) -> None:
    (note if json else say)("\n".join(reading))


def _warn(warnings: Sequence[str], skipped: Sequence[Skipped]) -> None:
    by_reason = defaultdict(list)
    for clip in skipped:
        by_reason[clip["reason"]].append(clip["id"])
    left_out = [f"Left out {len(ids)} id(s) {reason}: {examples(ids)}." for reason, ids in by_reason.items()]
    for message in (*dict.fromkeys(warnings), *left_out):
        note(f"Warning: {message}")
