"""`foice audit`."""

from collections import defaultdict

from foice_dataset import Audit, Finding, audit
from foice_dataset.support.progress import examples
from foice_eer_metric.problems import option

from ...report.terminal import say, show_json, show_table
from ...text import counted, percent, share

__all__ = ["audit", "show"]

_GENERATORS_SHOWN = 12
_COMPARISONS = {
    "own_corpus": "Against the real clips of the same corpus",
    "all_real": "Against all real clips",
    "present": "Against all real clips, and within the same corpus too",
    "absent": "Against all real clips, caused by the other corpora",
    "unknown": "Against all real clips, with too few in the same corpus to find the cause",
}


def show(result: Audit, json: bool) -> None:
    if json:
        show_json(result)
        return
    if eers := result["cue_eer"]:
        weakest = sorted(eers, key=lambda name: min(eers[name].values()))[:_GENERATORS_SHOWN]
        say("The EER (%) that each cue reaches alone. At 50, the cue reveals nothing.")
        show_table(
            ["Generator", *eers[weakest[0]]],
            [[name, *map(percent, eers[name].values())] for name in weakest],
            1,
        )
        if len(eers) > len(weakest):
            say(f"These generators have the strongest cues. {option('json', True)} has all.")
    by_cue = defaultdict(list)
    for finding in result["findings"]:
        by_cue[finding.get("cue") or finding["code"]].append(finding)
    for first, *others in by_cue.values():
        if others:
            _show_shortcut([first, *others])
        else:
            say(f"- {first['message']}{_flags(first)}")
    if not eers:
        say("No shortcut was looked for, since that takes both real and fake clips.")
    elif not by_cue:
        say("No shortcut or leak was found.")


def _show_shortcut(findings: list[Finding]) -> None:
    """One cue's findings, with a line for each kind of comparison."""
    first, generators = findings[0], counted(len({each["generator"] for each in findings}), "generator")
    say(
        f"- {first['cue'].capitalize()} alone tells {generators} from real speech. "
        f"{first['remedy']}{_flags(first)}"
    )
    groups: dict[str, list[str]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding["eer"]):
        where = f" in {finding['corpus']}" if "corpus" in finding else ""
        entry = f"{finding['generator']}{where} (EER {share(finding['eer'])})"
        groups[finding.get("in_own_corpus", finding["comparison"])].append(entry)
    for key, title in _COMPARISONS.items():
        if key in groups:
            say(f"    {title}: {examples(groups[key])}")


def _flags(finding: Finding) -> str:
    return "".join(f" ({option(name, value)})" for name, value in finding["data"]["options"].items())
