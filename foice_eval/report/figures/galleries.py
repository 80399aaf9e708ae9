"""A run's charts. No panel mixes datasets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...results.records import ResultRow
from ...results.rows import ALL_GENERATORS, SYSTEM, plain_condition
from ...results.runs import RunData
from ...results.slices import FEWEST_CLIPS
from ..colours import LIGHT
from ..tables.notes import beside_eer, thresholds_in_full
from ..terms import terms
from .det import generator_det_curves, pooled_det_curves
from .drawing import GREY, INK, Gallery, Panel, Pens, label
from .overview import before_and_after, comparison
from .panels import FEW_GENERATORS, generator_count, panel_caption

_MOST_DOT_ROWS = 60
_SCALES = {"probability": "Probability", "log_probability": "Log-probability", "log_odds": "Log-odds"}


def main_galleries(run: RunData) -> list[Gallery]:
    """The one picture that follows the opening sentences, with the run's terms spelled out."""
    return [replace(_galleries(run)[0], terms=terms(run))]


def further_galleries(run: RunData) -> list[Gallery]:
    return _galleries(run)[1:]


def _galleries(run: RunData) -> list[Gallery]:
    """The most telling first. Nothing is drawn until it is asked for."""
    overview = [comparison(run)] if len(run.pooled) > 1 else []
    if run.study and run.study["cells"]:
        overview = [before_and_after(run, run.study["cells"])]
    details = [_distributions(run), pooled_det_curves(run), generator_det_curves(run), _snr_sweep(run)]
    return [each for each in (*overview, *_eer_by_generator(run), *details) if each.panels]


