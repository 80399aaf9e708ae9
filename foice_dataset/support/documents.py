"""YAML and JSON from anyone, read within limits and validated with pydantic."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from foice_eer_metric import InputError

T = TypeVar("T")

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 20_000  # with every alias written out
MAX_JSON_BYTES = 256 * 1024**2  # its parser stops at a depth of 200


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """With `as_text` every value stays text, as on a command line, where YAML would read `on` as true."""
    data = _read_bytes(path, MAX_YAML_BYTES)
    try:
        _check_yaml(data, path)
        return yaml.load(data, _TextLoader if as_text else _Loader)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date such as 2024-13-01
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}", "bad_yaml") from None


def read_json(path: Path) -> Any:
    return parse_json(_read_bytes(path, MAX_JSON_BYTES), path)


def parse_json(text: str | bytes, origin: object) -> Any:
    if len(text) > MAX_JSON_BYTES:
        raise _too_large(origin, MAX_JSON_BYTES)
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(f"{origin} is nested more than 200 levels deep.", "too_deep") from None
        raise InputError(f"{origin} is not valid JSON: {error}.", "bad_json") from None


def validate(kind: type[T], document: Any, origin: object) -> T:
    """The document as a pydantic model, dataclass or `TypedDict`, or an error about its first wrong key."""
    try:
        return TypeAdapter(kind).validate_python(document)
    except ValidationError as error:
        # A mistyped key also shows as a missing one, and is the better clue.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in first["loc"] if str(part).replace("-", "_").isidentifier())
    if first["type"] == "extra_forbidden":
        close = get_close_matches(key, getattr(kind, "model_fields", ()), 1)
        problem = f"`{key}` is not a known key." + (f" Did you mean `{close[0]}`?" if close else "")
    elif first["type"] == "missing":
        problem = f"the key `{key}` is missing."
    else:  # the value is not repeated, since it may be a secret
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
        problem = f"`{key}` {reason}." if key else f"{reason}."
    raise InputError(f"{origin}: {problem}", "bad_document", key=key)


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise _too_large(path, limit)
    return path.read_bytes()


def _too_large(origin: object, limit: int) -> InputError:
    size = f"{limit // 1024**2} MB" if limit >= 1024**2 else f"{limit // 1024} KB"
    return InputError(f"{origin} is larger than the limit of {size}.", "too_large", limit=limit)


def _check_yaml(data: bytes, path: Path) -> None:
    """Count from the parser's events, so that nothing is built before the limits are known to hold."""
    count = 0
    sizes: dict[str | None, int] = {}
    parents: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor would never end.
            is_endless = any(anchor == event.anchor for anchor, _ in parents)
            count += MAX_YAML_VALUES if is_endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = parents.pop()
            sizes[anchor] = count - start
        if len(parents) > MAX_YAML_DEPTH:
            raise InputError(f"{path} is nested more than {MAX_YAML_DEPTH} levels deep.", "too_deep")
        if count > MAX_YAML_VALUES:
            message = f"{path} holds more than {MAX_YAML_VALUES:,} values, counting what its aliases repeat."
            raise InputError(message, "too_large", limit=MAX_YAML_VALUES)


class _UniqueKeys:
    """PyYAML would keep the last of two equal keys without a word."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(
                    f"the key `{key.value}` is given twice, on line {key.start_mark.line + 1}."
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)  # type: ignore[misc]


class _Loader(_UniqueKeys, yaml.SafeLoader):
    pass


# PyYAML follows YAML 1.1, in which `1e-3` is a text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]\d+$"), list("-+0123456789")
)


class _TextLoader(_UniqueKeys, yaml.BaseLoader):
    pass
