"""A shard: some clips of one split and generator, in one condition, as a Parquet file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from typing_extensions import TypedDict

from ..audio import RATE, Waveform, encode
from ..clips import Clip, Skipped
from ..conditions import Condition, in_groups
from ..preparation import Preparation, audio_digest
from ..support.files import digest, file_digest, replacing
from ..version import VERSION
from .columns import BASE_COLUMNS, ColumnKinds, parse_cell, schema

# What reading a damaged Parquet file raises, or using the rows that it gives.
DAMAGE = (OSError, pa.ArrowException, ValueError, LookupError, TypeError)
UNFINISHED = "shards/unfinished"  # where they are written
_ROW_GROUP_BYTES = 4_000_000
_SHARD_SIZES = (64, 128, 256, 512)
_FEWEST_SHARDS = 64  # of a split, to keep many workers busy


class Shard(TypedDict):
    """A shard's entry in `foice.json`."""

    file: str
    condition: str
    split: str
    generator: str
    clips: int
    contents: str  # a hash of its audio, ids and labels
    details: str | None  # a hash of every column but the audio, if one was stored


class ClipWarning(TypedDict):
    """A fault of a clip that was kept."""

    id: str
    reason: str


class Written(NamedTuple):
    shards: list[Shard]
    skipped: list[Skipped]
    warnings: list[ClipWarning]
    digests: dict[str, str]  # of each clip's audio before any condition, by id


class _Summary(TypedDict):
    """What a finished shard says of itself."""

    clips: int
    contents: str
    details: str
    skipped: list[Skipped]
    warnings: list[ClipWarning]
    digests: dict[str, str]  # of each clip's audio before any condition, by id


class RowHashes:
    """`contents` covers the audio and the base columns. `details` covers every column but the audio."""

    def __init__(self) -> None:
        self._contents, self._details = hashlib.sha256(), hashlib.sha256()

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            details = {name: value for name, value in row.items() if name != "audio"}
            self._details.update(json.dumps(details, sort_keys=True).encode())
            if "audio" in row:
                base = {name: row[name] for name in BASE_COLUMNS}
                self._contents.update(json.dumps(base).encode() + row["audio"]["bytes"])

    @property
    def contents(self) -> str:
        return self._contents.hexdigest()[:24]

    @property
    def details(self) -> str:
        return self._details.hexdigest()[:24]


def is_intact(path: Path, stored: Mapping[str, Any]) -> bool:
    """Whether the file has the `stored` hashes."""
    hashes = RowHashes()
    try:
        with pq.ParquetFile(path) as parquet:
            for group in range(parquet.num_row_groups):
                hashes.add(parquet.read_row_group(group, use_threads=False).to_pylist())
    except DAMAGE:
        return False
    return stored["contents"] == hashes.contents and stored["details"] in (None, hashes.details)


def in_shards(clips: Sequence[Clip]) -> list[list[Clip]]:
    """The clips of each shard. A large split has large shards; the number of workers changes nothing."""
    sizes = {
        split: max((size for size in _SHARD_SIZES if size * _FEWEST_SHARDS <= count), default=_SHARD_SIZES[0])
        for split, count in Counter(clip.split for clip in clips).items()
    }
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.split, clip.is_fake, clip.generator].append(clip)
    return [
        group[start : start + sizes[split]]
        for (split, _, _), group in sorted(groups.items())
        for start in range(0, len(group), sizes[split])
    ]


def write_shards(
    clips: Sequence[Clip],
    columns: ColumnKinds,
    conditions: Sequence[Condition],
    preparation: Preparation,
    out: Path,
    earlier: Mapping[str, str],
    salt: str,
) -> Written:
    """These clips' shard in each condition. Writes those that are not among the `earlier` files, or damaged.

    A name is the hash of all that decides the contents. So finished work is reused, and no cache can
    take new rows for old ones. A user's function cannot be hashed, and `salt` stands in for it.
    """
    contents = {path: _content(path) for path in {clip.path for clip in clips}}
    inputs = [
        [clip.id, clip.generator, clip.speaker, clip.split, dict(clip.extra), clip.span, contents[clip.path]]
        for clip in clips
    ]
    common = digest([VERSION, inputs, list(columns.items()), asdict(preparation)])
    named = {
        f"foice-{digest([common, each.name, each.settings, each.is_custom and salt])}.parquet": each
        for each in conditions
    }
    targets, summaries = {}, {}
    for name, condition in named.items():
        if name in earlier and (summary := _read_summary(out / earlier[name], columns)):
            targets[out / earlier[name]], summaries[out / earlier[name]] = condition, summary
        else:
            targets[out / UNFINISHED / name] = condition
    if missing := {path: each for path, each in targets.items() if path not in summaries}:
        summaries |= _write(clips, columns, missing, preparation)
    shards = [
        Shard(
            file=path.relative_to(out).as_posix(),
            condition=condition.name,
            split=str(clips[0].split),
            generator=clips[0].generator,
            clips=summaries[path]["clips"],
            contents=summaries[path]["contents"],
            details=summaries[path]["details"],
        )
        for path, condition in targets.items()
    ]
    first = next(iter(summaries.values()))
    return Written(shards, first["skipped"], first["warnings"], first["digests"])


