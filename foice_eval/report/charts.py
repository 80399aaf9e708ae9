"""A run's charts, each drawn on any axes. Colour stands for a detector, or in a study for its method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from foice_eer_metric import InputError
from foice_eer_metric.curve import SortedScores

from ..results.rows import SYSTEM, plain_condition
from ..results.run import Run
from .colours import LIGHT, detector_colours
from .drawing import Chart, Panel, label, style_axes
from .opening import open_with
from .tables.table import Table
from .wording import Row, describe_thresholds, system_name, varies

_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))  # for colour-blind readers, and print
_DET_REACH = 0.9
_FEW_GENERATORS = 6  # more get no DET curves of their own
_MOST_BARS = 60


def plot(run: Run, name: str, ax: Axes | None = None) -> Axes:
    """The whole run on one pair of axes: the user's, or else new ones of pyplot's."""
    panels: dict[str, Callable[[], Panel]] = {
        "det": partial(_det_panel, run, "", run.pooled, SYSTEM),
        "distributions": partial(distribution_panel, run, run.pooled),
        "overview": partial(_overview_panel, run),
    }
    if name not in panels:
        raise InputError(f"There is no plot {name!r}; expected one of {', '.join(panels)}.", "unknown_plot")
    panel = panels[name]()
    if ax is None:
        from matplotlib import pyplot  # which chooses a backend, and so is kept out of other uses

        _, ax = pyplot.subplots(figsize=panel.size, layout="constrained")
    panel.draw(ax)
    if panel.caption:
        ax.set_title(label(panel.caption, 80))
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def all_charts(run: Run) -> list[Chart]:
    """Nothing is drawn until it is asked for."""
    charts = [_overview(run), _generators(run), distributions(run), det(run), _det_by_generator(run)]
    return [each for each in (*charts, snr_sweep(run)) if each.panels]


def _overview(run: Run) -> Chart:
    opening, panel = open_with(run), _overview_panel(run)
    notes = [opening.sentence, opening.picture.note if opening.picture else "", describe_thresholds(run, 1)]
    return Chart("overview", panel.caption, " ".join(filter(None, notes)), [replace(panel, caption="")])


def _overview_panel(run: Run) -> Panel:
    picture = open_with(run).picture
    return _bars_panel(picture) if picture else distribution_panel(run, run.pooled, "Score distributions")


def _generators(run: Run) -> Chart:
    rows: Sequence[Row] = run.results if varies(run, "generator") else []
    ends = [end or 0 for row in rows for end in row["eer_interval"] or [row["eer"]]]
    reach, panels = max([0.01, *ends]), []
    for caption, own in _parts(run, rows, SYSTEM):
        ranked = sorted(own, key=lambda row: -row["eer"])[:_MOST_BARS]
        draw = partial(_draw_generators, run, ranked, reach)
        panels.append(Panel(caption, draw, (4.2, 0.8 + 0.17 * len(ranked))))
    note = "The hardest first, with 95% intervals."
    if len({row["generator"] for row in rows}) > _MOST_BARS:
        note += f" At most {_MOST_BARS} are drawn."
    return Chart("eer-by-generator", "EER by generator", note, panels)


def _draw_generators(run: Run, rows: Sequence[Row], reach: float, axes: Axes) -> None:
    colour = LIGHT[detector_colours(run)[rows[0]["detector"]]]
    for at, row in enumerate(rows):
        axes.plot(100 * np.array(row["eer_interval"] or [np.nan] * 2), [at, at], color=colour, alpha=0.45)
        axes.plot(100 * row["eer"], at, "o", color=colour, markersize=4, clip_on=False)
    marks = [row.get("role") or ("seen" if row["seen"] else "") for row in rows]
    names = [_marked(row["generator"], mark) for row, mark in zip(rows, marks, strict=True)]
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel="EER %", xlim=(0, 103 * reach), ylim=(len(rows) - 0.5, -0.5))
    style_axes(axes, grid="x")


def _marked(name: str, mark: str) -> str:
    return label(name, 28) + (f" ({mark})" if mark else "")


def _bars_panel(picture: Table) -> Panel:
    """Each column of bars under its title."""
    first, columns = picture.columns[0], [each for each in picture.columns if each.bars]
    marks = [""] * len(picture) if columns[0].heading else first.asides  # a method's phrase is too long
    names = list(map(_marked, first.texts, marks))
    step, reach = len(names) + 1.5, picture.longest_bar

    def draw(axes: Axes) -> None:
        for place, column in enumerate(columns):
            title = f"{column.heading}: {column.title}" if column.heading else column.title
            axes.text(
                0, place * step - 1, f" {label(title)}", va="center", fontweight="bold", fontsize="small"
            )
            for row, (bar, text) in enumerate(zip(column.bars, column.flat(), strict=True)):
                if bar:
                    y, end = place * step + row, max(bar.value, bar.before or 0)
                    axes.barh(y, 100 * (bar.before or 0), 0.8, color=LIGHT["shade"])
                    axes.barh(
                        y, 100 * bar.value, 0.7 if bar.before is None else 0.45, color=LIGHT[bar.colour]
                    )
                    axes.text(100 * (end + 0.02 * reach), y, text, va="center", fontsize="small")
        places = [place * step + row for place in range(len(columns)) for row in range(len(names))]
        axes.set_yticks(places, names * len(columns))
        axes.set(xticks=[], xlim=(0, 160 * reach), ylim=(places[-1] + 0.7, -1.7))
        style_axes(axes)
        axes.spines["bottom"].set_visible(False)

    return Panel(picture.title, draw, (5.2, 0.3 + 0.21 * step * len(columns)))


def distributions(run: Run) -> Chart:
    """A detector's conditions share one axis, so that a shift between them shows."""
    parts = _parts(run, run.pooled, ["detector"], with_eer=False)
    panels = [distribution_panel(run, rows, caption, SYSTEM[1:]) for caption, rows in parts]
    note = "A good detector puts real clips and fakes on opposite sides of its threshold."
    return Chart("distributions", "Score distributions", note, panels)


