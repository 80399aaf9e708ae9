"""From a command line to a call. The flags are derived from the options of the command's function."""

import argparse
import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from foice_dataset.support.options import REQUIRED, Option, Parameter, made_by, parameters
from foice_dataset.support.privacy import shareable_path
from foice_dataset.support.progress import note
from foice_eer_metric.problems import InputError, speaking

from .commands import SUMMARIES, Parser

_JSON = Parameter("json", bool, False, Option("Print JSON alone."))


@dataclass(frozen=True)
class Command:
    """The module `commands/NAME.py` has the public function NAME, and `show` for what that returns.

    `show` takes the result and, by name, any options that it needs. It may return an exit code.
    """

    name: str
    function: Callable[..., Any]
    show: Callable[..., int | None]

    @classmethod
    def named(cls, name: str) -> "Command":
        module = import_module(f"{__package__}.commands.{name}")
        return cls(name, getattr(module, name), module.show)

    @property
    def parameters(self) -> list[Parameter]:
        own = [each for each in parameters(self.function) if not each.option.python_only]
        return [*own, _JSON] if "json" in inspect.signature(self.show).parameters else own

    def parser(self) -> Parser:
        parser = Parser(f"foice {self.name}", description=SUMMARIES[self.name], allow_abbrev=False)
        for each in self.parameters:
            settings: dict[str, Any] = {"help": help_text(each).replace("%", "%%"), "default": None}
            if each.option.positional:
                count = "+" if each.is_list else None if each.default is REQUIRED else "?"
                parser.add_argument(each.name, nargs=count, metavar=metavar(each), **settings)
            elif is_switch(each):
                action = "store_false" if each.default else "store_true"
                parser.add_argument(*flags(each), dest=each.name, action=action, **settings)
            else:
                settings |= {"metavar": metavar(each), "required": is_required(each)}
                parser.add_argument(*flags(each), dest=each.name, action="append", **settings)
        return parser

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        """The options that were typed, as the function takes them. A mistake exits with 2."""
        parser = self.parser()
        typed: argparse.Namespace = parser.parse_args(words)
        given = [(each, getattr(typed, each.name)) for each in self.parameters]
        try:
            return {each.name: _value(each, texts) for each, texts in given if texts is not None}
        except InputError as error:
            parser.error(str(error).rstrip("."))

    def call(self, options: dict[str, Any]) -> int:
        result = self.function(**{name: value for name, value in options.items() if name != "json"})
        values = {each.name: each.default for each in (*parameters(self.function), _JSON)} | options
        _, *wanted = inspect.signature(self.show).parameters
        return self.show(result, **{name: values[name] for name in wanted}) or 0

    def spell(self, name: str, value: Any) -> str:
        """An option for a message, as it is typed."""
        each = next((each for each in self.parameters if each.name == name), None)
        flag = f"--{name.replace('_', '-')}" if each is None else spelling(each)
        if value is ... or isinstance(value, bool):
            return flag if each or value is not False else f"--no-{flag[2:]}"
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        return f"{flag} {','.join(map(str, value)) if isinstance(value, list | tuple) else value}"


def prepare(words: Sequence[str]) -> Callable[[], int]:
    """Parse a command line. The result carries it out, and returns the exit code."""
    command = Command.named(words[0])
    with speaking(command.spell):
        options = command.parse(words[1:])

    def run() -> int:
        with speaking(command.spell), made_by(shlex.join(["foice", *map(shareable_path, words)])):
            return command.call(options)

    return run


def is_switch(parameter: Parameter) -> bool:
    return parameter.types == [bool]


def is_required(parameter: Parameter) -> bool:
    return parameter.default is REQUIRED or parameter.option.required


def splits_at_commas(parameter: Parameter) -> bool:
    option = parameter.option
    return parameter.is_list and option.commas and not option.positional and Path not in parameter.types


def flags(parameter: Parameter) -> tuple[str, ...]:
    prefix = "--no-" if is_switch(parameter) and parameter.default else "--"
    return parameter.option.flags or (prefix + parameter.name.replace("_", "-"),)


def metavar(parameter: Parameter) -> str:
    return parameter.option.metavar or "|".join(dict.fromkeys(parameter.choices)) or parameter.name.upper()


def spelling(parameter: Parameter) -> str:
    return metavar(parameter) if parameter.option.positional else flags(parameter)[0]


def help_text(parameter: Parameter) -> str:
    text = parameter.help
    return f"Do not {text[0].lower()}{text[1:]}" if is_switch(parameter) and parameter.default else text


def _value(parameter: Parameter, typed: bool | str | list[str]) -> Any:
    if not isinstance(typed, list):
        return parameter.convert(typed)
    if not (parameter.is_list and parameter.option.repeats) and len(set(typed)) > 1:
        note(f"{spelling(parameter)} is given more than once; only the last is used.")
        typed = typed[-1:]
    if not parameter.is_list:
        return parameter.convert(typed[0])
    if splits_at_commas(parameter):
        items: list[str] = []
        for text in typed:  # a repeated flag adds only what is new
            items += [item for item in map(str.strip, text.split(",")) if item and item not in items]
        typed = items
    return [parameter.convert(text) for text in typed]
