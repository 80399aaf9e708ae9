"""Problems as codes with data, and options named in the caller's own language."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

# Gives an option as the caller would write it, from its Python name and a value (`...` for none).
Language = Callable[[str, Any], str]


class InputError(ValueError):
    """A mistake in what the user gave. The message says what was found and what to do.

    Attributes:
        code: The kind of mistake, for a program that reacts to it.
        data: The values behind the message.
    """

    def __init__(self, message: str = "", code: str = "bad_input", **data: Any) -> None:
        super().__init__(message)
        self.code, self.data = code, data


@dataclass(frozen=True)
class Problem:
    """Something that limits a figure. It is stored as it is, and worded only where it is shown."""

    code: str
    data: dict[str, Any] = field(default_factory=dict)


def _as_keyword(name: str, value: Any) -> str:
    return f"`{name}`" if value is ... else f"{name}={value!r}"


_language: ContextVar[Language] = ContextVar("language", default=_as_keyword)


def option(name: str, value: Any = ...) -> str:
    """An option for a message: `higher_is='real'` in Python, `--higher-is real` on the command line."""
    return _language.get()(name, value)


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Name options in this language within the block."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)
