"""Results as text for the terminal."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from foice_dataset.files import to_json
from foice_dataset.progress import examples, note, printable

from ..report.tables import percent, results_table
from ..results import ALL_GENERATORS

if TYPE_CHECKING:
    from foice_dataset.built import BuiltDataset

    from ..runs import Run


def say(text: str) -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    print(to_json(value), end="")


def warn(doubts: Sequence[str], skipped: Sequence[dict[str, str]]) -> None:
    by_reason = defaultdict(list)
    for clip in skipped:
        by_reason[clip["reason"]].append(clip["id"])
    left_out = [f"Left out {len(ids)} id(s) {reason}: {examples(ids)}." for reason, ids in by_reason.items()]
    for message in (*dict.fromkeys(doubts), *left_out):
        note(f"Warning: {message}")


def show_table(titles: Sequence[str], lines: Sequence[Sequence[str]], names: int) -> None:
    """The first `names` columns are text and the rest are numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(titles):
        table.add_column(Text(printable(title)), justify="left" if index < names else "right")
    for line in lines:
        table.add_row(*(Text(printable(cell)) for cell in line))
    Console(width=10_000).print(table)  # a long line is better than a figure cut short


def show_results(rows: Sequence[dict[str, Any]]) -> None:
    table = results_table(rows)
    show_table(table.titles, table.lines(), len(table.name_titles))
    say(table.note)


def show_run(run: "Run", out: Path) -> None:
    from ..report.conclusion import cautions, conclusion

    show_results(run.results)
    for paragraph in (*conclusion(run), *cautions(run), f"Report: {(out / 'report.html').resolve()}"):
        say(f"\n{paragraph}")


def show_dataset(dataset: "BuiltDataset") -> None:
    lines = [[generator, *map(str, counts)] for generator, counts in dataset.clip_counts().items()]
    show_table(["Clips", *dataset.splits], lines, 1)
    say(f"Built {dataset.folder} in {', '.join(dataset.conditions)}. Skipped {len(dataset.skipped)} clip(s).")
    say(dataset.notice or "Check it for shortcuts with `foice audit`.")


def show_audit(audit: dict[str, Any]) -> None:
    if cues := audit["cue_eer"]:
        lines = [[generator, *map(percent, eers.values())] for generator, eers in cues.items()]
        show_table(["EER % from one cue", *next(iter(cues.values()))], lines, 1)
    say(
        "\n".join(f"- {finding['message']}" for finding in audit["findings"])
        or "No shortcut or leak was found."
    )


def show_recording(result: dict[str, Any]) -> None:
    score = "" if result["score"] is None else f" (log-odds of fake {result['score']:+.2f})"
    say(f"{result['file']}: {result['verdict']}{score}")
    for window in result["windows"] if len(result["windows"]) > 1 else ():
        called = " fake" if window["score"] is not None and window["score"] >= result["threshold"] else ""
        value = "no speech" if window["score"] is None else f"{window['score']:+7.2f}{called}"
        say(f"  {window['start']:7.1f} to {window['end']:7.1f} s  {value}")


def show_metrics(rows: Sequence[dict[str, Any]], notice: str | None) -> None:
    show_results(rows)
    if notice:
        say(notice)
    if len({(row["detector"], row["condition"]) for row in rows}) > 1:
        return
    pooled = rows[0]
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


def show_comparison(compared: dict[str, Any]) -> None:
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


def _difference(change: dict[str, Any] | None) -> list[str]:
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
