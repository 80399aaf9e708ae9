"""A study's findings and the gate's result, in words. A sentence never mixes the figures of two methods."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from foice_eer_metric.cautions import describe
from foice_eer_metric.problems import Problem, option

from ..results.comparing.gate import Gate
from ..results.comparing.study import BASE, RECALIBRATED, ROLES, Change, Finding, Role, Study
from ..text import counted, joined, share
from ..training import methods

METHODS = {
    BASE: "the detector as it was given",
    RECALIBRATED: "only moves the base's threshold",
    **{name: method.phrase for name, method in methods.METHODS.items()},
}
_QUESTIONS = (*ROLES, "false_alarms", "missed")
_ERRORS = {"eer": "the EER", "far": "missed fakes (FAR)", "frr": "false alarms (FRR)"}
_CAUGHT, _NOT_CAUGHT = 0.1, 0.25  # EERs at which a generator is said to be caught, and not to be
_WIDE_INTERVAL = 0.3
_MOST_LOSSES, _MOST_FAILURES = 2, 8


class _Loss(NamedTuple):
    subject: str
    where: str
    change: Mapping[str, Any]


def rate(value: float) -> str:
    """In whole percent, unless that would turn nearly none into none."""
    return share(value) if min(value, 1 - value) < 0.01 else f"{value:.0%}"


def opening_findings(study: Study) -> list[Finding]:
    """Those of the leading condition, with each base's recalibration after its methods."""
    findings = [each for each in study["findings"] if each["condition"] == study["findings"][0]["condition"]]
    bases = list(dict.fromkeys(each["base"] for each in findings))
    return sorted(findings, key=lambda each: (bases.index(each["base"]), each["training"] == RECALIBRATED))


def headline(study: Study) -> str:
    """What the method that did best on the target gained there, and what that cost."""
    if not (best := _best(study)):
        return "No fine-tuned detector has results to compare with its base."
    trained = [each for each in opening_findings(study) if each["training"] != RECALIBRATED]
    has_methods, has_bases = (len({each.get(key) for each in trained}) > 1 for key in ("training", "base"))
    subject = f"{best['training']} fine-tuning" if has_methods else "fine-tuning"
    target = best["target"]
    if target and target["direction"] != "no clear change":
        effect = _on_target(study, best, target, best["base"] if has_bases else "the detector")
        effect += _on_others(best, target)
    else:
        effect = f"of {best['base']} " * has_bases + _without_clear_effect(study, best)
    sentence = f"{subject} {effect}"
    if key := _further_loss(best):
        sentence += f"; {_state(best, key)}"
    elif any(_untold_losses(study, own) for own in _by_method(study) if own[0] is best):
        sentence += "; other errors rose clearly"
    if _has_several_conditions(study):
        sentence = f"in {best['condition']} audio, {sentence}"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _best(study: Study) -> Finding | None:
    """By the EER on the target as it is printed, and then by the EERs on the other generators."""

    def errors(finding: Finding) -> tuple[float, float]:
        target, *others = (change["b"] if (change := finding[role]) else 0 for role in ROLES)
        return round(target, 2), sum(others)

    return min(
        (each for each in opening_findings(study) if each["training"] != RECALIBRATED),
        key=errors,
        default=None,
    )


def _on_target(study: Study, finding: Finding, change: Change, detector: str) -> str:
    names = finding["generators"]["target"]
    target = f"{_names(names)} ({'mean ' * (len(names) > 1)}EER {_span(change)}"
    if _is_loss(change):
        return f"made {detector} worse at catching {target})"
    place = {key: finding.get(key) for key in ("base", "training", "condition")} | {"role": "target"}
    missed = fmean([cell["far"]["b"] for cell in study["cells"] if place.items() <= cell.items()] or [0])
    if missed > 0.5:
        return f"made {detector} better at detecting {target}, though its threshold misses {rate(missed)})"
    if change["b"] > _CAUGHT:
        return f"made {detector} better at catching {target})"
    return f"taught {detector} to catch {target})"


def _on_others(finding: Finding, target: Change) -> str:
    role = _other_role(finding)
    if not (change := finding[role]):
        return ""
    others = f"{_generators(finding, role)} ({_span(change)})"
    is_taught = not _is_loss(target) and target["b"] <= _CAUGHT
    if is_taught and role == "unseen" and change["b"] >= _NOT_CAUGHT and not _is_loss(change):
        return f", but not {others}"
    if change["direction"] == "no clear change":
        return f", with no clear change on {others}"
    link = "and" if change["direction"] == target["direction"] else "but"
    return f", {link} {'made it worse' if _is_loss(change) else 'helped'} on {others}"