def stored_digests(path: Path) -> dict[str, str]:
    """The `digests` in a shard's footer, if it has any."""
    with suppress(*DAMAGE):
        return json.loads(pq.read_metadata(path).metadata[b"foice"])["digests"]
    return {}


def _content(path: Path) -> str | None:
    with suppress(OSError):  # decoding reports it
        return file_digest(path)
    return None


def _read_summary(path: Path, columns: ColumnKinds) -> _Summary | None:
    """The summary of a shard that is there and whole, down to the footer that `load_dataset` reads."""
    with suppress(*DAMAGE):
        footer = pq.read_metadata(path)
        summary = json.loads(footer.metadata[b"foice"])
        if (
            summary.keys() == _Summary.__required_keys__
            and summary["clips"] == footer.num_rows
            and footer.schema.to_arrow_schema().metadata == schema(columns).metadata
            and is_intact(path, summary)
        ):
            return summary
    return None


def _write(
    clips: Sequence[Clip], columns: ColumnKinds, targets: dict[Path, Condition], preparation: Preparation
) -> dict[Path, _Summary]:
    skipped: list[Skipped] = []
    warnings: list[ClipWarning] = []
    digests: dict[str, str] = {}

    def readable() -> Iterator[tuple[Waveform, Clip]]:
        for clip, waveform, faults in preparation.load(clips):
            if waveform is None:
                skipped.append({"id": clip.id, "reason": faults[0]})
                continue
            warnings.extend(ClipWarning(id=clip.id, reason=fault) for fault in faults)
            if found := audio_digest(waveform):
                digests[clip.id] = found
            yield waveform, clip

    with ExitStack() as stack:
        writers = {}
        for path in targets:
            scratch = stack.enter_context(replacing(path))
            parquet = pq.ParquetWriter(
                scratch, schema(columns), compression="none", use_dictionary=False, write_statistics=False
            )
            writers[path] = _Writer(stack.enter_context(parquet))
        for group in in_groups(readable()):
            for path, condition in targets.items():
                changed = condition.apply_all(
                    [(waveform, clip.id) for waveform, clip in group], preparation.seed
                )
                for (_, clip), waveform in zip(group, changed, strict=True):
                    writers[path].add(_row(clip, columns, condition.name, waveform))
        return {path: writer.finish(skipped, warnings, digests) for path, writer in writers.items()}


def _row(clip: Clip, columns: ColumnKinds, condition: str, waveform: Waveform) -> dict[str, Any]:
    return {
        **{name: parse_cell(clip.extra.get(name, ""), kind) for name, kind in columns.items()},
        "id": clip.id,
        "audio": {"bytes": encode(waveform), "path": None},
        "label": int(clip.is_fake),
        "generator": clip.generator,
        "speaker": clip.speaker,
        "condition": condition,
        "duration": len(waveform) / RATE,
    }


class _Writer:
    """Buffers rows into small row groups, so that neither writing nor reading holds a whole shard."""

    def __init__(self, parquet: pq.ParquetWriter) -> None:
        self.parquet = parquet
        self.rows: list[dict[str, Any]] = []
        self.hashes, self.count = RowHashes(), 0

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        if sum(len(row["audio"]["bytes"]) for row in self.rows) > _ROW_GROUP_BYTES:
            self._flush()

    def finish(
        self, skipped: list[Skipped], warnings: list[ClipWarning], digests: dict[str, str]
    ) -> _Summary:
        self._flush()
        summary = _Summary(
            clips=self.count,
            contents=self.hashes.contents,
            details=self.hashes.details,
            skipped=skipped,
            warnings=warnings,
            digests=digests,
        )
        self.parquet.add_key_value_metadata({"foice": json.dumps(summary)})
        return summary

    def _flush(self) -> None:
        if self.rows:
            self.parquet.write_table(pa.Table.from_pylist(self.rows, self.parquet.schema))
        self.hashes.add(self.rows)
        self.count += len(self.rows)
        self.rows = []
