"""DFADD: DATASET_<generator>/<split>/, and the real speech in DATASET_VCTK_BONAFIDE/."""

import re
from pathlib import Path

from ...clips import Clip, generator_named, split_named
from .layout import by_names


def _clip(name: str, path: Path) -> Clip | None:
    found = re.search(r"(?:^|/)DATASET_([^/]+)/([^/]+)", name)
    if found is None:
        return None
    speaker = re.match(r"[ps]\d+(?=_)", path.name)  # VCTK's
    generator = generator_named(found[1], is_fake="BONAFIDE" not in found[1].upper())
    return Clip(name, path, generator, speaker[0] if speaker else "", split_named(found[2]))


LAYOUT = by_names(
    "folders such as DATASET_VCTK_BONAFIDE/test/", _clip, telltale="(^|/)DATASET_VCTK_BONAFIDE/"
)
