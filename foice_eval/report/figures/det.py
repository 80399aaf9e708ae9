"""DET curves, with the threshold marked on each."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from foice_eer_metric.curve import SortedScores

from ...results.rows import SYSTEM, clips_by_row
from ...results.runs import RunData
from ..tables.notes import thresholds_in_full
from ..tables.results import has_several_generators
from ..tables.table import varies
from .drawing import GREY, Gallery, Panel, Pens
from .panels import FEW_GENERATORS, generator_count, panel_caption

_DET_REACH = 0.9


def pooled_det_curves(run: RunData) -> Gallery:
    curves: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for (detector, dataset, condition), clips in run.scores.groupby(SYSTEM, sort=False):
        curves[panel_caption(run, str(dataset), str(condition))][str(detector)] = clips
    pooled = " All generators are pooled." if has_several_generators(run) else ""
    return Gallery("det", "DET curves", _about_det(run) + pooled, _det_panels(run, curves))


def generator_det_curves(run: RunData) -> Gallery:
    curves: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    few = {row["dataset"] for row in run.pooled if 1 < generator_count(run, row["dataset"]) <= FEW_GENERATORS}
    for key, clips in clips_by_row(run.scores[run.scores.dataset.isin(few)]):
        if varies(run, "detector"):
            curves[panel_caption(run, key.dataset, key.generator, key.condition)][key.detector] = clips
        else:
            curves[panel_caption(run, key.dataset, key.condition)][key.generator] = clips
    return Gallery("det-by-generator", "DET curves by generator", _about_det(run), _det_panels(run, curves))


def _about_det(run: RunData) -> str:
    return (
        "Detection error trade-off: every threshold's two error rates, on probit axes. Lower left is better, "
        f"and EER is on the diagonal. A dot marks {thresholds_in_full(run, run.pooled)}."
    )


def _det_panels(run: RunData, curves: Mapping[str, Mapping[str, pd.DataFrame]]) -> list[Panel]:
    thresholds = {(row["detector"], row["dataset"]): row["threshold"] for row in run.pooled}
    panels = []
    for caption, lines in curves.items():
        if drawn := {name: clips for name, clips in lines.items() if clips.label.nunique() == 2}:
            panels.append(Panel(caption, list(drawn), partial(_draw_det, thresholds, drawn)))
    return panels


def _draw_det(
    thresholds: Mapping[tuple[str, str], float], lines: Mapping[str, pd.DataFrame], axes: Axes, pens: Pens
) -> None:
    is_large = max((clips.label == 0).sum() for clips in lines.values()) >= 1000
    ticks = np.array([0.1, 1, 5, 20, 50, 80] if is_large else [1, 5, 20, 50, 80])
    floor = ticks[0] / 200
    for name, clips in lines.items():
        if name not in pens:
            continue
        scores = SortedScores.of(clips.score.to_numpy(), clips.label.to_numpy() == 1)
        far, frr = scores.curve(scores.corners()).error_rates()
        x, y = (ndtri(np.clip(rate, floor, 1 - floor)) for rate in (frr, far))
        # Evenly along the line as it is drawn, which keeps the file small for any number of clips.
        kept = np.unique((y - x).searchsorted(np.linspace(y[0] - x[0], y[-1] - x[-1], 300)))
        pens[name].plot(axes, x[kept], y[kept])
        called_fake = clips.score >= thresholds[clips.detector.iloc[0], clips.dataset.iloc[0]]
        errors = called_fake[clips.label == 0].mean(), 1 - called_fake[clips.label == 1].mean()
        # A dot beyond the axes stays at their edge.
        dot = ndtri(np.clip(errors, floor, _DET_REACH))
        axes.plot(*dot, "o", color=pens[name].colour, markersize=5, clip_on=False)
    limits = (ndtri(floor) - 0.08, ndtri(_DET_REACH))
    axes.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1.8)
    axes.set_xticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="Real clips rejected (FRR) %", ylabel="Fakes accepted (FAR) %")
    axes.grid()
