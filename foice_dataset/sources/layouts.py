"""Public corpora as they are downloaded. A new one is an entry in `LAYOUTS`."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from foice_eer_metric.problems import InputError, option

from ..clips import REAL, UNKNOWN_GENERATOR, Clip, generator_named, split_named
from ..support.progress import note
from .foice import foice_clip
from .folders import add_table, is_sorted, read_folders
from .protocols import Protocol, read_protocols
from .source import Folder, Source, TableReader

PLAIN_FOLDERS = "folders"

_WAVEFAKE_FAKE = r"(?:^|/)((?:ljspeech|jsut)_\w*(?:gan|GAN|glow)\w*|common_voices_prompts\w*)/"
_WAVEFAKE_REAL = r"(?i)(?:^|/)(ljspeech(-1\.\d)?|jsut(_ver1\.\d)?|basic5000)/"
_FAKE_OR_REAL_VERSION = r"for-(?:original|norm|2sec\w*|rerec\w*)"
# French has no `by_book`.
_M_AILABS = r"(?:^|/)([a-z]{2})_[A-Z]{2}/(?:by_book/|(?=(?:female|male|mix)/))(?:(female|male)/([^/]+)/)?"


@dataclass(frozen=True)
class Layout:
    expected: str  # what the folder should hold, for a message
    recognises: Callable[[Folder], bool]  # only where a mistake is unlikely
    read: Callable[[Folder, TableReader], Source | None]  # None where the folder holds nothing of the kind
    looks_sorted: bool = False  # whether it would pass for plain real/ and fake/ folders, and be misread
    drop_repeats: Callable[[list[Clip]], list[Clip]] = list  # runs after `where` has chosen the clips


def _by_protocols(
    expected: str, pattern: str, first_line: str = "", split: str | None = None, keeps_part: bool = False
) -> Layout:
    """`pattern` ends a protocol's path. Its group `part` names the split, and the audio's folder."""

    def protocols(folder: Folder, reader: TableReader) -> list[Protocol]:
        found = ((re.search(f"(^|/){pattern}$", name), path) for name, path in folder.tables.items())
        parts = {path: match.groupdict().get("part", "") for match, path in found if match}
        return [
            Protocol(path, reader, split_named(part) or split, part or None, True, keeps_part)
            for path, part in parts.items()
        ]

    def recognises(folder: Folder) -> bool:
        return any(re.search(first_line, _first_line(each.path)) for each in protocols(folder, TableReader()))

    def read(folder: Folder, reader: TableReader) -> Source | None:
        found = protocols(folder, reader)
        return read_protocols(folder, found) if found else None

    return Layout(expected, recognises, read)


def _by_names(expected: str, clip_named: Callable[[str, Path], Clip | None], telltale: str) -> Layout:
    """`telltale` is found in some file's path. Files that `clip_named` does not know are read by folder."""

    def recognises(folder: Folder) -> bool:
        return any(map(re.compile(telltale).search, folder.audio))

    def read(folder: Folder, reader: TableReader) -> Source | None:
        clips = [clip for name, path in folder.audio.items() if (clip := clip_named(name, path))]
        return read_folders(folder, reader, clips) if clips else None

    return Layout(expected, recognises, read)


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).strip()


def _dfadd_clip(name: str, path: Path) -> Clip | None:
    if not (found := re.search(r"(?:^|/)DATASET_([^/]+)/([^/]+)", name)):
        return None
    speaker = re.match(r"[ps]\d+(?=_)", path.name)  # VCTK's
    generator = generator_named(found[1], is_fake="BONAFIDE" not in found[1].upper())
    return Clip(name, path, generator, speaker[0] if speaker else "", split_named(found[2]))


def _fake_or_real_clip(name: str, path: Path) -> Clip | None:
    pattern = rf"(?:^|/)(?:({_FAKE_OR_REAL_VERSION})/)?(training|validation|testing)/(real|fake)/"
    if not (found := re.search(pattern, name)):
        return None
    version, split, label = found.groups()
    extra = {"version": version} if version else {}
    return Clip(name, path, generator_named("", label == "fake"), split=split_named(split), extra=extra)


