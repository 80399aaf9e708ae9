"""Write docs/commands.md and docs/api.md from the options that the public functions declare.

python scripts/make_reference.py

It uses neither argparse's help nor the text of annotations, which vary with the terminal and with Python.
"""

import dataclasses
import importlib
import inspect
import re
from collections import defaultdict
from pathlib import Path
from typing import is_typeddict

from foice_eer_metric import Metrics
from foice_eval.cli.commands import SUMMARIES
from foice_eval.cli.parsing import Command, flags, help_text, is_required, is_switch, metavar

DOCS = Path(__file__).resolve().parents[1] / "docs"
PACKAGES = ("foice_eval", "foice_dataset", "foice_eer_metric")
NOTICE = "Generated from the code by `python scripts/make_reference.py`."


def pages():
    return {"commands.md": commands_page(), "api.md": api_page()}


def commands_page():
    commands = [Command.named(name) for name in SUMMARIES]
    users = defaultdict(list)
    for command in commands:
        for each in command.parameters:
            users[flag_row(each)].append(command.name)
    shared = {row: names for row, names in users.items() if len(names) > 2 and row[0].startswith("`--")}
    summaries = [(f"[`{name}`](#foice-{name})", text) for name, text in SUMMARIES.items()]
    parts = [
        "# Commands",
        f"{NOTICE} `foice COMMAND --help` says the same.",
        table(("Command", "Does"), summaries),
    ]
    for command in commands:
        usage = [spelling(each) for each in command.parameters if each.option.positional or is_required(each)]
        parts += [
            f"## foice {command.name}",
            f"`{' '.join(['foice', command.name, *usage])}`. {SUMMARIES[command.name]}",
        ]
        if own := [flag_row(each) for each in command.parameters if flag_row(each) not in shared]:
            parts.append(table(("Argument", "Meaning"), own))
        if common := [flags(each)[0] for each in command.parameters if flag_row(each) in shared]:
            parts.append(f"[Shared options](#shared-options): {listed(common)}.")
    rows = [(*row, ", ".join(names)) for row, names in shared.items()]
    return page([*parts, "## Shared options", table(("Option", "Meaning", "Commands"), rows)])


def flag_row(parameter):
    return f"`{spelling(parameter)}`", help_text(parameter)


def spelling(parameter):
    if not parameter.option.positional:
        return " ".join(
            [", ".join(flags(parameter)), *([] if is_switch(parameter) else [metavar(parameter)])]
        )
    value = metavar(parameter) + ("..." if parameter.is_list else "")
    return value if is_required(parameter) else f"[{value}]"


def api_page():
    parts = ["# Python API", f"{NOTICE} `help()` adds each function's types and an example."]
    described_in = {}
    for package in map(importlib.import_module, PACKAGES):
        public = {name: getattr(package, name) for name in package.__all__ if name != "__version__"}
        parts += [f"## {package.__name__}", summary(package)]
        functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
        for name, function in functions.items():
            parts += [f"### {package.__name__}.{name}", *function_parts(name, function, described_in)]
        others = [(f"`{name}`", described(each)) for name, each in public.items() if name not in functions]
        parts += [f"### Other names of {package.__name__}", table(("Name", "What it is"), others)]
    return page(parts)


def function_parts(name, function, described_in):
    """An option that an earlier function has too is only named. `described_in` remembers where each is."""
    opening, *rest = re.split(r"^(\w+):\n", inspect.getdoc(function), flags=re.MULTILINE)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    _, *entries = re.split(r"^    (\w+): ", sections.get("Args", ""), flags=re.MULTILINE)
    meanings = dict(zip(entries[::2], entries[1::2], strict=True))
    rows, borrowed = [], defaultdict(list)
    for each in inspect.signature(function).parameters.values():
        row = (
            f"`{each.name}`",
            default_of(each),
            re.sub(r" Default: \S+\.$", "", prose(meanings[each.name])),
        )
        if (first := described_in.setdefault(row, name)) != name and each.kind is each.KEYWORD_ONLY:
            borrowed[first].append(each.name)
        else:
            rows.append(row)
    rows += [(listed(names), "", f"As in `{first}`.") for first, names in borrowed.items()]
    ending = " ".join(
        f"**{key}:** {prose(sections[key])}" for key in ("Returns", "Raises") if key in sections
    )
    arguments = table(("Argument", "Default", "Meaning"), rows) if rows else ""
    return filter(None, [f"`{call(name, function)}`. {prose(opening)}", arguments, ending])


def call(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    positional = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    keywords = ["*", "..."] if len(positional) < len(parameters) else []
    return f"{name}({', '.join(positional + keywords)})"


def default_of(parameter):
    if parameter.default is parameter.empty:
        return "required"
    return "" if parameter.default in (None, ()) else f"`{parameter.default!r}`"


def described(value):
    if isinstance(value, Path):
        return f"The path of `{value.relative_to(DOCS.parent).as_posix()}`."
    if inspect.ismodule(value):
        return f"{summary(value)} Names: {listed(value.__all__)}."
    if is_typeddict(value):
        keys, metrics = set(value.__annotations__), set(Metrics.__annotations__)
        if keys > metrics:
            return f"{summary(value)} Keys: those of `Metrics`, and {listed(sorted(keys - metrics))}."
        return f"{summary(value)} Keys: {listed(sorted(keys))}."
    fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    own = [vars(base) for base in value.__mro__ if base.__module__.startswith(PACKAGES)]
    members = {name: getattr(value, name) for names in own for name in names if not name.startswith("_")}
    names = [call(name, each) if callable(each) else name for name, each in members.items()]
    names = list(dict.fromkeys([*fields, *names]))
    return f"{summary(value)} It has {listed(names)}." if names else summary(value)


def summary(value):
    return prose((value.__doc__ or "").partition("\n\n")[0])


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def prose(text):
    """On one line, and with no <name> outside code that a renderer would take for a tag."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", " ".join(text.split()))


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(prose(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def page(parts):
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for file_name, content in pages().items():
        (DOCS / file_name).write_text(content, "utf-8", newline="\n")
