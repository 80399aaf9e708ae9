"""A study on one screen, which is how the demo ends."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from foice_dataset.support.progress import printable

from ..report.sentences import conclusion
from ..report.verdict import described, verdicts
from ..results.comparing.effects import Effect, effects, losses
from ..results.records import Study
from ..results.runs import RunData
from ..text import joined, percent

_LINES, _COLUMNS = 24, 100
_TITLES = {"eer": "EER", "far": "Missed", "frr": "Real clips rejected"}


def study_summary(run: RunData, study: Study, report: Path) -> list[str]:
    found = effects(study["cells"])
    legend = "! clearly worse than the base   * clearly better"
    if any(effect.is_due_to_recalibration for effect in found):
        legend += "   = better, but recalibration alone does it"
    head = [*_wrapped(" ".join(conclusion(run))), "", *_table(found), legend, ""]
    foot = [*_wrapped(run.provenance.get("notice") or ""), f"Report: {report}"]
    worst = [line for verdict in verdicts(study["cells"]) for line in _wrapped(_worst_loss(verdict.effects))]
    whole = [*head, *worst, "", *foot]
    return whole if len(whole) <= _LINES else [*head, *foot]  # the table marks those losses too


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), _COLUMNS, break_on_hyphens=False)


def _worst_loss(own: Sequence[Effect]) -> str:
    worse = losses(own)
    return f"{own[0].training}, " + (f"at worst: {described(worse[0])}." if worse else "no clear loss.")


def _table(found: Sequence[Effect]) -> list[str]:
    """A column for each method, which holds a figure for each condition."""
    rows: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for effect in sorted(found, key=lambda each: (list(_TITLES).index(each.rate), each.role != "target")):
        row = rows[", ".join(filter(None, (_TITLES[effect.rate], effect.generator)))]
        row["base"][effect.condition] = f"{percent(effect.change['a'], 0):>4} "
        row[effect.training][effect.condition] = f"{percent(effect.change['b'], 0):>4}{_mark(effect)}"
    conditions = list(dict.fromkeys(effect.condition for effect in found))
    methods = ["base", *dict.fromkeys(effect.training for effect in found)]
    lines = {"": [method.center(5 * len(conditions)) for method in methods]} | {
        title: ["".join(row[method].get(name, " " * 5) for name in conditions) for method in methods]
        for title, row in rows.items()
    }
    width = max(map(len, lines))
    return [
        f"Errors in percent, in {joined(conditions)} audio. EER needs no threshold; the others do.",
        *(" |".join([title.ljust(width), *cells]).rstrip() for title, cells in lines.items()),
    ]


def _mark(effect: Effect) -> str:
    if effect.is_due_to_recalibration:
        return "="
    return {"worse": "!", "better": "*", "no clear change": " "}[effect.direction]
