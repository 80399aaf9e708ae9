"""A gallery of like panels, as small SVG charts for the page or as one figure with its title and legend."""

import io
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from foice_dataset.support.progress import printable

from ..colours import LIGHT, themed

# Lines are told apart by dashes and markers as well, for colour-blind readers and for print.
BLUE, ORANGE, GREY, INK = LIGHT["blue"], LIGHT["orange"], LIGHT["shade"], LIGHT["ink"]
_COLOURS = [LIGHT[name] for name in ("blue", "orange", "green", "pink", "gold", "violet", "ink")]
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.5, 1, 1.5))
MARKERS = {"o": "\u25cf", "s": "\u25a0", "^": "\u25b2", "D": "\u25c6"}  # with the page's sign for each
MOST_PANELS = 24
MOST_LINES = 20
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foice",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": LIGHT["axis"],
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    "axes.axisbelow": True,
    "grid.color": LIGHT["rule"],
}
_STYLE_ATTRIBUTE = r' style="[^"<>]*"(?=[^<>]*>)'  # within a tag, and so in no user's name
_DRAWING = threading.Lock()  # Matplotlib's settings are global, and the app draws from several threads

Size = tuple[float, float]  # in inches
ImageFormat = Literal["pdf", "png"]


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...]
    marker: str

    def plot(self, axes: Axes, x: Any, y: Any, **options: Any) -> None:
        axes.plot(x, y, color=self.colour, linestyle=(0, self.dashes), linewidth=1.6, **options)


Pens = Mapping[str, Pen]  # by the name in the legend


@dataclass(frozen=True)
class Panel:
    caption: str
    names: list[str]  # of its lines
    draw: Callable[[Axes, Pens], None]
    size: Size = (3.3, 2.7)
    in_words: str = ""  # for screen readers


@dataclass(frozen=True)
class Gallery:
    name: str  # of its file
    title: str
    explanation: str
    panels: Sequence[Panel]
    has_dots: bool = False  # in place of lines
    muted: str | None = None  # the name that the others are compared with
    terms: Mapping[str, str] = field(default_factory=dict)  # spelled out under it

    @property
    def legend(self) -> dict[str, Pen]:
        markers = list(MARKERS)
        pens = {
            name: Pen(_COLOURS[at % len(_COLOURS)], _DASHES[at % len(_DASHES)], markers[at % len(markers)])
            for at, name in enumerate(name for name in self._names[:MOST_LINES] if name != self.muted)
        }
        return {self.muted: Pen(LIGHT["axis"], (), "D"), **pens} if self.muted else pens

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(name for panel in self.panels for name in panel.names))

    @property
    def caption(self) -> str:
        left_out = len(self.panels[MOST_PANELS:]) + len(self._names[MOST_LINES:])
        more = f" {left_out} further panel(s) or line(s) are not drawn; the tables have them all."
        return self.explanation + (more if left_out else "")

    def svgs(self) -> list[tuple[str, str]]:
        """Each panel with its caption. The page adds the title and the legend."""
        return [
            (panel.caption, to_svg(panel, self.legend, self.title)) for panel in self.panels[:MOST_PANELS]
        ]


def to_svg(panel: Panel, pens: Pens, title: str) -> str:
    """A chart with no background, whose colours follow the page's."""
    with _styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not")  # the browser sets the text
        figure = Figure(panel.size, layout="constrained")
        panel.draw(figure.add_subplot(), pens)
        text = io.StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    _, _, svg = text.getvalue().partition("<svg")
    name = escape(". ".join(filter(None, (title, panel.caption, panel.in_words))))
    return f'<svg role="img" aria-label="{name}"{re.sub(_STYLE_ATTRIBUTE, _themed_style, svg)}'


def _themed_style(attribute: re.Match[str]) -> str:
    return re.sub(r"#[0-9a-f]{6}", lambda colour: themed(colour[0]), attribute[0])


def to_images(gallery: Gallery, formats: Sequence[ImageFormat]) -> dict[ImageFormat, bytes]:
    panels, pens = gallery.panels[:MOST_PANELS], gallery.legend
    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    rows = math.ceil(len(panels) / columns)
    width = max(4.5, columns * max(panel.size[0] for panel in panels))
    terms = (f"{term}: {meaning}." for term, meaning in gallery.terms.items())
    caption = textwrap.wrap(printable(" ".join([gallery.caption, *terms])), int(16 * width))
    labels = [label(name) for name in pens]
    in_a_row = max(1, int(13 * width) // (7 + max(map(len, labels), default=0)))
    margins = 0.4 + 0.15 * len(caption) + 0.2 * math.ceil(len(labels) / in_a_row)
    height = rows * (0.25 + max(panel.size[1] for panel in panels)) + margins
    with _styled():
        figure = Figure((width, height), layout="constrained")
        figure.suptitle(gallery.title, fontsize=11, fontweight="bold")
        body = figure.add_subfigure(figure.add_gridspec()[0])
        for at, panel in enumerate(panels, 1):
            axes = body.add_subplot(rows, columns, at)
            panel.draw(axes, pens)
            axes.set_title(textwrap.fill(printable(panel.caption), 40), fontsize=9)
        if pens:
            _add_legend(body, gallery, labels, in_a_row)
        figure.supxlabel("\n".join(caption), fontsize=7.5, color=LIGHT["faint"])
        return {kind: _saved(figure, kind) for kind in formats}


def _add_legend(figure: Any, gallery: Gallery, labels: list[str], in_a_row: int) -> None:
    samples = [
        Line2D([], [], color=pen.colour, marker=pen.marker, linestyle="")
        if gallery.has_dots
        else Line2D([], [], color=pen.colour, linestyle=(0, pen.dashes))
        for pen in gallery.legend.values()
    ]
    # The space keeps Matplotlib from hiding a name that starts with an underscore.
    figure.legend(
        samples, [f" {each}" for each in labels], loc="outside upper center", ncols=in_a_row, frameon=False
    )


def _saved(figure: Figure, kind: ImageFormat) -> bytes:
    data = io.BytesIO()
    # With no date in it, the same run gives the same file.
    figure.savefig(data, format=kind, dpi=200, metadata={"CreationDate": None} if kind == "pdf" else None)
    return data.getvalue()


def label(name: str, longest: int = 48) -> str:
    """A long name loses its middle, since names tend to differ at their ends."""
    text = printable(name).replace("\n", " ")
    return text if len(text) <= longest else f"{text[: longest // 2 - 1]}\u2026{text[-(longest // 2) :]}"


@contextmanager
def _styled() -> Iterator[None]:
    with _DRAWING, matplotlib.rc_context(_STYLE):
        yield
