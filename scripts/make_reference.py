"""Write docs/commands.md from the parser, and docs/api.md from the docstrings.

python scripts/make_reference.py

It uses neither argparse's help nor the text of annotations, which vary with the terminal and with Python.
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from pathlib import Path
from typing import is_typeddict

from foice_eer_metric import Metrics
from foice_eval.cli.arguments import COMMANDS

DOCS = Path(__file__).resolve().parents[1] / "docs"
PACKAGES = ("foice_eval", "foice_dataset", "foice_eer_metric")
NOTICE = "Generated from the code by `python scripts/make_reference.py`."


def pages():
    return {"commands.md": commands_page(), "api.md": api_page()}


def commands_page():
    summaries = [(f"[`{name}`](#foice-{name})", command.summary) for name, command in COMMANDS.items()]
    groups = [group for command in COMMANDS.values() for group in command.options]
    parts = [
        "# Commands",
        f"{NOTICE} `foice COMMAND --help` says the same.",
        table(("Command", "Does"), summaries),
    ]
    shared = {}
    for name, command in COMMANDS.items():
        required, own, common = [], [], []
        for group in command.options:
            for action in actions_of(group):
                is_positional = not action.option_strings
                if is_positional or action.required:
                    required.append(spelling(action))
                if is_positional or groups.count(group) == 1:
                    own.append(row(action))
                else:
                    common.append(f"`{action.option_strings[0]}`")
                    shared.setdefault(row(action), []).append(name)
        parts += [f"## foice {name}", f"`{' '.join(['foice', name, *required])}`. {command.summary}"]
        if own:
            parts.append(table(("Argument", "Meaning"), own))
        if common:
            parts.append(f"[Shared options](#shared-options): {', '.join(common)}.")
    rows = [(*cells, ", ".join(names)) for cells, names in shared.items()]
    return page([*parts, "## Shared options", table(("Option", "Meaning", "Commands"), rows)])


def actions_of(group):
    parser, actions = argparse.ArgumentParser(), []
    group(lambda *names, **settings: actions.append(parser.add_argument(*names, **settings)))
    return [action for action in actions if action.help != argparse.SUPPRESS]


def row(action):
    return f"`{spelling(action)}`", (action.help or "").replace("%%", "%")


def spelling(action):
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    value = {0: "", "?": f"[{value}]", "+": f"{value}...", "*": f"[{value}...]"}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def api_page():
    parts = ["# Python API", f"{NOTICE} `help()` adds each function's types and an example."]
    for package in map(importlib.import_module, PACKAGES):
        public = {name: getattr(package, name) for name in package.__all__ if name != "__version__"}
        parts += [f"## {package.__name__}", summary(package)]
        functions = {name: each for name, each in public.items() if inspect.isfunction(each)}
        for name, function in functions.items():
            parts += [f"### {package.__name__}.{name}", *function_parts(name, function)]
        others = [(f"`{name}`", described(each)) for name, each in public.items() if name not in functions]
        parts += [f"### Other names of {package.__name__}", table(("Name", "What it is"), others)]
    return page(parts)


def function_parts(name, function):
    opening, *rest = re.split(r"^(\w+):\n", inspect.getdoc(function), flags=re.MULTILINE)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    _, *entries = re.split(r"^    (\w+): ", sections["Args"], flags=re.MULTILINE)
    meanings = dict(zip(entries[::2], entries[1::2], strict=True))
    parameters = inspect.signature(function).parameters.values()
    rows, borrowed = [], {}
    for each in parameters:
        meaning = prose(meanings[each.name])
        if re.fullmatch(r"As in `[\w.]+`\.", meaning) and each.default is not each.empty:
            borrowed.setdefault(meaning, []).append(each.name)
        else:
            rows.append((f"`{each.name}`", default_of(each), meaning))
    rows += [(listed(names), "", meaning) for meaning, names in borrowed.items()]
    return [
        f"`{call(name, function)}`. {prose(opening)}",
        table(("Argument", "Default", "Meaning"), rows),
        f"**Returns:** {prose(sections['Returns'])} **Raises** {prose(sections['Raises'])}",
    ]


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