def _refuse_several_versions(clips: list[Clip]) -> list[Clip]:
    parts = {(clip.split, clip.is_fake, clip.extra["version"]) for clip in clips if "version" in clip.extra}
    if len({part[:2] for part in parts}) < len(parts):
        versions = sorted({part[2] for part in parts})
        raise InputError(
            f"The versions of Fake-or-Real ({', '.join(versions)}) repeat each other's speech. "
            f"Choose one, as in {option('where', f'version={versions[0]}')}.",
            "several_versions",
        )
    return clips


def _wavefake_clip(name: str, path: Path) -> Clip | None:
    fake = re.search(_WAVEFAKE_FAKE, name)
    if not (found := fake or re.search(_WAVEFAKE_REAL, name)):
        return None
    corpus = "ljspeech" if "ljspeech" in found[1].lower() else "jsut"  # each has one speaker
    return Clip(name, path, found[1] if fake else REAL, corpus, extra={"corpus": corpus})


def _drop_wavefake_repeats(clips: list[Clip]) -> list[Clip]:
    """The folder of Common Voice prompts holds its clips a second time, in `generated/`."""
    held = {clip.path.parent for clip in clips if clip.generator.startswith("common_voices_prompts")}
    repeats = {folder for folder in held if folder.name == "generated" and folder.parent in held}
    for folder in repeats:
        note(f"Left out {folder}, which repeats the folder above it.")
    return [clip for clip in clips if clip.path.parent not in repeats]


def _mlaad_model_folders(folder: Folder) -> set[Path]:
    tables = [path for path in folder.tables.values() if path.name == "meta.csv"]
    return {path.parent for path in tables if re.search(r"model_name\W+architecture", _first_line(path))}


def _mlaad_real_clip(name: str, path: Path, languages: set[str]) -> Clip | None:
    if found := re.search(_M_AILABS, name):
        return Clip(name, path, REAL, found[3] or "", extra={"language": found[1], "gender": found[2] or ""})
    if (found := re.match(r"real/([^/]+)/", name)) and found[1] in languages:
        return Clip(name, path, REAL, extra={"language": found[1]})
    return None


def _read_mlaad(folder: Folder, reader: TableReader) -> Source | None:
    models, by_model = _mlaad_model_folders(folder), defaultdict(list)
    for name, path in folder.audio.items():
        if path.parent in models or re.search(r"(^|/)fake/[a-z]{2,3}([-_]\w\w)?/[^/]+/[^/]+$", name):
            language, model = path.absolute().parts[-3:-1]
            by_model[path.parent].append(
                Clip(name, path, generator_named(model), extra={"language": language})
            )
    if not by_model:
        return None
    # The folder names the generator, since `model_name` holds slashes, unless the user chose a column.
    of_fakes = replace(reader, columns={"generator": "", **reader.columns})
    tables = {home: of_fakes.read(home / "meta.csv", "text") for home in by_model if home in models}
    for home, table in tables.items():
        clips = by_model[home]
        if "generator" in table.columns:
            clips = [replace(clip, generator=UNKNOWN_GENERATOR) for clip in clips]
        by_model[home] = add_table(clips, table)
    fakes = [clip for clips in by_model.values() for clip in clips]
    languages = {clip.extra["language"] for clip in fakes}
    real = [clip for name, path in folder.audio.items() if (clip := _mlaad_real_clip(name, path, languages))]
    found = read_folders(folder, reader, [*real, *fakes])
    return Source(found.clips, [*found.read_as, *(table.read_as for table in tables.values())])


