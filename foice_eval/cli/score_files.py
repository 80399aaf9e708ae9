"""The results of `metrics` and `compare` as text for the terminal."""

from collections.abc import Mapping
from typing import Any

from foice_eer_metric import Difference

from ..results.records import ResultRow
from ..results.runs import RunData
from ..results.score_files.scales import Scale
from ..text import percent
from .results import show_results, show_slices
from .terminal import say, show_table

_FIGURES = {"auc": "AUC", "min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr", "min_cllr": "min Cllr"}


def show_metrics(run: RunData, scale: Scale) -> None:
    show_results(run)
    if scale.higher_is == "real":
        say(
            f"The scores were turned round, so that threshold is on {scale.of_thresholds}. On the file's own "
            f"scale, a score at or below {scale.printed(run.pooled[0]['threshold'])} is called fake."
        )
    show_slices(run)
    if len(run.pooled) == 1:
        _show_figures(run.pooled[0])
    _show_operating_points(run.pooled, scale)
    if run.provenance["notice"]:
        say(run.provenance["notice"])


def _show_figures(pooled: Mapping[str, Any]) -> None:
    say("")
    for key, title in _FIGURES.items():
        factor, unit = (100, " %") if key == "auc" else (1, "")
        ends = " to ".join(f"{factor * end:.4g}" for end in pooled.get(f"{key}_interval") or ())
        if pooled[key] is None:
            say(f"{title}: undefined, because {pooled['undefined'][key]}")
        else:
            say(f"{title}: {factor * pooled[key]:.4g}{unit}" + (f" ({ends})" if ends else ""))


def _show_operating_points(pooled: list[ResultRow], scale: Scale) -> None:
    """With several detectors, datasets or conditions, only the rate asked for, and each one's Cllr."""
    is_several = len(pooled) > 1
    lines = []
    for row in pooled:
        asked = row["false_alarm_rate"]
        for point in row["operating_points"]:
            is_asked = point["false_alarm_rate"] == asked
            ends = (row["miss_rate_interval"] if is_asked else None) or ()
            cells = [
                f"{100 * point['false_alarm_rate']:g}"
                + ("" if point["resolved"] else " (too few real clips)"),
                percent(point["miss_rate"], 2),
                " to ".join(percent(end, 2) for end in ends),
                scale.printed(point["threshold"]),
            ]
            if not is_several:
                lines.append(cells)
            elif is_asked:
                costs = ["n/a" if cost is None else f"{cost:.3f}" for cost in (row["cllr"], row["min_cllr"])]
                lines.append([row["detector"], row["dataset"], row["condition"], *cells, *costs])
    if not lines:
        return
    side = "above" if scale.higher_is == "fake" else "below"
    titles = ["False alarms %", "Miss rate %", "95 % interval", f"Fake at or {side}"]
    say("\nOperating points, with thresholds on the scores' own scale, as --threshold takes them")
    if is_several:
        show_table(["Detector", "Dataset", "Condition", *titles, "Cllr", "min Cllr"], lines, 4)
    else:
        show_table(titles, lines, 1)


def show_comparison(compared: Mapping[str, Any]) -> None:
    rows = compared["comparisons"]
    if len(rows) > len(compared["pooled"]):
        rows = [*compared["pooled"], *rows]
    names = {"a": "A", "b": "B", "dataset": "Dataset", "generator": "Generator", "condition": "Condition"}
    if len({row["dataset"] for row in rows}) == 1:
        del names["dataset"]
    lines = [[*(row[key] for key in names), *_difference(row.get("eer"))] for row in rows]
    show_table([*names.values(), "EER A %", "EER B %", "B - A", "95 % interval", "p"], lines, len(names))
    units = " or ".join(sorted({row["resampled"] for row in rows}))
    say(f"Paired, resampling {units}; p is not adjusted across rows.")
    if "eer" in compared:
        lower = "B" if compared["difference"] < 0 else "A"
        is_clear = compared["p_value"] < 0.05
        say(
            f"{lower} has the lower EER, and the difference is real."
            if is_clear
            else "There is no clear difference in EER."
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
