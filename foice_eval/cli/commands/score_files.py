"""`metrics` and `compare`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from foice_dataset.clips import Skipped
from foice_dataset.files import replacing
from foice_dataset.progress import examples, note
from foice_eer_metric import Difference, InputError

from ...results.comparison import compare_files
from ...results.records import ResultRow
from ...results.rows import ALL_GENERATORS, Measuring
from ...results.score_files import Reading, as_run, read_scores, summary
from ...text import percent
from ..results import show_results
from ..terminal import say, show_json, show_table
from . import taken


def metrics(
    scores: Path,
    json: bool = False,
    report: Path | None = None,
    threshold: float | None = None,
    **options: Any,
) -> None:
    file = read_scores(scores, _reading(options), threshold)
    measuring = Measuring(**options)
    run = as_run(file, measuring)
    if report:
        from ...report.page import render

        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report is {report}; expected a file name that ends in .html.")
        with replacing(report) as scratch:
            scratch.write_text(render(run), "utf-8")
        note(f"Report: {report}")
    if json:
        figures = summary(file, run, measuring)
        _warn(figures["warnings"], run.skipped)
        show_json(figures)
    else:
        _warn([warning for row in run.results for warning in row["warnings"]], run.skipped)
        _show_metrics(run.results, run.provenance["notice"])


def compare(a: Path, b: Path, json: bool = False, **options: Any) -> None:
    compared = compare_files(a, b, _reading(options), **options)
    _warn([], compared["skipped"])
    if json:
        show_json(compared)
    else:
        _show_comparison(compared)


def _reading(options: dict[str, Any]) -> Reading:
    return Reading(**taken(options, *(field.name for field in fields(Reading))))


def _warn(warnings: Sequence[str], skipped: Sequence[Skipped]) -> None:
    by_reason = defaultdict(list)
    for clip in skipped:
        by_reason[clip["reason"]].append(clip["id"])
    left_out = [f"Left out {len(ids)} id(s) {reason}: {examples(ids)}." for reason, ids in by_reason.items()]
    for message in (*dict.fromkeys(warnings), *left_out):
        note(f"Warning: {message}")


def _show_metrics(rows: Sequence[ResultRow], notice: str | None) -> None:
    show_results(rows)
    if notice:
        say(notice)
    if len({(row["detector"], row["condition"]) for row in rows}) > 1:
        return
    pooled: Mapping[str, Any] = rows[0]
    say(f"\n{pooled['n_real']} real and {pooled['n_fake']} fake clips, as {pooled['score_type']}.")
    titles = {
        "auc": "AUC",
        "miss_rate": f"Miss rate at {100 * pooled['false_alarm_rate']:g} % false alarms",
        "min_dcf": "minDCF",
        "act_dcf": "actDCF",
        "cllr": "Cllr",
    }
    for key, title in titles.items():
        scale, unit = (100, " %") if key in ("auc", "miss_rate") else (1, "")
        ends = " to ".join(f"{scale * end:.4g}" for end in pooled.get(f"{key}_interval") or ())
        if pooled[key] is None:
            say(f"{title}: undefined, because {pooled['undefined'][key]}")
        else:
            say(f"{title}: {scale * pooled[key]:.4g}{unit}" + (f" ({ends})" if ends else ""))


def _show_comparison(compared: dict[str, Any]) -> None:
    rows = compared["comparisons"]
    if "eer" in compared and len(rows) > 1:
        rows = [{**rows[0], **compared, "generator": ALL_GENERATORS}, *rows]
    lines = [
        [row["a"], row["b"], row["generator"], row["condition"], *_difference(row.get("eer"))] for row in rows
    ]
    show_table(
        ["A", "B", "Generator", "Condition", "EER A %", "EER B %", "B - A", "95 % interval", "p"], lines, 4
    )
    units = " or ".join(sorted({row["resampled"] for row in rows}))
    say(f"Paired, resampling {units}; p is not adjusted across rows.")
    if "eer" in compared:
        lower = "B" if compared["difference"] < 0 else "A"
        is_clear = compared["p_value"] < 0.05
        say(
            f"{lower} has the lower EER, beyond noise."
            if is_clear
            else "The difference in EER is within noise."
        )


def _difference(change: Difference | None) -> list[str]:
    if change is None:
        return ["n/a"] * 5
    interval = " to ".join(percent(end, 2, "+") for end in change["interval"])
    p_value = "<0.001" if change["p_value"] < 0.001 else f"{change['p_value']:.3f}"
    return [
        percent(change["a"], 2),
        percent(change["b"], 2),
        percent(change["difference"], 2, "+"),
        interval,
        p_value,
    ]
