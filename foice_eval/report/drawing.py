"""Charts as SVG for the page, and as PDF or PNG files."""

import io
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foice_dataset.support.progress import printable

from .colours import LIGHT

MOST_PANELS = 24
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foice",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.usetex": False,
    "font.size": 9.5,
    "axes.edgecolor": LIGHT["axis"],
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), LIGHT["ink"]),
}
_COLOUR_NAMES = {colour: name for name, colour in LIGHT.items()}
_STYLE_ATTRIBUTE = r' style="[^"<>]*"(?=[^<>]*>)'  # within a tag, and so in no user's name
_DRAWING = threading.Lock()  # Matplotlib's settings are global, and the app draws from several threads


@dataclass(frozen=True)
class Panel:
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = (4.2, 3.2)  # in inches


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    title: str
    note: str
    panels: Sequence[Panel]

    @property
    def caption(self) -> str:
        left_out = f" The first {MOST_PANELS} of {len(self.panels)} panels are drawn."
        return self.note + left_out if len(self.panels) > MOST_PANELS else self.note


def style_axes(axes: Axes, grid: Literal["both", "x"] | None = None) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.set_axisbelow(True)
    if grid:
        axes.grid(axis=grid, color=LIGHT["rule"])


def label(name: str, longest: int = 40) -> str:
    """A user's name as plain text. A long one loses its middle, since names tend to differ at their ends."""
    text = printable(name).replace("\n", " ")
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}\u2026{text[-(longest // 2) :]}"
    # Matplotlib reads dollars as mathematics, and hides a legend entry that starts with an underscore.
    return re.sub("^_", " _", text).replace("$", r"\$")


def to_svg(panel: Panel, title: str) -> str:
    """A chart with no background, whose colours follow the page's."""
    with _styled():
        figure = Figure(panel.size, layout="constrained")
        panel.draw(figure.add_subplot())
        _add_legend(figure, figure)
        text = io.StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    _, _, svg = text.getvalue().partition("<svg")
    name = escape(". ".join(filter(None, (title, panel.caption))))
    return f'<svg role="img" aria-label="{name}"{re.sub(_STYLE_ATTRIBUTE, _themed, svg)}'


def _themed(attribute: re.Match[str]) -> str:
    def variable(colour: re.Match[str]) -> str:
        return f"var(--{name}, {colour[0]})" if (name := _COLOUR_NAMES.get(colour[0])) else colour[0]

    return re.sub(r"#[0-9a-f]{6}", variable, attribute[0])


def to_images(chart: Chart, formats: Sequence[str], limits: Sequence[str]) -> dict[str, bytes]:
    """One figure with its title, its legend and its caption, which holds the run's limits."""
    panels = chart.panels[:MOST_PANELS]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width, height = (max(sizes) for sizes in zip(*(panel.size for panel in panels), strict=True))
    caption = textwrap.wrap(printable(" ".join([chart.caption, *limits])), int(15 * width * columns))
    with _styled():
        figure = Figure(
            (width * columns, (height + 0.25) * rows + 0.4 + 0.15 * len(caption)), layout="constrained"
        )
        title = textwrap.fill(label(chart.title, 150), int(9.5 * width * columns))
        figure.suptitle(title, fontsize=11, fontweight="bold")
        body = figure.add_subfigure(figure.add_gridspec()[0])
        for at, panel in enumerate(panels, 1):
            axes = body.add_subplot(rows, columns, at)
            panel.draw(axes)
            axes.set_title(label(panel.caption, 50), fontsize=9.5)
        _add_legend(figure, body)
        figure.supxlabel("\n".join(caption), fontsize=7.5, color=LIGHT["faint"], parse_math=False)
        return {kind: _save(figure, kind) for kind in formats}


def _add_legend(figure: Figure, body: Any) -> None:
    """Above the panels, where it hides no line. The figure grows to make room."""
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        width, height = figure.get_size_inches()
        in_a_row = max(1, int(13 * width) // (4 + max(map(len, entries))))
        figure.set_size_inches(width, height + 0.2 * math.ceil(len(entries) / in_a_row))
        spacing = {"columnspacing": 1, "handlelength": 1.8, "handletextpad": 0.5, "fontsize": 9}
        body.legend(
            entries.values(), entries, loc="outside upper center", ncols=in_a_row, frameon=False, **spacing
        )


def _save(figure: Figure, kind: str) -> bytes:
    data = io.BytesIO()
    # With no date in it, the same run gives the same file.
    figure.savefig(data, format=kind, dpi=200, metadata={"CreationDate": None} if kind == "pdf" else None)
    return data.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not")  # a browser has more fonts
        yield