def _without_clear_effect(study: Study, finding: Finding) -> str:
    target, role = finding["target"], _other_role(finding)
    effect = f"was not tested on {_names(study['on'])}"
    if target and rate(target["a"]) == rate(target["b"]):
        effect = f"left {_subject(finding, 'target')} at {rate(target['b'])}"
    elif target:
        effect = f"moved {_subject(finding, 'target')} from {_span(target)}"
        if (others := finding[role]) and others["direction"] == "no clear change" and others["difference"]:
            effect += f", and on {_generators(finding, role)} from {_span(others)}"
            return f"{effect}, but both could be chance"
        effect += ", which could be chance"
    return f"{effect}; {_state(finding, role)}" if finding[role] else effect


def _other_role(finding: Finding) -> Role:
    return "unseen" if finding["unseen"] else "seen"


def _further_loss(finding: Finding) -> str | None:
    """The largest among the questions that the headline has not answered."""
    rest = {key: each for key, each in _worse(finding).items() if key not in ("target", _other_role(finding))}
    return max(rest, key=lambda key: rest[key]["difference"], default=None)


def losses(study: Study) -> list[str]:
    """For each method that has any, the clear losses that the headline leaves out."""
    return [
        f"After {_method(study, own[0])}, {_listed(found)}."
        for own in _by_method(study)
        if own[0]["training"] != RECALIBRATED and (found := _untold_losses(study, own))
    ]


def _untold_losses(study: Study, findings: Sequence[Finding]) -> list[_Loss]:
    best = _best(study)
    told = ("target", _other_role(best), _further_loss(best)) if best else ()
    return [loss for each in findings for loss in _losses(study, each, told if each is best else ())]


def verdicts(study: Study) -> list[str]:
    """For each method, its answer to every question in the leading condition, and its losses elsewhere."""
    paragraphs = []
    for first, *others in _by_method(study):
        keys = _QUESTIONS[-2:] if first["training"] == RECALIBRATED else _QUESTIONS
        answers = "; ".join(_state(first, key) for key in keys if key in _answers(first))
        further = _losses(study, first, _QUESTIONS) + [
            loss for each in others for loss in _losses(study, each)
        ]
        also = f" Also, {_listed(further)}." if further else ""
        paragraphs.append(f"After {_method(study, first)}{_condition(study, first)}: {answers}.{also}")
    return paragraphs


def limits(study: Study) -> list[str]:
    """What the study did not measure, or cannot know."""
    findings, said = opening_findings(study), []
    if untested := study["untested"]:
        verb, its = ("was", "its") if len(untested) == 1 else ("were", "their")
        said.append(f"{joined(untested)} {verb} not tested: none of {its} clips are among the test clips.")
    if findings and not any(each["seen"] or each["unseen"] for each in findings):
        said.append("No other generator was tested, so forgetting was not measured.")
    if study["unknown_training"] and any(each["unseen"] for each in findings):
        bases = joined(study["unknown_training"])
        said.append(
            f"The training data of {bases} is not fully known, and may include the unseen generators."
        )
    changes = [change for each in findings for key in ROLES if (change := each[key])]
    if any(
        each["interval"] and each["interval"][1] - each["interval"][0] > _WIDE_INTERVAL for each in changes
    ):
        said.append("The test split has few clips or speakers, so only a large change can be clear.")
    said += [describe(Problem(**problem)) for each in findings for problem in each["problems"]]
    return list(dict.fromkeys(said))


def _by_method(study: Study) -> list[list[Finding]]:
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for each in (*opening_findings(study), *study["findings"]):
        if each not in groups[each["base"], each["training"]]:
            groups[each["base"], each["training"]].append(each)
    return list(groups.values())


def _losses(study: Study, finding: Finding, leave_out: Sequence[str | None] = ()) -> list[_Loss]:
    """A single generator's loss is told only where no mean shows it, and its EER before its misses."""
    where, worse = _condition(study, finding), _worse(finding)
    found = [
        _Loss(_subject(finding, key), where, each) for key, each in worse.items() if key not in leave_out
    ]
    told = {name for role in ROLES if role in worse for name in finding["generators"][role]}
    for loss in sorted(finding["losses"], key=lambda loss: loss["rate"] != "eer"):
        name, is_eer = loss["generator"], loss["rate"] == "eer"
        if name not in told and (is_eer or "missed" not in worse):
            found.append(_Loss(f"the EER on {name}" if is_eer else f"missed fakes from {name}", where, loss))
            told.add(name)
    return found