def distribution_panel(
    run: Run, rows: Sequence[Row], caption: str = "", keys: Sequence[str] = SYSTEM
) -> Panel:
    return Panel(caption, partial(_draw_distributions, run, rows, keys), (4.2, 1.3 + 0.6 * len(rows)))


def _draw_distributions(run: Run, rows: Sequence[Row], keys: Sequence[str], axes: Axes) -> None:
    """One line of histograms for each row, on the scale of the user's own scores."""
    systems = run.scores[[*SYSTEM, "label"]].assign(score=run.written_scores).groupby(SYSTEM)
    parts = [systems.get_group(tuple(row[key] for key in SYSTEM)) for row in rows]
    thresholds, colours = [run.threshold_of(row) for row in rows], detector_colours(run)
    ends = [end for clips in parts for end in clips.score.quantile([0.001, 0.999])]
    ends += [each.written for each in thresholds if each.written is not None]
    if np.ptp(ends) <= 1e-12 * max(1, *np.abs(ends)):  # constant scores leave no room for bins
        ends = [ends[0] - 0.5, ends[0] + 0.5]
    edges = np.histogram_bin_edges(ends, int(np.clip(2 * np.sqrt(min(map(len, parts))), 16, 60)))
    has_legend = not varies(run, "detector")  # otherwise fakes have several colours
    for at, (row, clips, threshold) in enumerate(zip(rows, parts, thresholds, strict=True)):
        shares = {is_fake: _shares(own.score, edges) for is_fake, own in clips.groupby("label")}
        top = 1.3 * max(each.max() for each in shares.values())
        for is_fake, own in shares.items():
            style: dict[str, Any] = {
                "facecolor": LIGHT["shade"],
                "edgecolor": LIGHT["faint"],
                "linewidth": 0.8,
            }
            if is_fake:
                style = {"color": LIGHT[colours[row["detector"]]], "alpha": 0.6}
            name = ("Fake" if is_fake else "Real") if has_legend and not at else ""
            axes.stairs(own / top - at, edges, baseline=-at, fill=True, label=name, **style)
        if threshold.written is not None:
            axes.vlines(threshold.written, -at, 0.95 - at, LIGHT["ink"], linewidth=1.2)
            if not at or threshold != thresholds[at - 1]:
                side, gap = ("right", -3) if threshold.written > edges.mean() else ("left", 3)
                text, top_of_line = f"Threshold {threshold.text}", (threshold.written, 0.95 - at)
                axes.annotate(text, top_of_line, (gap, 0), textcoords="offset points", va="top", ha=side)
    names, scale = [label(system_name(run, row, keys), 28) for row in rows], thresholds[0].scale
    axes.set_yticks(0.3 - np.arange(len(rows)), names)
    meaning = f"{scale.name.capitalize()}; higher means {scale.higher_is}"
    axes.set(xlabel=meaning if has_legend else f"{meaning}\nReal clips are outlined", ylim=(1 - len(rows), 1))
    style_axes(axes)
    axes.spines["left"].set_visible(False)


def _shares(scores: pd.Series, edges: Any) -> Any:
    return np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / len(scores)


def det(run: Run) -> Chart:
    """Detectors are compared where there are several, and otherwise conditions."""
    lines = "detector" if varies(run, "detector") else "condition"
    parts = _parts(run, run.pooled, [key for key in SYSTEM if key != lines])
    note = "The two errors at every threshold. Lower left is better, and the EER is on the diagonal."
    return Chart("det", "DET curves", note, [_det_panel(run, *part, [lines]) for part in parts])


