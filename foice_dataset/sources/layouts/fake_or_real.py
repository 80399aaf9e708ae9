"""Fake-or-Real: <version>/<split>/real/ and fake/. It does not say which generator made a fake."""

import re
from pathlib import Path

from ...clips import Clip, generator_named, split_named
from .layout import by_names

_VERSION = r"for-(?:original|norm|2sec\w*|rerec\w*)"


def _clip(name: str, path: Path) -> Clip | None:
    found = re.search(rf"(?:^|/)(?:({_VERSION})/)?(training|validation|testing)/(real|fake)/", name)
    if found is None:
        return None
    version, split, label = found.groups()
    extra = {"version": version} if version else {}
    return Clip(name, path, generator_named("", label == "fake"), split=split_named(split), extra=extra)


LAYOUT = by_names("folders such as for-norm/training/real/", _clip, telltale=f"(^|/){_VERSION}/")
