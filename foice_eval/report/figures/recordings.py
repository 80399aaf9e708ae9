"""A recording's scores along its waveform."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from foice_dataset.audio import Waveform

from ...scoring.recordings import RecordingResult
from ..colours import LIGHT
from .drawing import BLUE, INK, ORANGE, Panel, Pens, to_svg


def waveforms_with_scores(waveforms: Sequence[Waveform], results: Sequence[RecordingResult]) -> list[str]:
    """The score of each window over the outline of its audio, with one scale for all the recordings."""
    scores = [window["score"] or 0 for result in results for window in result["windows"]]
    reach = 1.25 * max([2, *map(abs, scores), *(abs(result["threshold"]) for result in results)])
    return [_waveform_with_scores(*pair, reach) for pair in zip(waveforms, results, strict=True)]


def _waveform_with_scores(waveform: Waveform, result: RecordingResult, reach: float) -> str:
    peaks = np.array([np.abs(part).max() for part in np.array_split(waveform, min(300, len(waveform)))])
    outline = peaks * 0.9 * reach / max(peaks.max(), 1e-3)

    def draw(axes: Axes, pens: Pens) -> None:
        axes.fill_between(
            np.linspace(0, result["seconds"], len(peaks)), -outline, outline, color=LIGHT["rule"], lw=0
        )
        axes.axhline(result["threshold"], color=INK, linewidth=0.8)
        for window in result["windows"]:
            if window["score"] is not None:
                colour = ORANGE if window["score"] >= result["threshold"] else BLUE
                axes.hlines(window["score"], window["start"], window["end"], colour, linewidth=3)
        axes.set(
            xlabel="Seconds",
            ylabel="\u2190 real | fake \u2192",
            xlim=(0, result["seconds"]),
            ylim=(-reach, reach),
        )

    return to_svg(
        Panel("", [], draw, (3.6, 1.9)), {}, "The score of each part of the recording, over its waveform"
    )
