"""Options, declared once on the public function.

A parameter is annotated with its type and an `Option`. Options that several functions share are the keys
of a `TypedDict`, taken as `**options: Unpack[...]`. Validation, `help()`, the command line, experiment
files and both references are all derived from that.
"""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from functools import cached_property, reduce, wraps
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from foice_eer_metric.problems import InputError, option

from .privacy import shareable_path

P = ParamSpec("P")
T = TypeVar("T")

Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]
WholeNumber = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]

REQUIRED = inspect.Parameter.empty
_PLAIN = (bool, int, float, str, Path, NoneType)
_command: ContextVar[str] = ContextVar("command", default="")


class UnknownKeyword(InputError, TypeError):
    """A keyword that the function does not have."""


@dataclass(frozen=True)
class Option:
    """What a type does not say about a parameter. The help leaves out the default, which is added to it."""

    help: str
    metavar: str | None = None
    _: KW_ONLY
    default: Any = None  # only for a key of a TypedDict, which has no other place for it
    flags: tuple[str, ...] = ()  # where the flag is not the parameter's name
    positional: bool = False  # on the command line
    required: bool = False  # on the command line, although Python has a default
    repeats: bool = True  # whether a repeated flag adds to its list, or replaces it
    commas: bool = True  # whether a comma separates the items of a list; it never does in a path
    python_only: bool = False  # also kept out of the recorded command, since it may hold a secret


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any
    option: Option

    @cached_property
    def _members(self) -> list[tuple[Any, bool]]:
        return list(_members(self.annotation))

    @property
    def types(self) -> list[Any]:
        """What one value, or one item of a list, can be."""
        return [_bare(member) for member, _ in self._members]

    @property
    def is_list(self) -> bool:
        return any(is_item for _, is_item in self._members)

    @property
    def choices(self) -> list[str]:
        return [choice for each in self.types if get_origin(each) is Literal for choice in get_args(each)]

    @property
    def help(self) -> str:
        if self.default is REQUIRED or self.default is None or isinstance(self.default, bool):
            return self.option.help
        values = self.default if isinstance(self.default, tuple) else [self.default]
        return f"{self.option.help} Default: {','.join(map(str, values))}." if values else self.option.help

    def convert(self, value: Any) -> Any:
        """One value or item, typed as text or given in Python, as its declared type."""
        if isinstance(value, str):
            value = next((each for each in self.choices if _spelling(each) == _spelling(value)), value)
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            reasons = dict.fromkeys(each["msg"].removeprefix("Input ") for each in error.errors())
            raise InputError(
                f"{option(self.name)} is {value!r}; it {', or '.join(reasons)}.", "bad_option", name=self.name
            ) from None

    def validate(self, value: Any) -> Any:
        """Single plain values are checked here. Lists and objects reach the function as they were given."""
        is_plain = not self.is_list and all(map(_is_plain, self.types))
        return self.convert(value) if is_plain and value is not self.default else value

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        plain = [member for member, _ in self._members if _is_plain(_bare(member))]
        return TypeAdapter(reduce(or_, plain))


def command(function: Callable[P, T]) -> Callable[P, T]:
    """Validate a public function's options, fill in their defaults, and list them all in its help."""
    declared = {each.name: each for each in parameters(function)}
    own = inspect.signature(function)
    listed = [
        own.parameters.get(name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)).replace(
            default=each.default, annotation=_bare(each.annotation)
        )
        for name, each in declared.items()
    ]
    signature = own.replace(parameters=listed)

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        for name in keywords.keys() - declared.keys():
            message = f"{function.__name__}() has no keyword {name!r}. {suggestion(name, list(declared))}"
            raise UnknownKeyword(message, "unknown_keyword", name=name)
        bound = signature.bind(*arguments, **keywords)
        written = _python_call(function, declared, bound.arguments)
        bound.apply_defaults()
        bound.arguments = {name: declared[name].validate(value) for name, value in bound.arguments.items()}
        with made_by(written):
            return function(*bound.args, **bound.kwargs)

    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__doc__ = _with_arguments(inspect.cleandoc(function.__doc__ or ""), list(declared.values()))
    return call


def parameters(function: Callable[..., Any]) -> list[Parameter]:
    """The function's parameters, followed by the keys of its `**options`."""
    function = inspect.unwrap(function)
    hints, found = get_type_hints(function, include_extras=True), []
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            shared = get_type_hints(get_args(hints[name])[0], include_extras=True)
            found += [
                Parameter(key, hint, _option(hint).default, _option(hint)) for key, hint in shared.items()
            ]
        else:
            found.append(Parameter(name, hints[name], each.default, _option(hints[name])))
    return found


def options_of(group: type[T], options: Mapping[str, Any]) -> T:
    """Those of `options` that belong to this `TypedDict`, with the defaults of the others."""
    hints = get_type_hints(group, include_extras=True)
    return group(**{name: options.get(name, _option(hint).default) for name, hint in hints.items()})


def suggestion(name: str, known: Sequence[str]) -> str:
    """What to say after a mistyped name."""
    close = get_close_matches(name, known, 1)
    return f"Did you mean `{close[0]}`?" if close else f"Expected one of {', '.join(known)}."


@contextmanager
def made_by(command: str) -> Iterator[None]:
    """Results that are made within the block record this command, unless an outer block names one."""
    token = _command.set(_command.get() or command)
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> str:
    return _command.get()


def _option(annotation: Any) -> Option:
    return [each for each in annotation.__metadata__ if isinstance(each, Option)][-1]


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _is_plain(kind: Any) -> bool:
    return kind in _PLAIN or get_origin(kind) is Literal


def _members(annotation: Any, is_item: bool = False) -> Iterator[tuple[Any, bool]]:
    """The alternatives in a type, each with whether it is the item of a list."""
    bare = _bare(annotation)
    if get_origin(bare) in (Union, UnionType, Sequence):
        for member in get_args(bare):
            yield from _members(member, is_item or get_origin(bare) is Sequence)
    else:
        yield annotation, is_item


def _spelling(word: str) -> str:
    return word.strip().lower().replace("-", "_")


def _with_arguments(docstring: str, declared: Sequence[Parameter]) -> str:
    if not declared:
        return docstring
    lines = [
        textwrap.fill(f"{each.name}: {each.help}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for each in declared
    ]
    opening, *sections = re.split(r"\n\n(?=\w+:\n)", docstring)
    return "\n\n".join([opening, "\n".join(["Args:", *lines]), *sections])


def _python_call(function: Any, declared: Mapping[str, Parameter], given: Mapping[str, Any]) -> str:
    written = {
        name: _literal(value) for name, value in given.items() if not declared[name].option.python_only
    }
    shown = [f"{name}={text}" for name, text in written.items() if text != _literal(declared[name].default)]
    return f"{function.__module__.partition('.')[0]}.{function.__name__}({', '.join(shown)})"


def _literal(value: Any) -> str:
    if hasattr(value, "tolist"):  # from NumPy or pandas
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(key)}: {_literal(item)}' for key, item in value.items())}}}"
    if isinstance(value, str | os.PathLike):
        return repr(shareable_path(value))
    return repr(value) if isinstance(value, int | float | None) else f"<{type(value).__name__}>"