def _det_by_generator(run: Run) -> Chart:
    is_few = 1 < len({row["generator"] for row in run.results}) <= _FEW_GENERATORS
    parts = _parts(run, run.results if is_few else [], ["dataset", "generator", "condition"])
    panels = [_det_panel(run, *part, ["detector"]) for part in parts]
    return Chart("det-by-generator", "DET curves by generator", det(run).note, panels)


def _det_panel(run: Run, caption: str, rows: Sequence[Row], keys: Sequence[str]) -> Panel:
    return Panel(caption, partial(_draw_det, run, [row for row in rows if row["eer"] is not None], keys))


def _draw_det(run: Run, rows: Sequence[Row], keys: Sequence[str], axes: Axes) -> None:
    ticks = np.array(
        [0.1, 1, 5, 20, 50, 80] if any(row["n_real"] >= 1000 for row in rows) else [1, 5, 20, 50, 80]
    )
    floor, systems = ticks[0] / 200, run.scores.groupby(SYSTEM)
    for row, pen in zip(rows, _pens(run, rows, keys), strict=True):
        clips = systems.get_group(tuple(row[key] for key in SYSTEM))
        if row not in run.pooled:
            clips = clips[(clips.label == 0) | (clips.generator == row["generator"])]
        scores = SortedScores.of(clips.score.to_numpy(), clips.label.to_numpy() == 1)
        far, frr = scores.curve(scores.corners()).error_rates()
        x, y = (ndtri(np.clip(rate, floor, 1 - floor)) for rate in (frr, far))
        # Evenly along the line as it is drawn, which keeps the file small for any number of clips.
        kept = np.unique((y - x).searchsorted(np.linspace(y[0] - x[0], y[-1] - x[-1], 300)))
        axes.plot(x[kept], y[kept], **pen)
    limits = (ndtri(floor) - 0.08, ndtri(_DET_REACH))
    axes.plot(limits, limits, color=LIGHT["shade"], linewidth=0.8, zorder=1.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="False alarms (FRR) %", ylabel="Missed fakes (FAR) %")
    style_axes(axes, grid="both")


def snr_sweep(run: Run) -> Chart:
    built = {each["name"]: each["conditions"] for each in run.provenance.get("datasets", [])}
    points = [
        {**row, "condition": settings["kind"], "snr_db": settings["snr_db"]}
        for row in run.pooled
        if "snr_db" in (settings := built.get(row["dataset"], {}).get(plain_condition(row), {}))
        and plain_condition(row) != settings["kind"]
    ]
    parts = _parts(run, points, ["dataset", "condition"])
    panels = [Panel(caption, partial(_draw_sweep, run, rows)) for caption, rows in parts]
    return Chart(
        "eer-against-snr", "EER against SNR", "A lower signal-to-noise ratio means louder noise.", panels
    )


def _draw_sweep(run: Run, rows: Sequence[Row], axes: Axes) -> None:
    lines = [sorted(own, key=lambda row: row["snr_db"]) for _, own in _parts(run, rows, ["detector"])]
    for line, pen in zip(lines, _pens(run, [line[0] for line in lines], ["detector"]), strict=True):
        x, y = [row["snr_db"] for row in line], [100 * row["eer"] for row in line]
        axes.plot(x, y, marker="o", markersize=3.5, clip_on=False, **pen)
    axes.set(xlabel="SNR, dB", ylabel="EER %", ylim=(0, None))
    style_axes(axes, grid="both")


def _pens(run: Run, rows: Sequence[Row], keys: Sequence[str]) -> list[dict[str, Any]]:
    """Dashes tell apart what colour does not, and are the same in every panel."""
    dashed = [key for key in keys if key != "detector" and varies(run, key)] or keys
    dashes = dict(zip(dict.fromkeys(system_name(run, row, dashed) for row in run.pooled), cycle(_DASHES)))
    colours = detector_colours(run)
    return [
        {
            "color": LIGHT[colours[row["detector"]]],
            "linestyle": dashes[system_name(run, row, dashed)],
            "label": label(system_name(run, row, keys)) or None,
        }
        for row in rows
    ]


def _parts(
    run: Run, rows: Sequence[Row], keys: Sequence[str], with_eer: bool = True
) -> list[tuple[str, list[Row]]]:
    """The rows of each panel, with its caption."""
    parts: dict[str, list[Row]] = {}
    for row in rows:
        if row["eer"] is not None or not with_eer:
            parts.setdefault(system_name(run, row, keys), []).append(row)
    return list(parts.items())
