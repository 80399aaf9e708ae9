"""Keeping the secrets among a detector's arguments out of every file that we write."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from foice_dataset.support.privacy import shareable, shareable_path
from foice_eer_metric import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"key(?!word)|token(?!i[sz])|secret|passw|passphrase|pwd|credential|auth(?!or(?!i))|bearer|cookie|"
    r"signature|licen[cs]e|header|login|session|dsn|(?<![a-z])(pin|sig|jwt)(?![a-z])|^pass$",
    re.IGNORECASE,
)
# A user or a query in an address, an HTTP credential, and the prefixes of common API keys.
_SECRET_VALUE = re.compile(
    r"://[^/@\s]*[^/@\s:]@|://\S*[?&#][\w.-]+(=[^&]|&|$)|^(?i:bearer|basic) +\S|^(sk|hf)[-_]\S{8}"
)
_HOST = re.compile(r"\w+://[^/]*")
# A long word, or a shorter one with a digit or a symbol. A Hub id may have those, and so may "float32".
_LETTER = r"[^\s_./:,=-]"
_UNUSUAL_WORD = re.compile(rf"{_LETTER}{{11,}}|^(?!b?float|.*/).*(?={_LETTER}{{6}})[a-zA-Z]*[\d!#$%&*?@]")


def map_values(change: Callable[[Any, str], Any], value: Any, name: str = "") -> Any:
    """Apply `change` to each single value in nested arguments. It also gets the keys that lead there."""
    if isinstance(value, Mapping):
        return {key: map_values(change, each, f"{name}_{key}".strip("_")) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_values(change, each, f"{name}_{index}") for index, each in enumerate(value)]
    return change(value, name)


def has_secret_name(value: Any, name: str) -> bool:
    """A short number under such a name is a size, as in `num_keys`."""
    could_be = isinstance(value, str) or (isinstance(value, int) and len(str(value)) > 5)
    return could_be and bool(_SECRET_NAME.search(name)) and not _is_path(value)


def is_secret(value: Any, name: str, when_in_doubt: bool = False) -> bool:
    """A key can have any name, so `when_in_doubt` passes only paths, addresses and ordinary words."""
    literal = _VARIABLE.sub("", value) if isinstance(value, str) else value
    if value and literal == value and has_secret_name(value, name):
        return True
    if not isinstance(value, str) or _is_path(value):
        return False
    return bool(
        _SECRET_VALUE.search(literal) or (when_in_doubt and _UNUSUAL_WORD.search(_HOST.sub("", literal)))
    )


def withhold(
    arguments: Mapping[str, Any], owner: str, when_in_doubt: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments with a variable in place of each secret, and the values of those variables."""
    withheld: dict[str, Any] = {}

    def replace(value: Any, name: str) -> Any:
        if not is_secret(value, name, when_in_doubt):
            return value
        variable = re.sub(r"\W", "_", f"{owner}_{name}", flags=re.ASCII).upper()
        while variable in withheld:
            variable += "_"
        withheld[variable] = value
        return f"${{{variable}}}"

    return map_values(replace, arguments), withheld


def expand_variables(arguments: Mapping[str, Any], withheld: Mapping[str, Any], origin: str) -> Any:
    """Put back what was withheld, and read any other `${NAME}` from the environment."""

    def from_environment(found: re.Match[str]) -> str:
        if not (value := os.environ.get(found[1])):
            message = f"{origin} needs the environment variable {found[1]}, which is not set."
            raise InputError(message, "missing_variable", name=found[1])
        return value

    def expand(value: Any, name: str) -> Any:
        if isinstance(value, str) and (found := _VARIABLE.fullmatch(value)):
            value = withheld.get(found[1], value)
        return _VARIABLE.sub(from_environment, value) if isinstance(value, str) else value

    return map_values(expand, arguments)


def shareable_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """What a user's object says of itself, as plain values without secrets and absolute paths."""

    def clean(value: Any, name: str) -> Any:
        value = value.item() if getattr(value, "ndim", None) == 0 else value
        if has_secret_name(value, name) or (is_secret(value, name) and "://" not in value):
            return "(withheld)"
        return value if isinstance(value, int | float | None) else shareable(shareable_path(str(value)))

    return map_values(clean, record)


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and os.path.exists(value)  # noqa: PTH110 (`Path` raises on long text)