LAYOUTS: dict[str, Layout] = {
    "asvspoof2019": _by_protocols(
        "protocols such as ASVspoof2019.LA.cm.train.trn.txt",
        r"ASVspoof2019\.[LP]A\.cm\.(?P<part>train|dev|eval)\.tr[nl]\.txt",
    ),
    # The keys are a separate download, in which ASV/ holds a file of the same name for speaker verification.
    "asvspoof2021": _by_protocols(
        "its keys unpacked inside it, as in keys/LA/CM/trial_metadata.txt",
        r"(?<!ASV/)trial_metadata\.txt",
        first_line=" (bonafide|spoof) ",
        split="test",
    ),
    "asvspoof5": _by_protocols(
        "protocols such as ASVspoof5.train.tsv and ASVspoof5.dev.track_1.tsv",
        r"ASVspoof5\.(?P<part>train|dev|eval)(\.track_1)?\.tsv",
    ),
    "in-the-wild": _by_protocols(
        "meta.csv beside the audio", r"meta\.csv", first_line=r"^\W?file\W+speaker\W+label\b", split="test"
    ),
    "mlaad": Layout(
        "fake/<language>/<model>/",
        lambda folder: bool(_mlaad_model_folders(folder)),
        _read_mlaad,
        looks_sorted=True,
    ),
    "wavefake": replace(
        _by_names("folders such as ljspeech_melgan/, beside LJSpeech-1.1/", _wavefake_clip, _WAVEFAKE_FAKE),
        drop_repeats=_drop_wavefake_repeats,
    ),
    "fake-or-real": replace(
        _by_names(
            "folders such as for-norm/training/real/", _fake_or_real_clip, f"(^|/){_FAKE_OR_REAL_VERSION}/"
        ),
        drop_repeats=_refuse_several_versions,
    ),
    "spoofceleb": _by_protocols(
        "flac/ and metadata/, with train.csv, development.csv or evaluation.csv",
        r"metadata/(?P<part>train|development|evaluation)\.csv",
        first_line=r"^\W?file\W+speaker\W+attack\b",
    ),
    "codecfake": _by_protocols(
        "label/train.txt or label/dev.txt, beside folders of those names",
        r"label/(?P<part>\w+)\.txt",
        first_line=r"^\S+ (real|fake) \d+$",
        split="test",
        keeps_part=True,
    ),
    "dfadd": _by_names(
        "folders such as DATASET_VCTK_BONAFIDE/test/", _dfadd_clip, "(^|/)DATASET_VCTK_BONAFIDE/"
    ),
    "foice": _by_names("files such as anna_0.wav and anna_CNN.wav", foice_clip, r"_CNN\.wav$"),
}


def layout_named(given: str) -> str:
    names = {name.replace("-", ""): name for name in (*LAYOUTS, PLAIN_FOLDERS)}
    if not (name := names.get(re.sub(r"[\W_]", "", given.lower()))):
        message = f"{option('layout')} is {given!r}; expected one of {', '.join(names.values())}."
        raise InputError(message, "bad_option", name="layout")
    return name


def recognise_layout(folder: Folder) -> str | None:
    """Audio that the user has sorted into real/ and fake/ stays as they sorted it."""
    names = [name for name, layout in LAYOUTS.items() if layout.recognises(folder)]
    if is_sorted(folder):
        # FOICE's people are found wherever its files lie.
        if unused := [name for name in names if not LAYOUTS[name].looks_sorted and name != "foice"]:
            note(
                f"Reading {folder.root} by its real and fake folders. For the speakers and generators that "
                f"its corpus gives, pass {option('layout', unused[0])}."
            )
        names = [name for name in names if LAYOUTS[name].looks_sorted]
    if len(names) > 1:
        raise InputError(
            f"{folder.root} seems to hold several corpora: {', '.join(names)}. "
            f"Build each from its own folder, or choose one with {option('layout')}.",
            "several_corpora",
        )
    if names:
        note(f"Reading {folder.root} as {names[0]}. If it is not, pass {option('layout', PLAIN_FOLDERS)}.")
    return names[0] if names else None


def read_layout(name: str, folder: Folder, reader: TableReader) -> Source:
    if (found := LAYOUTS[name].read(folder, reader)) is None:
        message = f"{folder.root} is not laid out as {name}; expected {LAYOUTS[name].expected}."
        raise InputError(message, "wrong_layout")
    return replace(found, layout=name)
