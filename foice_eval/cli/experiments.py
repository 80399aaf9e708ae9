"""An experiment file as command lines. Its sections are commands, and their keys the names of flags."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from foice_dataset.support.documents import read_yaml, validate
from foice_dataset.support.options import Parameter, suggestion
from foice_eer_metric import InputError

from .parsing import Command, flags, is_required, is_switch, splits_at_commas

# In the order in which they run.
STEPS = "synthesize build audit finetune calibrate evaluate study metrics compare export".split()  # noqa: SIM905

_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Texts = Annotated[list[Annotated[str, Field(min_length=1)]], _ONE_OR_MORE]
_Step = dict[str, _Texts | dict[str, _Texts]]
_Experiment = Annotated[dict[str, Annotated[list[_Step], _ONE_OR_MORE]], Field(min_length=1)]


def command_lines(path: Path) -> list[list[str]]:
    sections = validate(_Experiment, read_yaml(path, as_text=True), path)
    # Where a step does not say, it takes the datasets that are built, or the runs that are made.
    made = {"data": _outputs(sections, "build"), "runs": _outputs(sections, "evaluate", "study")}
    try:
        _refuse_unknown(sections, STEPS, "section")
        return [[name, *_words(name, step, made)] for name in STEPS for step in sections.get(name, [])]
    except InputError as error:
        raise InputError(f"{path}: {error}", error.code, **error.data) from None


def _outputs(sections: Mapping[str, list[_Step]], *commands: str) -> list[str]:
    steps = [step for command in commands for step in sections.get(command, [])]
    return list(dict.fromkeys(out for step in steps for out in step.get("out", [])))


def _words(command: str, step: _Step, made: Mapping[str, list[str]]) -> list[str]:
    parameters = Command.named(command).parameters
    known = {
        key.strip("-"): each
        for each in parameters
        for key in ([each.name] if each.option.positional else flags(each))
    }
    keys = {key: key.strip("-").replace("_", "-").lower() for key in step}
    _refuse_unknown(keys.values(), list(known), f"key of `{command}`")
    given = {known[keys[key]].name: value for key, value in step.items()}
    if len(given) < len(step):
        raise InputError(
            f"`{command}` has one key in two spellings, among {', '.join(step)}.", "repeated_key"
        )
    options, positional = [], []
    for each in parameters:
        if not (texts := _texts(given.get(each.name, made.get(each.name, [])))):
            if is_required(each):
                raise InputError(f"`{command}` needs the key `{each.name}`.", "missing_key")
        elif len(texts) > 1 and not each.is_list:
            raise InputError(f"`{each.name}` takes one value here, and has {len(texts)}.", "too_many_values")
        elif each.option.positional:
            positional += texts
        else:
            options += _flag(each, texts)
    if any(word.startswith("-") for word in positional):
        return [*options, "--", *positional]
    return [*positional, *options]


def _texts(value: list[str] | dict[str, list[str]]) -> list[str]:
    if isinstance(value, dict):  # as `where: {codec: [alaw, ulaw]}`
        return [f"{name}={','.join(own)}" for name, own in value.items()]
    return [os.path.expanduser(text) for text in value]  # noqa: PTH111 (`Path` would respell a text)


def _flag(parameter: Parameter, texts: list[str]) -> list[str]:
    """A flag is joined to its value, so that the value may start with a dash."""
    flag = flags(parameter)[0]
    if not is_switch(parameter):
        return [f"{flag}={text}" for text in ([",".join(texts)] if splits_at_commas(parameter) else texts)]
    try:
        return [flag] if TypeAdapter(bool).validate_python(texts[0]) else []
    except ValidationError:
        raise InputError(f"`{flag[2:]}` is {texts[0]!r}; expected true or false.", "bad_option") from None


def _refuse_unknown(given: Iterable[str], known: list[str], kind: str) -> None:
    for key in given:
        if key not in known:
            raise InputError(f"`{key}` is not a {kind}. {suggestion(key, known)}", "unknown_key", key=key)
