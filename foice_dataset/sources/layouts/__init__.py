"""Public corpora as they are downloaded. A new one is a file here and an entry in `LAYOUTS`."""

import re
from dataclasses import replace

from foice_eer_metric import InputError

from ...support.progress import note
from ..folders import by_folders
from ..source import Folder, Reading, Source
from . import asvspoof, codecfake, dfadd, fake_or_real, foice, in_the_wild, mlaad, spoofceleb, wavefake
from .layout import Layout

PLAIN_FOLDERS = "folders"

LAYOUTS: dict[str, Layout] = {
    "asvspoof2019": asvspoof.LAYOUT_2019,
    "asvspoof2021": asvspoof.LAYOUT_2021,
    "asvspoof5": asvspoof.LAYOUT_5,
    "in-the-wild": in_the_wild.LAYOUT,
    "mlaad": mlaad.LAYOUT,
    "wavefake": wavefake.LAYOUT,
    "fake-or-real": fake_or_real.LAYOUT,
    "spoofceleb": spoofceleb.LAYOUT,
    "codecfake": codecfake.LAYOUT,
    "dfadd": dfadd.LAYOUT,
    "foice": foice.LAYOUT,
}


def layout_named(given: str) -> str:
    names = {name.replace("-", ""): name for name in (*LAYOUTS, PLAIN_FOLDERS)}
    name = names.get(re.sub(r"[\W_]", "", given.lower()))
    if name is None:
        raise InputError(f"--layout is {given!r}; expected one of {', '.join(names.values())}.")
    return name


def recognised_layout(folder: Folder) -> str | None:
    """Audio that the user has sorted into real/ and fake/ stays as they sorted it."""
    is_sorted = len(by_folders(folder.audio)) == len(folder.audio)
    names = [name for name, layout in LAYOUTS.items() if layout.recognises(folder)]
    if is_sorted:
        # FOICE's people are found wherever its files lie.
        if unused := [name for name in names if not LAYOUTS[name].looks_sorted and name != "foice"]:
            note(
                f"Reading {folder.root} by its real and fake folders. For the speakers and generators that "
                f"its corpus gives, pass --layout {unused[0]}."
            )
        names = [name for name in names if LAYOUTS[name].looks_sorted]
    if len(names) > 1:
        raise InputError(
            f"{folder.root} seems to hold several corpora: {', '.join(names)}. "
            "Build each from its own folder, or choose one with --layout."
        )
    return names[0] if names else None


def read_layout(name: str, folder: Folder, reading: Reading) -> Source:
    found = LAYOUTS[name].read(folder, reading)
    if found is None:
        raise InputError(f"{folder.root} is not laid out as {name}; expected {LAYOUTS[name].expected}.")
    return replace(found, layout=name)
