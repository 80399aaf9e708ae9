"""A `datasets` dataset as a built one, so that it can be scored without a call of `build`."""

import re
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_eer_metric.problems import InputError

from .building import assemble, write_clips
from .clips import Clip, check_generator_count
from .conditions import Condition
from .preparation import Preparation
from .sources import unify_spelling
from .sources.hub import ScratchFolder, number_repeated_ids, read_rows, splits_of
from .sources.source import TableReader
from .storage import BASE_COLUMNS, DATASET, SAMPLE_NOTICE, BuiltDataset, publish, with_stored_columns
from .support import processes
from .support.outputs import claim
from .support.progress import note
from .tables import describe


def as_built_dataset(rows: Any, split: str = "test") -> BuiltDataset:
    """The rows' audio as it is, in a temporary folder that lives as long as the returned object.

    Rows that have no split of their own get `split`. Of a `DatasetDict`, only that split and the validation
    split are read. Rows of a built dataset keep their conditions, and any others count as clean.
    """
    splits = splits_of(rows)
    parts = [(name, part) for name, part in splits if name in (None, split, "validation")]
    if not any(name in (None, split) for name, _ in parts):
        message = f"The dataset has no {split} split, only {' and '.join(str(name) for name, _ in splits)}."
        raise InputError(message, "missing_split", split=split)
    source, first = read_rows(parts, TableReader(), Path()), parts[0][1]
    if not source.clips:
        raise InputError("The dataset has no rows.", "no_audio")
    clips = [replace(clip, split=clip.split or split) for clip in unify_spelling(source.clips)]
    check_generator_count(len({clip.generator for clip in clips if clip.is_fake}))
    names = ["clean"] * len(clips)
    if set(BASE_COLUMNS) <= set(first.features or ()):
        names = [clip.extra["condition"] for clip in clips]
        clips = list(map(_without_our_columns, clips))
    else:
        note(describe(source.read_as[0]))
    clips, columns = with_stored_columns(clips)

    scratch, preparation = ScratchFolder(), Preparation()
    folder = scratch.path / _name(first.info)
    conditions, batches = [Condition(name, [], {}) for name in dict.fromkeys(names)], []
    with processes.alone(), claim(folder, DATASET) as output:
        for condition in conditions:
            own = [clip for clip, name in zip(clips, names, strict=True) if name == condition.name]
            batches += write_clips(folder, number_repeated_ids(own), columns, [condition], preparation, 1)
        dataset = assemble(folder, batches, source, columns, conditions, preparation)
        is_sample = SAMPLE_NOTICE in (first.info.description or "")
        publish(replace(dataset, notice=SAMPLE_NOTICE if is_sample else None), output)
    dataset = BuiltDataset.open(folder)
    weakref.finalize(dataset, lambda _: None, scratch)  # which holds `scratch` until the dataset goes
    return dataset


def _name(info: Any) -> str:
    """Rows that have no name of their own carry that of their loader, such as `parquet`."""
    is_named = info.dataset_name not in (None, info.builder_name, "loading_script")
    return re.sub(r"[^\w-]", "-", info.dataset_name) if is_named else "dataset"


def _without_our_columns(clip: Clip) -> Clip:
    extra = {name: value for name, value in clip.extra.items() if name not in ("condition", "duration")}
    return replace(clip, extra=extra)
