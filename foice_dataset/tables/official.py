"""The protocols of public corpora, which name no columns or leave the label unsaid."""

import re
from dataclasses import replace

from .grid import Grid
from .words import mostly

ASVSPOOF_2021 = "ASVspoof 2021"
IMPLIED_LABEL = "(label)"  # the header of labels that the corpus leaves unsaid

_LABEL = "(bonafide|spoof)"
_PHASES = r"(eval|progress|hidden\S*)"
_PHASE = rf"{_LABEL} \S+ {_PHASES}"
# The corpus, how its rows begin, and the names of its columns. A dash is a column that is not used.
_HEADERLESS = (
    (
        f"{ASVSPOOF_2021} DF",
        rf"\S+ DF_\S+ (\S+ ){{3}}{_PHASE}",
        "speaker id codec source attack label trim phase vocoder task team gender_pair language",
    ),
    (f"{ASVSPOOF_2021} LA", rf"(\S+ ){{5}}{_PHASE}", "speaker id codec transmission attack label trim phase"),
    (
        f"{ASVSPOOF_2021} PA",
        rf"(\S+ ){{9}}{_PHASE}",
        "speaker id asv_room asv_mic asv_distance att_room att_mic att_device att_to_spk label trim phase",
    ),
    (
        "ASVspoof 5",
        rf"\S+ \S+ [FM] (\S+ ){{5}}{_LABEL}",
        "speaker id gender codec codec_q codec_seed attack_tag attack label -",
    ),
    ("ASVspoof 2019 LA", rf"\S+ LA_\S+ - \S+ {_LABEL}", "speaker id - attack label"),
    ("ASVspoof 2019 PA", rf"\S+ PA_\S+ [abc]{{3}} \S+ {_LABEL}", "speaker id environment attack label"),
)


def recognise_corpus(grid: Grid, has_scores: bool) -> tuple[Grid, str | None]:
    """The grid with what its corpus leaves unsaid filled in, and the name of that corpus."""
    names = [name.lower() for name in grid.header]
    if {"model_name", "architecture"} <= set(names) and "label" not in names:
        return _with_labels(grid, ["fake"] * len(grid.lines)), "MLAAD"
    cells = dict(zip(names, grid.columns, strict=True))
    is_spoofceleb = {"file", "speaker", "attack"} <= set(names) and "label" not in names
    if is_spoofceleb and all(re.fullmatch(r"a\d\d", cell) for cell in cells["attack"]):
        labels = ["real" if cell == "a00" else "fake" for cell in cells["attack"]]
        return _with_labels(grid, labels), "SpoofCeleb"
    for name in ("phase", "subset"):  # a key that was given a header; the official scorer says `subset`
        if "progress" in cells.get(name, ()) and all(
            re.fullmatch(_PHASES, cell) for cell in set(cells[name])
        ):
            renamed = tuple("phase" if each.lower() == name else each for each in grid.header)
            return replace(grid, header=renamed), ASVSPOOF_2021
    if any(names):
        return grid, None
    rows = [" ".join(cells) for cells in zip(*(column[:20] for column in grid.columns), strict=True)]
    for corpus, pattern, header in _HEADERLESS:
        if mostly(rows, re.compile(pattern).match):
            known = ["" if name == "-" else name for name in header.split()]
            return _with_two_distances(replace(grid, header=tuple((known + names)[: len(names)]))), corpus
    if not has_scores and all(re.fullmatch(r"\S+ (real 0|fake [1-9]\d?)", row) for row in rows):
        return replace(grid, header=("id", "label", "generator")), "Codecfake"
    return grid, None


def _with_two_distances(grid: Grid) -> Grid:
    """ASVspoof 2021 PA has two factors in one column: D1 to D6 for real clips, and d1 to d6 for fakes."""
    if "asv_distance" not in grid.header:
        return grid
    at, columns = grid.header.index("asv_distance"), list(grid.columns)
    of_fakes = [cell if cell.islower() else "-" for cell in columns[at]]
    columns[at] = ["-" if cell.islower() else cell for cell in columns[at]]
    return replace(grid, header=(*grid.header, "att_to_asv"), columns=[*columns, of_fakes])


def _with_labels(grid: Grid, labels: list[str]) -> Grid:
    return replace(grid, header=(*grid.header, IMPLIED_LABEL), columns=[*grid.columns, labels])
