"""`evaluate`."""

from pathlib import Path
from typing import Any

import foice_eval
from foice_dataset.clips import require_split
from foice_dataset.support import processes
from foice_dataset.support.files import PREVIOUS
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from ...results.comparing.gate import GATED_RATES, Excess, Regression, excesses, regressions
from ...results.runs import RunData
from ...results.slicing import Slicing
from ...text import percent
from ...workflows.evaluation import Plan, open_datasets
from ...workflows.evaluation.appending import earlier_run, named_as_before
from ...workflows.evaluation.baseline import open_baseline
from ..results import show_run

GATE_EXIT_CODE = 3


def evaluate(out: Path, json: bool = False, baseline: Path | None = None, **options: Any) -> int:
    limits = {rate: options.pop(f"max_{rate}") for rate in GATED_RATES if f"max_{rate}" in options}
    stored = _baseline(baseline, out, options) if baseline else None
    run = foice_eval.evaluate(out=out, **options)
    show_run(run, out, json)
    if processes.rank() != 0:
        return 0
    worse, past = regressions(stored, run) if stored else [], excesses(run.results, limits)
    if baseline:
        note(
            "\n".join(map(_about_regression, worse)) or f"Nothing is significantly worse than in {baseline}."
        )
    if limits:
        note("\n".join(map(_about_excess, past)) or "Every rate is within its limit.")
    return GATE_EXIT_CODE if past or any(not each.same_scores for each in worse) else 0


def _baseline(folder: Path, out: Path, options: dict[str, Any]) -> RunData:
    if folder.resolve() in (out.resolve(), (out / PREVIOUS).resolve()):
        raise InputError(f"Writing to {out} would overwrite the baseline itself; choose another --out.")
    split = require_split(options.get("split", "test"), "--split")
    plan = Plan(split=split, slicing=Slicing.of(options.get("where")), limit=options.get("limit"))
    datasets = open_datasets(options["data"])
    if options.get("append") and (earlier := earlier_run(out)):
        datasets = named_as_before(earlier, datasets)
    return open_baseline(folder, datasets, plan)


def _about_regression(found: Regression) -> str:
    key, change, (before, now) = found.key, found.change, found.thresholds
    place = f"on {key.generator}, {key.condition}, in {key.dataset}"
    rise = f"{found.rate.upper()} rose from {change['a']:.1%} to {change['b']:.1%}"
    if found.same_scores:
        return (
            f"{key.detector} gives the baseline's scores. Only the threshold moved, "
            f"from {before:g} to {now:g}: {place}, {rise}."
        )
    moved = (
        f", with the threshold moved from {before:g} to {now:g}"
        if before != now and found.rate != "eer"
        else ""
    )
    return f"{key.detector} is worse {place}: {rise} (adjusted p = {found.p_value:.2g}){moved}."


def _about_excess(found: Excess) -> str:
    row, value = found.row, found.row[found.rate]
    figure = "undefined" if value is None else f"{percent(value)}%"
    return (
        f"{row['detector']} is past a limit on {row['generator']}, {row['condition']}, in {row['dataset']}: "
        f"{found.rate.upper()} is {figure}, and --max-{found.rate} is {found.limit:.1%}."
    )
