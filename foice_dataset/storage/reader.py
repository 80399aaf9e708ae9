"""Opening a built dataset, and reading its clips."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import GetPydanticSchema

from foice_eer_metric.problems import InputError, option

from ..audio import decode
from ..clips import REAL, SPLITS, Skipped, StoredClip
from ..support.documents import validate
from ..support.files import digest, read_record
from ..support.outputs import OutputKind, finish_swap
from ..support.progress import examples, note
from ..tables import ReadAs
from .columns import BASE_COLUMNS, ColumnKind, schema
from .shards import DAMAGE, ClipWarning, RowHashes, Shard, is_intact, row_groups

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
MANIFEST = "foice.json"
CARD = "README.md"
END_OF_CARD = "<!-- `foice build` rewrites everything above this line and keeps everything below it. -->\n"
SAMPLE_NOTICE = (
    "This is the bundled sample, not a benchmark. It holds no FOICE audio, "
    "and results on it are not the paper's."
)


def _is_ours(folder: Path) -> bool:
    if (folder / MANIFEST).exists():
        read_record(folder / MANIFEST, FORMAT)
    return not (folder / CARD).exists() or END_OF_CARD.strip().encode() in (folder / CARD).read_bytes()


# Shards are named by their contents and never change, so swapping these two files swaps the dataset.
DATASET = OutputKind("dataset", [MANIFEST, CARD], _is_ours)


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """A manifest of any release, with today's keys."""
    if record["format"] == 1 and isinstance(shards := record.get("shards"), list):
        shards = [{**shard, "details": None} if isinstance(shard, dict) else shard for shard in shards]
        record = {**record, "columns": {}, "warnings": [], "read_as": [], "layout": None, "shards": shards}
    return {"copies": None, "shares": None, **record}


