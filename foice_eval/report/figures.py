"""Small SVG charts. Titles and legends are left to the page, so that users' names never enter a chart."""

import io
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from foice_dataset.audio import Waveform
from foice_eer_metric.curve import SortedScores

from ..results.rows import clips_by_row
from ..results.runs import RunData
from ..scoring.recordings import RecordingResult

# Okabe and Ito's colours, told apart by dashes as well, for colour-blind readers and for print.
_BLUE, _ORANGE = "#0072B2", "#D55E00"
_COLOURS = (_BLUE, _ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.5, 1, 1.5))
_REAL_COLOUR = "#B9C0C8"
_MOST_PANELS = 24
_MOST_LINES = 20
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foice",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8A939C",
    "grid.color": "#E6E9EC",
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global, and the app draws from several threads

Lines = dict[str, Any]  # what to draw for each name in the legend


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...]

    def plot(self, axes: Axes, x: Any, y: Any, **options: Any) -> None:
        axes.plot(x, y, color=self.colour, linestyle=(0, self.dashes), linewidth=1.6, **options)


@dataclass(frozen=True)
class Gallery:
    title: str
    explanation: str
    legend: dict[str, Pen]
    panels: dict[str, str]  # SVG by caption
    left_out: int


def galleries(run: RunData) -> list[Gallery]:
    drawn = [_det_curves(run), _distributions(run), _snr_sweep(run)]
    return [gallery for gallery in drawn if gallery.panels]


def _det_curves(run: RunData) -> Gallery:
    by_detector = run.scores.detector.nunique() > 1
    panels: dict[str, Lines] = defaultdict(dict)
    for (detector, generator, condition, _), clips in clips_by_row(run.scores):
        if clips.label.nunique() == 2:
            caption, name = (f"{generator}, {condition}", detector) if by_detector else (condition, generator)
            panels[caption][name] = SortedScores.of(clips.score.to_numpy(), clips.label.to_numpy() == 1)
    explanation = (
        "Every threshold's two error rates, on probit axes. Lower left is better. EER is on the diagonal."
    )
    return _gallery("DET curves", explanation, panels, _draw_det)


def _draw_det(axes: Axes, lines: Lines, pens: dict[str, Pen], caption: str) -> None:
    is_large = max(len(scores.real) for scores in lines.values()) >= 1000
    ticks = np.array([0.1, 1, 5, 20, 50, 80] if is_large else [1, 5, 20, 50, 80])
    floor = ticks[0] / 200
    for name, scores in lines.items():
        far, frr = scores.curve(scores.corners()).error_rates()
        x, y = (ndtri(np.clip(rate, floor, 1 - floor)) for rate in (frr, far))
        # Evenly along the line as it is drawn, which keeps the file small for any number of clips.
        kept = np.unique((y - x).searchsorted(np.linspace(y[0] - x[0], y[-1] - x[-1], 300)))
        pens[name].plot(axes, x[kept], y[kept])
    limits = (ndtri(floor) - 0.08, ndtri(0.9))
    axes.plot(limits, limits, color=_REAL_COLOUR, linewidth=0.8, zorder=1.8)
    axes.set_xticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits, xlabel="Real clips rejected (FRR) %", ylabel="Fakes accepted (FAR) %")
    axes.grid()


def _distributions(run: RunData) -> Gallery:
    thresholds = {row["detector"]: row["threshold"] for row in run.results}
    # One range for all of a detector's conditions, so that a shift between them shows.
    ranges = run.scores.groupby("detector").score.quantile(np.array([0.001, 0.999]))
    panels, context = {}, {}
    for (detector, condition), clips in run.scores.groupby(["detector", "condition"], sort=False):
        caption = f"{detector}, {condition}"
        panels[caption] = dict(list(clips[clips.label == 1].groupby("generator").score))
        context[caption] = clips, thresholds[detector], ranges[detector]
    scale = "Probability" if run.results[0]["score_type"] == "probability" else "Log-odds"

    def draw(axes: Axes, lines: Lines, pens: dict[str, Pen], caption: str) -> None:
        clips, threshold, extremes = context[caption]
        bins = int(np.clip(2 * np.sqrt(clips.generator.value_counts().min()), 16, 50))
        edges = np.histogram_bin_edges([*extremes, threshold], bins)

        def shares(scores: pd.Series) -> Any:
            return 100 * np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / max(len(scores), 1)

        axes.stairs(shares(clips.score[clips.label == 0]), edges, fill=True, color=_REAL_COLOUR)
        for name, scores in lines.items():
            pens[name].plot(axes, np.repeat(edges, 2), [0, *np.repeat(shares(scores), 2), 0])
        axes.axvline(threshold, color="black", linewidth=0.8)
        axes.set(xlabel=f"{scale} of fake", ylabel="Share of clips %", ylim=(0, None))

    explanation = "Real clips are shaded grey. Clips right of the black line, the threshold, are called fake."
    return _gallery("Score distributions", explanation, panels, draw)


