"""Opening a built dataset, and reading its clips."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foice_eer_metric import InputError

from ..clips import REAL, SPLITS, Skipped, StoredClip
from ..files import read_record
from .shards import Shard

FORMAT = 1
MANIFEST = "foice.json"
SAMPLE_NOTICE = (
    "This is the bundled sample, not a benchmark. It holds no FOICE audio, "
    "and results on it are not the paper's."
)


@dataclass(frozen=True)
class BuiltDataset:
    folder: Path
    fingerprint: str
    conditions: dict[str, dict[str, Any]]  # the settings of each
    preparation: dict[str, Any]
    notice: str | None
    skipped: list[Skipped]
    shards: list[Shard]

    @classmethod
    def open(cls, folder: str | Path) -> "BuiltDataset":
        folder = Path(folder)
        if not (folder / MANIFEST).is_file():
            raise InputError(
                f"{folder} is not a built dataset: it has no {MANIFEST}. "
                "Make one with `foice build SOURCE --out DATA`."
            )
        record = read_record(folder / MANIFEST, FORMAT)
        return cls(folder, **{name: record[name] for name in cls.__annotations__ if name != "folder"})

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
        return {clip.speaker for clip in self.clips(self.select(split, self.plainest_condition))} - {""}

    def find_generators(self, names: Sequence[str], split: str) -> list[str]:
        """The dataset's spelling of each name."""
        known = {name.casefold(): name for name in self.generators(split)}
        if unknown := [name for name in names if name.strip().casefold() not in known]:
            raise InputError(
                f"The {split} split has no generator {unknown[0]!r}; it has {list(known.values())}."
            )
        return [known[name.strip().casefold()] for name in names]

    def require_split(self, split: str) -> None:
        if split not in self.splits:
            raise InputError(
                f"{self.folder} has no {split} split, only {' and '.join(self.splits)}. "
                "Build it with --splits 0.6,0.2,0.2, or with a --protocol for each split."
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
        configs = {}
        for condition in self.conditions:
            for generator in (None, *self.generators()):
                name = condition if generator is None else config_name(generator, condition)
                only = None if generator is None else [generator]
                files = {split: self.select(split, condition, only) for split in SPLITS}
                configs[name] = {split: [s["file"] for s in found] for split, found in files.items() if found}
        return configs

    def clips(self, shards: Sequence[Shard]) -> Iterator[StoredClip]:
        for table in self.tables([shard["file"] for shard in shards]):
            for row in table.to_pylist():
                yield StoredClip(**{**row, "audio": row["audio"]["bytes"]})

    def tables(self, files: Sequence[str]) -> Iterator[pa.Table]:
        for path in (self.folder / file for file in files):
            try:
                with pq.ParquetFile(path) as parquet:
                    for group in range(parquet.num_row_groups):
                        yield parquet.read_row_group(group, use_threads=False)
            except (OSError, pa.ArrowException):
                raise InputError(
                    f"{path} is missing or damaged; delete it and run `foice build` again."
                ) from None


def config_name(generator: str, condition: str) -> str:
    return re.sub(r"[<>:/\\|?*]", "-", f"{generator}_{condition}")  # the characters `datasets` refuses


def count_clips(shards: Sequence[Shard]) -> int:
    return sum(shard["clips"] for shard in shards)
