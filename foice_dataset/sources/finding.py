"""Clips from whatever users have: folders, protocols and manifests, or a `datasets` dataset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foice_eer_metric import InputError

from ..clips import Clip, one_spelling
from ..support.progress import examples, note
from ..tables import Columns, LabelValues, chosen_columns, describe, refuse_duplicates
from .copies import Copies
from .folders import note_speaker_folders, read_folders
from .layouts import PLAIN_FOLDERS, foice, layout_named, read_layout, recognised_layout
from .metadata import metadata_files, with_metadata
from .protocols import Protocol, read_protocols
from .source import Folder, Reading, Source

_TABLES_DESCRIBED = 3
_kept_until_exit: list[Copies] = []  # for callers that hold clips without their `Source`


def find_clips(source: Any, protocols: Sequence[str | Path] = (), config: str | None = None) -> list[Clip]:
    """Every clip of a source, sorted by id."""
    found = read_source(source, protocols=protocols, config=config)
    if found.copies:
        _kept_until_exit.append(found.copies)
    return found.clips


def read_source(
    source: Any,
    *,
    protocols: Sequence[str | Path] = (),
    config: str | None = None,
    columns: Columns = None,
    key_columns: Columns = None,
    real_label: LabelValues = (),
    fake_label: LabelValues = (),
    layout: str | None = None,
    where: str | Sequence[str] | Mapping[str, str | Sequence[str]] = (),
) -> Source:
    """Every clip of a source, sorted by id. Each guess is printed as a note.

    Args:
        source: A folder, a manifest, a Hub id or a `datasets` dataset.
        protocols: Files of ids and labels, each as "FILE" or "SPLIT=FILE".
        config: The config of a `datasets` source.
        columns: ROLE=COLUMN,... for a manifest, a metadata file or a `datasets` source.
        key_columns: The same for protocols.
        real_label: The labels that mean real.
        fake_label: The labels that mean fake.
        layout: A name in `LAYOUTS`, or "folders" to recognise no corpus.
        where: COLUMN=VALUE[,VALUE], to keep only these clips. It is how `build --where phase=...` gets
            more of an ASVspoof 2021 key than its eval phase.
    """
    layout = layout_named(layout) if layout else None
    wanted = _wanted(where)
    own, keys = chosen_columns(columns, "--columns"), chosen_columns(key_columns, "--key-columns")
    is_file = isinstance(source, str | Path) and Path(source).is_file()
    # Where a source has one kind of table, either option can only mean that kind.
    has_both = is_file and bool(protocols)
    manifests = Reading(own if has_both else own or keys, "--columns", real_label, fake_label, tuple(wanted))
    listed = replace(manifests, columns=keys if has_both else keys or own, option="--key-columns")
    given = [Protocol.parse(protocol, listed) for protocol in protocols]

    if not isinstance(source, str | Path) or (not protocols and not layout and _is_dataset(source)):
        from .hub import read_dataset

        found = read_dataset(source, config, manifests)
    elif is_file:
        found = read_protocols(Folder(Path(source).parent), [Protocol(Path(source), manifests), *given])
    elif given:
        found = read_protocols(Folder(Path(source)), given)
    else:
        found = _read_folder(Folder(Path(source)), layout, manifests, listed)
    if not found.clips:
        raise InputError(f"Found no audio in {source}; expected real/ and fake/<generator>/ folders.")
    _note_tables(found, has_options=bool(own or keys or real_label or fake_label))
    if layout and layout not in (found.layout, PLAIN_FOLDERS, "foice"):
        note(f"--layout {layout} was not used, since a protocol or manifest lists the clips.")
    if layout != PLAIN_FOLDERS:
        found = foice.with_people(found, is_certain=layout == "foice")
    refuse_duplicates(
        [clip.id for clip in found.clips], source if isinstance(source, str | Path) else "The dataset"
    )
    clips = _selected(_spelled_alike(found.clips), wanted)
    _note_missing_classes(clips)
    return replace(found, clips=clips)


def _read_folder(folder: Folder, layout: str | None, manifests: Reading, listed: Reading) -> Source:
    if layout in (None, PLAIN_FOLDERS):
        # A metadata file that has labels describes the source in place of its folders.
        paths = [
            path for path in metadata_files(folder.root) if "label" in manifests.table(path, "text").columns
        ]
        if paths:
            return read_protocols(folder, [Protocol(path, manifests) for path in paths])
    if layout is None and (layout := recognised_layout(folder)):
        note(f"Reading {folder.root} as --layout {layout}. If it is not, pass --layout {PLAIN_FOLDERS}.")
    if layout and layout != PLAIN_FOLDERS:
        return read_layout(layout, folder, listed)
    clips = read_folders(folder)
    note_speaker_folders(clips)
    return with_metadata(clips, folder.root, manifests)


def _is_dataset(source: str | Path) -> bool:
    folder = Path(source)
    if folder.is_file():
        return folder.suffix == ".parquet" and _holds_audio(folder)
    if not folder.exists():
        return isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) is not None
    markers = ["dataset_dict.json", "state.json", "*.parquet", "*/*.parquet"]
    if not metadata_files(folder):
        markers += ["*.csv", "data/*.csv", "*.jsonl", "data/*.jsonl"]
    return (
        folder.is_dir() and any(any(folder.glob(marker)) for marker in markers) and not Folder(folder).audio
    )


def _holds_audio(parquet: Path) -> bool:
    """Whether it is one file of a dataset, with the clips in it, and not a manifest."""
    try:
        return any(
            name.endswith(".bytes") for name in pq.read_schema(parquet).empty_table().flatten().column_names
        )
    except pa.ArrowException:
        return False  # the reader of tables says what is wrong with it


def _note_tables(found: Source, has_options: bool) -> None:
    for read_as in found.read_as[:_TABLES_DESCRIBED]:
        note(describe(read_as))
    if rest := found.read_as[_TABLES_DESCRIBED:]:
        note(f"Read {len(rest)} more table(s): {examples(read_as['file'] for read_as in rest)}.")
    if has_options and not found.read_as:
        note("The source has no table, so the options for columns and labels were not used.")


def _note_missing_classes(clips: list[Clip]) -> None:
    held = {(clip.split, clip.label) for clip in clips}
    splits, classes = {split for split, _ in held if split}, {name for _, name in held}
    for name in sorted({"real", "fake"} - classes):
        note(f"The source has no {name} clips, so no EER can be measured on it alone.")
    for split, name in sorted(set(product(splits, classes)) - held):
        note(f"The source's {split} split has no {name} clips.")


def _spelled_alike(clips: list[Clip]) -> list[Clip]:
    generators = one_spelling([clip.generator for clip in clips])
    speakers = one_spelling([clip.speaker for clip in clips])
    clips = [
        replace(clip, generator=generators[row], speaker=speakers[row]) for row, clip in enumerate(clips)
    ]
    return sorted(clips, key=lambda clip: clip.id)


def _wanted(where: str | Sequence[str] | Mapping[str, str | Sequence[str]]) -> dict[str, set[str]]:
    if isinstance(where, Mapping):
        where = [
            f"{name}={given if isinstance(given, str) else ','.join(given)}" for name, given in where.items()
        ]
    wanted: dict[str, set[str]] = {}
    for condition in [where] if isinstance(where, str) else where:
        column, _, values = condition.partition("=")
        if not values:
            raise InputError(f"--where has {condition!r}; expected COLUMN=VALUE[,VALUE].")
        wanted.setdefault(column.strip().lower(), set()).update(map(str.strip, values.casefold().split(",")))
    return wanted


def _selected(clips: list[Clip], wanted: dict[str, set[str]]) -> list[Clip]:
    for column, values in wanted.items():
        is_field = column in ("label", "generator", "speaker", "split")
        cells = [getattr(clip, column) if is_field else clip.extra.get(column) for clip in clips]
        present = {cell.casefold(): cell for cell in cells if cell}
        if absent := values - set(present):
            listed = examples(sorted(present.values()), 8) or "no such column"
            raise InputError(f"No clip has {column}={examples(sorted(absent))}; the source has {listed}.")
        # Choosing generators keeps the real clips that they are compared with.
        clips = [
            clip
            for clip, cell in zip(clips, cells, strict=True)
            if (cell or "").casefold() in values or (column == "generator" and not clip.is_fake)
        ]
    return clips
