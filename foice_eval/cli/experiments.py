"""An experiment file as command lines. Its sections are commands, and their keys the names of flags."""

import argparse
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from foice_dataset.support.documents import read_yaml
from foice_eer_metric import InputError

from .arguments import COMMANDS

# In the order in which they run.
STEPS = (
    "synthesize",
    "build",
    "audit",
    "finetune",
    "calibrate",
    "evaluate",
    "study",
    "metrics",
    "compare",
    "export",
)
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def command_lines(path: Path) -> list[list[str]]:
    sections = read_yaml(path, as_text=True)
    try:
        if not isinstance(sections, dict) or not sections:
            raise InputError("expected sections such as `build:` and `evaluate:`.")
        _refuse_unknown(sections, STEPS, "section")
        lines = []
        for name in (step for step in STEPS if step in sections):
            for keys in _listed(sections[name]):
                lines.append([name, *_words(name, keys, _outputs(sections))])
    except InputError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    return lines


def _outputs(sections: Mapping[str, Any]) -> dict[str, list[str]]:
    """What a step takes where it does not say: the datasets that are built, or the runs that are made."""

    def of(*names: str) -> list[str]:
        steps = [step for name in names for step in _listed(sections.get(name, []))]
        outs = [step["out"] for step in steps if isinstance(step, dict) and "out" in step]
        return list(dict.fromkeys(text for out in outs for text in _texts("out", out)))

    return {"data": of("build"), "runs": of("evaluate", "study")}


def _words(command: str, keys: Any, outputs: Mapping[str, list[str]]) -> list[str]:
    if not isinstance(keys, dict):
        raise InputError(f"`{command}` holds {keys!r}; expected keys such as `out: FOLDER`.")
    actions = _actions(command)
    given = {key.strip("-").replace("_", "-").lower(): value for key, value in keys.items()}
    if len(given) < len(keys):
        raise InputError(f"`{command}` has one key in two spellings, among {', '.join(keys)}; give it once.")
    _refuse_unknown(given, list(actions), f"key of `{command}`")
    given = {key: value for key, value in outputs.items() if key in actions and value} | given
    flags, positional = [], []
    for key, action in actions.items():
        if key not in given:
            if action.required:
                raise InputError(f"`{command}` needs the key `{key}`.")
        elif action.option_strings:
            flags += _flag(f"--{key}", action, given[key])
        else:
            positional += _texts(key, given[key])
    # A flag is joined to its value, so that either kind of word may start with a dash.
    return (
        [*flags, "--", *positional]
        if any(word.startswith("-") for word in positional)
        else [*positional, *flags]
    )


def _actions(command: str) -> dict[str, argparse.Action]:
    """The command's arguments, by the name of each flag and of each positional one."""
    scratch, actions = argparse.ArgumentParser(), {}

    def add(*names: str, **settings: Any) -> None:
        actions.update(
            dict.fromkeys((name.strip("-") for name in names), scratch.add_argument(*names, **settings))
        )

    for add_options in COMMANDS[command].options:
        add_options(add)
    return actions


def _flag(flag: str, action: argparse.Action, value: Any) -> list[str]:
    if action.nargs == 0:
        if str(value).lower() not in _SWITCH:
            raise InputError(f"`{flag[2:]}` is {value!r}; expected true or false.")
        return [flag] if _SWITCH[value.lower()] else []
    if isinstance(value, dict):  # as `where: {codec: [alaw, ulaw]}`
        value = [f"{name}={','.join(_texts(name, own))}" for name, own in value.items()]
    texts = _texts(flag[2:], value)
    if isinstance(action, argparse._AppendAction):
        return [f"{flag}={text}" for text in texts]
    if action.type is Path and len(texts) > 1:
        raise InputError(f"`{flag[2:]}` takes one path here, and there are {len(texts)}; name one.")
    return [f"{flag}={','.join(texts)}"]


def _texts(key: str, value: Any) -> list[str]:
    if not all(isinstance(item, str) and item for item in _listed(value)):
        raise InputError(f"`{key}` holds {value!r}; expected a value, or a list of values.")
    # As a shell would.
    return [os.path.expanduser(text) for text in _listed(value)]  # noqa: PTH111 (`Path` would respell a text)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _refuse_unknown(given: Mapping[str, Any], known: Any, kind: str) -> None:
    if unknown := [key for key in given if key not in known]:
        close = get_close_matches(unknown[0], known, 1)
        advice = f"Did you mean `{close[0]}`?" if close else f"Expected {', '.join(known)}."
        raise InputError(f"`{unknown[0]}` is no {kind}. {advice}")