def _eer_by_generator(run: RunData) -> tuple[Gallery, Gallery]:
    """In the first condition of each dataset, and in the others."""
    parts: dict[str, dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in run.results:
        if row["eer"] is not None:
            parts[row["dataset"]][row["condition"]].append(row)
    first, others = [], []
    for dataset, conditions in parts.items():
        if generator_count(run, dataset) > 1:
            panels = [_dots(panel_caption(run, dataset, name), rows) for name, rows in conditions.items()]
            first += panels[:1]
            others += panels[1:]
    explanation = (
        "Each generator against all the real clips, the hardest at the top. Bars are 95 % intervals, and "
        f"50 is chance. A hollow mark has fewer than {FEWEST_CLIPS} clips of a class. Counts of fakes are in "
        f"brackets. {beside_eer(run, run.pooled)}"
    )
    title = "EER by generator"
    return (
        Gallery("eer-by-generator", title, explanation, first, has_dots=True),
        Gallery("eer-by-generator-more", f"{title}, in other conditions", explanation, others, has_dots=True),
    )


def _dots(caption: str, rows: Sequence[ResultRow]) -> Panel:
    by_generator = defaultdict(list)
    for row in rows:
        by_generator[row["generator"]].append(row)
    ranked = sorted(by_generator.values(), key=lambda own: -fmean(row["eer"] or 0 for row in own))
    shown, detectors = ranked[:_MOST_DOT_ROWS], list(dict.fromkeys(row["detector"] for row in rows))
    if len(shown) < len(ranked):
        caption = f"{caption} (the hardest {len(shown)} of {len(ranked)})".strip()
    offsets = dict(zip(detectors, np.linspace(-0.45, 0.45, len(detectors) + 2)[1:-1], strict=True))

    def draw(axes: Axes, pens: Pens) -> None:
        for place, own in enumerate(shown):
            if place % 2 == 0:
                axes.axhspan(place - 0.5, place + 0.5, color=LIGHT["stripe"], linewidth=0, zorder=0)
            for row in own:
                if pen := pens.get(row["detector"]):
                    y, ends = place + offsets[row["detector"]], np.array(row["eer_interval"] or (0, 1))
                    is_small = min(row["n_real"], row["n_fake"]) < FEWEST_CLIPS
                    axes.plot(100 * ends, [y, y], color=pen.colour, linewidth=0.7, alpha=0.45)
                    style: Any = {
                        "color": pen.colour,
                        "markerfacecolor": LIGHT["paper"] if is_small else pen.colour,
                    }
                    axes.plot(100 * (row["eer"] or 0), y, pen.marker, markersize=3.6, clip_on=False, **style)
        names = [f"{label(own[0]['generator'], 28)} ({own[0]['n_fake']:,})" for own in shown]
        axes.set_yticks(range(len(shown)), names, fontsize=7.5)
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labeltop=len(shown) > 20)
        axes.set(xlabel="EER %", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
        axes.grid(axis="x")

    row_height = 0.145 if len(shown) > 20 else 0.16 + 0.04 * min(len(detectors), 8)
    return Panel(caption, detectors, draw, (4.6, 0.7 + row_height * len(shown)))


def _distributions(run: RunData) -> Gallery:
    # One range for all of a detector's panels, so that a shift between them shows.
    ranges = run.scores.groupby("detector").score.quantile(np.array([0.001, 0.999]))
    systems, panels = run.scores.groupby(SYSTEM), []
    for row in run.pooled:
        clips = systems.get_group((row["detector"], row["dataset"], row["condition"]))
        fakes = clips[clips.label == 1]
        if generator_count(run, row["dataset"]) > FEW_GENERATORS:
            fakes = fakes.assign(generator="all fakes")
        lines = {str(name): scores for name, scores in fakes.groupby("generator").score}
        draw = partial(_draw_distribution, row, clips.score[clips.label == 0], lines, ranges[row["detector"]])
        panels.append(
            Panel(panel_caption(run, row["dataset"], row["detector"], row["condition"]), list(lines), draw)
        )
    explanation = (
        "Real clips are shaded grey. Clips right of the upright line are called fake. It is "
        f"{thresholds_in_full(run, run.pooled)}."
    )
    return Gallery("scores", "Score distributions", explanation, panels)


def _draw_distribution(
    row: ResultRow,
    real: pd.Series,
    fakes: Mapping[str, pd.Series],
    extremes: pd.Series,
    axes: Axes,
    pens: Pens,
) -> None:
    fewest = min(len(scores) for scores in (real, *fakes.values()))
    edges = np.histogram_bin_edges([*extremes, row["threshold"]], int(np.clip(2 * np.sqrt(fewest), 16, 50)))

    def shares(scores: pd.Series) -> Any:
        return 100 * np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / max(len(scores), 1)

    axes.stairs(shares(real), edges, fill=True, color=GREY)
    for name, scores in fakes.items():
        if name in pens:
            pens[name].plot(axes, np.repeat(edges, 2), [0, *np.repeat(shares(scores), 2), 0])
    axes.axvline(row["threshold"], color=INK, linewidth=0.8)
    axes.set(xlabel=f"{_SCALES[row['score_type']]} of fake", ylabel="Share of clips %", ylim=(0, None))


def _snr_sweep(run: RunData) -> Gallery:
    conditions = {each["name"]: each["conditions"] for each in run.provenance.get("datasets", [])}
    many = {name for name in conditions if generator_count(run, name) > FEW_GENERATORS}
    rows = [row for row in run.results if row["dataset"] not in many]
    sweeps: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for row in (*rows, *(row for row in run.pooled if row["dataset"] in many)):
        condition = plain_condition(row)
        settings = conditions.get(row["dataset"], {}).get(condition, {})
        if "snr_db" in settings and condition != settings["kind"] and row["eer"] is not None:
            generator = "all generators" if row["generator"] == ALL_GENERATORS else row["generator"]
            caption = panel_caption(run, row["dataset"], generator, settings["kind"])
            sweeps[caption][row["detector"]].append((settings["snr_db"], 100 * row["eer"]))
    panels = [Panel(caption, list(lines), partial(_draw_sweep, lines)) for caption, lines in sweeps.items()]
    return Gallery(
        "eer-against-snr",
        "EER against SNR",
        f"A lower signal-to-noise ratio means louder noise. {beside_eer(run, run.pooled)}",
        panels,
    )


def _draw_sweep(lines: Mapping[str, list[tuple[float, float]]], axes: Axes, pens: Pens) -> None:
    for name, points in lines.items():
        if name in pens:
            pens[name].plot(
                axes, *zip(*sorted(points), strict=True), marker="o", markersize=3.5, clip_on=False
            )
    axes.set(xlabel="SNR, dB", ylabel="EER %", ylim=(0, None))
    axes.grid()
