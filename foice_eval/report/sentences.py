"""What a run shows, and what should make a reader careful, in sentences."""

from collections import defaultdict

from foice_dataset.progress import examples

from ..results.records import ResultRow
from ..results.rows import ALL_GENERATORS
from ..results.runs import RunData
from .verdict import Verdict, verdicts


def conclusion(run: RunData) -> list[Verdict] | list[str]:
    if run.study and run.study["cells"]:
        return verdicts(run.study["cells"])
    by_detector = defaultdict(list)
    for row in run.results:
        by_detector[row["detector"]].append(row)
    return [_about(detector, rows) for detector, rows in by_detector.items()]


def _about(detector: str, rows: list[ResultRow]) -> str:
    defined = sorted(
        (row for row in rows if row["eer"] is not None and row["generator"] != ALL_GENERATORS),
        key=lambda row: row["eer"] or 0,
    )
    if not defined:
        return f"{detector} has no EER here, because {rows[0]['undefined']['eer']}."
    best, worst = defined[0], defined[-1]
    pooled = [row for row in rows if row["generator"] == ALL_GENERATORS]
    overall = f"{_eer(pooled[0], ' over all generators')}. That is " if len(pooled) == 1 else ""
    if best["eer"] == worst["eer"]:
        extent = _eer(worst, " throughout" if len(defined) > 1 else None)
    else:
        extent = f"{_eer(best)} at best, and {_eer(worst)} at worst"
    return (
        f"{detector} has an EER of {overall}{extent}. "
        f"At its threshold{' there' if len(defined) > 1 else ''}, "
        f"it misses {worst['far']:.1%} of the fakes and rejects {worst['frr']:.1%} of the real clips."
    )


def _eer(row: ResultRow, where: str | None = None) -> str:
    low, high = row["eer_interval"] or (0, 1)
    generator = "the fakes" if row["generator"] == "unknown" else row["generator"]
    condition = "" if row["condition"] == "all" else f" in {row['condition']} audio"
    where = where or f" on {generator}{condition}"
    return f"{row['eer']:.1%} ({low:.1%} to {high:.1%}){where}"


def cautions(run: RunData) -> list[str]:
    found = [notice] if (notice := run.provenance.get("notice")) else []
    if run.skipped:
        found.append(
            f"{len(run.skipped)} clip(s) were skipped: {examples(clip['id'] for clip in run.skipped)}."
        )
    if run.audit and (findings := run.audit["findings"]):
        kinds = ", ".join(dict.fromkeys(finding["kind"].replace("_", " ") for finding in findings))
        found.append(
            f"The audit has {len(findings)} finding(s) ({kinds}), so these figures may flatter the detector."
        )
    warned = defaultdict(list)
    for row in run.results:
        for warning in row["warnings"]:
            warned[warning].append(f"{row['detector']} on {row['generator']}, {row['condition']}")
    return found + [
        f"{warning} ({len(where)} row(s), such as {where[0]}.)" for warning, where in warned.items()
    ]
