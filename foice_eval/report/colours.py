"""The colours of the page and its charts. Text has WCAG AA contrast in both schemes, and so do lines."""

# The lines' colours are near Okabe and Ito's, for colour-blind readers.
LIGHT = {
    "paper": "#ffffff",
    "ink": "#1b2530",
    "faint": "#4f5b68",
    "axis": "#858e98",
    "shade": "#b9c0c8",
    "rule": "#d9dee3",
    "stripe": "#f2f4f6",
    "link": "#0065a0",
    "alarm": "#a84800",
    "warm": "#fdf6e7",
    "better": "#d3eafa",
    "worse": "#fcd9bf",
    "blue": "#0072b2",
    "orange": "#d55e00",
    "green": "#009e73",
    "pink": "#c4669b",
    "gold": "#a87400",
    "violet": "#7a5bc7",
}
DARK = {
    "paper": "#11151b",
    "ink": "#e8ecf0",
    "faint": "#b9c2cc",
    "axis": "#7d8894",
    "shade": "#566170",
    "rule": "#343d48",
    "stripe": "#1d242d",
    "link": "#7cc4f2",
    "alarm": "#ffab73",
    "warm": "#2e2614",
    "better": "#123a57",
    "worse": "#5c2c0c",
    "blue": "#56b4e9",
    "orange": "#ff9350",
    "green": "#3ccb9f",
    "pink": "#e8a0c8",
    "gold": "#e6c04d",
    "violet": "#b39df0",
}
_NAMES = {colour: name for name, colour in LIGHT.items()}


def themed(colour: str) -> str:
    """A light colour as CSS that follows the page's scheme."""
    return f"var(--{_NAMES[colour]}, {colour})" if colour in _NAMES else colour
