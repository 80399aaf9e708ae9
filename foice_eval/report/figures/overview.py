"""The picture that a result opens with: the three errors, across conditions or before and after."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from matplotlib.axes import Axes

from ...results.comparing.effects import ErrorRate, effects
from ...results.records import MeanChange
from ...results.rows import plain_condition
from ...results.runs import RunData
from ...text import share
from ..colours import LIGHT
from ..tables.notes import thresholds_in_full
from ..tables.table import is_named, varies
from .drawing import Gallery, Panel, Pens, label

ERROR_TITLES: dict[ErrorRate, str] = {
    "eer": "Equal error rate (EER)",
    "far": "Fakes missed",
    "frr": "Real clips rejected",
}
_MOST_BARS = 60  # in one panel
_FEW_GENERATORS = 3  # more are averaged by their role
_BAR_INCHES = 0.125

_Bars = dict[tuple[str, ...], dict[str, float]]  # by the names of a group, and then by the name in the legend


def comparison(run: RunData) -> Gallery:
    """Conditions, datasets and detectors, with all generators together."""
    panels = []
    reach = max(row[rate] or 0 for row in run.pooled for rate in ERROR_TITLES)
    for rate, title in ERROR_TITLES.items():
        bars: _Bars = defaultdict(dict)
        for row in run.pooled:
            if (value := row[rate]) is not None:
                dataset = [row["dataset"]] if varies(run, "dataset") else []
                bars[*dataset, *filter(is_named, [plain_condition(row)])][row["detector"]] = value
        if bars:
            panels.append(_panel(title, rate, bars, reach))
    compared = next(key for key in ("condition", "dataset", "detector") if varies(run, key))
    return Gallery("overview", f"Errors by {compared}", _explanation(run), panels, has_dots=True)


def before_and_after(run: RunData, cells: Sequence[MeanChange]) -> Gallery:
    groups = _generator_groups(cells)
    rates: dict[tuple[str, ErrorRate], dict[tuple[str, ...], dict[str, list[float]]]]
    rates = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for effect in effects(cells):
        generators = [groups[effect.base, effect.generator]] if effect.generator else []
        own = rates[effect.base, effect.rate][*generators, effect.condition]
        own["base"].append(effect.change["a"])
        own[effect.training].append(effect.change["b"])
    has_one_base, order = len({cell["base"] for cell in cells}) == 1, list(groups.values())
    reach = max(fmean(own) for bars in rates.values() for group in bars.values() for own in group.values())
    panels = []
    for (base, rate), values in rates.items():
        names = list(values) if rate == "frr" else sorted(values, key=lambda names: order.index(names[0]))
        bars = {group: {name: fmean(own) for name, own in values[group].items()} for group in names}
        panels.append(
            _panel(ERROR_TITLES[rate] if has_one_base else f"{base}: {ERROR_TITLES[rate]}", rate, bars, reach)
        )
    return Gallery("overview", "Before and after", _explanation(run), panels, has_dots=True, muted="base")


def _generator_groups(cells: Sequence[MeanChange]) -> dict[tuple[str, str], str]:
    """The name under which each base's generators are drawn, the targets first."""
    roles: dict[tuple[str, str], str] = {}
    # One method alone may have seen a generator, which leaves it unseen for the base.
    for role in ("target", "unseen", "seen"):
        for cell in cells:
            if cell["role"] == role:
                roles.setdefault((cell["base"], cell["generator"]), role)
    is_few = len({generator for _, generator in roles}) <= _FEW_GENERATORS
    names = {}
    for (base, generator), role in roles.items():
        count = sum(1 for (other, _), its_role in roles.items() if (other, its_role) == (base, role))
        names[base, generator] = f"{generator} ({role})" if is_few or count == 1 else f"{count} {role}, mean"
    return names


def _explanation(run: RunData) -> str:
    return f"Shorter is better. Misses and rejections are at {thresholds_in_full(run, run.pooled)}."


def _panel(caption: str, rate: ErrorRate, bars: _Bars, reach: float) -> Panel:
    """`reach` is the longest bar of any panel, so that all have one scale."""
    names = list(dict.fromkeys(name for own in bars.values() for name in own))
    shown = dict(list(bars.items())[: max(1, _MOST_BARS // len(names))])
    if len(shown) < len(bars):
        caption = f"{caption} (the first {len(shown)} of {len(bars)})"
    reach = max(reach, 0.01)
    # A group is never lower than the two lines of its label.
    slots = max(len(names) + 0.8, 2.8)

    def draw(axes: Axes, pens: Pens) -> None:
        for at, own in enumerate(shown.values()):
            if at % 2 == 0:
                axes.axhspan(at - 0.5, at + 0.5, color=LIGHT["stripe"], linewidth=0, zorder=0)
            for name, value in own.items():
                if pen := pens.get(name):
                    y = at + (names.index(name) - (len(names) - 1) / 2) / slots
                    axes.hlines(y, 0, value, pen.colour, linewidth=2.6)
                    axes.plot(value, y, pen.marker, color=pen.colour, markersize=5, clip_on=False)
                    axes.text(value + 0.04 * reach, y, share(value, rate), va="center_baseline", fontsize=8)
        axes.set_yticks(range(len(shown)), ["\n".join(label(name, 20) for name in group) for group in shown])
        axes.tick_params(axis="y", length=0, pad=6, labelsize=8.5)
        axes.spines["bottom"].set_visible(False)
        axes.set(xticks=[], xlim=(0, 1.3 * reach), ylim=(len(shown) - 0.5, -0.5))

    return Panel(caption, names, draw, (3.5, 0.15 + _BAR_INCHES * slots * len(shown)), _in_words(rate, shown))


def _in_words(rate: ErrorRate, bars: Mapping[tuple[str, ...], Mapping[str, float]]) -> str:
    return ". ".join(
        ", ".join([*group, *(f"{name} {share(value, rate)}" for name, value in own.items())])
        for group, own in bars.items()
    )