@dataclass(frozen=True)
class BuiltDataset:
    """A dataset's folder, with the keys of its `foice.json`."""

    folder: Path
    fingerprint: str  # of the audio, ids, labels and splits
    conditions: dict[str, dict[str, Any]]  # the settings of each
    preparation: dict[str, Any]
    notice: str | None
    skipped: list[Skipped]
    shards: list[Shard]
    columns: dict[str, ColumnKind]  # `duration`, and the source's own
    warnings: list[ClipWarning]
    # For each table of the source. It is only shown, so its keys are not validated.
    read_as: Annotated[list[ReadAs], GetPydanticSchema(lambda _, handler: handler(list[dict[str, Any]]))]
    layout: str | None  # the public corpus that the source was read as
    copies: list[dict[str, str]] | None  # see `identical_audio`; None if they were not stored
    shares: list[float] | None  # of the splits, where `build` assigned them

    @classmethod
    def open(cls, folder: str | Path) -> "BuiltDataset":
        folder = Path(folder)
        finish_swap(folder, DATASET)
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not a built dataset: it has no {MANIFEST}. "
                "Make one with `foice build`, or with `foice_dataset.build` in Python.",
                "not_a_dataset",
            )
        record = upgrade(read_record(folder / MANIFEST, FORMAT))
        return validate(cls, {**record, "folder": folder}, folder / MANIFEST)

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if self.select(split)]

    @property
    def plainest_condition(self) -> str:
        return "clean" if "clean" in self.conditions else next(iter(self.conditions))

    def generators(self, split: str | None = None) -> list[str]:
        return sorted({shard["generator"] for shard in self.select(split)} - {REAL})

    def clip_counts(self) -> dict[str, list[int]]:
        """For the real clips and each generator, how many each split holds."""
        counts = {name: dict.fromkeys(self.splits, 0) for name in (REAL, *self.generators())}
        for shard in self.select(None, self.plainest_condition):
            counts[shard["generator"]][shard["split"]] += shard["clips"]
        return {name: list(by_split.values()) for name, by_split in counts.items()}

    def speakers(self, split: str) -> set[str]:
        return set(self.describe(self.select(split, self.plainest_condition)).speaker) - {""}

    def find_generators(self, names: Sequence[str], split: str) -> list[str]:
        """The dataset's spelling of each name."""
        return _find_names(names, self.generators(split), f"The {split} split", "generator")

    def find_conditions(self, names: Sequence[str]) -> list[str]:
        """The dataset's spelling of each name."""
        return _find_names(names, list(self.conditions), str(self.folder), "condition")

    def require_split(self, split: str) -> None:
        if split not in self.splits:
            raise InputError(
                f"{self.folder} has no {split} split, only {' and '.join(self.splits)}. "
                f"Build it with {option('splits', [0.6, 0.2, 0.2])}, or with a protocol for each split.",
                "missing_split",
                split=split,
            )

    def select(
        self, split: str | None, condition: str | None = None, generators: Sequence[str] | None = None
    ) -> list[Shard]:
        """Shards, with the real clips' always among them. None matches everything."""
        return [
            shard
            for shard in self.shards
            if split in (None, shard["split"])
            and condition in (None, shard["condition"])
            and (generators is None or shard["generator"] in (REAL, *generators))
        ]

    def configs(self) -> dict[str, dict[str, list[str]]]:
        """The files of each split, for each config name."""
        prefixes = _config_prefixes(self.generators())
        configs = {}
        for condition in self.conditions:
            for generator in (None, *prefixes):
                name = condition if generator is None else f"{prefixes[generator]}_{condition}"
                only = None if generator is None else [generator]
                files = {split: self.select(split, condition, only) for split in SPLITS}
                configs[name] = {split: [s["file"] for s in found] for split, found in files.items() if found}
        return configs

    def describe(self, shards: Sequence[Shard]) -> "pd.DataFrame":
        """A row for each clip of these shards, in the order of `clips`: all but its audio, and its split."""
        empty = schema(self.columns).empty_table().drop_columns("audio")
        table = pa.concat_tables([empty, *map(self._details, shards)])
        splits = [shard["split"] for shard in shards for _ in range(shard["clips"])]
        return table.append_column("split", pa.array(splits, pa.string())).to_pandas()

    def clips(self, shards: Sequence[Shard]) -> Iterator[StoredClip]:
        for table in self.tables(shards):
            yield from (self._clip(row, row["audio"]["bytes"]) for row in table.to_pylist())

    def clips_on_disk(self, shards: Sequence[Shard]) -> Iterator[StoredClip]:
        """The same clips, checked now, but each reads its audio whenever it is used. So all fit in memory."""
        for shard in shards:
            path = (self.folder / shard["file"]).absolute()
            for group, table in enumerate(self.tables([shard])):
                for index, row in enumerate(table.drop_columns("audio").to_pylist()):
                    yield self._clip(row, partial(_read_audio, path, group, index))

    @cached_property
    def identical_audio(self) -> list[dict[str, str]]:
        """The groups of clips that are copies of each other, each as the split of every id."""
        if self.copies is not None:
            return self.copies
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for shard in self.select(None, self.plainest_condition):
            for clip in self.clips([shard]):
                key = digest(clip.audio)
                if len(groups[key]) != 1 or decode(clip.audio).any():  # digital silence is nobody's copy
                    groups[key][clip.id] = shard["split"]
        return [same for same in groups.values() if len(same) > 1]

    def leaked_ids(self, split: str) -> set[str]:
        """The clips of this split whose audio is also in a later one: train, then validation, then test."""
        later = set(SPLITS[SPLITS.index(split) + 1 :]).intersection(self.splits)
        leaks = [same for same in self.identical_audio if later.intersection(same.values())] if later else []
        return {name for same in leaks for name, own in same.items() if own == split}

    def clips_for_fitting(
        self, split: str, condition: str | None = None, generators: Sequence[str] | None = None
    ) -> list[StoredClip]:
        """`clips_on_disk` of a split, without those that a later split would then test."""
        clips = list(self.clips_on_disk(self.select(split, condition, generators)))
        leaked = self.leaked_ids(split)
        kept = [clip for clip in clips if clip.id not in leaked]
        if emptied := {clip.label for clip in clips} - {clip.label for clip in kept}:
            raise InputError(
                f"Every {'fake' if min(emptied) else 'real'} clip of the {split} split of {self.folder} is "
                "also in a later split, so nothing is left to fit on. Remove the copies, or build it with "
                f"{option('splits', [0.6, 0.2, 0.2])}.",
                "nothing_left",
                split=split,
            )
        if left_out := sorted(leaked.intersection(clip.id for clip in clips)):
            note(f"Left out the {split} clips whose audio is also in a later split: {examples(left_out)}.")
        return kept

    def tables(self, shards: Sequence[Shard]) -> Iterator[pa.Table]:
        """A few rows at a time, and none of a shard until all of it has been checked."""
        for shard in shards:
            if not is_intact(self.folder / shard["file"], shard):
                raise self._damaged(shard)
            yield from row_groups(self.folder / shard["file"])

    def _clip(self, row: Mapping[str, Any], audio: bytes | Callable[[], bytes]) -> StoredClip:
        extra = {name: row[name] for name in self.columns}
        return StoredClip(**{name: row[name] for name in BASE_COLUMNS}, audio=audio, extra=extra)

    def _details(self, shard: Shard) -> pa.Table:
        if shard["details"] is None:  # it can then be checked only with its audio
            return pa.concat_tables([table.drop_columns("audio") for table in self.tables([shard])])
        names, hashes = [*BASE_COLUMNS, *self.columns], RowHashes()
        try:
            with pq.ParquetFile(self.folder / shard["file"]) as parquet:
                table = parquet.read(names, use_threads=False).select(names)
            hashes.add(table.to_pylist())
        except DAMAGE:
            raise self._damaged(shard) from None
        if hashes.summary()["details"] != shard["details"]:
            raise self._damaged(shard)
        return table

    def _damaged(self, shard: Shard) -> InputError:
        return InputError(
            f"{self.folder / shard['file']} is missing or damaged. "
            "Run the same `foice build` again, which repairs it, or copy the dataset again.",
            "damaged_dataset",
        )


