"""Finding clips in folders, protocols, Kaldi folders, public corpora and `datasets` datasets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Unpack

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foice_eer_metric.problems import InputError, option

from ..clips import Clip, check_generator_count, one_spelling
from ..selection import Selection, WhereOptions
from ..support.options import Option, options_of
from ..support.progress import examples, note
from ..tables import Columns, LabelValues, chosen_columns, describe, refuse_duplicates
from .foice import with_people
from .folders import is_sorted, metadata_files, note_speaker_folders, read_folders
from .kaldi import RECORDINGS, read_kaldi
from .layouts import LAYOUTS, PLAIN_FOLDERS, layout_named, read_layout, recognise_layout
from .protocols import Protocol, drop_repeated_real_clips, read_manifest, read_protocols
from .source import Folder, Source, TableReader

_TABLES_DESCRIBED = 3


class SourceOptions(WhereOptions, total=False):
    protocols: Annotated[
        Sequence[str | Path],
        Option(
            "A table of ids and labels for the audio, optionally with its split, as in train=trn.txt.",
            "[SPLIT=]FILE",
            default=(),
            flags=("--protocol",),
        ),
    ]
    config: Annotated[str | None, Option("The config to read, if the source is a `datasets` dataset.")]
    layout: Annotated[
        str | None,
        Option(
            f"The public corpus that the source is, if it is not recognised: {', '.join(LAYOUTS)}. "
            f"Use {PLAIN_FOLDERS} for none.",
            "NAME",
        ),
    ]
    columns: Annotated[
        Columns,
        Option(
            "Which column of a manifest has which role, as in label=kind. Give a header or a position.",
            "ROLE=COLUMN,...",
            commas=False,
        ),
    ]
    key_columns: Annotated[Columns, Option("The same for a protocol.", "ROLE=COLUMN,...", commas=False)]
    real_label: Annotated[LabelValues, Option("The labels that mean real, such as 1.", "L1,L2", default=())]
    fake_label: Annotated[LabelValues, Option("The labels that mean fake.", "L1,L2", default=())]


def read_source(source: Any, **given: Unpack[SourceOptions]) -> Source:
    """Every clip of a source that meets `where`, sorted by id. Each guess is reported in a note."""
    options = options_of(SourceOptions, given)
    selection, layout = Selection.of(options), options["layout"] and layout_named(options["layout"])
    found = _read(source, layout, selection, options)
    if not found.clips:
        message = f"Found no audio in {source}; expected real/ and fake/<generator>/ folders."
        raise InputError(message, "no_audio")
    _note_tables(found, options)
    if layout and layout not in (found.layout, PLAIN_FOLDERS, "foice"):
        note(f"{option('layout', layout)} was not used, since a protocol or manifest lists the clips.")
    if layout != PLAIN_FOLDERS:
        found = with_people(found, is_certain=layout == "foice")
    clips = _select(replace(found, clips=unify_spelling(found.clips)), selection)
    clips = LAYOUTS[found.layout].drop_repeats(clips) if found.layout else clips
    clips = drop_repeated_real_clips(clips) if found.read_as else clips
    refuse_duplicates(
        [clip.id for clip in clips], source if isinstance(source, str | Path) else "The dataset"
    )
    check_generator_count(len({clip.generator for clip in clips if clip.is_fake}))
    _note_missing_classes(clips)
    return replace(found, clips=sorted(clips, key=lambda clip: clip.id))


def _read(source: Any, layout: str | None, selection: Selection, options: SourceOptions) -> Source:
    folder = Folder(Path(source)) if isinstance(source, str | Path) else None
    kaldi = _kaldi_folders(folder) if folder and not layout else {}
    is_file = folder is not None and folder.root.is_file()
    paths = options["protocols"] or ()
    own = chosen_columns(options["columns"], "columns")
    keys = chosen_columns(options["key_columns"], "key_columns")
    # Where a source has one kind of table, either option can only mean that kind.
    if not (paths and (is_file or kaldi)):
        own, keys = own or keys, keys or own
    selected_by = [name.casefold() for name in selection.where]
    manifests = TableReader(own, "columns", options["real_label"], options["fake_label"], selected_by)
    listed = replace(manifests, columns=keys, option="key_columns")
    protocols = [
        Protocol.parse(each, listed) for each in ([paths] if isinstance(paths, str | Path) else paths)
    ]

    if kaldi:
        try:
            return read_kaldi(kaldi, manifests, protocols)
        except InputError as error:  # a stray wav.scp must not hide real/ and fake/
            if error.code != "no_labels" or not folder or is_file or not is_sorted(folder):
                raise
    if folder is None or (not protocols and not layout and _is_dataset(source, folder)):
        from .hub import read_dataset  # `datasets` is slow to import

        return read_dataset(source, options["config"], manifests)
    if is_file:
        return read_manifest(Protocol(folder.root, manifests), protocols)
    if protocols := protocols or ([] if layout in LAYOUTS else _labelled_metadata(folder, manifests)):
        return read_protocols(folder, protocols)
    if (layout := layout or recognise_layout(folder)) and layout != PLAIN_FOLDERS:
        return read_layout(layout, folder, listed)
    found = read_folders(folder, manifests)
    note_speaker_folders(found.clips)
    return found


def _kaldi_folders(folder: Folder) -> dict[Path, str | None]:
    """Each with its split."""
    home = folder.root.parent if folder.root.name == RECORDINGS else folder.root
    if (home / RECORDINGS).is_file():
        return {home: None}
    found: dict[Path, str | None] = {
        path: split for path, split in folder.splits.items() if (path / RECORDINGS).is_file()
    }
    beside = {path.parent for each in found for path in each.parent.glob(f"*/{RECORDINGS}")}
    if unused := sorted(beside - found.keys()):
        note(f"Left out the Kaldi folders whose names give no split: {examples(unused)}.")
    return found


def _labelled_metadata(folder: Folder, reader: TableReader) -> list[Protocol]:
    """A metadata file with labels lists the clips, as in `audiofolder`: at the top, or one in each split."""

    def tables(home: Path) -> list[Path]:
        return [path for path in metadata_files(home) if "label" in reader.read(path, "text").columns]

    return [Protocol(path, reader) for path in tables(folder.root)] or [
        Protocol(path, reader, split, home.name)
        for home, split in folder.splits.items()
        for path in tables(home)
    ]


def _is_dataset(source: str | Path, folder: Folder) -> bool:
    root = folder.root
    if root.is_file():
        return root.suffix == ".parquet" and _holds_audio(root)
    if not root.exists():
        return isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) is not None
    markers = ["dataset_dict.json", "state.json", "*.parquet", "*/*.parquet", "data/*/*.parquet"]
    if not metadata_files(root):
        markers += ["*.csv", "data/*.csv", "*.jsonl", "data/*.jsonl"]
    return root.is_dir() and any(any(root.glob(marker)) for marker in markers) and not folder.audio


def _holds_audio(parquet: Path) -> bool:
    """Whether it is one file of a dataset, with the clips in it, and not a manifest."""
    try:
        return any(
            name.endswith(".bytes") for name in pq.read_schema(parquet).empty_table().flatten().column_names
        )
    except pa.ArrowException:
        return False  # the reader of tables says what is wrong with it


def unify_spelling(clips: list[Clip]) -> list[Clip]:
    generators = one_spelling([clip.generator for clip in clips])
    speakers = one_spelling([clip.speaker for clip in clips])
    return [replace(clip, generator=generators[row], speaker=speakers[row]) for row, clip in enumerate(clips)]


def _select(source: Source, selection: Selection) -> list[Clip]:
    if not selection.where:
        return source.clips
    ours = pd.DataFrame(
        [
            (clip.id, int(clip.is_fake), clip.generator, clip.speaker, clip.split, clip.text)
            for clip in source.clips
        ],
        columns=["id", "label", "generator", "speaker", "split", "text"],
    )
    theirs = pd.DataFrame([clip.extra for clip in source.clips])
    theirs = theirs.rename(columns={name: f"source_{name}" for name in (*ours, "score")})
    table = ours.join(theirs.loc[:, ~theirs.columns.duplicated()])
    return [source.clips[row] for row in selection.apply(table, source.read_as).index]


def _note_tables(found: Source, options: SourceOptions) -> None:
    for read_as in found.read_as[:_TABLES_DESCRIBED]:
        note(describe(read_as))
    if rest := found.read_as[_TABLES_DESCRIBED:]:
        note(f"Also read {examples(read_as['file'] for read_as in rest)}.")
    if any(clip.span for clip in found.clips):
        note(f"The clips are segments of their files. Pass {option('columns', 'offset=')} for whole files.")
    if not found.read_as and any(map(options.get, ("columns", "key_columns", "real_label", "fake_label"))):
        note("The source has no table, so the options for columns and labels were not used.")


def _note_missing_classes(clips: list[Clip]) -> None:
    held = {(clip.split, clip.label) for clip in clips}
    splits, classes = {split for split, _ in held if split}, {name for _, name in held}
    for name in sorted({"real", "fake"} - classes):
        note(f"The source has no {name} clips, so no EER can be measured on it alone.")
    for split, name in sorted(set(product(splits, classes)) - held):
        note(f"The source's {split} split has no {name} clips.")
