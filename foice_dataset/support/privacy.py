"""Text for files that get shared: with no absolute path, and no credentials from an address."""

import os
import re
from pathlib import Path

_ROOT = r"(?:/|~/|[A-Za-z]:[\\/]|\\\\)"
# A path is the whole argument, or follows a prefix, as in `--data=PATH`, `a,PATH` and `tcm:PATH`.
_FOLDERS_OF_ARGUMENT = re.compile(rf"(^|[=,]|:(?!//)|file://){_ROOT}(?:.*[\\/](?=[^\\/]))?")
_FOLDERS_IN_TEXT = re.compile(rf"(?<![\w./\\%)<]){_ROOT}(?:[^\s'\"/\\]+[\\/]+)+(?=[^\s'\"/\\])")
_ADDRESS = re.compile(r"(\w+://)(?:[^\s/]*@)?([^\s?#'\"]*)(?:[?#][^\s'\"]*)?")


def shareable_path(path: str | os.PathLike[str]) -> str:
    """A path or an argument. An absolute path becomes relative to the working folder, or else its name."""
    return _FOLDERS_OF_ARGUMENT.sub(r"\1", _from_here(_without_credentials(os.fspath(path))))


def shareable(text: str) -> str:
    """A sentence that may mention paths and addresses."""
    text = _from_here(_without_credentials(text)).replace("file://", "")
    # The home folder goes first, since a user's name may hold a space.
    text = _without_prefix(text, Path.home(), f"~{os.sep}")
    parts = re.split(r"(\w+://\S*)", text)
    return "".join(part if index % 2 else _FOLDERS_IN_TEXT.sub("", part) for index, part in enumerate(parts))


def _from_here(text: str) -> str:
    return _without_prefix(text, Path.cwd(), "")


def _without_prefix(text: str, folder: Path, replacement: str) -> str:
    return re.sub(rf"(?<![\w./\\]){re.escape(f'{folder}{os.sep}')}(?=[^\\/])", lambda _: replacement, text)


def _without_credentials(text: str) -> str:
    return _ADDRESS.sub(r"\1\2", text)