def _find_names(names: Sequence[str], known: Sequence[str], holder: str, kind: str) -> list[str]:
    spellings = {name.casefold(): name for name in known}
    if unknown := [name for name in names if name.strip().casefold() not in spellings]:
        message = f"{holder} has no {kind} {unknown[0]!r}; it has {examples(known, 12) or 'none'}."
        raise InputError(message, f"unknown_{kind}", name=unknown[0], known=list(known))
    return [spellings[name.strip().casefold()] for name in names]


def _read_audio(path: Path, group: int, row: int) -> bytes:
    try:
        return _audio_of_group(path, group)[row]["bytes"].as_py()
    except DAMAGE:
        raise InputError(
            f"{path} was removed or changed while in use. Run this again when no build is writing there.",
            "damaged_dataset",
        ) from None


@lru_cache(maxsize=1)  # clips are often read in order
def _audio_of_group(path: Path, group: int) -> pa.ChunkedArray:
    with pq.ParquetFile(path) as parquet:
        return parquet.read_row_group(group, ["audio"], use_threads=False)["audio"]


def _config_prefixes(generators: Sequence[str]) -> dict[str, str]:
    """Each generator's part of a config name, without the characters that `datasets` refuses.

    They become hyphens, or percent codes where two generators would then share a name.
    """
    plain = {name: re.sub(r"[<>:/\\|?*]", "-", name) for name in generators}
    uses = Counter(prefix.casefold() for prefix in plain.values())
    return {
        name: prefix if prefix == name or uses[prefix.casefold()] == 1 else quote(name, safe="")
        for name, prefix in plain.items()
    }


def count_clips(shards: Sequence[Shard]) -> int:
    return sum(shard["clips"] for shard in shards)
