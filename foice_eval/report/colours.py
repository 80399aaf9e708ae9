"""The colours of the page and its charts. Text has WCAG AA contrast in both schemes, and so do lines."""

from itertools import cycle

from ..results.run import Run
from ..training.methods import METHODS

# Light, then dark. The lines' colours are near Okabe and Ito's, for colour-blind readers.
COLOURS = {
    "paper": ("#ffffff", "#11151b"),
    "ink": ("#1b2530", "#e8ecf0"),
    "faint": ("#4f5b68", "#b9c2cc"),
    "axis": ("#858e98", "#7d8894"),
    "shade": ("#c3c9d0", "#566170"),
    "rule": ("#d9dee3", "#343d48"),
    "stripe": ("#f4f6f8", "#1a2029"),
    "link": ("#0065a0", "#7cc4f2"),
    "alarm": ("#a3230f", "#ffab9b"),
    "warm": ("#fdf6e7", "#2e2614"),
    "better": ("#dcf2e4", "#143d28"),
    "worse": ("#fde3de", "#55201a"),
    "blue": ("#0072b2", "#56b4e9"),
    "orange": ("#d55e00", "#ff9350"),
    "violet": ("#7a5bc7", "#b39df0"),
    "green": ("#009e73", "#3ccb9f"),
    "gold": ("#a87400", "#e6c04d"),
    "pink": ("#c4669b", "#e8a0c8"),
}
LIGHT = {name: light for name, (light, _) in COLOURS.items()}
_LINES = ("blue", "orange", "violet", "green", "gold", "pink")
_METHOD_LINES = ("blue", "pink", "orange", "violet", "gold")  # beside a loss, green would read as a gain


def method_colours(run: Run) -> dict[str, str]:
    """A training method has the same colour in every study."""
    found = (row["training"] for row in run.results if row.get("training", "base") != "base")
    methods = dict.fromkeys([*METHODS, "recalibrated", *found])
    return {"base": "faint", **dict(zip(methods, cycle(_METHOD_LINES)))}


def detector_colours(run: Run) -> dict[str, str]:
    """Every chart takes its colours from here. In a study, a detector has its method's."""
    methods = method_colours(run)
    trained = {row["detector"]: methods[row["training"]] for row in run.results if "training" in row}
    return dict(zip(run.thresholds, cycle(_LINES))) | trained