def _snr_sweep(run: RunData) -> Gallery:
    conditions = run.provenance["datasets"][0]["conditions"] if "datasets" in run.provenance else {}
    panels: dict[str, Lines] = defaultdict(lambda: defaultdict(list))
    for row in run.results:
        settings = conditions.get(row["condition"], {})
        if "snr_db" in settings and row["condition"] != settings["kind"] and row["eer"] is not None:
            point = settings["snr_db"], 100 * row["eer"]
            panels[f"{row['generator']}, {settings['kind']}"][row["detector"]].append(point)

    def draw(axes: Axes, lines: Lines, pens: dict[str, Pen], caption: str) -> None:
        for name, points in lines.items():
            pens[name].plot(
                axes, *zip(*sorted(points), strict=True), marker="o", markersize=3.5, clip_on=False
            )
        axes.set(xlabel="SNR, dB", ylabel="EER %", ylim=(0, None))
        axes.grid()

    return _gallery("EER against SNR", "A lower SNR means louder noise.", panels, draw)


def waveforms_with_scores(waveforms: Sequence[Waveform], results: Sequence[RecordingResult]) -> list[str]:
    """The score of each window over the outline of its audio, with one scale for all the recordings."""
    scores = [window["score"] or 0 for result in results for window in result["windows"]]
    reach = 1.25 * max([2, *map(abs, scores)])
    return [_waveform_with_scores(*pair, reach) for pair in zip(waveforms, results, strict=True)]


def _waveform_with_scores(waveform: Waveform, result: RecordingResult, reach: float) -> str:
    peaks = np.array([np.abs(part).max() for part in np.array_split(waveform, min(300, len(waveform)))])
    outline = peaks * 0.9 * reach / max(peaks.max(), 1e-3)

    def draw(axes: Axes) -> None:
        axes.fill_between(
            np.linspace(0, result["seconds"], len(peaks)), -outline, outline, color="#D9DEE3", lw=0
        )
        axes.axhline(result["threshold"], color="black", linewidth=0.8)
        for window in result["windows"]:
            if window["score"] is not None:
                colour = _ORANGE if window["score"] >= result["threshold"] else _BLUE
                axes.hlines(window["score"], window["start"], window["end"], colour, linewidth=3)
        axes.set(
            xlabel="Seconds",
            ylabel="\u2190 real | fake \u2192",
            xlim=(0, result["seconds"]),
            ylim=(-reach, reach),
        )

    return _to_svg(draw, (3.6, 1.9))


def _gallery(title: str, explanation: str, panels: dict[str, Lines], draw: Callable[..., None]) -> Gallery:
    names = list(dict.fromkeys(name for lines in panels.values() for name in lines))
    pens = _pens(names[:_MOST_LINES])
    drawn = {}
    for caption, lines in list(panels.items())[:_MOST_PANELS]:
        if (shown := {name: line for name, line in lines.items() if name in pens}) or not lines:
            drawn[caption] = _to_svg(partial(draw, lines=shown, pens=pens, caption=caption))
    return Gallery(title, explanation, pens, drawn, len(panels) - len(drawn) + len(names) - len(pens))


def _pens(names: Sequence[str]) -> dict[str, Pen]:
    return {
        name: Pen(_COLOURS[at % len(_COLOURS)], _DASHES[at % len(_DASHES)]) for at, name in enumerate(names)
    }


def _to_svg(draw: Callable[[Axes], None], size: tuple[float, float] = (3.3, 2.7)) -> str:
    with _DRAWING, matplotlib.rc_context(_STYLE):
        figure = Figure(size, layout="constrained")
        draw(figure.add_subplot())
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