def _listed(found: Sequence[_Loss]) -> str:
    """The largest losses, each in its worst condition."""
    worst: dict[str, _Loss] = {}
    for loss in sorted(found, key=lambda loss: loss.change["a"] - loss.change["b"]):
        worst.setdefault(loss.subject, loss)
    shown = list(worst.values())[:_MOST_LOSSES]
    clauses = ", and ".join(f"{subject}{where} rose from {_span(change)}" for subject, where, change in shown)
    rest = len(found) - len(shown)
    return f"{clauses} ({counted(rest, 'more error rate')} rose too)" if rest else clauses


def _answers(finding: Mapping[str, Any]) -> dict[str, Change]:
    return {key: finding[key] for key in _QUESTIONS if finding[key]}


def _worse(finding: Finding) -> dict[str, Change]:
    return {key: change for key, change in _answers(finding).items() if _is_loss(change)}


def _state(finding: Finding, key: str, where: str = "") -> str:
    change = _answers(finding)[key]
    span, other = _span(change), "missed fakes" if key == "false_alarms" else "false alarms"
    outcomes = {
        "better": f"fell from {span}",
        "worse": f"rose from {span}",
        "traded": f"fell from {span}, but only at the cost of more {other}",
        "no clear change": f"went from {span}, which could be chance",
    }
    is_same = rate(change["a"]) == rate(change["b"]) and change["direction"] == "no clear change"
    outcome = f"stayed at {rate(change['b'])}" if is_same else outcomes[change["direction"]]
    return f"{_subject(finding, key)}{where} {outcome}"


def _subject(finding: Mapping[str, Any], key: str) -> str:
    if key not in ROLES:
        return "false alarms" if key == "false_alarms" else "missed fakes"
    return f"the {'mean ' * (len(finding['generators'][key]) > 1)}EER on {_generators(finding, key)}"


def _generators(finding: Mapping[str, Any], role: str) -> str:
    names = finding["generators"][role]
    if role == "target":
        return _names(names)
    return f"the {role} generator {names[0]}" if len(names) == 1 else f"the {len(names)} {role} generators"


def _names(names: Sequence[str]) -> str:
    return joined(names) if len(names) <= 3 else f"the {len(names)} target generators"


def _method(study: Study, finding: Finding) -> str:
    method = (
        "recalibration alone" if finding["training"] == RECALIBRATED else f"{finding['training']} fine-tuning"
    )
    has_one_base = len({each["base"] for each in study["findings"]}) == 1
    return method if has_one_base else f"{method} of {finding['base']}"


def _has_several_conditions(study: Study) -> bool:
    return len({each["condition"] for each in study["findings"]}) > 1


def _condition(study: Study, finding: Finding) -> str:
    return f" in {finding['condition']} audio" if _has_several_conditions(study) else ""


def _is_loss(change: Change) -> bool:
    return change["direction"] == "worse"


def _span(change: Mapping[str, Any]) -> str:
    return f"{rate(change['a'])} to {rate(change['b'])}"


def gate_lines(gate: Gate) -> list[str]:
    """Why the gate failed, the largest rises first, or else what it checked."""
    if gate["passed"]:
        checks = {"no error is clearly higher than the baseline's": gate["has_baseline"]}
        checks["every rate is within its limit"] = bool(gate["limits"])
        return [f"The gate passed: {joined(check for check, was_made in checks.items() if was_made)}."]
    # The real clips are the same for every generator, so their failures would repeat.
    lines = list(dict.fromkeys(_failure(each["code"], each["data"]) for each in gate["failures"]))
    rest = [f"And {len(lines) - _MOST_FAILURES} more."] if len(lines) > _MOST_FAILURES else []
    return [*lines[:_MOST_FAILURES], *rest, "The gate failed."]


def _failure(code: str, data: Mapping[str, Any]) -> str:
    error, value = _ERRORS[data["rate"]], data["value"]
    generator = "" if data["rate"] == "frr" else f"{data['generator']}, "
    opening = f"{data['detector']} on {generator}{data['condition']} audio of {data['dataset']}"
    if code == "past_limit":
        found = "could not be measured" if value is None else f"reached {share(value)}"
        return (
            f"{opening}: {error} {found}, and {option('max_' + data['rate'])} allows {share(data['limit'])}."
        )
    rise = f"{opening}: {error} rose from {share(data['before'])} to {share(value)}"
    before, now = data["thresholds"]
    if code == "moved_threshold":
        return (
            f"{rise}. The scores are the same: the cause is the threshold, moved from {before:g} to {now:g}."
        )
    if before != now and data["rate"] != "eer":
        return f"{rise}. The threshold moved too, from {before:g} to {now:g}."
    return f"{rise}."
